//! The changes since the last flush: as a journal entry, and as SQL. Replaying the journal runs the same SQL.

use std::collections::{HashMap, HashSet};

use hookweir_core::{
    id::{AccountId, EventId},
    time::SECOND,
};
use hookweir_engine::{
    ports::{Cell, KeyClaim},
    row::{Attempt, Row},
    stored,
};
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::{
    Placed, Positions, Result,
    keys::{self, Keys},
};
use crate::segments::Unplaced;

const ENTRY: u8 = 1;

#[derive(Default)]
pub(super) struct Batch {
    pub(super) rows: HashMap<EventId, Pending>,
    pub(super) keys: Keys,
    pub(super) cells: HashMap<(AccountId, String), Cell>,
    pub(super) counters: HashMap<(AccountId, String), i64>,
    pub(super) positions: Positions,
}

pub(super) struct Pending {
    pub(super) row: Row,
    pub(super) attempts: Vec<Attempt>,
    /// The database has no earlier copy.
    pub(super) is_new: bool,
    pub(super) is_late: bool,
}

/// The first line of a journal entry. Each line after it is a row. Keys follow from the rows and the event log.
#[derive(Serialize, Deserialize)]
struct Preamble {
    cursor: u64,
    attempts: Vec<(EventId, Attempt)>,
    cells: Vec<(AccountId, Cell)>,
    counters: Vec<((AccountId, String), i64)>,
}

pub(super) fn stored_row(database: &Connection, account: &AccountId, id: EventId) -> Result<Option<Row>> {
    let mut select = database.prepare_cached("SELECT row FROM events WHERE account = ? AND id = ?")?;
    select
        .query_row(params![account.as_str(), id.0], |found| Ok(super::decode_row(found.get_ref(0)?)))
        .optional()?
        .transpose()
}

