//! What a route's callers meet: its endpoints, its replies and its form.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Either;
use crate::{json::Json, text::is_default, time::Span};

/// `GET /orders/{orderId}`, or the long form.
pub type EndpointRow = Either<String, EndpointFields>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EndpointFields {
    /// ANY unless set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub method: Option<String>,
    /// Under the route's URL. A segment in braces is a parameter.
    pub path: String,
    /// What branches select on. Made from the method and the path unless set. Rows may share one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// Instead of the route's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub schema: Option<Json>,
}

/// Why a request is not an ordinary event.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Miss {
    NotFound,
    MethodNotAllowed,
    Unauthorized,
    Invalid,
}

impl Miss {
    pub fn name(self) -> &'static str {
        ["not_found", "method_not_allowed", "unauthorized", "invalid"][self as usize]
    }

    pub fn reason(self) -> &'static str {
        match self {
            Miss::NotFound => "no endpoint has this path",
            Miss::MethodNotAllowed => "the endpoint does not take this method",
            Miss::Unauthorized => "the request could not be verified",
            Miss::Invalid => "the body does not fit the schema",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FixedReply {
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "is_default")]
    pub content_type: Option<String>,
    /// Text is sent as it is, and anything else as JSON. Without the key, the usual body is sent.
    #[serde(skip_serializing_if = "is_default")]
    pub body: Option<Json>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Refusals {
    #[serde(skip_serializing_if = "is_default")]
    pub not_found: Option<FixedReply>,
    #[serde(skip_serializing_if = "is_default")]
    pub method_not_allowed: Option<FixedReply>,
    #[serde(skip_serializing_if = "is_default")]
    pub unauthorized: Option<FixedReply>,
    #[serde(skip_serializing_if = "is_default")]
    pub invalid: Option<FixedReply>,
}

impl Refusals {
    pub fn of(&self, miss: Miss) -> Option<&FixedReply> {
        [&self.not_found, &self.method_not_allowed, &self.unauthorized, &self.invalid][miss as usize].as_ref()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Respond {
    /// 200 unless set.
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    /// Text is `text/plain` unless set, and its values are escaped for this type.
    #[serde(skip_serializing_if = "is_default")]
    pub content_type: Option<String>,
    /// A template, or a JSON value whose texts are templates.
    #[serde(skip_serializing_if = "is_default")]
    pub body: Option<Json>,
    /// Answers with the reply of the branch's first destination, instead.
    #[serde(skip_serializing_if = "is_default")]
    pub pass_on: bool,
    /// How long the caller is held. 10s unless set, or less if the provider hangs up sooner.
    #[serde(skip_serializing_if = "is_default")]
    pub within: Option<Span>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Form {
    /// A browser that opens the route's URL gets a form drawn from `schema`.
    #[serde(skip_serializing_if = "is_default")]
    pub hosted: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub title: Option<String>,
    /// Where a browser goes once its form is accepted.
    #[serde(skip_serializing_if = "is_default")]
    pub redirect: Option<String>,
}
