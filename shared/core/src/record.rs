//! A log record: one event as it arrived. It stands alone, so the log can rebuild everything else.

use bytes::Bytes;
use compact_str::{CompactString, ToCompactString, format_compact};
use serde::{Deserialize, Serialize};

use crate::{
    headers::{Headers, VIA},
    id::{AccountId, EventId, RouteId},
    text::is_default,
    time::Time,
};

const FORMAT: u8 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: EventId,
    pub account: AccountId,
    /// The config version that the route had.
    pub version: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin: Origin,
    pub method: String,
    /// What followed the route's URL.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub query: String,
    /// Without credentials.
    pub headers: Headers,
    #[serde(default, skip_serializing_if = "is_default")]
    pub verified: bool,
    /// The hash of the request's `Idempotency-Key`. A provider's delivery id follows from the headers and body.
    #[serde(default, skip_serializing_if = "is_default")]
    pub idempotency_key: Option<String>,
    /// The hash of an id that the request does not hold: AWS's for its event, or a batch's with an item's place.
    #[serde(default, skip_serializing_if = "is_default")]
    pub delivery_key: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent: Option<EventId>,
    /// It is one item of a batch, and so is not split again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_item: bool,
    /// It failed verification, and is an event only for the branches that handle that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_unauthorized: bool,
    /// It is a system event or came from one, so it raises none and no quota holds it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_system: bool,
    /// Limits the event to this connection.
    #[serde(default, skip_serializing_if = "is_default")]
    pub only: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub rejection: Option<Rejection>,
    /// Set when the event came in over its account's rate and could not be refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_before: Option<Time>,
    /// How long this process's previous acknowledgement took. An event's own is known only after it is logged.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ack_micros: Option<u32>,
    #[serde(skip)]
    pub body: Bytes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[default]
    Webhook,
    /// An item of a batch.
    Split,
    /// Sent by another route.
    Route,
    Replay,
    /// A rejected request that was verified again.
    Recovery,
    Schedule,
    Manual,
    System,
    /// From EventBridge, SQS or a DynamoDB stream.
    Aws,
    /// Fetched from Telegram.
    Poll,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    pub code: String,
    pub reason: String,
    /// Set when the request was kept whole and can be verified again: its URL up to `/in/`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub base_url: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("it has format {0}, which a later release of Hookweir wrote")]
    Later(u64),
    #[error("it is damaged: {0}")]
    Damaged(String),
}

impl From<serde_json::Error> for FormatError {
    fn from(error: serde_json::Error) -> FormatError {
        FormatError::Damaged(format!("invalid at line {}, column {}", error.line(), error.column()))
    }
}

impl Record {
    pub fn new(id: EventId, account: AccountId, version: u64, headers: Headers, body: Bytes) -> Record {
        Record {
            id,
            account,
            version,
            origin: Origin::Webhook,
            method: "POST".into(),
            path: String::new(),
            query: String::new(),
            headers,
            verified: false,
            idempotency_key: None,
            delivery_key: None,
            parent: None,
            is_item: false,
            is_unauthorized: false,
            is_system: false,
            only: None,
            rejection: None,
            not_before: None,
            ack_micros: None,
            body,
        }
    }

    /// The same request as a new event that came from this one.
    pub fn child(&self, id: EventId, origin: Origin, version: u64) -> Record {
        let parent = Some(self.id);
        Record {
            id,
            version,
            origin,
            parent,
            idempotency_key: None,
            delivery_key: None,
            rejection: None,
            ack_micros: None,
            ..self.clone()
        }
    }

    /// The hop header for what this event sends on.
    pub fn via(&self) -> CompactString {
        self.headers
            .all(VIA)
            .fold(self.id.route().to_compact_string(), |own, earlier| format_compact!("{earlier},{own}"))
    }

    /// The format's version in a byte, a line of JSON, then the body.
    pub fn encode_into(&self, out: &mut Vec<u8>) {
        out.reserve(self.body.len() + 512);
        out.push(FORMAT);
        serde_json::to_writer(&mut *out, self).expect("a record always serialises");
        out.push(b'\n');
        out.extend_from_slice(&self.body);
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.encode_into(&mut out);
        out
    }

    pub fn decode(bytes: Bytes) -> Result<Record, FormatError> {
        if let Some(later) = bytes.first().filter(|format| **format > FORMAT) {
            return Err(FormatError::Later((*later).into()));
        }
        let end = bytes.iter().position(|byte| *byte == b'\n').filter(|end| *end > 0);
        let end = end.ok_or_else(|| FormatError::Damaged("it is cut short".into()))?;
        Ok(Record { body: bytes.slice(end + 1..), ..serde_json::from_slice(&bytes[1..end])? })
    }
}

/// Whether a request with these headers has been through `route` already, or through too many.
pub fn is_loop(headers: &Headers, route: RouteId) -> bool {
    let hops = || headers.all(VIA).flat_map(|via| via.split(','));
    hops().count() >= crate::limits::HOPS || hops().any(|hop| hop.trim().parse() == Ok(route))
}