impl Batch {
    pub(super) fn sized_like(other: &Batch) -> Batch {
        Batch {
            rows: HashMap::with_capacity(other.rows.len()),
            keys: HashMap::with_capacity(other.keys.len()),
            ..Batch::default()
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.keys.is_empty() && self.cells.is_empty() && self.counters.is_empty()
    }

    /// In the order of their ids, which is the cheapest order to insert them in.
    pub(super) fn encoded_rows(&self) -> Vec<(&Pending, String)> {
        let mut rows: Vec<_> = self.rows.values().map(|pending| (pending, stored::encode(&pending.row))).collect();
        rows.sort_unstable_by_key(|(pending, _)| pending.row.id);
        rows
    }

    /// Replies stay out: they may repeat a payload, and an erase does not reach into the journal.
    pub(super) fn journal_frame(&self, rows: &[(&Pending, String)]) -> Unplaced {
        let attempts = rows.iter().flat_map(|(pending, _)| {
            pending.attempts.iter().map(|attempt| (pending.row.id, Attempt { reply: String::new(), ..attempt.clone() }))
        });
        let preamble = Preamble {
            cursor: self.positions.cursor,
            attempts: attempts.collect(),
            cells: self.cells.iter().map(|((account, _), cell)| (account.clone(), cell.clone())).collect(),
            counters: self.counters.clone().into_iter().collect(),
        };
        Unplaced::new(ENTRY, |out| {
            out.reserve(rows.iter().map(|(_, text)| text.len() + 1).sum());
            out.extend_from_slice(stored::encode(&preamble).as_bytes());
            for (Pending { row, .. }, text) in rows {
                out.push(b'\n');
                out.extend_from_slice(
                    row.has_replies()
                        .then(|| stored::encode(&row.clone().without_replies()))
                        .as_ref()
                        .unwrap_or(text)
                        .as_bytes(),
                );
            }
        })
    }

    pub(super) fn from_journal(entry: &[u8]) -> Result<Batch> {
        let mut lines = entry.split(|byte| *byte == b'\n');
        let Preamble { cursor, attempts, cells, counters } = stored::decode(lines.next().unwrap_or_default())?;
        let cells = cells.into_iter().map(|(account, cell)| ((account, cell.name.clone()), cell)).collect();
        let mut batch = Batch {
            cells,
            counters: counters.into_iter().collect(),
            positions: Positions { cursor, indexed: 0 },
            ..Batch::default()
        };
        for line in lines {
            let row: Row = stored::decode(line)?;
            batch.keys.extend(
                KeyClaim::of(&row).map(|claim| (keys::hash(&claim.key), (claim.event, claim.expires.millis()))),
            );
            // It may have changed after the reconciler last saw it.
            let is_late = row.updated.since(row.id.time()).as_secs() > 0;
            batch.rows.insert(row.id, Pending { row, attempts: Vec::new(), is_new: false, is_late });
        }
        for (id, attempt) in attempts {
            batch.rows.get_mut(&id).into_iter().for_each(|pending| pending.attempts.push(attempt.clone()));
        }
        Ok(batch)
    }

    pub(super) fn apply(&self, database: &Connection, rows: &[(&Pending, String)], journal_end: u64) -> Result<()> {
        let mut insert = database.prepare_cached("INSERT OR REPLACE INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
        let (mut connections, mut spans) = (String::new(), HashSet::new());
        for (pending, text) in rows {
            let row = &pending.row;
            apply_side_tables(database, pending)?;
            for delivery in &row.deliveries {
                let second = row.id.time().floor(SECOND);
                if spans.insert((&row.account, &delivery.connection, second)) {
                    let values = params![
                        row.account.as_str(),
                        &*delivery.connection,
                        EventId::first_at(second).0,
                        EventId::first_at(second + SECOND).0
                    ];
                    database.prepare_cached("INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?)")?.execute(values)?;
                }
            }
            connections.clear();
            connections.extend(row.deliveries.iter().flat_map(|delivery| ["\n", &delivery.connection, "\n"]));
            let expires = row.expires.map(|time| time.millis());
            insert.execute(params![
                row.account.as_str(),
                row.id.0,
                row.revision,
                row.id.route().0,
                row.status().name(),
                row.event_type,
                connections,
                expires,
                text
            ])?;
        }
        keys::append(database, &self.keys)?;
        for ((account, name), cell) in &self.cells {
            let values = params![
                account.as_str(),
                name,
                cell.revision as i64,
                cell.value,
                cell.expires.map(|time| time.millis())
            ];
            database.prepare_cached("INSERT OR REPLACE INTO cells VALUES (?, ?, ?, ?, ?)")?.execute(values)?;
        }
        for ((account, name), value) in &self.counters {
            database.prepare_cached("INSERT OR REPLACE INTO counters VALUES (?, ?, ?)")?.execute(params![
                account.as_str(),
                name,
                value
            ])?;
        }
        database
            .prepare_cached("UPDATE positions SET journal = ?, cursor = max(cursor, ?)")?
            .execute([journal_end as i64, self.positions.cursor as i64])?;
        Ok(())
    }
}

fn apply_side_tables(database: &Connection, pending: &Pending) -> Result<()> {
    let (row, account) = (&pending.row, pending.row.account.as_str());
    let run = |sql: &str| database.prepare_cached(sql)?.execute(params![account, row.id.0]);
    let is_leased = |row: &Row| row.deliveries.iter().any(|delivery| delivery.lease.is_some());
    let old = if pending.is_new { None } else { stored_row(database, &row.account, row.id)? };
    let (before, after) = (old.iter().flat_map(Row::waits).collect::<Vec<_>>(), row.waits());
    for (sql, these, others) in [
        ("DELETE FROM waits WHERE account = ? AND line = ? AND due = ? AND id = ?", &before, &after),
        ("INSERT OR IGNORE INTO waits VALUES (?, ?, ?, ?)", &after, &before),
    ] {
        for wait in these.iter().filter(|wait| !others.contains(wait)) {
            database.prepare_cached(sql)?.execute(params![account, wait.line.key(), wait.due.millis(), row.id.0])?;
        }
    }
    match (old.as_ref().is_some_and(is_leased), is_leased(row)) {
        (false, true) => run("INSERT OR IGNORE INTO leased VALUES (?, ?)")?,
        (true, false) => run("DELETE FROM leased WHERE account = ? AND id = ?")?,
        _ => 0,
    };
    if pending.is_late {
        run("INSERT OR IGNORE INTO changed VALUES (?, ?)")?;
    }
    for attempt in pending.attempts.iter().filter(|_| !row.erased) {
        let values = params![account, row.id.0, attempt.delivery, attempt.number, stored::encode(attempt)];
        database.prepare_cached("INSERT OR IGNORE INTO attempts VALUES (?, ?, ?, ?, ?)")?.execute(values)?;
    }
    if row.erased {
        run("DELETE FROM attempts WHERE account = ? AND id = ?")?;
        run("DELETE FROM words WHERE account = ? AND id = ?")?;
    }
    Ok(())
}

pub(super) fn apply_index(database: &Connection, placed: &[Placed], indexed: u64) -> Result<()> {
    let mut insert = database.prepare_cached("INSERT OR REPLACE INTO log VALUES (?, ?, ?)")?;
    for Placed { id, account, position } in placed {
        insert.execute(params![account.as_str(), id.0, position.map(|position| position as i64)])?;
    }
    if let Some(lowest) = placed.iter().filter(|placed| placed.position.is_some()).map(|placed| placed.id).min() {
        database
            .prepare_cached("INSERT OR IGNORE INTO unworded VALUES (?, ?)")?
            .execute(params![indexed as i64, lowest.0])?;
    }
    database.prepare_cached("UPDATE positions SET indexed = max(indexed, ?)")?.execute([indexed as i64])?;
    Ok(())
}
