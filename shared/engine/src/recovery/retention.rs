//! Retention and erasure. Events that are still open are kept until they end, however old.

use std::collections::HashSet;

use hookweir_core::{
    id::{AccountId, EventId},
    time::{DAY, Time},
};
use serde::{Deserialize, Serialize};

use super::checkpoint::PARTS;
use crate::{
    Engine, Error, Result,
    catalog::Caller,
    dispatch::Draft,
    message::Message,
    ports::{Expect, RowFilter, RowPage},
    row::{Line, Row, Status},
};

const MOST_ERASED_AT_ONCE: usize = 100;

#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Pruned {
    pub log_records: u64,
    /// Past the log's retention, and kept because they are still open.
    pub kept_open: u64,
}

fn tombstones(account: &AccountId) -> String {
    format!("config/accounts/{account}/erased/")
}

impl Engine {
    pub async fn prune(&self, deadline: Time) -> Result<Pruned> {
        // An empty store would say that nothing is open.
        self.require_whole_store().await?;
        let (now, accounts) = (self.now(), self.account_ids().await?);
        let (old_rows, old_records) = (now - self.settings.row_retention, now - self.settings.log_retention);
        self.ports.store.prune(now).await?;
        let mut keep = HashSet::new();
        for account in &accounts {
            let mut next = Some(EventId::first_at(old_records));
            while let Some(before) = next {
                let page = self.rows_before(account, before).await?;
                keep.extend(page.rows.iter().filter(|row| row.is_open()).map(|row| row.id));
                next = page.next;
            }
        }
        self.require_same_store().await?;
        let log_records = self.ports.log.prune(&accounts, old_records, &keep, deadline).await?;
        self.prune_checkpoints(&accounts, old_rows, deadline).await?;
        Ok(Pruned { log_records, kept_open: keep.len() as u64 })
    }

    async fn rows_before(&self, account: &AccountId, before: EventId) -> Result<RowPage> {
        self.ports.store.list(account, &RowFilter::default(), EventId::MIN, before, 2_000).await
    }

    async fn require_same_store(&self) -> Result<()> {
        match !self.settings.alone() && self.missed_checkpoint().await?.is_some() {
            true => Err(Error::Unavailable("the store was replaced during the run".into())),
            false => Ok(()),
        }
    }

    /// What is still alive in the old parts is written again first. That reads every row which has expired and is not
    /// yet gone, so it waits until a day's parts can go together.
    async fn prune_checkpoints(&self, accounts: &[AccountId], old_rows: Time, deadline: Time) -> Result<()> {
        let written = |key: &String| key[PARTS.len()..].parse::<EventId>().map_or(Time::MAX, EventId::time);
        let mut parts = self.ports.documents.list(PARTS).await?;
        parts.retain(|key| written(key) < old_rows);
        if parts.iter().all(|key| written(key) >= old_rows - DAY) {
            return Ok(());
        }
        for account in accounts {
            let mut next = Some(EventId::first_at(old_rows));
            while let Some(before) = next {
                if self.now() >= deadline {
                    return Ok(());
                }
                let mut page = self.rows_before(account, before).await?;
                page.rows.retain(|row| row.expires.is_none_or(|expires| expires > self.now()));
                self.save_part(account, &page.rows, Vec::new()).await?;
                next = page.next;
            }
            self.save_part(account, &[], self.ports.store.cells(account, crate::operate::HOURS).await?).await?;
        }
        self.require_same_store().await?;
        self.ports.documents.delete(&parts).await
    }

    /// Removes events' payloads, headers and replies for good, stops their deliveries, and returns how many there were.
    pub async fn erase(&self, caller: &Caller, ids: &[EventId]) -> Result<usize> {
        caller.require_write()?;
        if ids.len() > MOST_ERASED_AT_ONCE {
            return Err(Error::Invalid(format!("erase up to {MOST_ERASED_AT_ONCE} events in one request")));
        }
        let account = &caller.account;
        let mut found = Vec::new();
        for (id, row) in ids.iter().zip(self.ports.store.rows(account, ids).await?) {
            if !found.contains(id) && (row.is_some() || self.ports.log.read(account, &[*id]).await?[0].is_some()) {
                found.push(*id);
            }
        }
        if !found.is_empty() {
            self.put_document(
                &format!("{}{}", tombstones(account), self.new_id(<_>::default())),
                &found,
                Expect::Anything,
            )
            .await?;
            self.erase_now(account, &found).await?;
        }
        Ok(found.len())
    }

    /// A checkpoint may be from before an erase.
    pub(super) async fn repeat_erasures(&self, account: &AccountId) -> Result<()> {
        let (prefix, since) = (tombstones(account), self.now() - self.settings.log_retention);
        for key in self.ports.documents.list(&prefix).await? {
            if key[prefix.len()..].parse::<EventId>().is_ok_and(|erased| erased.time() >= since)
                && let Some((ids, _)) = self.document::<Vec<EventId>>(&key).await?
            {
                self.erase_now(account, &ids).await?;
            }
        }
        Ok(())
    }

    async fn erase_now(&self, account: &AccountId, ids: &[EventId]) -> Result<()> {
        let now = self.now();
        let bury = |draft: &mut Draft| {
            let row = &mut draft.row;
            let ordered = row.waits().into_iter().filter(|wait| matches!(wait.line, Line::Order(_)));
            draft.wakes.extend(ordered.map(|wait| Message::Drain {
                account: account.clone(),
                line: wait.line,
                at: now,
            }));
            (row.erased, row.event_type, row.deliveries, row.reply) = (true, None, Vec::new(), None);
            row.conclude(Status::Discarded, "it was erased", None);
        };
        let rows = ids.iter().zip(self.ports.store.rows(account, ids).await?);
        let drafts = rows.map(|(id, row)| row.map_or_else(|| Draft::new(Row::blank(account.clone(), *id)), Draft::of));
        futures::future::try_join_all(drafts.map(|draft| self.amend(draft, bury))).await?;
        self.ports.log.erase(account, ids).await
    }
}
