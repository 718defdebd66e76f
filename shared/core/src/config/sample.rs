//! Requests that a config holds, with their expected results.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Many;
use crate::{json::Json, text::is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// POST unless set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub method: Option<String>,
    /// Under the route's URL.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: IndexMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub query: String,
    /// Text is the body as it is. Anything else is sent as JSON.
    pub body: Json,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expect: Expected,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Expected {
    /// The names of all the branches that match.
    #[serde(skip_serializing_if = "is_default")]
    pub branches: Option<Many<String>>,
    /// All the deliveries, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub deliveries: Option<Vec<ExpectedDelivery>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ExpectedDelivery {
    #[serde(skip_serializing_if = "is_default")]
    pub destination: Option<String>,
    /// Compared as JSON, or as text if it is text.
    #[serde(skip_serializing_if = "is_default")]
    pub body: Option<Json>,
}
