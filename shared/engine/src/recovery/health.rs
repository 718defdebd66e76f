//! `hookweir status`: is everything reachable, does the store agree with the log, and how much is waiting.

use std::collections::{BTreeMap, BTreeSet};

use hookweir_core::{
    id::AccountId,
    time::{DAY, Time},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Engine, Result, catalog::Caller, flow::Alert, row::Line};

/// From each end of what the store should hold.
const SAMPLED_EVENTS: usize = 2_500;
const MOST_COUNTED: u64 = 1_000_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct SystemStatus {
    /// Nothing below needs a person.
    pub healthy: bool,
    pub store_reachable: bool,
    /// The store has been lost, and deliveries wait for `resurrect`.
    pub store_needs_restore: bool,
    pub log_writable: bool,
    pub queue_reachable: bool,
    pub integrity: Option<Integrity>,
    /// Events that wait for a delivery, a window or the end of a hold. For an admin, also those not yet looked at.
    pub backlog: u64,
    /// When the event at the front of the slowest line arrived.
    pub backlog_since: Option<Time>,
    /// Shown to admins.
    pub dead_letters: u64,
    pub last_reconciled: Option<Time>,
    /// Requests refused in the last 30 days, by code.
    pub refused: BTreeMap<String, i64>,
    pub alerts: Vec<Alert>,
    /// What could not be checked, and why.
    pub errors: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Integrity {
    /// Logged events that were looked for in the store.
    pub checked: u64,
    pub missing: u64,
    /// From 0 to 1.
    pub share: f64,
}

#[derive(Default)]
pub(crate) struct Backlog {
    pub(crate) waiting: u64,
    /// When the event at the front of the slowest line arrived, and of the slowest hold.
    pub(crate) since: Option<Time>,
    pub(crate) held_since: Option<Time>,
}

impl SystemStatus {
    fn note<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.errors.push(error.to_string())).ok()
    }
}

impl Engine {
    /// Reports what it can whichever service is down.
    pub async fn status(&self, caller: &Caller) -> SystemStatus {
        let (account, mut status) = (&caller.account, SystemStatus::default());
        self.ingest.count_refusals().await;
        let missed = async { if self.settings.alone() { Ok(None) } else { self.missed_checkpoint().await } };
        let (writable, depth, backlog, integrity, missed, alerts, refused) = futures::join!(
            self.ports.log.probe(),
            self.ports.queue.depth(),
            self.backlog(account),
            self.integrity(account),
            missed,
            self.alerts(account),
            self.ports.store.counters(account, "refused/"),
        );
        status.log_writable = status.note(writable).is_some();
        status.store_reachable = backlog.is_ok();
        let backlog = status.note(backlog).unwrap_or_default();
        (status.backlog, status.backlog_since) = (backlog.waiting, backlog.since);
        status.queue_reachable = depth.is_ok();
        if let Some(depth) = status.note(depth).filter(|_| caller.is_admin()) {
            (status.backlog, status.dead_letters) = (status.backlog + depth.intake, depth.dead_letters);
            status.backlog_since = status.backlog_since.into_iter().chain(depth.oldest).min();
        }
        (status.integrity, status.last_reconciled) =
            status.note(integrity).map_or((None, None), |(integrity, at)| (Some(integrity), at));
        status.store_needs_restore = status.note(missed).flatten().is_some();
        status.alerts = alerts.unwrap_or_default();
        let since = format!("refused/{}", self.now().floor(DAY) - DAY * 29);
        for counter in refused.unwrap_or_default().into_iter().filter(|counter| counter.name >= since) {
            *status.refused.entry(counter.name.rsplit('/').next().unwrap_or_default().into()).or_default() +=
                counter.value;
        }
        if !caller.is_admin() {
            status.errors.fill("storage cannot be reached; an admin's status has the cause".into());
        }
        status.errors.dedup();
        let is_whole = status.integrity.as_ref().is_some_and(|integrity| integrity.missing == 0);
        status.healthy =
            status.errors.is_empty() && is_whole && !status.store_needs_restore && status.dead_letters == 0;
        status
    }

    pub(crate) async fn last_checkpoint(&self) -> Result<Option<Time>> {
        let checkpoint = self.checkpoint().await?;
        Ok((checkpoint.number > 0).then_some(checkpoint.at))
    }

    pub(crate) async fn backlog(&self, account: &AccountId) -> Result<Backlog> {
        let lines = self
            .ports
            .store
            .lines(account)
            .await?
            .into_iter()
            .filter(|line| !matches!(line, Line::FirstAttempt(_) | Line::Order(_)));
        let mut backlog = Backlog::default();
        for line in lines {
            backlog.waiting += self.count_waiting(account, &line).await?;
            let first = self.ports.store.waiting(account, &line, 1).await?.first().map(|row| row.id.time());
            let held = first.filter(|_| matches!(line, Line::Held(_) | Line::Quota | Line::Unpaid));
            backlog.since = first.into_iter().chain(backlog.since).min();
            backlog.held_since = held.into_iter().chain(backlog.held_since).min();
        }
        Ok(backlog)
    }

    /// On AWS counting is paid for by the item, so it stops sooner.
    pub(crate) async fn count_waiting(&self, account: &AccountId, line: &Line) -> Result<u64> {
        self.ports
            .store
            .count_waiting(account, line, if self.settings.alone() { MOST_COUNTED * 10 } else { MOST_COUNTED / 100 })
            .await
    }

    /// Looks at the oldest events that should have rows, and at those that the reconciler has not reached.
    async fn integrity(&self, account: &AccountId) -> Result<(Integrity, Option<Time>)> {
        let checkpoint = self.checkpoint().await?;
        let (oldest, settled) = self.settled_range(&checkpoint).await?;
        let watermark = checkpoint
            .accounts
            .get(account)
            .and_then(|progress| progress.watermark)
            .filter(|watermark| *watermark > oldest);
        let mut ids = BTreeSet::new();
        for after in [oldest].into_iter().chain(watermark) {
            ids.extend(self.ports.log.ids(account, after, settled, SAMPLED_EVENTS).await?);
        }
        let rows = self.ports.store.rows(account, &Vec::from_iter(ids)).await?;
        let (checked, missing) = (rows.len() as u64, rows.iter().filter(|row| row.is_none()).count() as u64);
        let share = 1.0 - missing as f64 / checked.max(1) as f64;
        Ok((Integrity { checked, missing, share }, (checkpoint.number > 0).then_some(checkpoint.at)))
    }
}
