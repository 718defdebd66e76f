//! What senders are told.

use axum::{
    Json,
    body::Body,
    http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use hookweir_core::{
    config::FixedReply,
    desk::Desk,
    id::EventId,
    provider::{Answer, Reply},
};
use hookweir_engine::{
    ingest::{Outcome, Refusal},
    row::{Row, Status},
};
use serde::Serialize;

use crate::{ErrorBody, ErrorDetail};

const EVENT_ID: HeaderName = HeaderName::from_static("hookweir-event-id");
/// These replies share an origin with the console, so no script in one may run.
const SANDBOX: &str = "sandbox allow-forms; default-src 'none'; style-src 'unsafe-inline'; img-src https: data:";

#[derive(Serialize)]
pub(crate) struct Receipt {
    pub(crate) id: EventId,
    pub(crate) status: Status,
    pub(crate) status_url: String,
}

fn code(status: u16) -> StatusCode {
    StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY)
}

pub(crate) fn set(response: &mut Response, name: HeaderName, value: &str) {
    response.headers_mut().extend(HeaderValue::try_from(value).map(|value| (name, value)));
}

pub(crate) fn name_event(mut response: Response, id: EventId) -> Response {
    set(&mut response, EVENT_ID, &id.to_string());
    response
}

/// A body that a config or a destination wrote.
fn written(status: u16, content_type: Option<&str>, body: impl Into<Body>) -> Response {
    let headers = [
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, SANDBOX),
        (header::CACHE_CONTROL, "no-store"),
    ];
    let mut response = (code(status), headers, body.into()).into_response();
    content_type.into_iter().for_each(|kind| set(&mut response, header::CONTENT_TYPE, kind));
    response
}

/// The usual answer, with whatever the route puts in its place.
fn fixed(reply: Option<&FixedReply>, usual: Response) -> Response {
    let Some(reply) = reply else { return usual };
    let status = reply.status.unwrap_or(usual.status().as_u16());
    match &reply.body {
        Some(body) => written(status, Some(reply.content_type()), body.to_text().into_owned()),
        None if matches!(status, 204 | 304) => code(status).into_response(),
        None => (code(status), usual).into_response(),
    }
}

pub(crate) fn handshake(answer: Answer) -> Response {
    written(answer.status, Some(answer.content_type), answer.body)
}

/// `is_late` if the caller waited in vain.
pub(crate) fn accepted(receipt: Receipt, reply: Reply, desk: Option<&Desk>, is_form: bool, is_late: bool) -> Response {
    let (id, own) = (receipt.id, desk.and_then(|desk| desk.settings.reply.as_ref()));
    let usual = match reply {
        Reply::Empty => Response::default(),
        Reply::EmptyForForms if is_form => Response::default(),
        Reply::NoContent => StatusCode::NO_CONTENT.into_response(),
        Reply::Twiml => ([(header::CONTENT_TYPE, "text/xml")], "<Response/>").into_response(),
        Reply::Receipt | Reply::EmptyForForms => {
            let usual = (if is_late { StatusCode::ACCEPTED } else { StatusCode::OK }, Json(receipt)).into_response();
            if own.is_none() {
                return usual;
            }
            usual
        }
    };
    name_event(fixed(own, usual), id)
}

/// A `respond` branch's reply, if the row has one.
pub(crate) fn responded(row: &Row) -> Option<Response> {
    let reply = row.reply.as_ref()?;
    Some(written(reply.status?, reply.content_type.as_deref(), reply.bytes()?))
}

pub(crate) fn outcome(row: &Row, status_url: String) -> Response {
    #[derive(Serialize)]
    struct WithUrl {
        #[serde(flatten)]
        outcome: Outcome,
        status_url: String,
    }
    let outcome = Outcome::from(row);
    let status = match outcome.status {
        _ if outcome.error.is_some() => StatusCode::INTERNAL_SERVER_ERROR,
        open if open.is_open() => StatusCode::ACCEPTED,
        _ => StatusCode::OK,
    };
    (status, Json(WithUrl { outcome, status_url })).into_response()
}

pub(crate) fn refused(refusal: &Refusal, desk: Option<&Desk>) -> Response {
    let (status, name) = refusal.code.parts();
    let error = ErrorDetail { errors: refusal.errors.clone(), ..ErrorDetail::new(name, refusal.message()) };
    let usual = match refusal.is_bodiless {
        true => code(status).into_response(),
        false => (code(status), Json(ErrorBody { error })).into_response(),
    };
    let mut response =
        fixed(desk.zip(refusal.code.miss()).and_then(|(desk, miss)| desk.settings.refusals.of(miss)), usual);
    if let Some(wait) = refusal.retry_after {
        response
            .headers_mut()
            .insert(header::RETRY_AFTER, HeaderValue::from(wait.as_secs_f64().ceil().max(1.0) as u64));
    }
    refusal.allow.iter().for_each(|methods| set(&mut response, header::ALLOW, methods));
    response
}

pub(crate) fn preflight(request: &HeaderMap) -> Response {
    let mut response = (StatusCode::NO_CONTENT, [(header::ACCESS_CONTROL_MAX_AGE, "600")]).into_response();
    for (asked, allowed) in [
        (header::ACCESS_CONTROL_REQUEST_METHOD, header::ACCESS_CONTROL_ALLOW_METHODS),
        (header::ACCESS_CONTROL_REQUEST_HEADERS, header::ACCESS_CONTROL_ALLOW_HEADERS),
    ] {
        response.headers_mut().extend(request.get(asked).map(|value| (allowed, value.clone())));
    }
    response
}

pub(crate) fn with_cors(mut response: Response, request: &HeaderMap, desk: Option<&Desk>) -> Response {
    let Some(desk) = desk.filter(|desk| !desk.settings.cors.is_empty()) else { return response };
    set(&mut response, header::VARY, "origin");
    if let Some(origin) = request.get(header::ORIGIN).and_then(|origin| desk.allows_origin(origin.to_str().ok()?)) {
        set(&mut response, header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        set(&mut response, header::ACCESS_CONTROL_EXPOSE_HEADERS, "hookweir-event-id, retry-after, allow");
    }
    response
}
