//! Refilling a store that was emptied, replaced or turned back. Consumers wait until it is done.

use futures::{StreamExt, TryStreamExt};
use hookweir_core::config::SystemEvent;
use hookweir_core::{
    id::{AccountId, EventId},
    time::{DAY, Time},
};
use serde::{Deserialize, Serialize};

use super::{
    Resurrection,
    checkpoint::{Checkpoint, PARTS, Part, Progress},
};
use crate::{
    Engine, Error, Result,
    ports::{Cell, Change, KeyClaim, Written},
    sources::Notice,
};

const PLACE: &str = "restoring";

/// Kept in the store, so that it is lost if the store is lost again.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Place {
    checkpoint: u64,
    /// Parts go newest first. This one and the later ones are done.
    done_from: Option<String>,
}

impl Engine {
    /// Returns whether it finished. It can be run again, and by two at once.
    pub(super) async fn restore(
        &self,
        mut checkpoint: Checkpoint,
        deadline: Time,
        report: &mut Resurrection,
    ) -> Result<bool> {
        let root = AccountId::default();
        let start = |place: &mut Place| {
            if place.checkpoint != checkpoint.number {
                *place = Place { checkpoint: checkpoint.number, done_from: None };
            }
        };
        let (mut place, ()) = self.update_cell(&root, PLACE, Some(DAY * 30), start).await?;
        let keys = self.ports.documents.list(PARTS).await?;
        for key in keys.into_iter().rev() {
            if place.done_from.as_ref().is_some_and(|done| key >= *done) {
                continue;
            }
            if let Some((part, _)) = self.document::<Part>(&key).await? {
                report.restored += self.restore_part(part).await?;
            }
            place = self.advance(checkpoint.number, Some(key)).await?;
            if self.now() >= deadline {
                return Ok(false);
            }
        }
        for account in self.account_ids().await? {
            self.restore_account(&account, checkpoint.accounts.entry(account.clone()).or_default()).await?;
        }
        self.write_checkpoint(&mut checkpoint).await?;
        self.advance(checkpoint.number, place.done_from).await?;
        self.mark_restored(&checkpoint).await?;
        let message = "the store had been lost, and has been restored from the log".into();
        self.alert(&root, Notice::new(SystemEvent::StoreRestored, "the store", message)).await;
        Ok(true)
    }

    async fn advance(&self, checkpoint: u64, done_from: Option<String>) -> Result<Place> {
        let advance = |place: &mut Place| {
            if place.checkpoint == checkpoint {
                place.done_from.clone_from(&done_from);
            }
        };
        let (place, ()) = self.update_cell(&AccountId::default(), PLACE, Some(DAY * 30), advance).await?;
        if place.checkpoint == checkpoint {
            Ok(place)
        } else {
            Err(Error::Unavailable("the store was replaced during the restore; run it again".into()))
        }
    }

    async fn restore_part(&self, mut part: Part) -> Result<u64> {
        part.rows.sort_by_key(|(row, _)| (row.id, std::cmp::Reverse((row.updated, row.revision))));
        part.rows.dedup_by_key(|(row, _)| row.id);
        let ids: Vec<EventId> = part.rows.iter().map(|(row, _)| row.id).collect();
        let (found, now) = (self.ports.store.rows(&part.account, &ids).await?, self.now());
        let mut changes = Vec::new();
        for ((mut row, attempts), before) in part.rows.into_iter().zip(found) {
            if before
                .as_ref()
                .is_none_or(|before| (before.updated, before.revision) < (row.updated, row.revision) && !before.erased)
            {
                row.end_leases();
                row.revision = before.as_ref().map_or(row.revision, |before| before.revision + 1);
                changes.push(Change { before, row, attempts, words: None, is_late: false });
            }
        }
        // Keys first: once a row is there, a second run skips it.
        let claims: Vec<_> =
            changes.iter().flat_map(|change| KeyClaim::of(&change.row)).filter(|claim| claim.expires > now).collect();
        self.ports.store.claim_keys(&claims).await?;
        let written = self.ports.store.write(changes).await.into_iter().collect::<Result<Vec<_>>>()?;
        for cell in part.cells {
            self.ports.store.put_cell(&part.account, Cell { revision: 1, ..cell }).await?;
        }
        Ok(written.iter().filter(|written| matches!(written, Written::Done)).count() as u64)
    }

    async fn restore_account(&self, account: &AccountId, progress: &mut Progress) -> Result<()> {
        for cell in &progress.cells {
            let revision = self.ports.store.cell(account, &cell.name).await?.map_or(0, |found| found.revision) + 1;
            self.ports.store.put_cell(account, Cell { revision, ..cell.clone() }).await?;
        }
        let counters = self.ports.store.counters(account, "").await?;
        for counter in &progress.counters {
            let lost =
                counter.value - counters.iter().find(|found| found.name == counter.name).map_or(0, |found| found.value);
            if lost > 0 {
                self.ports.store.add(account, &counter.name, lost).await?;
            }
        }
        self.repeat_erasures(account).await?;
        let head = self.current_head(account).await?;
        let routes: Vec<_> = head.routes.keys().copied().collect();
        futures::stream::iter(routes)
            .map(|route| self.publish_card(&head, route))
            .buffer_unordered(32)
            .try_collect::<()>()
            .await?;
        // The whole log is compared again: an event may have been queued, and given its row, after the last checkpoint.
        progress.watermark = None;
        Ok(())
    }
}
