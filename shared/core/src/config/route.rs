//! Routes: who may send, and what becomes of each event.

use std::borrow::Cow;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Either, EndpointRow, FixedReply, Form, Many, Miss, Op, Place, Refusals, Respond, Schedule, Secret, Size,
    SystemEvent, Telegram, forms::present,
};
use crate::{
    id::RouteId,
    json::Json,
    path::Path,
    provider::{AddressRange, Key, Provider},
    text::is_default,
    time::{Rate, Span},
};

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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Source {
    /// A preset's name, or a description of an unlisted provider. `generic` unless set.
    #[serde(skip_serializing_if = "is_default")]
    pub provider: Option<Either<String, Box<Provider>>>,
    /// Any one may match. Without the key, requests are accepted unverified.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "present")]
    pub secrets: Option<Many<Secret>>,
    /// What Meta and WhatsApp present in their handshake.
    #[serde(skip_serializing_if = "is_default")]
    pub verify_token: Option<Secret>,
    /// The address that the provider calls, up to `/in/`, for providers that sign the URL.
    #[serde(skip_serializing_if = "is_default")]
    pub public_url: Option<String>,
    /// How far a signed timestamp may be from now, instead of the provider's own window.
    #[serde(skip_serializing_if = "is_default")]
    pub window: Option<Span>,
    /// The paths that identify a delivery, instead of the provider's own, or `false` to keep repeats.
    #[serde(skip_serializing_if = "is_default")]
    pub dedupe: Option<Many<Key>>,
    /// The list whose items each become an event.
    #[serde(skip_serializing_if = "is_default")]
    pub split: Option<Path>,
    /// Only these addresses and ranges may send.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "present")]
    pub allow_ips: Option<Many<AddressRange>>,
    /// For each client address.
    #[serde(skip_serializing_if = "is_default")]
    pub rate_limit: Option<Rate>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_body: Option<Size>,
    /// POST, PUT and PATCH unless set.
    #[serde(skip_serializing_if = "is_default")]
    pub methods: Many<String>,
    /// Any unless set. `text/*` is allowed.
    #[serde(skip_serializing_if = "is_default")]
    pub content_types: Many<String>,
    /// Passed on to HTTP destinations, besides the provider's own.
    #[serde(skip_serializing_if = "is_default")]
    pub forward_headers: Many<String>,
    /// Fires by the clock. This and the keys below take the place of the route's URL.
    #[serde(skip_serializing_if = "is_default")]
    pub schedule: Option<Schedule>,
    /// Fires only with `hookweir run`.
    #[serde(skip_serializing_if = "is_default")]
    pub manual: bool,
    /// Hookweir's own events of these kinds.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "present")]
    pub system: Option<Many<SystemEvent>>,
    /// EventBridge events with these values of `source`, or `*`. AWS only.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "present")]
    pub eventbridge: Option<Many<String>>,
    /// The ARN of a queue. AWS only.
    #[serde(skip_serializing_if = "is_default")]
    pub sqs: Option<String>,
    /// The ARN of a table with a stream. AWS only.
    #[serde(skip_serializing_if = "is_default")]
    pub dynamodb: Option<String>,
    /// Fetches a bot's updates, for an install with no public address.
    #[serde(skip_serializing_if = "is_default")]
    pub telegram: Option<Telegram>,
}

impl Source {
    /// `public_url` wins over `base_url`, and may be given with or without its `/in/` part.
    pub fn inbound_url(&self, base_url: &str, route: RouteId, signature: &str) -> String {
        let base = self.public_url.as_deref().unwrap_or(base_url);
        format!("{}/in/{route}/{signature}", base.split("/in/").next().unwrap_or(base).trim_end_matches('/'))
    }

