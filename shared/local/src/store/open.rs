//! Opening the database, bringing it up to the journal, and replacing it when it is damaged.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use hookweir_core::id::EventId;
use hookweir_engine::ports::Change;
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode};
use rusqlite_migration::{M, MigrationDefinitionError, Migrations};

use super::{Batch, Index, LocalStore, Memory, Positions, Result, Writer, keys};
use crate::{LocalError, segments::Series};

const MIGRATIONS: [M<'static>; 1] = [M::up(include_str!("schema.sql"))];
/// Checking a larger database would hold up a restart. Its damage is noticed in use instead.
const CHECKED_BYTES: u64 = 100 << 20;

pub(super) fn connect(path: &Path, cache_megabytes: i64) -> Result<Connection> {
    let database = Connection::open(path)?;
    database.busy_timeout(Duration::from_secs(10))?;
    database.set_prepared_statement_cache_capacity(48);
    database.pragma_update(None, "cache_size", -1_024 * cache_megabytes)?;
    Ok(database)
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn is_damage(error: &LocalError) -> bool {
    let code = if let LocalError::Database(error) = error { error.sqlite_error_code() } else { None };
    matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

/// The database and its journal position, or `None` if it cannot be trusted.
fn try_open(path: &Path, journal: &Series) -> Result<Option<(Connection, u64)>> {
    let mut database = connect(path, 8)?;
    if database.pragma_query_value(None, "page_count", |found| found.get::<_, i64>(0))? == 0 {
        database.execute_batch("PRAGMA page_size = 4096; PRAGMA auto_vacuum = INCREMENTAL;")?;
    }
    // A checkpoint's sync holds up the event log's, so checkpoints are small.
    // The journal is synced before each transaction, so the database may lose its last ones to a power cut.
    database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 500; PRAGMA journal_size_limit = 32000000;")?;
    match Migrations::from_slice(&MIGRATIONS).to_latest(&mut database) {
        Err(rusqlite_migration::Error::MigrationDefinition(MigrationDefinitionError::DatabaseTooFarAhead)) => {
            return Err(LocalError::Later("hookweir.db".into()));
        }
        Err(rusqlite_migration::Error::RusqliteError { err, .. }) => return Err(err.into()),
        other => other.map_err(std::io::Error::other)?,
    }
    let is_sound = fs::metadata(path)?.len() > CHECKED_BYTES
        || database.query_row("PRAGMA quick_check(1)", [], |found| found.get::<_, String>(0))? == "ok";
    let position = database.query_row("SELECT journal FROM positions", [], |found| found.get::<_, i64>(0))? as u64;
    // A database from an old backup may be from before the journal's first entry, or from another journal.
    let fits_journal = position == 0
        || (journal.reaches(position)? && journal.starts().first().is_some_and(|first| *first <= position));
    Ok((is_sound && fits_journal && !beside(path, "-damaged").exists()).then_some((database, position)))
}

impl LocalStore {
    pub(crate) fn open(folder: &Path, logs: &Path) -> Result<Arc<LocalStore>> {
        let (path, series) = (folder.join("hookweir.db"), Series::open(logs, "state")?);
        let (mut database, position) = match try_open(&path, &series) {
            Ok(Some(opened)) => opened,
            Err(error) if !is_damage(&error) => return Err(error),
            _ => {
                tracing::warn!("hookweir.db is damaged or does not fit the log; rebuilding it from the log");
                for file in ["", "-wal", "-shm", "-damaged"]
                    .map(|suffix| beside(&path, suffix))
                    .iter()
                    .filter(|file| file.exists())
                {
                    fs::remove_file(file)?;
                }
                try_open(&path, &series)?.ok_or_else(|| std::io::Error::other("a new hookweir.db failed its check"))?
            }
        };
        let mut unmerged = 0;
        let journal = series.recover(position, |frame| {
            let (batch, transaction) = (Batch::from_journal(&frame.payload)?, database.transaction()?);
            batch.apply(&transaction, &batch.encoded_rows(), frame.end())?;
            transaction.commit()?;
            unmerged += batch.keys.len();
            if unmerged >= keys::MOST_NEW {
                unmerged = 0;
                keys::merge(&mut database)?;
            }
            Ok(())
        })?;
        let read = |found: &rusqlite::Row<'_>| {
            Ok(Positions { cursor: found.get::<_, i64>(0)? as u64, indexed: found.get::<_, i64>(1)? as u64 })
        };
        let positions = database.query_row("SELECT cursor, indexed FROM positions", [], read)?;
        let (newest_row, newest) = (newest_id(&database, "events")?, Some(newest_id(&database, "log")?));
        let memory = Memory {
            dirty: Batch::default(),
            flushing: Arc::default(),
            new_keys: keys::unmerged(&database)?,
            lookups: connect(&path, 2)?,
            newest_row,
        };
        let store = LocalStore {
            path,
            memory: Mutex::new(memory),
            writer: Mutex::new(Writer { database, journal, series, unfinished: None }),
            readers: Mutex::default(),
            index: Mutex::new(Index { newest, positions, ..Index::default() }),
        };
        store.end_leases()?;
        Ok(Arc::new(store))
    }

    /// The process that held them is gone, so what was in flight goes out again at once.
    fn end_leases(&self) -> Result<()> {
        let leased = self.read(|database| {
            super::query::rows(database, "SELECT row FROM leased CROSS JOIN events USING (account, id)", [])
        })?;
        for before in leased {
            let mut row = before.clone();
            row.end_leases();
            row.revision += 1;
            self.memory.lock().write(Change {
                before: Some(before),
                row,
                attempts: Vec::new(),
                words: None,
                is_late: true,
            })?;
        }
        Ok(())
    }

    /// Leaves a note of damage for the next start, which rebuilds the database.
    pub(super) fn watch<T>(&self, outcome: Result<T>) -> Result<T> {
        if outcome.as_ref().is_err_and(is_damage) && fs::write(beside(&self.path, "-damaged"), "").is_ok() {
            tracing::error!("hookweir.db is damaged; events are still logged, and a restart rebuilds it from the log");
        }
        outcome
    }
}

/// Hops from account to account along the primary key, so that it reads no more than one entry for each.
fn newest_id(database: &Connection, table: &str) -> Result<EventId> {
    let sql = format!(
        "WITH RECURSIVE accounts(name) AS (SELECT min(account) FROM {table} UNION ALL
             SELECT (SELECT min(account) FROM {table} WHERE account > name) FROM accounts WHERE name IS NOT NULL)
         SELECT max((SELECT max(id) FROM {table} WHERE account = name)) FROM accounts"
    );
    Ok(database.query_row(&sql, [], |found| found.get::<_, Option<[u8; 20]>>(0))?.map_or(EventId::MIN, EventId))
}
