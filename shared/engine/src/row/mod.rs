//! An event's row: its status, the state of each delivery, and the lines in which it waits. It holds no request.

mod line;
mod reply;
mod status;

use std::sync::Arc;

use hookweir_core::{
    id::{AccountId, EventId},
    record::{Origin, Record},
    text::is_default,
    time::Time,
};
pub use line::{Line, Wait};
pub use reply::CallerReply;
use serde::{Deserialize, Serialize};
pub use status::Status;
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub id: EventId,
    pub account: AccountId,
    /// Rises by one with each write.
    pub revision: u32,
    /// Random for each write, so that a writer knows its own row when a reply was lost.
    pub stamp: u32,
    pub updated: Time,
    /// When the row may be forgotten. An open row has none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires: Option<Time>,
    /// The config version whose rules route it.
    pub version: u64,
    pub size: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin: Origin,
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent: Option<EventId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub event_type: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub verified: bool,
    /// Why the event has no deliveries, or none yet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub verdict: Option<Verdict>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub deliveries: Vec<Delivery>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reply: Option<Box<CallerReply>>,
    /// The keys that it holds and their expiry, from which a restore rebuilds them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keys: Vec<(String, Time)>,
    /// It has been counted against its account's quota.
    #[serde(default, skip_serializing_if = "is_default")]
    pub counted: bool,
    /// Its route has `max_waiting`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub watched: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub erased: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_system: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ack_micros: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub status: Status,
    pub reason: String,
    /// The first of a duplicate, the winner of a window, or what a rejected request was recovered as.
    #[serde(default, skip_serializing_if = "is_default")]
    pub link: Option<EventId>,
    /// For `queued`: the key of the coalescing window, and its end.
    #[serde(default, skip_serializing_if = "is_default")]
    pub window: Option<(String, Time)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub branch: u16,
    pub destination: u16,
    pub connection: Arc<str>,
    pub status: Status,
    /// Attempts begun. A result counts only if it bears this number.
    #[serde(default, skip_serializing_if = "is_default")]
    pub number: u32,
    /// Failed attempts that count against the retry policy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub used: u32,
    /// Set once it has had to wait.
    #[serde(default, skip_serializing_if = "is_default")]
    pub due: Option<Time>,
    /// Until when the attempt in flight is its worker's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lease: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub held_since: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub order: Option<String>,
    /// It waits only for an earlier event with its key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub behind: bool,
    /// A later event with its key had gone out before this one was seen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub late: bool,
    /// It had failed in an outage that then opened the breaker, and was given a second set of attempts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revived: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub success: Option<Attempt>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Attempt {
    /// The delivery's place in the event's list.
    pub delivery: u16,
    pub number: u32,
    pub at: Time,
    pub duration_ms: u32,
    /// The HTTP status, if there was an answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<String>,
    /// The start of the answer.
    #[serde(default)]
    pub reply: String,
    /// The start of the hash of the body sent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub body_hash: Option<String>,
}

impl Row {
    pub fn new(record: &Record) -> Row {
        Row {
            version: record.version,
            size: record.body.len() as u32,
            origin: record.origin,
            parent: record.parent,
            verified: record.verified,
            is_system: record.is_system,
            ack_micros: record.ack_micros,
            ..Row::blank(record.account.clone(), record.id)
        }
    }

    pub fn blank(account: AccountId, id: EventId) -> Row {
        Row {
            id,
            account,
            revision: 0,
            stamp: 0,
            updated: id.time(),
            expires: None,
            version: 0,
            size: 0,
            origin: Origin::Webhook,
            parent: None,
            event_type: None,
            verified: false,
            verdict: None,
            deliveries: Vec::new(),
            keys: Vec::new(),
            counted: false,
            watched: false,
            erased: false,
            is_system: false,
            reply: None,
            ack_micros: None,
        }
    }

    pub fn status(&self) -> Status {
        let of_reply =
            self.reply.as_ref().map(|reply| if reply.error.is_some() { Status::Failed } else { Status::Delivered });
        let of_deliveries = || self.deliveries.iter().map(|delivery| delivery.status).chain(of_reply).min();
        self.verdict.as_ref().map(|verdict| verdict.status).or_else(of_deliveries).unwrap_or_default()
    }

    pub fn is_open(&self) -> bool {
        self.status().is_open()
    }