    pub fn secrets_mut(&mut self) -> Vec<(Place, &mut Secret)> {
        let secrets = self.secrets.iter_mut().flat_map(|secrets| &mut secrets.0).enumerate();
        let secrets = secrets.map(|(index, secret)| (Place::of("secrets").index(index), secret));
        let bot = self.telegram.as_mut().map(|bot| (Place::of("telegram").key("token"), &mut bot.token));
        secrets.chain(self.verify_token.as_mut().map(|token| (Place::of("verify_token"), token))).chain(bot).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Branch {
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// `false` switches the branch off.
    #[serde(skip_serializing_if = "is_default")]
    pub enabled: Option<bool>,
    /// Runs only when no other branch matched.
    #[serde(skip_serializing_if = "is_default")]
    pub fallback: bool,
    /// Only requests to the endpoints of these names.
    #[serde(skip_serializing_if = "is_default")]
    pub endpoint: Many<String>,
    /// Only requests that miss in these ways, which no other branch sees.
    #[serde(skip_serializing_if = "is_default")]
    pub handles: Many<Miss>,
    #[serde(rename = "match", skip_serializing_if = "is_default")]
    pub match_: Match,
    /// Absent: every event.
    #[serde(skip_serializing_if = "is_default")]
    pub when: Many<Condition>,
    #[serde(skip_serializing_if = "is_default")]
    pub transform: Option<Transform>,
    pub to: Many<Destination>,
    /// Answers the caller. Of the branches that match, the first that has this does.
    #[serde(skip_serializing_if = "is_default")]
    pub respond: Option<Respond>,
}

impl Branch {
    pub fn name_at(&self, index: usize) -> Cow<'_, str> {
        self.name.as_deref().map_or_else(|| format!("branch-{}", index + 1).into(), Cow::from)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Match {
    #[default]
    All,
    Any,
}

/// A comparison (`path`, `op`, `value`) or a group (`all`, `any` or `not`).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Condition {
    #[serde(skip_serializing_if = "is_default")]
    pub path: Option<Path>,
    #[serde(skip_serializing_if = "is_default")]
    pub op: Option<Op>,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "present")]
    pub value: Option<Json>,
    #[serde(skip_serializing_if = "is_default")]
    pub ignore_case: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub all: Option<Many<Condition>>,
    #[serde(skip_serializing_if = "is_default")]
    pub any: Option<Many<Condition>>,
    /// Holds when these do not all hold.
    #[serde(skip_serializing_if = "is_default")]
    pub not: Option<Many<Condition>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Transform {
    /// What the result starts from: `all` of the payload (the default) or `none`.
    #[serde(skip_serializing_if = "is_default")]
    pub base: Option<Base>,
    /// `new: old`. Moves a field.
    #[serde(skip_serializing_if = "is_default")]
    pub rename: IndexMap<Path, Path>,
    /// `target: source`. Copies a field.
    #[serde(skip_serializing_if = "is_default")]
    pub map: IndexMap<Path, Path>,
    /// `target: value`. Text in the value may hold templates.
    #[serde(rename = "static", skip_serializing_if = "is_default")]
    pub static_: IndexMap<Path, Json>,
    /// `path: mask` or `path: remove`.
    #[serde(skip_serializing_if = "is_default")]
    pub redact: IndexMap<Path, Redact>,
    /// The whole body, instead of `base`, `map` and `static`.
    #[serde(skip_serializing_if = "is_default")]
    pub template: Option<String>,
    /// Of `template`, whose escaping follows from it. `application/json` unless set.
    #[serde(skip_serializing_if = "is_default")]
    pub content_type: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Base {
    All,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Redact {
    Mask,
    Remove,
}

/// A connection's name, a plain URL, or the long form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Either<String, DestinationFields>", into = "Either<String, DestinationFields>")]
pub struct Destination(pub DestinationFields);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DestinationFields {
    #[serde(skip_serializing_if = "is_default")]
    pub connection: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub url: Option<Secret>,
    /// Another route, which takes the body as a new event.
    #[serde(skip_serializing_if = "is_default")]
    pub route: Option<String>,
    /// Replaces the branch's, whose `redact` still applies.
    #[serde(skip_serializing_if = "is_default")]
    pub transform: Option<Transform>,
    /// Sends only this part of the payload, or of the transform's result. It fails if the part is missing.
    #[serde(skip_serializing_if = "is_default")]
    pub body_path: Option<Path>,
    /// Given by the deployment to a destination that has no name.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<String>,
}

impl From<Either<String, DestinationFields>> for Destination {
    fn from(form: Either<String, DestinationFields>) -> Destination {
        Destination(match form {
            Either::Long(fields) => fields,
            Either::Short(url) if url.contains(['/', ':']) => {
                DestinationFields { url: Some(url.trim().to_owned().into()), ..<_>::default() }
            }
            Either::Short(name) => DestinationFields { connection: Some(name.trim().into()), ..<_>::default() },
        })
    }
}

impl From<Destination> for Either<String, DestinationFields> {
    fn from(Destination(fields): Destination) -> Self {
        match fields {
            DestinationFields {
                connection: Some(name),
                url: None,
                route: None,
                transform: None,
                body_path: None,
                id: None,
            } => Either::Short(name),
            fields => Either::Long(fields),
        }
    }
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
