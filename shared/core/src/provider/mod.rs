//! Providers: how each signs, greets, identifies a delivery and wants to be answered.
//!
//! A preset is data (`presets.yaml`) in the form that users write for an unlisted provider.

mod algorithm;
mod gate;
mod handshake;
mod scheme;
mod sign;
mod table;
mod verify;

use std::{
    fmt,
    str::FromStr,
    sync::{Arc, LazyLock},
};

pub use algorithm::{Algorithm, Encoding, KeyFormat};
pub use gate::{AddressRange, Gate};
pub use handshake::{Answer, Handshake};
use indexmap::IndexMap;
use schemars::JsonSchema;
pub use scheme::{Content, Request, Scheme, TimeFormat, Timestamp};
use serde::{Deserialize, Serialize};
pub use table::markdown_table;
pub use verify::Denial;

use crate::{
    config::{Either, Many, Size, Source, SourceKind, read_built_in},
    path::Path,
    text::{is_default, suggestion, text_type},
    time::Span,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Provider {
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// How requests are signed. With several, any one may pass.
    pub signature: Many<Scheme>,
    #[serde(skip_serializing_if = "is_default")]
    pub handshake: Option<Handshake>,
    /// The values that together identify a delivery. A request that lacks one is never a duplicate.
    #[serde(skip_serializing_if = "is_default")]
    pub delivery_id: Many<Key>,
    /// The values that, joined with dots, give `_event.type`.
    #[serde(skip_serializing_if = "is_default")]
    pub event_type: Many<Key>,
    /// The event's type is the name of the payload's first object.
    #[serde(skip_serializing_if = "is_default")]
    pub type_is_key: bool,
    /// Where the provider's batches hold their items: the value for `split`.
    #[serde(skip_serializing_if = "is_default")]
    pub batch: Option<Path>,
    /// `delivery_id` for one item of a split batch.
    #[serde(skip_serializing_if = "is_default")]
    pub item_id: Many<Key>,
    /// `event_type` for one item of a split batch.
    #[serde(skip_serializing_if = "is_default")]
    pub item_type: Many<Key>,
    /// Headers that are passed on to HTTP destinations.
    #[serde(skip_serializing_if = "is_default")]
    pub forward: Many<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub reply: Reply,
    #[serde(skip_serializing_if = "is_default")]
    pub retries: Retries,
    #[serde(skip_serializing_if = "is_default")]
    pub max_body: Option<Size>,
    /// How long a `respond` branch may take before the provider gives up.
    #[serde(skip_serializing_if = "is_default")]
    pub patience: Option<Span>,
    /// What the description was checked against.
    #[serde(skip_serializing_if = "is_default")]
    pub checked: String,
}

/// The answer to an accepted request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// 200 with the event's id, status and status URL.
    #[default]
    Receipt,
    /// 200 without a body. Refusals have none either.
    Empty,
    /// The receipt, but no body for a form, whose answer the provider would show to a person.
    EmptyForForms,
    /// 204.
    NoContent,
    /// 200 with a TwiML document that does nothing.
    Twiml,
}

/// Whether the provider sends a refused request again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Retries {
    #[default]
    Unknown,
    Always,
    /// After a 5xx, but not after a 429.
    ServerErrors,
    Never,
}

/// One value of an event: a path, or several joined by `|`, of which the first that has a value counts.
#[derive(Clone, PartialEq)]
pub struct Key(pub Vec<Path>);
text_type!(Key, "a path, or several joined by |");

impl FromStr for Key {
    type Err = String;
    fn from_str(text: &str) -> Result<Key, String> {
        text.split('|').map(|path| path.trim().parse()).collect::<Result<_, _>>().map(Key)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Path::to_string).collect::<Vec<_>>().join(" | "))
    }
}

static PRESETS: LazyLock<IndexMap<String, Arc<Provider>>> = LazyLock::new(|| {
    let presets: IndexMap<String, Provider> = read_built_in(include_str!("presets.yaml"));
    presets.into_iter().map(|(name, preset)| (name.clone(), Arc::new(Provider { name, ..preset }))).collect()
});

impl Provider {
    pub fn presets() -> impl Iterator<Item = &'static Arc<Provider>> + Clone {
        PRESETS.values()
    }

    pub fn preset(name: &str) -> Result<Arc<Provider>, String> {
        PRESETS.get(&name.trim().to_lowercase()).cloned().ok_or_else(|| {
            format!("there is no preset named `{name}`; {}", suggestion(name, PRESETS.keys().map(String::as_str)))
        })
    }

    pub fn of(source: &Source) -> Result<Arc<Provider>, String> {
        match &source.provider {
            None => match source.kind() {
                SourceKind::Telegram => Provider::preset("telegram"),
                SourceKind::Eventbridge => {
                    let event_type = Many(vec!["detail-type".parse()?]);
                    Ok(Arc::new(Provider { name: "eventbridge".into(), event_type, ..Provider::default() }))
                }
                _ => Provider::preset("generic"),
            },
            Some(Either::Short(name)) => Provider::preset(name),
            Some(Either::Long(own)) => {
                let name = if own.name.is_empty() { "custom" } else { &own.name };
                Ok(Arc::new(Provider { name: name.into(), ..(**own).clone() }))
            }
        }
    }

    /// Whether a header carries this provider's signature or token.
    pub fn proves_with(&self, header: &str) -> bool {
        self.signature.iter().any(|scheme| scheme.header.iter().any(|name| name.eq_ignore_ascii_case(header)))
    }

    /// Whether its signature or its handshake involves the URL.
    pub fn reads_url(&self) -> bool {
        self.handshake.is_some() || self.signature.iter().any(Scheme::reads_url)
    }

    /// Whether a 429 would lose the event for good.
    pub fn drops_when_throttled(&self) -> bool {
        matches!(self.retries, Retries::Never | Retries::ServerErrors)
    }
}
