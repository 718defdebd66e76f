//! Routes, and how their events are ordered or coalesced.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Branch, EndpointRow, FixedReply, Form, Many, Refusals, Sample, Source};
use crate::{json::Json, provider::Key, text::is_default, time::Span};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Route {
    #[serde(skip_serializing_if = "is_default")]
    pub status: RouteStatus,
    /// The route's former name. It keeps its id and URL.
    #[serde(skip_serializing_if = "is_default")]
    pub renamed_from: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub source: Source,
    /// Methods and paths under the route's URL. The first that matches wins.
    #[serde(skip_serializing_if = "is_default")]
    pub endpoints: Vec<EndpointRow>,
    /// A JSON Schema that bodies must fit, or the name of one.
    #[serde(skip_serializing_if = "is_default")]
    pub schema: Option<Json>,
    /// Instead of the provider's usual answer. `{ status: 202 }` alone gives the receipt with that status.
    #[serde(skip_serializing_if = "is_default")]
    pub reply: Option<FixedReply>,
    /// Instead of the usual errors.
    #[serde(skip_serializing_if = "is_default")]
    pub refusals: Refusals,
    /// `false` ignores `Prefer: wait`.
    #[serde(skip_serializing_if = "is_default")]
    pub wait: Option<bool>,
    /// Publishes the endpoints at `openapi.json` under the route's URL.
    #[serde(skip_serializing_if = "is_default")]
    pub openapi: bool,
    /// The origins whose pages may call the route, or `*`.
    #[serde(skip_serializing_if = "is_default")]
    pub cors: Many<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub form: Option<Form>,
    /// Independent: every branch that matches sends.
    #[serde(skip_serializing_if = "is_default")]
    pub branches: Vec<Branch>,
    #[serde(skip_serializing_if = "is_default")]
    pub coalesce: Option<Coalesce>,
    #[serde(skip_serializing_if = "is_default")]
    pub order: Option<Order>,
    /// The route pauses itself when more events than this wait for a first attempt.
    #[serde(skip_serializing_if = "is_default")]
    pub max_waiting: Option<u32>,
    /// `false` stops offering the latest payloads as samples.
    #[serde(skip_serializing_if = "is_default")]
    pub learning: Option<bool>,
    /// Requests with their expected results, which `hookweir check` runs. They never fire.
    #[serde(skip_serializing_if = "is_default")]
    pub samples: Vec<Sample>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RouteStatus {
    #[default]
    Active,
    /// Events are stored as `paused`, and go out when the route is active again.
    Inactive,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Coalesce {
    #[serde(default)]
    pub mode: CoalesceMode,
    pub key: Key,
    /// Counted from a key's first event, so a key that never goes quiet still delivers.
    pub window: Span,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CoalesceMode {
    #[default]
    LatestPerKey,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Order {
    /// Events with the same value here reach each destination in the order of their arrival.
    pub key: Key,
}
