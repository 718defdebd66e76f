//! The lines in which rows wait.

use std::sync::Arc;

use hookweir_core::{id::RouteId, time::Time};
use serde::{Deserialize, Serialize};

/// Where rows wait. Waiting work is found by line and due time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line {
    /// For a connection: a retry, a delay, or room under its limits.
    To(Arc<str>),
    /// For a connection to be resumed, or its breaker to close.
    Held(Arc<str>),
    /// The open deliveries of one key to one connection, by event id. Only the first may go.
    Order(String),
    Paused(RouteId),
    /// For a coalescing window to end.
    Window(RouteId),
    /// What `max_waiting` counts.
    FirstAttempt(RouteId),
    Quota,
    Unpaid,
    /// A bulk job's next step. No row waits here.
    Job(String),
}

impl Line {
    /// A stable text form, for use in keys.
    pub fn key(&self) -> String {
        serde_json::to_string(self).expect("a line serialises")
    }

    pub fn from_key(key: &str) -> Option<Line> {
        serde_json::from_str(key).ok()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    pub line: Line,
    pub due: Time,
    /// A first attempt in flight. Its intake message brings it back if the worker dies, so a store need not index it.
    pub is_first_flight: bool,
}
