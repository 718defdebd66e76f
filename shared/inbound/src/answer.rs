//! What senders are told.

use axum::{
    Json,
    body::Body,
    http::{HeaderName, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use hookweir_core::{config::Problem, id::EventId, provider::Reply};
use hookweir_engine::{
    ingest::{Accepted, Refusal},
    row::Status,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The form of every error, inbound and in the admin API.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ErrorBody {
    pub error: ErrorDetail,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ErrorDetail {
    pub code: String,
    pub message: String,
    /// With `invalid_config`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<Problem>,
}

pub fn error(status: StatusCode, code: &str, message: &str) -> Response {
    (
        status,
        Json(ErrorBody { error: ErrorDetail { code: code.into(), message: message.into(), problems: Vec::new() } }),
    )
        .into_response()
}

#[derive(Serialize)]
struct Receipt {
    id: EventId,
    status: Status,
    status_url: String,
}

pub(crate) fn accepted(accepted: Accepted, is_form: bool, status_url: impl FnOnce(EventId) -> String) -> Response {
    let (id, status, reply) = match accepted {
        Accepted::Event { id, status, reply } => (id, status, reply),
        Accepted::Handshake(answer) => {
            let headers = [(header::CONTENT_TYPE, answer.content_type), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
            return (StatusCode::from_u16(answer.status).unwrap_or_default(), headers, answer.body).into_response();
        }
    };
    let mut response = match reply {
        Reply::Empty => Response::default(),
        Reply::EmptyForForms if is_form => Response::default(),
        Reply::NoContent => StatusCode::NO_CONTENT.into_response(),
        Reply::Twiml => ([(header::CONTENT_TYPE, "text/xml")], "<Response/>").into_response(),
        Reply::Receipt | Reply::EmptyForForms => {
            return Json(Receipt { id, status, status_url: status_url(id) }).into_response();
        }
    };
    response
        .headers_mut()
        .extend(HeaderValue::try_from(id.to_string()).map(|id| (HeaderName::from_static("hookweir-event-id"), id)));
    response
}

pub(crate) fn refused(refusal: &Refusal) -> Response {
    let (status, code) = refusal.code.parts();
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST);
    let mut response = if refusal.is_bodiless {
        (status, Body::empty()).into_response()
    } else {
        error(status, code, refusal.message())
    };
    let headers = response.headers_mut();
    headers.extend(
        refusal
            .retry_after
            .map(|wait| (header::RETRY_AFTER, HeaderValue::from(wait.as_secs_f64().ceil().max(1.0) as u64))),
    );
    headers.extend(
        refusal
            .allow
            .as_deref()
            .and_then(|methods| HeaderValue::try_from(methods).ok())
            .map(|methods| (header::ALLOW, methods)),
    );
    response
}
