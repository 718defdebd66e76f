//! The store on SQLite, written behind: changes gather in memory, go to the journal, and then to the database in one
//! transaction. Lookups see memory first. Queries flush first.

mod batch;
mod keys;
mod open;
mod port;
mod query;
mod upkeep;

use std::{path::PathBuf, sync::Arc};

use batch::{Batch, Pending};
use hookweir_core::id::{AccountId, EventId};
use hookweir_engine::{
    ports::{Cell, Change, KeyClaim, Written},
    row::Row,
    stored,
};
use parking_lot::Mutex;
pub(crate) use port::Port;
use rusqlite::{Connection, OptionalExtension, params};

use crate::{
    LocalError,
    segments::{Appender, Series},
};

type Result<T, E = LocalError> = std::result::Result<T, E>;

pub(crate) struct LocalStore {
    path: PathBuf,
    memory: Mutex<Memory>,
    writer: Mutex<Writer>,
    readers: Mutex<Vec<Connection>>,
    /// Apart from `memory`, so that the log's writer never waits for a lookup.
    index: Mutex<Index>,
}

struct Memory {
    dirty: Batch,
    /// On its way to the database.
    flushing: Arc<Batch>,
    /// In the database, and not yet in its sorted table.
    new_keys: keys::Keys,
    lookups: Connection,
    /// No stored row is later, so a newer id needs no lookup.
    newest_row: EventId,
}

struct Writer {
    database: Connection,
    journal: Appender,
    series: Arc<Series>,
    /// The batch in `flushing` is not in the database yet, and whether it is in the journal.
    unfinished: Option<bool>,
}

#[derive(Default)]
struct Index {
    dirty: Vec<Placed>,
    flushing: Arc<Vec<Placed>>,
    newest: Option<EventId>,
    positions: Positions,
}

#[derive(Clone)]
pub(crate) struct Placed {
    pub(crate) id: EventId,
    pub(crate) account: AccountId,
    /// `None` once erased.
    pub(crate) position: Option<u64>,
}

/// In the event log.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Positions {
    /// Every event before this has a row.
    pub(crate) cursor: u64,
    pub(crate) indexed: u64,
}

impl Memory {
    fn pending<'a, T>(&'a self, find: impl Fn(&'a Batch) -> Option<T>) -> Option<T> {
        find(&self.dirty).or_else(|| find(&self.flushing))
    }

    fn row(&self, account: &AccountId, id: EventId) -> Result<Option<Row>> {
        match self.pending(|batch| batch.rows.get(&id)) {
            Some(pending) => Ok(Some(&pending.row).filter(|row| row.account == *account).cloned()),
            None if id > self.newest_row => Ok(None),
            None => batch::stored_row(&self.lookups, account, id),
        }
    }

    fn revision(&self, row: &Row) -> Result<Option<u32>> {
        match self.pending(|batch| batch.rows.get(&row.id)) {
            Some(pending) => Ok(Some(pending.row.revision)),
            None if row.id > self.newest_row => Ok(None),
            None => {
                let mut select =
                    self.lookups.prepare_cached("SELECT revision FROM events WHERE account = ? AND id = ?")?;
                Ok(select.query_row(params![row.account.as_str(), row.id.0], |found| found.get(0)).optional()?)
            }
        }
    }

    fn write(&mut self, change: Change) -> Result<Written> {
        let Change { before, row, attempts, is_late, .. } = change;
        if self.revision(&row)? != before.as_ref().map(|before| before.revision) {
            return Ok(Written::Conflict(self.row(&row.account, row.id)?.map(Box::new)));
        }
        let earlier = self.dirty.rows.remove(&row.id);
        let mut pending = earlier.unwrap_or_else(|| Pending {
            row: Row::blank(row.account.clone(), row.id),
            attempts: Vec::new(),
            is_new: before.is_none(),
            is_late,
        });
        pending.attempts.extend(attempts);
        self.dirty.rows.insert(row.id, Pending { row, is_late: pending.is_late || is_late, ..pending });
        Ok(Written::Done)
    }

