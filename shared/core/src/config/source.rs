//! A route's source: who may send, and how that is checked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Either, Many, Place, Schedule, Secret, Size, SystemEvent, Telegram, forms::present};
use crate::{
    id::RouteId,
    path::Path,
    provider::{AddressRange, Key, Provider},
    text::is_default,
    time::{Rate, Span},
};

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
