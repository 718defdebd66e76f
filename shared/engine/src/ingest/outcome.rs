//! What a caller may learn of its event, at the status URL or by waiting.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use hookweir_core::{
    crypto::same_bytes,
    desk::Desk,
    id::{AccountId, EventId},
    time::{HOUR, SECOND, Time},
};
use serde::Serialize;

use super::Ingest;
use crate::{
    Result,
    row::{CallerReply, Row, Status},
};

/// Most replies are ready by then. A caller that waits longer needs a place.
const GRACE: Duration = Duration::from_millis(250);
const PLACES_TRIED: u32 = 8;

/// Never the payload, the trace or a destination's answer, unless a branch passes that on.
#[derive(Debug, Serialize)]
pub struct Outcome {
    pub id: EventId,
    pub status: Status,
    pub received_at: Time,
    /// From its arrival to its end.
    pub duration_ms: Option<u64>,
    pub error: Option<Failure>,
    pub reply: Option<ShownReply>,
}

#[derive(Debug, Serialize)]
pub struct Failure {
    pub code: &'static str,
    pub message: &'static str,
}

#[derive(Debug, Serialize)]
pub struct ShownReply {
    pub status: u16,
    pub content_type: Option<String>,
    /// Null if it was lost with the database.
    pub body: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_base64: Option<String>,
}

impl From<&Row> for Outcome {
    fn from(row: &Row) -> Outcome {
        let (status, reply) = (row.status(), row.reply.as_deref());
        let never_sent =
            row.deliveries.iter().all(|delivery| delivery.status != Status::Failed || delivery.number == 0);
        let error = match status {
            _ if reply.is_some_and(|reply| reply.error.is_some()) => {
                Some(("reply_failed", "the reply could not be made"))
            }
            Status::Failed if never_sent => Some(("transform_failed", "the event could not be prepared for sending")),
            Status::Failed => Some(("delivery_failed", "a destination did not take the event")),
            Status::Expired => Some(("expired", "the event was held for too long")),
            Status::Discarded => Some(("discarded", "the event was discarded")),
            _ => None,
        };
        let shown = |reply: &CallerReply| {
            let (body, body_base64) = reply.shown_body().unzip();
            let (status, content_type) = (reply.status?, reply.content_type.clone());
            Some(ShownReply { status, content_type, body, body_base64: body_base64.flatten() })
        };
        Outcome {
            id: row.id,
            status,
            received_at: row.id.time(),
            duration_ms: (!status.is_open()).then(|| row.updated.since(row.id.time()).as_millis() as u64),
            error: error.map(|(code, message)| Failure { code, message }),
            reply: reply.and_then(shown),
        }
    }
}

impl Ingest {
    pub fn status_path(&self, id: EventId) -> String {
        format!("/status/{id}/{}", self.status_mac(id))
    }

    fn status_mac(&self, id: EventId) -> String {
        let mut mac = self.base.vault.keyed_hash(&[b"status", &id.0[..]].concat());
        mac.truncate(32);
        mac
    }

    async fn row(&self, account: &AccountId, id: EventId) -> Result<Option<Row>> {
        Ok(self.base.ports.store.rows(account, &[id]).await?.pop().flatten())
    }

    /// What is behind a status URL, with its route's desk. A valid URL whose row is not there yet reads as queued.
    pub async fn outcome(&self, id: &str, mac: &str) -> Result<Option<(Outcome, Option<Arc<Desk>>)>> {
        let Some(id) = id.parse().ok().filter(|id| same_bytes(self.status_mac(*id).as_bytes(), mac.as_bytes())) else {
            return Ok(None);
        };
        let Some(door) = self.door(id.route()).await? else { return Ok(None) };
        let is_recent = self.base.now().since(id.time()) < self.base.settings.row_retention;
        let row = self.row(&door.card.account, id).await?;
        let row = row.or_else(|| is_recent.then(|| Row::blank(door.card.account.clone(), id)));
        Ok(row.map(|row| (Outcome::from(&row), door.desk.clone())))
    }

    /// Looks at the event's row until it has its reply, or is known to get none, or with `to_the_end` has ended.
    /// `None` if the time runs out first. Nothing else depends on this, so the caller may hang up.
    pub async fn wait(&self, id: EventId, limit: Duration, to_the_end: bool) -> Option<Row> {
        let (limit, began) = (limit.min(self.base.settings.longest_wait), self.base.now());
        let mut place = None;
        let looking = async {
            let door = self.door(id.route()).await.ok()??;
            let within = |reply: &CallerReply| door.desk.as_ref()?.settings.responds_within(Some(reply.branch));
            let shortest = Duration::from_millis(if self.base.settings.alone() { 1 } else { 25 });
            let mut limit = limit;
            while self.base.now().since(began) < limit && !self.is_stopping.load(Ordering::Relaxed) {
                let waited = self.base.now().since(began);
                if waited >= GRACE && place.is_none() {
                    place = Some(self.take_place(began + limit).await?);
                }
                self.base.ports.clock.sleep_until(self.base.now() + (waited / 8).clamp(shortest, GRACE)).await;
                // The event is safe whatever the store does now, so an error is only a reason to look again.
                match self.look(&door.card.account, id, to_the_end).await {
                    Ok(Some((row, true))) => return Some(row),
                    Ok(Some((row, false))) if !to_the_end => {
                        limit = row.reply.as_deref().and_then(within).unwrap_or(limit)
                    }
                    _ => {}
                }
            }
            None
        };
        let row = tokio::time::timeout(limit, looking).await.ok().flatten();
        if let Some(place) = place {
            let leave = |until: &mut Time| *until = if *until == began + limit { Time::ZERO } else { *until };
            let account = AccountId::default();
            let _ = tokio::time::timeout(SECOND * 2, self.base.update_cell(&account, &place, Some(HOUR), leave)).await;
        }
        row
    }

    /// From now on callers are answered without waiting.
    pub fn stop_waiting(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
    }

    /// The row, and whether it is what the caller waits for.
    async fn look(&self, account: &AccountId, id: EventId, to_the_end: bool) -> Result<Option<(Row, bool)>> {
        let Some(mut row) = self.row(account, id).await? else { return Ok(None) };
        let mut is_open = row.is_open();
        // A provider's repeat gets the reply that the first got.
        if let Some(first) =
            row.verdict.as_ref().filter(|verdict| verdict.status == Status::Duplicate).and_then(|v| v.link)
        {
            let Some(first) = self.row(account, first).await? else { return Ok(None) };
            (is_open, row.reply) = (first.is_open() && first.reply.is_some(), first.reply);
        }
        let is_settled = match &row.reply {
            Some(reply) => reply.status.is_some() || reply.error.is_some() || !is_open,
            None => !is_open || !to_the_end,
        };
        Ok(Some((row, is_settled)))
    }

    /// On AWS each waiting caller holds one of the account's executions, which the consumers need too.
    async fn take_place(&self, until: Time) -> Option<String> {
        let (places, first, now) = (self.base.settings.waiting_callers, self.base.random::<u16>(), self.base.now());
        for index in 0..places.min(PLACES_TRIED) {
            let name = format!("waiting/{}", (u32::from(first) + index) % places);
            let take = |taken: &mut Time| (*taken <= now).then(|| *taken = until);
            if self.base.update_cell(&AccountId::default(), &name, Some(HOUR), take).await.ok()?.1.is_some() {
                return Some(name);
            }
        }
        None
    }
}
