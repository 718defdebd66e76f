//! The store's port. Lookups run where they are called, since they take microseconds. Queries run off the async threads.

use std::sync::Arc;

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
use rusqlite::{Connection, params};

use super::{LocalStore, batch::stored_row, query};
use crate::{LocalError, blocking};

const MOST_INLINE_LOOKUPS: usize = 16;

pub(crate) struct Port(pub(crate) Arc<LocalStore>);

impl Port {
    async fn query<T: Send + 'static>(
        &self,
        account: &AccountId,
        work: impl FnOnce(&Connection, &AccountId) -> Result<T, LocalError> + Send + 'static,
    ) -> Result<T> {
        let (store, account) = (self.0.clone(), account.clone());
        blocking(move || store.query(|database| work(database, &account))).await
    }
}

/// The two ends of the names that start with `prefix`.
fn range(prefix: &str) -> (String, String) {
    (prefix.into(), format!("{prefix}{}", char::MAX))
}

#[async_trait]
impl Store for Port {
    async fn claim_keys(&self, claims: &[KeyClaim]) -> Result<Vec<EventId>> {
        Ok(self.0.claim_keys(claims)?)
    }

    async fn rows(&self, account: &AccountId, ids: &[EventId]) -> Result<Vec<Option<Row>>> {
        if ids.len() <= MOST_INLINE_LOOKUPS {
            return Ok(self
                .0
                .with_memory(ids.len(), |memory| ids.iter().map(|id| memory.row(account, *id)).collect())?);
        }
        let ids = ids.to_vec();
        self.query(account, move |database, account| {
            ids.into_iter().map(|id| stored_row(database, account, id)).collect()
        })
        .await
    }

    async fn write(&self, changes: Vec<Change>) -> Vec<Result<Written>> {
        let count = changes.len();
        let lookups = changes.iter().filter(|change| change.is_late).count();
        let written = self.0.with_memory(lookups, |memory| {
            Ok(changes.into_iter().map(|change| Ok(self.0.watch(memory.write(change))?)).collect())
        });
        written
            .map_err(hookweir_engine::Error::from)
            .unwrap_or_else(|error| (0..count).map(|_| Err(error.clone())).collect())
    }

    async fn attempts(&self, account: &AccountId, id: EventId) -> Result<Vec<Attempt>> {
        self.query(account, move |database, account| super::upkeep::attempts(database, account, id)).await
    }

    async fn list(
        &self,
        account: &AccountId,
        filter: &RowFilter,
        after: EventId,
        before: EventId,
        limit: usize,
    ) -> Result<RowPage> {
        let listing = query::Listing { account: account.clone(), filter: filter.clone(), after, before, limit };
        self.query(account, move |database, _| listing.run(database)).await
    }

    fn word_bytes(&self, _: usize) -> Option<usize> {
        None
    }

    async fn waiting(&self, account: &AccountId, line: &Line, limit: usize) -> Result<Vec<Row>> {
        let sql = "SELECT row FROM waits CROSS JOIN events USING (account, id) WHERE account = ? AND line = ? ORDER BY due, waits.id LIMIT ?";
        let line = line.key();
        self.query(account, move |database, account| {
            query::rows(database, sql, params![account.as_str(), line, limit as i64])
        })
        .await
    }

    async fn count_waiting(&self, account: &AccountId, line: &Line, limit: u64) -> Result<u64> {
        let (sql, line) =
            ("SELECT count(*) FROM (SELECT 1 FROM waits WHERE account = ? AND line = ? LIMIT ?)", line.key());
        self.query(account, move |database, account| {
            Ok(database
                .prepare_cached(sql)?
                .query_row(params![account.as_str(), line, limit as i64], |found| found.get::<_, i64>(0))?
                as u64)
        })
        .await
    }

    async fn lines(&self, account: &AccountId) -> Result<Vec<Line>> {
        self.query(account, query::lines).await
    }

    async fn changed(&self, account: &AccountId, limit: usize) -> Result<Vec<Row>> {
        let sql = "SELECT row FROM changed CROSS JOIN events USING (account, id) WHERE account = ? LIMIT ?";
        self.query(account, move |database, account| {
            query::rows(database, sql, params![account.as_str(), limit as i64])
        })
        .await
    }

    async fn forget_changes(&self, rows: &[Row]) -> Result<()> {
        let (store, seen): (_, Vec<_>) =
            (self.0.clone(), rows.iter().map(|row| (row.account.clone(), row.id, row.revision)).collect());
        blocking(move || store.forget_changes(&seen)).await
    }

    async fn cell(&self, account: &AccountId, name: &str) -> Result<Option<Cell>> {
        Ok(self.0.with_memory(1, |memory| memory.cell(&(account.clone(), name.into())))?)
    }

    async fn cells(&self, account: &AccountId, prefix: &str) -> Result<Vec<Cell>> {
        let (sql, (from, to)) = (
            "SELECT name, revision, value, expires FROM cells WHERE account = ? AND name >= ? AND name < ? ORDER BY name",
            range(prefix),
        );
        self.query(account, move |database, account| {
            Ok(database
                .prepare_cached(sql)?
                .query_map([account.as_str(), &from, &to], query::cell)?
                .collect::<Result<_, _>>()?)
        })
        .await
    }

    async fn put_cell(&self, account: &AccountId, cell: Cell) -> Result<bool> {
        let key = (account.clone(), cell.name.clone());
        let put = |memory: &mut super::Memory| {
            let is_next = memory.cell(&key)?.map_or(0, |old| old.revision) + 1 == cell.revision;
            memory.dirty.cells.extend(is_next.then_some((key, cell)));
            Ok(is_next)
        };
        Ok(self.0.with_memory(1, put)?)
    }

    async fn add(&self, account: &AccountId, counter: &str, amount: i64) -> Result<i64> {
        Ok(self.0.with_memory(1, |memory| memory.add((account.clone(), counter.into()), amount))?)
    }

    async fn counters(&self, account: &AccountId, prefix: &str) -> Result<Vec<Counter>> {
        let (sql, (from, to)) = (
            "SELECT name, value FROM counters WHERE account = ? AND name >= ? AND name < ? ORDER BY name",
            range(prefix),
        );
        let counter = |found: &rusqlite::Row<'_>| Ok(Counter { name: found.get(0)?, value: found.get(1)? });
        self.query(account, move |database, account| {
            Ok(database
                .prepare_cached(sql)?
                .query_map([account.as_str(), &from, &to], counter)?
                .collect::<Result<_, _>>()?)
        })
        .await
    }

    async fn prune(&self, now: Time) -> Result<()> {
        let store = self.0.clone();
        blocking(move || store.prune(now)).await
    }
}
