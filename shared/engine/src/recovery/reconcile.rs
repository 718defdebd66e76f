//! The reconciler: compares the log with the store, queues what is missing or stuck, and saves a checkpoint.
//!
//! It only ever queues. Rows are created on condition that they are new, so it cannot make an event twice.

use hookweir_core::{
    config::SystemEvent,
    id::{AccountId, EventId},
    time::{MINUTE, Time},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::checkpoint::Checkpoint;
use crate::{
    Engine, Result,
    message::Message,
    row::{Line, Row},
    sources::Notice,
};

const STEP_EVENTS: usize = 2_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Resurrection {
    /// The store had been replaced, emptied or turned back.
    pub store_was_lost: bool,
    /// Rows brought back from checkpoints.
    pub restored: u64,
    /// Logged events that were compared with the store.
    pub checked: u64,
    /// Of those, the ones without a row. They were queued.
    pub missing: u64,
    /// Events whose worker died. They were queued.
    pub stuck: u64,
    pub dead_letters_redriven: u64,
    /// `false` if time ran out. The next run goes on from there.
    pub complete: bool,
}

impl Engine {
    /// With `dry_run` it counts and changes nothing.
    pub async fn resurrect(&self, dry_run: bool, deadline: Time) -> Result<Resurrection> {
        let mut report = Resurrection::default();
        if !self.settings.alone()
            && let Some(missed) = self.missed_checkpoint().await?
        {
            report.store_was_lost = true;
            if !dry_run && !self.restore(missed, deadline, &mut report).await? {
                return Ok(report);
            }
        }
        let mut checkpoint = self.checkpoint().await?;
        if dry_run && report.store_was_lost {
            checkpoint.accounts.clear();
        }
        report.complete = true;
        // Waiting work is woken first, so that a long comparison cannot starve it.
        let accounts = self.account_ids().await?;
        for account in accounts.iter().filter(|_| !dry_run) {
            self.publish(account).await?;
            self.sweep(account).await?;
        }
        if !dry_run {
            let letters = self.ports.queue.depth().await?.dead_letters;
            if letters > 0 {
                report.dead_letters_redriven = self.redrive(deadline).await?;
                let message =
                    format!("{letters} messages failed too often; {} were queued again", report.dead_letters_redriven);
                let notice = Notice::new(SystemEvent::DeadLetters, "the queue", message);
                self.raise(&AccountId::default(), notice.with(json!({ "dead_letters": letters }))).await;
            }
        }
        // Starting at a different account each time keeps a large one from using up every run.
        let first = self.random::<u32>() as usize % accounts.len();
        for account in accounts[first..].iter().chain(&accounts[..first]) {
            let (checked, missing) = (report.checked, report.missing);
            report.complete &= self.reconcile(account, &mut checkpoint, dry_run, deadline, &mut report).await?;
            let (checked, missing) = (report.checked - checked, report.missing - missing);
            if missing > 0 && !dry_run {
                let message = format!("the store lacked {missing} of {checked} logged events; they were queued again");
                let notice = Notice::new(SystemEvent::Integrity, account, message);
                self.raise(account, notice.with(json!({ "checked": checked, "missing": missing }))).await;
            }
        }
        if !dry_run && checkpoint.at + MINUTE < self.now() {
            self.save_checkpoint(&mut checkpoint).await?;
        }
        Ok(report)
    }

    /// Wakes every line, in case a wake-up was lost.
    pub async fn sweep(&self, account: &AccountId) -> Result<()> {
        let lines =
            self.ports.store.lines(account).await?.into_iter().filter(|line| !matches!(line, Line::FirstAttempt(_)));
        let lines = lines.chain(self.running_jobs(account).await?.into_iter().map(Line::Job));
        self.wake(lines.map(|line| Message::Drain { account: account.clone(), line, at: self.now() }).collect()).await
    }

    /// Picks up where a process that is gone left off.
    pub async fn wake_everything(&self) -> Result<()> {
        for account in self.account_ids().await? {
            self.publish(&account).await?;
            self.sweep(&account).await?;
        }
        Ok(())
    }

    /// Brings one account's statistics up to date, as far as `deadline` allows. Returns whether it got there.
    pub(crate) async fn catch_up(&self, account: &AccountId, deadline: Time) -> Result<bool> {
        self.require_whole_store().await?;
        match self
            .reconcile(account, &mut self.checkpoint().await?, false, deadline, &mut Resurrection::default())
            .await
        {
            Err(crate::Error::Conflict(_)) => Ok(false),
            outcome => outcome,
        }
    }

    /// The ids between which the store must have every logged event.
    pub(super) async fn settled_range(&self, checkpoint: &Checkpoint) -> Result<(EventId, EventId)> {
        let now = self.now();
        let oldest_unread = self.ports.queue.depth().await.ok().and_then(|depth| depth.oldest);
        let settled = oldest_unread.unwrap_or(now).min(now) - self.settings.settle;
        Ok((
            EventId::first_at(checkpoint.pruned_before.max(now - self.settings.row_retention)),
            EventId::first_at(settled),
        ))
    }

    async fn reconcile(
        &self,
        account: &AccountId,
        checkpoint: &mut Checkpoint,
        dry_run: bool,
        deadline: Time,
        report: &mut Resurrection,
    ) -> Result<bool> {
        // The sentinel must exist before any row is trusted, or a table lost during the first run would go unnoticed.
        if checkpoint.number == 0 && !dry_run {
            self.save_checkpoint(checkpoint).await?;
        }
        let (oldest, settled) = self.settled_range(checkpoint).await?;
        let mut progress = checkpoint.accounts.get(account).cloned().unwrap_or_default();
        let mut has_changes = !dry_run;
        loop {
            // Anything older has been pruned on purpose, and must not come back.
            let ids = self
                .ports
                .log
                .ids(account, progress.watermark.unwrap_or(oldest).max(oldest), settled, STEP_EVENTS)
                .await?;
            let mut rows = self.compare(account, &ids, dry_run, report).await?;
            let changed = if has_changes { self.ports.store.changed(account, STEP_EVENTS).await? } else { Vec::new() };
            has_changes = changed.len() == STEP_EVENTS;
            rows.extend(changed.iter().cloned());
            // An erase may have been cut short between the row and the log.
            let erased: Vec<_> = rows.iter().filter(|row| row.erased && !dry_run).map(|row| row.id).collect();
            if !erased.is_empty() {
                self.ports.log.erase(account, &erased).await?;
            }
            progress.watermark = ids.last().copied().or(progress.watermark);
            progress.untallied.extend(rows.iter().map(|row| row.id.time().floor(MINUTE)));
            let is_done = ids.is_empty() && !has_changes;
            if !dry_run {
                let tallies =
                    if is_done { self.tally(account, &mut progress.untallied, deadline).await? } else { Vec::new() };
                if !self.settings.alone() {
                    (progress.cells, progress.counters) = (
                        self.ports.store.cells(account, "state/").await?,
                        self.ports.store.counters(account, "").await?,
                    );
                }
                self.save_part(account, &rows, tallies).await?;
                if checkpoint.accounts.insert(account.clone(), progress.clone()).unwrap_or_default() != progress
                    || !rows.is_empty()
                {
                    self.save_checkpoint(checkpoint).await?;
                }
                self.ports.store.forget_changes(&changed).await?;
            }
            if is_done || self.now() >= deadline {
                return Ok(is_done && (dry_run || progress.untallied.is_empty()));
            }
        }
    }

    /// Queues the events that have no row or whose worker died, and returns the rows that there are.
    async fn compare(
        &self,
        account: &AccountId,
        ids: &[EventId],
        dry_run: bool,
        report: &mut Resurrection,
    ) -> Result<Vec<Row>> {
        let (rows, now) = (self.ports.store.rows(account, ids).await?, self.now());
        let is_stuck =
            |row: &Row| row.deliveries.iter().any(|delivery| delivery.lease.is_some_and(|lease| lease < now));
        let lost: Vec<_> =
            ids.iter().zip(&rows).filter(|(_, row)| row.as_ref().is_none_or(is_stuck)).map(|(id, _)| *id).collect();
        let missing = rows.iter().filter(|row| row.is_none()).count() as u64;
        (report.checked, report.missing, report.stuck) =
            (report.checked + ids.len() as u64, report.missing + missing, report.stuck + lost.len() as u64 - missing);
        if !dry_run && !lost.is_empty() {
            self.ports
                .queue
                .send(lost.into_iter().map(|id| Message::Pointer { account: account.clone(), id }).collect())
                .await?;
        }
        Ok(rows.into_iter().flatten().collect())
    }
}
