//! The store, as plainly as its contract allows.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use hookweir_core::{
    id::{AccountId, EventId},
    time::Time,
};
use hookweir_engine::{
    Result,
    ports::{Cell, Change, Counter, KeyClaim, RowFilter, RowPage, Store, Written},
    row::{Attempt, Line, Row},
};

use crate::{World, faults::Service};

type Key = (AccountId, EventId);

#[derive(Clone, Default)]
pub(crate) struct Table {
    pub(crate) rows: BTreeMap<Key, Row>,
    attempts: BTreeMap<Key, BTreeMap<(u16, u32), Attempt>>,
    changed: BTreeSet<Key>,
    keys: BTreeMap<String, KeyClaim>,
    cells: BTreeMap<(AccountId, String), Cell>,
    counters: BTreeMap<(AccountId, String), i64>,
}

impl Table {
    fn of<'a>(&'a self, account: &'a AccountId) -> impl DoubleEndedIterator<Item = &'a Row> {
        self.rows.values().filter(move |row| row.account == *account)
    }

    /// Like DynamoDB's, it leaves out first attempts in flight.
    fn line<'a>(&'a self, account: &'a AccountId, line: &Line) -> Vec<&'a Row> {
        let due = |row: &Row| {
            row.waits().into_iter().find(|wait| wait.line == *line && !wait.is_first_flight).map(|wait| wait.due)
        };
        let mut rows: Vec<_> = self.of(account).filter_map(|row| Some((due(row)?, row))).collect();
        rows.sort_by_key(|(due, row)| (*due, row.id));
        rows.into_iter().map(|(_, row)| row).collect()
    }

    fn write(&mut self, Change { before, row, attempts, is_late, .. }: Change) -> Written {
        let key = (row.account.clone(), row.id);
        if self.rows.get(&key).map(|found| found.revision) != before.map(|before| before.revision) {
            return Written::Conflict(self.rows.get(&key).cloned().map(Box::new));
        }
        let kept = self.attempts.entry(key.clone()).or_default();
        kept.extend(attempts.into_iter().map(|attempt| ((attempt.delivery, attempt.number), attempt)));
        kept.retain(|_, _| !row.erased);
        self.changed.extend(is_late.then(|| key.clone()));
        self.rows.insert(key, row);
        Written::Done
    }
}

impl World {
    async fn table<T>(&self, effect: impl FnOnce(&mut Table) -> T) -> Result<T> {
        self.call(Service::Table, || effect(&mut self.table.lock())).await
    }
}

#[async_trait]
impl Store for World {
    async fn claim_keys(&self, claims: &[KeyClaim]) -> Result<Vec<EventId>> {
        let mut holders = Vec::new();
        for claim in claims {
            let take = |table: &mut Table| {
                let held = table.keys.remove(&claim.key).filter(|held| held.expires > claim.event.time());
                table.keys.entry(claim.key.clone()).or_insert(held.unwrap_or_else(|| claim.clone())).event
            };
            holders.push(self.table(take).await?);
        }
        Ok(holders)
    }

    async fn rows(&self, account: &AccountId, ids: &[EventId]) -> Result<Vec<Option<Row>>> {
        self.table(|table| ids.iter().map(|id| table.rows.get(&(account.clone(), *id)).cloned()).collect()).await
    }

    async fn write(&self, changes: Vec<Change>) -> Vec<Result<Written>> {
        futures::future::join_all(changes.into_iter().map(|change| self.table(|table| table.write(change)))).await
    }

    async fn attempts(&self, account: &AccountId, id: EventId) -> Result<Vec<Attempt>> {
        self.table(|table| {
            table.attempts.get(&(account.clone(), id)).into_iter().flat_map(BTreeMap::values).cloned().collect()
        })
        .await
    }

    async fn list(
        &self,
        account: &AccountId,
        filter: &RowFilter,
        after: EventId,
        before: EventId,
        limit: usize,
    ) -> Result<RowPage> {
        let mut rows: Vec<_> = self
            .table(|table| {
                table
                    .of(account)
                    .filter(|row| row.id > after && row.id < before && filter.passes(row))
                    .cloned()
                    .collect()
            })
            .await?;
        if !filter.oldest_first {
            rows.reverse();
        }
        let next = (rows.len() > limit).then(|| rows[limit - 1].id);
        rows.truncate(limit);
        Ok(RowPage { rows, next })
    }

    fn word_bytes(&self, _: usize) -> Option<usize> {
        None
    }

    async fn waiting(&self, account: &AccountId, line: &Line, limit: usize) -> Result<Vec<Row>> {
        self.table(|table| table.line(account, line).into_iter().take(limit).cloned().collect()).await
    }

    async fn count_waiting(&self, account: &AccountId, line: &Line, limit: u64) -> Result<u64> {
        self.table(|table| limit.min(table.line(account, line).len() as u64)).await
    }

    async fn lines(&self, account: &AccountId) -> Result<Vec<Line>> {
        self.table(|table| {
            Vec::from_iter(table.of(account).flat_map(Row::waits).map(|wait| wait.line).collect::<BTreeSet<_>>())
        })
        .await
    }

    async fn changed(&self, account: &AccountId, limit: usize) -> Result<Vec<Row>> {
        self.table(|table| {
            table
                .changed
                .iter()
                .filter(|(owner, _)| owner == account)
                .filter_map(|key| table.rows.get(key).cloned())
                .take(limit)
                .collect()
        })
        .await
    }

    async fn forget_changes(&self, rows: &[Row]) -> Result<()> {
        self.table(|table| table.changed.retain(|key| !table.rows.get(key).is_some_and(|row| rows.contains(row)))).await
    }

    async fn cell(&self, account: &AccountId, name: &str) -> Result<Option<Cell>> {
        self.table(|table| table.cells.get(&(account.clone(), name.into())).cloned()).await
    }

    async fn cells(&self, account: &AccountId, prefix: &str) -> Result<Vec<Cell>> {
        self.table(|table| {
            table
                .cells
                .iter()
                .filter(|((owner, name), _)| owner == account && name.starts_with(prefix))
                .map(|(_, cell)| cell.clone())
                .collect()
        })
        .await
    }

    async fn put_cell(&self, account: &AccountId, cell: Cell) -> Result<bool> {
        let put = |table: &mut Table| {
            let key = (account.clone(), cell.name.clone());
            let is_next = table.cells.get(&key).map_or(0, |old| old.revision) + 1 == cell.revision;
            table.cells.extend(is_next.then_some((key, cell)));
            is_next
        };
        self.table(put).await
    }

    async fn add(&self, account: &AccountId, counter: &str, amount: i64) -> Result<i64> {
        self.table(|table| {
            *table
                .counters
                .entry((account.clone(), counter.into()))
                .and_modify(|total| *total += amount)
                .or_insert(amount)
        })
        .await
    }

    async fn counters(&self, account: &AccountId, prefix: &str) -> Result<Vec<Counter>> {
        let counter = |((owner, name), value): (&(AccountId, String), &i64)| {
            (owner == account && name.starts_with(prefix)).then(|| Counter { name: name.clone(), value: *value })
        };
        self.table(|table| table.counters.iter().filter_map(counter).collect()).await
    }

    async fn prune(&self, now: Time) -> Result<()> {
        self.table(|table| table.rows.retain(|_, row| row.expires.is_none_or(|expires| expires > now))).await
    }
}