    fn claim(&mut self, claim: &KeyClaim) -> Result<EventId> {
        let key = keys::hash(&claim.key);
        let known = self.pending(|batch| batch.keys.get(&key)).or_else(|| self.new_keys.get(&key)).copied();
        let holder = if known.is_some() { known } else { keys::sorted_holder(&self.lookups, &key)? };
        if let Some((holder, _)) = holder.filter(|(_, expires)| *expires > claim.event.time().millis()) {
            return Ok(holder);
        }
        self.dirty.keys.insert(key, (claim.event, claim.expires.millis()));
        Ok(claim.event)
    }

    fn cell(&self, key: &(AccountId, String)) -> Result<Option<Cell>> {
        if let Some(cell) = self.pending(|batch| batch.cells.get(key)) {
            return Ok(Some(cell.clone()));
        }
        let mut select = self
            .lookups
            .prepare_cached("SELECT name, revision, value, expires FROM cells WHERE account = ? AND name = ?")?;
        Ok(select.query_row([key.0.as_str(), &key.1], query::cell).optional()?)
    }

    fn add(&mut self, key: (AccountId, String), amount: i64) -> Result<i64> {
        let stored = || {
            let mut select =
                self.lookups.prepare_cached("SELECT value FROM counters WHERE account = ? AND name = ?")?;
            select.query_row([key.0.as_str(), &key.1], |found| found.get(0)).optional()
        };
        let total = self
            .pending(|batch| batch.counters.get(&key).copied())
            .map_or_else(stored, |total| Ok(Some(total)))?
            .unwrap_or(0)
            + amount;
        self.dirty.counters.insert(key, total);
        Ok(total)
    }
}

impl LocalStore {
    /// Several lookups share one read transaction, whose locks cost more than a lookup does.
    fn with_memory<T>(&self, lookups: usize, work: impl FnOnce(&mut Memory) -> Result<T>) -> Result<T> {
        let mut memory = self.memory.lock();
        if lookups <= 1 {
            return self.watch(work(&mut memory));
        }
        memory.lookups.prepare_cached("BEGIN")?.execute([])?;
        let outcome = work(&mut memory);
        if !memory.lookups.is_autocommit() {
            memory.lookups.prepare_cached("COMMIT")?.execute([])?;
        }
        self.watch(outcome)
    }

    pub(crate) fn claim_keys(&self, claims: &[KeyClaim]) -> Result<Vec<EventId>> {
        self.with_memory(claims.len(), |memory| claims.iter().map(|claim| memory.claim(claim)).collect())
    }

    pub(crate) fn positions(&self) -> Positions {
        self.index.lock().positions
    }

    pub(crate) fn set_cursor(&self, cursor: u64) {
        self.index.lock().positions.cursor = cursor;
    }

    /// Notes where records are, and that the log is indexed up to `end`.
    pub(crate) fn index(&self, placed: impl IntoIterator<Item = Placed>, end: u64) {
        let mut index = self.index.lock();
        for placed in placed {
            index.newest = index.newest.max(Some(placed.id));
            index.dirty.push(placed);
        }
        index.positions.indexed = index.positions.indexed.max(end);
    }

    fn newest_logged(&self) -> EventId {
        self.index.lock().newest.unwrap_or(EventId::MIN)
    }

    /// `Some(None)` for a record that was erased.
    fn log_entries(&self, account: &AccountId, ids: &[EventId]) -> Result<Vec<Option<Option<u64>>>> {
        let (mut entries, index) = (vec![None; ids.len()], self.index.lock());
        let places: std::collections::HashMap<_, _> = ids.iter().enumerate().map(|(place, id)| (*id, place)).collect();
        let (lowest, highest) =
            (ids.iter().min().copied().unwrap_or(EventId::MAX), ids.iter().max().copied().unwrap_or(EventId::MIN));
        for placed in index
            .flushing
            .iter()
            .chain(&index.dirty)
            .filter(|placed| (lowest..=highest).contains(&placed.id) && placed.account == *account)
        {
            places.get(&placed.id).into_iter().for_each(|place| entries[*place] = Some(placed.position));
        }
        drop(index);
        self.read(|database| {
            let mut select = database.prepare_cached("SELECT position FROM log WHERE account = ? AND id = ?")?;
            let mut stored = |id: &EventId| {
                select.query_row(params![account.as_str(), id.0], |found| found.get::<_, Option<i64>>(0)).optional()
            };
            ids.iter()
                .map(|id| {
                    Ok(if let Some(entry) = entries[places[id]] {
                        Some(entry)
                    } else {
                        stored(id)?.map(|position| position.map(|position| position as u64))
                    })
                })
                .collect()
        })
    }