    pub fn reason(&self) -> Option<&str> {
        let of_deliveries =
            || self.deliveries.iter().find(|delivery| delivery.status == self.status())?.reason.as_deref();
        self.verdict.as_ref().map(|verdict| verdict.reason.as_str()).or_else(of_deliveries).or(self.own_failure())
    }

    /// Why it failed, if that was not in a delivery.
    pub(crate) fn own_failure(&self) -> Option<&str> {
        let verdict = self.verdict.as_ref().filter(|verdict| verdict.status == Status::Failed);
        verdict.map(|verdict| verdict.reason.as_str()).or_else(|| self.reply.as_ref()?.error.as_deref())
    }

    pub fn has_replies(&self) -> bool {
        let mut successes = self.deliveries.iter().filter_map(|delivery| delivery.success.as_ref());
        self.reply.is_some() || successes.any(|success| !success.reply.is_empty())
    }

    pub fn conclude(&mut self, status: Status, reason: impl Into<String>, link: Option<EventId>) {
        self.verdict = Some(Verdict { status, reason: reason.into(), link, window: None });
    }

    /// Replies may repeat a payload, so they stay out of what an erase cannot reach.
    pub fn without_replies(mut self) -> Row {
        self.deliveries
            .iter_mut()
            .filter_map(|delivery| delivery.success.as_mut())
            .for_each(|success| success.reply.clear());
        self.reply.iter_mut().for_each(|reply| reply.body = None);
        self
    }

    /// At most one for each line.
    pub fn waits(&self) -> Vec<Wait> {
        let mut waits = Vec::<Wait>::new();
        let mut add =
            |line: Line, due: Time, is_first_flight: bool| match waits.iter_mut().find(|wait| wait.line == line) {
                Some(wait) => {
                    (wait.due, wait.is_first_flight) = (wait.due.min(due), wait.is_first_flight && is_first_flight)
                }
                None => waits.push(Wait { line, due, is_first_flight }),
            };
        let (route, arrived) = (self.id.route(), self.id.time());
        match self.verdict.as_ref().map(|verdict| (verdict.status, &verdict.window)) {
            Some((Status::Paused, _)) => add(Line::Paused(route), arrived, false),
            Some((Status::QuotaHold, _)) => add(Line::Quota, arrived, false),
            Some((Status::UnpaidHold, _)) => add(Line::Unpaid, arrived, false),
            Some((Status::Queued, Some((_, ends)))) => add(Line::Window(route), *ends, false),
            _ => {}
        }
        for delivery in self.deliveries.iter().filter(|delivery| delivery.status.is_open()) {
            let (connection, due) = (delivery.connection.clone(), delivery.due.unwrap_or(arrived));
            match (delivery.lease, delivery.status) {
                (Some(lease), _) => add(Line::To(connection), lease, delivery.due.is_none()),
                (None, _) if delivery.behind => {}
                (None, Status::Held) => add(Line::Held(connection), due, false),
                (None, _) => add(Line::To(connection), due, false),
            }
            if let Some(key) = &delivery.order {
                add(Line::Order(key.clone()), arrived, false);
            }
            if self.watched
                && delivery.number == 0
                && delivery.status == Status::Queued
                && delivery.held_since.is_none()
            {
                add(Line::FirstAttempt(route), arrived, false);
            }
        }
        waits
    }

    pub fn due_in(&self, line: &Line) -> Option<Time> {
        self.waits().into_iter().find(|wait| wait.line == *line).map(|wait| wait.due)
    }

    /// Gives up the leases of a worker that is known to be gone.
    pub fn end_leases(&mut self) {
        for delivery in self.deliveries.iter_mut().filter(|delivery| delivery.lease.is_some()) {
            (delivery.lease, delivery.due) = (None, Some(delivery.due.unwrap_or(self.id.time())));
        }
    }
}

impl Delivery {
    pub(crate) fn end(&mut self, status: Status, reason: Option<String>) {
        (self.status, self.reason) = (status, reason);
        (self.lease, self.due, self.held_since, self.behind) = (None, None, None, false);
    }

    /// Back to `queued` or `retrying`, whichever it was before a hold.
    pub(crate) fn unhold(&mut self) {
        if self.status == Status::Held {
            (self.status, self.reason) = (if self.used == 0 { Status::Queued } else { Status::Retrying }, None);
        }
    }
}
