//! What a back end provides. Ports take batches and state effects, and `tests/it/conformance` holds each to its words.

mod relay;
mod store;

use std::{collections::HashSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use hookweir_core::{
    config::{Kind, Reference},
    destination::Outgoing,
    id::{AccountId, EventId},
    record::Record,
    time::Time,
};
pub use relay::{INLINE_BYTES, Relay};
pub use store::{Cell, Change, Counter, KeyClaim, RowFilter, RowPage, Store, Written};

use crate::{Result, message::Message};

#[derive(Clone)]
pub struct Ports {
    pub intake: Arc<dyn Intake>,
    pub log: Arc<dyn Log>,
    pub queue: Arc<dyn Queue>,
    pub store: Arc<dyn Store>,
    pub documents: Arc<dyn Documents>,
    pub secrets: Arc<dyn Secrets>,
    pub clock: Arc<dyn Clock>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Need {
    /// Logged or queued: either leads to the other in time.
    Durable,
    /// For events that the reconciler would not find, or would find too late.
    LoggedAndQueued,
}

#[async_trait]
pub trait Intake: Send + Sync {
    /// Once this succeeds, the events survive any crash and will reach the engine. An id that was adopted or
    /// derived may be accepted twice, and is always accepted as [`Need::LoggedAndQueued`].
    async fn accept(&self, records: Vec<Arc<Record>>, need: Need) -> Result<()>;
}

#[async_trait]
pub trait Log: Send + Sync {
    /// A record whose id is already there is left as it was.
    async fn append(&self, records: &[Arc<Record>]) -> Result<()>;
    async fn read(&self, account: &AccountId, ids: &[EventId]) -> Result<Vec<Option<Arc<Record>>>>;
    /// The first ids between the two, oldest first: at most `limit`, and none only if there are none.
    async fn ids(&self, account: &AccountId, after: EventId, before: EventId, limit: usize) -> Result<Vec<EventId>>;
    /// Fails unless a record could be appended now.
    async fn probe(&self) -> Result<()>;
    async fn erase(&self, account: &AccountId, ids: &[EventId]) -> Result<()>;
    /// Removes the records from before `before`, except `keep`, and returns how many. It may stop at `deadline`.
    async fn prune(&self, accounts: &[AccountId], before: Time, keep: &HashSet<EventId>, deadline: Time)
    -> Result<u64>;
}

#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
pub struct Depth {
    /// Events that the engine has not looked at yet.
    pub intake: u64,
    /// When the oldest of them arrived, if the queue can tell.
    pub oldest: Option<Time>,
    pub dead_letters: u64,
}

pub struct DeadLetter {
    pub receipt: String,
    pub body: String,
}

#[async_trait]
pub trait Queue: Send + Sync {
    /// Each reaches the engine at least once, perhaps early and in any order. A queue may merge the wake-ups of one
    /// line into a [`Message::Drain`] at the earliest of their times.
    async fn send(&self, messages: Vec<Message>) -> Result<()>;
    async fn depth(&self) -> Result<Depth>;
    /// Some of the messages that failed too often. They stay until they are removed.
    async fn dead_letters(&self, limit: usize) -> Result<Vec<DeadLetter>>;
    async fn remove_dead_letters(&self, receipts: Vec<String>) -> Result<()>;
}

pub struct Document {
    pub bytes: Bytes,
    /// Changes when the bytes do.
    pub tag: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expect {
    Absent,
    Tag(String),
    Anything,
}

/// Config, accounts and checkpoints, kept apart from the store so that they outlive it.
#[async_trait]
pub trait Documents: Send + Sync {
    async fn get(&self, key: &str) -> Result<Option<Document>>;
    /// `false` if the document was not as expected.
    async fn put(&self, key: &str, bytes: Bytes, expect: Expect) -> Result<bool>;
    /// In order.
    async fn list(&self, prefix: &str) -> Result<Vec<String>>;
    async fn delete(&self, keys: &[String]) -> Result<()>;
}

#[async_trait]
pub trait Secrets: Send + Sync {
    async fn resolve(&self, reference: &Reference) -> Result<String>;
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub status: u16,
    pub retry_after: Option<String>,
    pub content_type: Option<String>,
    /// Its start.
    pub body: Bytes,
    /// There was more, or it broke off.
    pub is_cut: bool,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum SendError {
    #[error("{0}")]
    NoAnswer(String),
    /// Hookweir would not send it. This says nothing of the destination's health.
    #[error("{0}")]
    Refused(String),
}

#[async_trait]
pub trait Sender: Send + Sync {
    async fn send(
        &self,
        kind: Kind,
        request: Outgoing,
        timeout: Duration,
        reply_bytes: usize,
    ) -> Result<Reply, SendError>;
}

#[async_trait]
pub trait Clock: Send + Sync {
    fn now(&self) -> Time;

    async fn sleep_until(&self, time: Time) {
        tokio::time::sleep(time.since(self.now())).await;
    }
}

pub struct SystemClock;

impl Clock for SystemClock {
    #[expect(clippy::disallowed_methods, reason = "this is the one place that reads the time")]
    fn now(&self) -> Time {
        Time::ZERO + std::time::SystemTime::now().duration_since(std::time::UNIX_EPOCH).unwrap_or_default()
    }
}