    pub(crate) fn log_positions(&self, account: &AccountId, ids: &[EventId]) -> Result<Vec<Option<u64>>> {
        Ok(self.log_entries(account, ids)?.into_iter().map(Option::flatten).collect())
    }

    pub(crate) fn is_logged(&self, account: &AccountId, id: EventId) -> Result<bool> {
        Ok(id <= self.newest_logged() && self.log_entries(account, &[id])?[0].is_some())
    }

    pub(crate) fn is_dirty(&self) -> bool {
        let has_entries = {
            let index = self.index.lock();
            !index.dirty.is_empty() || !index.flushing.is_empty()
        };
        let memory = self.memory.lock();
        has_entries || !memory.dirty.is_empty() || !memory.flushing.is_empty()
    }

    /// Returns once everything written before the call is in the journal and in the database.
    pub(crate) fn flush(&self) -> Result<()> {
        self.flush_with(&mut self.writer.lock())
    }

    fn flush_with(&self, writer: &mut Writer) -> Result<()> {
        self.watch(self.finish_batch(writer))?;
        // The cursor is read first, so that it never passes a row that this batch lacks.
        let mut index = self.index.lock();
        let positions = index.positions;
        index.flushing = Arc::new(std::mem::take(&mut index.dirty));
        let has_entries = !index.flushing.is_empty();
        drop(index);
        let mut memory = self.memory.lock();
        if memory.dirty.is_empty() && !has_entries {
            return Ok(());
        }
        let next = Batch::sized_like(&memory.dirty);
        memory.flushing = Arc::new(Batch { positions, ..std::mem::replace(&mut memory.dirty, next) });
        drop(memory);
        writer.unfinished = Some(false);
        self.watch(self.finish_batch(writer))
    }

    fn finish_batch(&self, writer: &mut Writer) -> Result<()> {
        let Some(is_journaled) = writer.unfinished else { return Ok(()) };
        let (batch, placed) = (self.memory.lock().flushing.clone(), self.index.lock().flushing.clone());
        let rows = batch.encoded_rows();
        if !is_journaled {
            writer.journal.append([&batch.journal_frame(&rows)])?;
            writer.unfinished = Some(true);
        }
        let transaction = writer.database.transaction()?;
        batch.apply(&transaction, &rows, writer.journal.end())?;
        batch::apply_index(&transaction, &placed, batch.positions.indexed)?;
        transaction.commit()?;
        writer.unfinished = None;
        self.index.lock().flushing = Arc::default();
        let mut memory = self.memory.lock();
        memory.newest_row = rows.last().map_or(memory.newest_row, |(pending, _)| pending.row.id.max(memory.newest_row));
        memory.new_keys.extend(&batch.keys);
        memory.flushing = Arc::default();
        let is_full = memory.new_keys.len() >= keys::MOST_NEW;
        drop(memory);
        if is_full { self.merge_keys(writer) } else { Ok(()) }
    }

    fn merge_keys(&self, writer: &mut Writer) -> Result<()> {
        keys::merge(&mut writer.database)?;
        self.memory.lock().new_keys.clear();
        Ok(())
    }

    /// Runs `work` on a connection of its own, in one read transaction.
    fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let pooled = self.readers.lock().pop();
        let database = pooled.map_or_else(|| open::connect(&self.path, 1), Ok)?;
        database.prepare_cached("BEGIN")?.execute([])?;
        let outcome = self.watch(work(&database))?;
        database.prepare_cached("COMMIT")?.execute([])?;
        let mut readers = self.readers.lock();
        if readers.len() < 4 {
            readers.push(database);
        }
        Ok(outcome)
    }
}

fn decode_row(text: rusqlite::types::ValueRef<'_>) -> Result<Row> {
    Ok(stored::decode(text.as_bytes().map_err(rusqlite::Error::from)?)?)
}
