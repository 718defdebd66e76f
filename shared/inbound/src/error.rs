//! Errors as JSON.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use hookweir_core::{config::Problem, desk::Violation};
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
    /// With `invalid_body`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<Violation>,
}

impl ErrorDetail {
    pub fn new(code: &str, message: &str) -> ErrorDetail {
        ErrorDetail { code: code.into(), message: message.into(), problems: Vec::new(), errors: Vec::new() }
    }
}

pub fn error(status: StatusCode, code: &str, message: &str) -> Response {
    (status, Json(ErrorBody { error: ErrorDetail::new(code, message) })).into_response()
}
