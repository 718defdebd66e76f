//! Idempotency keys and delivery ids. The newest are looked up in memory, and join the sorted table in batches.

use std::collections::HashMap;

use hookweir_core::{
    crypto::{digest, from_hex},
    id::EventId,
};
use rusqlite::{Connection, OptionalExtension, params};

use super::Result;

/// About 6 MB of memory.
pub(super) const MOST_NEW: usize = 100_000;

/// The holder, and when its claim expires.
pub(super) type Holder = (EventId, i64);
pub(super) type Keys = HashMap<[u8; 16], Holder>;

/// The engine's keys are 128-bit hashes in hex already.
pub(super) fn hash(key: &str) -> [u8; 16] {
    let own = || digest(&[key.as_bytes()]).first_chunk().copied().unwrap_or_default();
    from_hex(key).and_then(|bytes| bytes.try_into().ok()).unwrap_or_else(own)
}

pub(super) fn sorted_holder(database: &Connection, key: &[u8; 16]) -> Result<Option<Holder>> {
    let mut select = database.prepare_cached("SELECT event, expires FROM keys WHERE key = ?")?;
    Ok(select.query_row([key], |found| Ok((EventId(found.get(0)?), found.get(1)?))).optional()?)
}

pub(super) fn append(database: &Connection, keys: &Keys) -> Result<()> {
    let mut insert = database.prepare_cached("INSERT INTO new_keys VALUES (?, ?, ?)")?;
    keys.iter().try_for_each(|(key, (event, expires))| Ok(insert.execute(params![key, event.0, expires]).map(drop)?))
}

pub(super) fn merge(database: &mut Connection) -> Result<()> {
    let transaction = database.transaction()?;
    transaction.execute_batch(
        "INSERT INTO keys SELECT * FROM new_keys WHERE true ORDER BY key, rowid
         ON CONFLICT DO UPDATE SET event = excluded.event, expires = excluded.expires WHERE excluded.expires > keys.expires;
         DELETE FROM new_keys",
    )?;
    Ok(transaction.commit()?)
}

/// It only reads, so that a start needs no free space for them.
pub(super) fn unmerged(database: &Connection) -> Result<Keys> {
    // Of a key's claims, the one that expires last comes last and stays. Of equals, the first.
    let mut select = database.prepare("SELECT key, event, expires FROM new_keys ORDER BY expires, rowid DESC")?;
    let keys = select.query_map([], |found| Ok((found.get(0)?, (EventId(found.get(1)?), found.get(2)?))))?;
    Ok(keys.collect::<Result<_, _>>()?)
}
