//! The store: rows, what they wait for, and small pieces of shared state.
//!
//! It knows no rule. The engine works out a row's next value, and the store writes it if nobody else has written.

use async_trait::async_trait;
use hookweir_core::{
    id::{AccountId, EventId, RouteId},
    search::{Probe, Words},
    time::Time,
};
use serde::{Deserialize, Serialize};

use crate::{
    Result,
    row::{Attempt, Line, Row, Status},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyClaim {
    /// A hash that covers the route.
    pub key: String,
    pub event: EventId,
    pub expires: Time,
}

pub struct Change {
    /// The row that this one replaces, whose revision is one less. `None` creates the row.
    pub before: Option<Row>,
    pub row: Row,
    /// Kept apart from the row, which stays small.
    pub attempts: Vec<Attempt>,
    /// For a new row, if the store asks for them.
    pub words: Option<Words>,
    /// The reconciler may have passed this event already, so [`Store::changed`] must report it.
    pub is_late: bool,
}

pub enum Written {
    Done,
    /// With the row that is there.
    Conflict(Option<Box<Row>>),
}

#[derive(Clone, Debug, Default)]
pub struct RowFilter {
    pub oldest_first: bool,
    pub route: Option<RouteId>,
    pub status: Option<Status>,
    pub connection: Option<String>,
    pub event_type: Option<String>,
    /// Leaves out rows whose words are known and lack these.
    pub probe: Option<Probe>,
}

impl RowFilter {
    pub fn passes(&self, row: &Row) -> bool {
        self.route.is_none_or(|route| route == row.id.route())
            && self.status.is_none_or(|status| status == row.status())
            && self
                .connection
                .as_ref()
                .is_none_or(|name| row.deliveries.iter().any(|delivery| *delivery.connection == **name))
            && (self.event_type.is_none() || self.event_type == row.event_type)
    }
}

pub struct RowPage {
    pub rows: Vec<Row>,
    /// Where to go on from. A page may be short, or empty, and still have a next.
    pub next: Option<EventId>,
}

/// A small value that is replaced whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub name: String,
    /// From 1.
    pub revision: u64,
    pub value: String,
    /// After this the store may forget it.
    pub expires: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counter {
    pub name: String,
    pub value: i64,
}

#[async_trait]
pub trait Store: Send + Sync {
    /// For each claim, the event that holds its key afterwards. A claim wins if the key is free, or had expired by the
    /// time of the claim's event.
    async fn claim_keys(&self, claims: &[KeyClaim]) -> Result<Vec<EventId>>;

    async fn rows(&self, account: &AccountId, ids: &[EventId]) -> Result<Vec<Option<Row>>>;
    /// Each change succeeds or fails on its own. Writing an erased row removes its attempts and words.
    async fn write(&self, changes: Vec<Change>) -> Vec<Result<Written>>;
    /// The failed and earlier attempts of an event's deliveries.
    async fn attempts(&self, account: &AccountId, id: EventId) -> Result<Vec<Attempt>>;
    /// Rows between the two ids, newest first unless the filter says otherwise.
    async fn list(
        &self,
        account: &AccountId,
        filter: &RowFilter,
        after: EventId,
        before: EventId,
        limit: usize,
    ) -> Result<RowPage>;
    /// How large a Bloom filter to put in each new row, for a store that does not index words itself.
    fn word_bytes(&self, body_bytes: usize) -> Option<usize>;

    /// The first rows of a line, by due time and then id. A first attempt in flight may be left out.
    async fn waiting(&self, account: &AccountId, line: &Line, limit: usize) -> Result<Vec<Row>>;
    /// Counts up to `limit`.
    async fn count_waiting(&self, account: &AccountId, line: &Line, limit: u64) -> Result<u64>;
    /// Every line in which something waits, and perhaps some empty ones.
    async fn lines(&self, account: &AccountId) -> Result<Vec<Line>>;

    /// Rows that had a late change.
    async fn changed(&self, account: &AccountId, limit: usize) -> Result<Vec<Row>>;
    /// Stops reporting these rows, unless they have changed again.
    async fn forget_changes(&self, rows: &[Row]) -> Result<()>;

    async fn cell(&self, account: &AccountId, name: &str) -> Result<Option<Cell>>;
    /// By name. `prefix` reaches at least to the first `/`.
    async fn cells(&self, account: &AccountId, prefix: &str) -> Result<Vec<Cell>>;
    /// `false` unless the stored revision is one less, or there is no cell and this is the first.
    async fn put_cell(&self, account: &AccountId, cell: Cell) -> Result<bool>;

    /// Returns the new total.
    async fn add(&self, account: &AccountId, counter: &str, amount: i64) -> Result<i64>;
    /// By name.
    async fn counters(&self, account: &AccountId, prefix: &str) -> Result<Vec<Counter>>;

    /// Forgets the rows, keys and cells that have expired, now or soon.
    async fn prune(&self, now: Time) -> Result<()>;
}
