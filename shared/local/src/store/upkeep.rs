//! Writes that skip the journal because they can be done again: pruning, scrubbing, and the search index.
//!
//! Each goes in steps, between which flushes get their turn.

use std::collections::HashSet;

use hookweir_core::{
    id::{AccountId, EventId},
    search::Words,
    time::Time,
};
use hookweir_engine::{row::Attempt, stored};
use rusqlite::{Connection, params};

use super::{Batch, LocalStore, Pending, Result, query};

const STEP_ROWS: i64 = 5_000;

type EntryKey = (String, [u8; 20]);

pub(super) fn attempts(database: &Connection, account: &AccountId, id: EventId) -> Result<Vec<Attempt>> {
    let mut select = database.prepare_cached("SELECT attempt FROM attempts WHERE account = ? AND id = ?")?;
    select
        .query_and_then(params![account.as_str(), id.0], |found| {
            Ok(stored::decode(found.get::<_, String>(0)?.as_bytes())?)
        })?
        .collect()
}

impl LocalStore {
    fn transact<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut writer = self.writer.lock();
        self.flush_with(&mut writer)?;
        let transaction = writer.database.transaction()?;
        let outcome = self.watch(work(&transaction))?;
        transaction.commit()?;
        parking_lot::MutexGuard::unlock_fair(writer);
        Ok(outcome)
    }

    /// The next few entries of a table after `from`, by account and id, with one more column.
    fn step(&self, table: &str, column: &str, from: &EntryKey) -> Result<Vec<(EntryKey, Option<i64>)>> {
        self.query(|database| {
            let mut select = database.prepare_cached(&format!(
                "SELECT account, id, {column} FROM {table} WHERE (account, id) > (?, ?) ORDER BY account, id LIMIT ?"
            ))?;
            Ok(select
                .query_map(params![from.0, from.1, STEP_ROWS], |found| {
                    Ok(((found.get(0)?, found.get(1)?), found.get(2)?))
                })?
                .collect::<Result<_, _>>()?)
        })
    }

    pub(super) fn prune(&self, now: Time) -> Result<()> {
        let (mut from, now) = (Default::default(), now.millis());
        loop {
            let entries = self.step("events", "expires", &from)?;
            self.transact(|database| {
                for ((account, id), _) in
                    entries.iter().filter(|(_, expires)| expires.is_some_and(|expires| expires <= now))
                {
                    // A retry may have opened the row again since it was read.
                    if database
                        .prepare_cached("DELETE FROM events WHERE account = ? AND id = ? AND expires <= ?")?
                        .execute(params![account, id, now])?
                        > 0
                    {
                        for table in ["attempts", "words", "changed"] {
                            database
                                .prepare_cached(&format!("DELETE FROM {table} WHERE account = ? AND id = ?"))?
                                .execute(params![account, id])?;
                        }
                    }
                }
                Ok(())
            })?;
            let Some((last, _)) = entries.into_iter().next_back() else { break };
            from = last;
        }
        self.merge_keys(&mut self.writer.lock())?;
        for first_byte in 0..=u8::MAX {
            let (low, high) = (vec![first_byte], [&[first_byte][..], &[u8::MAX; 64]].concat());
            self.transact(|database| {
                Ok(database
                    .execute("DELETE FROM keys WHERE key BETWEEN ? AND ? AND expires <= ?", params![low, high, now])?)
            })?;
        }
        self.transact(|database| Ok(database.execute("DELETE FROM cells WHERE expires <= ?", [now])?))?;
        let empty = "DELETE FROM spans WHERE NOT EXISTS (SELECT 1 FROM events WHERE account = spans.account AND id >= low AND id < high)";
        self.transact(|database| Ok(database.execute(empty, [])?))?;
        self.give_back_space()?;
        self.compact_journal()
    }

    fn give_back_space(&self) -> Result<()> {
        while self.transact(|database| {
            Ok(database.prepare_cached("PRAGMA incremental_vacuum(2000)")?.query_map([], |_| Ok(()))?.count() >= 2_000)
        })? {}
        self.scrub()
    }

    /// Empties the write-ahead log, which still holds the pages as they were before a delete.
    pub(crate) fn scrub(&self) -> Result<()> {
        let mut writer = self.writer.lock();
        self.flush_with(&mut writer)?;
        Ok(writer.database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    /// Once the journal is much larger than what is alive, writes that afresh and deletes the older files.
    fn compact_journal(&self) -> Result<()> {
        let start = {
            let mut writer = self.writer.lock();
            let journal_bytes = writer.journal.end() - writer.series.starts().first().copied().unwrap_or(0);
            if journal_bytes < std::fs::metadata(&self.path)?.len() * 3 / 2 {
                return Ok(());
            }
            writer.journal.rotate()?;
            writer.journal.end()
        };
        let mut from = (String::new(), [0; 20]);
        // Under the writer's lock, the database is exactly what the journal has said so far.
        let rewrite = |fill: &mut dyn FnMut(&Connection, &mut Batch) -> Result<()>| {
            let (mut writer, mut batch) = (self.writer.lock(), Batch::default());
            self.flush_with(&mut writer)?;
            fill(&writer.database, &mut batch)?;
            batch.positions.cursor =
                writer.database.query_row("SELECT cursor FROM positions", [], |found| found.get::<_, i64>(0))? as u64;
            writer.journal.append([&batch.journal_frame(&batch.encoded_rows())])?;
            writer.database.execute("UPDATE positions SET journal = ?", [writer.journal.end() as i64])?;
            parking_lot::MutexGuard::unlock_fair(writer);
            Ok::<_, crate::LocalError>(batch.rows.len())
        };
        let mut next_rows = |database: &Connection, batch: &mut Batch| {
            for row in query::rows(
                database,
                "SELECT row FROM events WHERE (account, id) > (?, ?) ORDER BY account, id LIMIT ?",
                params![from.0, from.1, STEP_ROWS],
            )? {
                from = (row.account.to_string(), row.id.0);
                batch.rows.insert(
                    row.id,
                    Pending { attempts: attempts(database, &row.account, row.id)?, row, is_new: false, is_late: false },
                );
            }
            Ok(())
        };
        while rewrite(&mut next_rows)? > 0 {}
        rewrite(&mut |database, batch| {
            let account = |found: &rusqlite::Row<'_>, column| {
                Ok::<AccountId, rusqlite::Error>(found.get::<_, String>(column)?.parse().unwrap_or_default())
            };
            let mut cells = database.prepare("SELECT name, revision, value, expires, account FROM cells")?;
            batch.cells = cells
                .query_map([], |found| Ok(((account(found, 4)?, found.get(0)?), query::cell(found)?)))?
                .collect::<Result<_, _>>()?;
            let mut counters = database.prepare("SELECT account, name, value FROM counters")?;
            batch.counters = counters
                .query_map([], |found| Ok(((account(found, 0)?, found.get(1)?), found.get(2)?)))?
                .collect::<Result<_, _>>()?;
            Ok(())
        })?;
        Ok(self.writer.lock().series.remove_before(start)?)
    }

    /// Returns how many records it forgot, the first position that a newer record has, and the positions of those kept.
    pub(crate) fn prune_log(&self, before: EventId, keep: &HashSet<EventId>) -> Result<(u64, u64, Vec<u64>)> {
        let (mut from, mut removed, mut first_needed, mut survivors) = (Default::default(), 0, None, Vec::new());
        let super::Positions { indexed, cursor } = self.positions();
        loop {
            let entries = self.step("log", "position", &from)?;
            self.transact(|database| {
                for ((account, id), position) in &entries {
                    let position = position.map(|position| position as u64);
                    match EventId(*id) {
                        // After a long stop, intake may have old events still to see.
                        _ if position.is_some_and(|position| position >= cursor) => {}
                        id if id >= before => first_needed = first_needed.into_iter().chain(position).min(),
                        id if keep.contains(&id) => survivors.extend(position),
                        _ => {
                            removed += database
                                .prepare_cached("DELETE FROM log WHERE account = ? AND id = ?")?
                                .execute(params![account, id])? as u64;
                            database
                                .prepare_cached("DELETE FROM words WHERE account = ? AND id = ?")?
                                .execute(params![account, id])?;
                        }
                    }
                }
                Ok(())
            })?;
            let Some((last, _)) = entries.into_iter().next_back() else { break };
            from = last;
        }
        self.give_back_space()?;
        // What was appended during the walk may have been passed over.
        Ok((removed, first_needed.unwrap_or(indexed).min(indexed), survivors))
    }

    pub(super) fn forget_changes(&self, seen: &[(AccountId, EventId, u32)]) -> Result<()> {
        let sql = "DELETE FROM changed WHERE account = ?1 AND id = ?2 AND (SELECT revision FROM events WHERE account = ?1 AND id = ?2) = ?3";
        self.transact(|database| {
            seen.iter().try_for_each(|(account, id, revision)| {
                Ok(database.prepare_cached(sql)?.execute(params![account.as_str(), id.0, revision]).map(drop)?)
            })
        })
    }

    /// The stretch of the event log whose words are not indexed.
    pub(crate) fn unworded_range(&self) -> Result<Option<(u64, u64)>> {
        let sql = "SELECT worded, (SELECT max(until) FROM unworded) FROM positions";
        let (from, to) = self.read(|database| {
            Ok(database
                .prepare_cached(sql)?
                .query_row([], |found| Ok((found.get::<_, i64>(0)?, found.get::<_, Option<i64>>(1)?)))?)
        })?;
        Ok(to.map(|to| (from as u64, to as u64)))
    }

    pub(crate) fn save_words(&self, words: &[(AccountId, EventId, Words)], until: u64) -> Result<()> {
        // Not for an event that was erased or pruned while its words were being worked out.
        let sql = "INSERT OR REPLACE INTO words SELECT account, id, ? FROM log WHERE account = ? AND id = ? AND position IS NOT NULL";
        self.transact(|database| {
            for (account, id, filter) in words {
                database.prepare_cached(sql)?.execute(params![filter.0, account.as_str(), id.0])?;
            }
            database.execute("DELETE FROM unworded WHERE until <= ?", [until as i64])?;
            Ok(database.execute("UPDATE positions SET worded = ?", [until as i64]).map(drop)?)
        })
    }
}
