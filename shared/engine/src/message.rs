//! Queue messages: small, versioned, and safe to receive twice, late or early.

use std::sync::Arc;

use base64::{Engine as _, engine::general_purpose::STANDARD as BASE64};
use hookweir_core::{
    id::{AccountId, EventId},
    record::{FormatError, Record},
    time::Time,
};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use crate::{row::Line, stored};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// A new event. `is_logged` is what ingest hoped when it sent this.
    Event {
        #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
        record: Arc<Record>,
        is_logged: bool,
    },
    /// An event to read from the log.
    Pointer { account: AccountId, id: EventId },
    /// One event's wait in a line ends.
    Due { account: AccountId, id: EventId, line: Line, at: Time },
    /// Look at the front of a line.
    Drain { account: AccountId, line: Line, at: Time },
}

impl Message {
    pub fn account(&self) -> &AccountId {
        match self {
            Message::Event { record, .. } => &record.account,
            Message::Pointer { account, .. } | Message::Due { account, .. } | Message::Drain { account, .. } => account,
        }
    }

    pub fn event(&self) -> Option<EventId> {
        match self {
            Message::Event { record, .. } => Some(record.id),
            Message::Pointer { id, .. } | Message::Due { id, .. } => Some(*id),
            Message::Drain { .. } => None,
        }
    }

    /// For a wake-up, its line and time.
    pub fn wake(&self) -> Option<(&Line, Time)> {
        match self {
            Message::Due { line, at, .. } | Message::Drain { line, at, .. } => Some((line, *at)),
            Message::Event { .. } | Message::Pointer { .. } => None,
        }
    }

    pub fn encode(&self) -> String {
        stored::encode(self)
    }

    pub fn decode(text: &str) -> Result<Message, FormatError> {
        stored::decode(text.as_bytes())
    }
}

fn to_base64<S: Serializer>(record: &Record, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64.encode(record.encode()))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<Record>, D::Error> {
    let bytes = BASE64.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)?;
    Record::decode(bytes.into()).map(Arc::new).map_err(D::Error::custom)
}
