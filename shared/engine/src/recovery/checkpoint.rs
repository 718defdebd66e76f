//! Checkpoints: what the store knew, kept in documents that outlive it.
//!
//! A sentinel in the store holds the last checkpoint's number. It is raised before the checkpoint is written, so a
//! sentinel that is missing or behind means that the store has been replaced or turned back.
//!
//! The store on one machine keeps a journal of its own, so there only the reconciler's place is saved.

use std::collections::{BTreeMap, BTreeSet};

use hookweir_core::{
    id::{AccountId, EventId},
    time::Time,
};
use serde::{Deserialize, Serialize};

use crate::{
    Base, Engine, Error, Result,
    ports::{Cell, Counter, Expect},
    row::{Attempt, Row},
};

const HEAD: &str = "checkpoints/head";
pub(super) const PARTS: &str = "checkpoints/parts/";
const SENTINEL: &str = "sentinel";
const PLACE: &str = "reconciled";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub(super) number: u64,
    pub(super) at: Time,
    /// Rows from before this may have been pruned. It never falls, even if their retention is raised.
    pub(super) pruned_before: Time,
    pub(super) accounts: BTreeMap<AccountId, Progress>,
    /// The stored document that this was read from.
    #[serde(skip)]
    expect: Option<Expect>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Progress {
    /// Every logged event up to this one has been seen in the store, or queued.
    pub(super) watermark: Option<EventId>,
    /// The minutes whose statistics are behind their rows.
    pub(super) untallied: BTreeSet<Time>,
    /// Pauses, breakers and jobs.
    pub(super) cells: Vec<Cell>,
    pub(super) counters: Vec<Counter>,
}

/// Rows as they were at one time. A later part's copy of a row replaces an earlier one's.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Part {
    pub(super) account: AccountId,
    pub(super) rows: Vec<(Row, Vec<Attempt>)>,
    pub(super) cells: Vec<Cell>,
}

impl Base {
    /// The last checkpoint, if the store is from before it.
    pub(crate) async fn missed_checkpoint(&self) -> Result<Option<Checkpoint>> {
        let Some((checkpoint, expect)) = self.document::<Checkpoint>(HEAD).await? else { return Ok(None) };
        let sentinel: u64 = self.cell(&AccountId::default(), SENTINEL).await?.unwrap_or(0);
        Ok((sentinel < checkpoint.number).then_some(Checkpoint { expect: Some(expect), ..checkpoint }))
    }
}

impl Engine {
    pub(super) async fn checkpoint(&self) -> Result<Checkpoint> {
        if self.settings.alone() {
            return Ok(self.cell(&AccountId::default(), PLACE).await?.unwrap_or_default());
        }
        let found = self.document::<Checkpoint>(HEAD).await?;
        Ok(found.map(|(checkpoint, expect)| Checkpoint { expect: Some(expect), ..checkpoint }).unwrap_or_default())
    }

    /// Fails with a conflict if another reconciler has saved one since this was read.
    pub(super) async fn save_checkpoint(&self, checkpoint: &mut Checkpoint) -> Result<()> {
        let last = checkpoint.number;
        (checkpoint.number, checkpoint.at) = (last + 1, self.now());
        checkpoint.pruned_before = checkpoint.pruned_before.max(checkpoint.at - self.settings.row_retention);
        if self.settings.alone() {
            return self.set_cell(&AccountId::default(), PLACE, None, checkpoint).await;
        }
        let raise =
            |sentinel: &mut u64| *sentinel = if *sentinel >= last { (*sentinel).max(last + 1) } else { *sentinel };
        if self.update_cell(&AccountId::default(), SENTINEL, None, raise).await?.0 <= last {
            return Err(Error::Unavailable("the store was replaced during the run; run it again".into()));
        }
        self.write_checkpoint(checkpoint).await
    }

    pub(super) async fn write_checkpoint(&self, checkpoint: &mut Checkpoint) -> Result<()> {
        let written = self.put_document(HEAD, checkpoint, checkpoint.expect.clone().unwrap_or(Expect::Absent)).await?;
        let stored = self.checkpoint().await?;
        if !written || (stored.number, stored.at) != (checkpoint.number, checkpoint.at) {
            return Err(Error::Conflict("another reconciler is running".into()));
        }
        checkpoint.expect = stored.expect;
        Ok(())
    }

    pub(super) async fn mark_restored(&self, checkpoint: &Checkpoint) -> Result<()> {
        let raise = |sentinel: &mut u64| *sentinel = (*sentinel).max(checkpoint.number);
        self.update_cell(&AccountId::default(), SENTINEL, None, raise).await.map(drop)
    }

    /// Replies stay out: they may repeat a payload, and an erase does not reach into checkpoints.
    pub(super) async fn save_part(&self, account: &AccountId, rows: &[Row], cells: Vec<Cell>) -> Result<()> {
        use futures::{StreamExt, TryStreamExt};
        if self.settings.alone() || (rows.is_empty() && cells.is_empty()) {
            return Ok(());
        }
        let with_attempts = async |row: Row| {
            let has_others = row
                .deliveries
                .iter()
                .any(|delivery| delivery.number > u32::from(delivery.success.is_some() || delivery.lease.is_some()));
            let attempts = if has_others { self.ports.store.attempts(account, row.id).await? } else { Vec::new() };
            Ok::<_, Error>((
                row.without_replies(),
                attempts.into_iter().map(|attempt| Attempt { reply: String::new(), ..attempt }).collect(),
            ))
        };
        let rows = futures::stream::iter(rows.to_vec()).map(with_attempts).buffered(32).try_collect().await?;
        let key = format!("{PARTS}{}", self.new_id(<_>::default()));
        self.put_document(&key, &Part { account: account.clone(), rows, cells }, Expect::Anything).await.map(drop)
    }
}
