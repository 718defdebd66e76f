//! Markers: small items that point at rows which wait, are in trouble, or have changed late.
//!
//! They do the work of a sparse index, but one row can have many, and they are read consistently. Each bears the
//! revision that it was written for, so a reader can tell a stale one from one whose row is about to be written.

use std::time::Duration;

use aws_sdk_dynamodb::types::Select;
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use hookweir_core::{
    id::{AccountId, EventId, SHARDS},
    time::MINUTE,
};
use hookweir_engine::{
    Error, Result,
    ports::{Change, Store},
    row::{Line, Row, Status},
};

use super::{
    Table,
    table::{Condition, Item, Key, Range, expiry, number, number_in, text_in},
};

/// No writer lives longer, so a marker this old whose row has not come never will.
const ABANDONED: Duration = MINUTE.saturating_mul(16);

pub(super) fn line_partition(account: &AccountId, line: &Line) -> String {
    format!("W#{account}#{}", line.key())
}

pub(super) fn trouble_partition(account: &AccountId, shard: u8) -> String {
    format!("T#{account}#{shard}")
}

fn change_partition(account: &AccountId, shard: u8) -> String {
    format!("C#{account}#{shard}")
}

fn change_key(account: &AccountId, id: EventId) -> Key {
    Key(change_partition(account, id.shard()), id.to_string())
}

pub(super) fn is_trouble(status: Status) -> bool {
    matches!(status, Status::Retrying | Status::Held | Status::Failed)
}

pub(super) fn event_in(marker: &Item) -> Option<EventId> {
    text_in(marker, "sk").rsplit('#').next()?.parse().ok()
}

/// A first attempt in flight has none, which keeps the usual event to two writes of its row.
fn wait_markers(row: &Row) -> Vec<(Key, Line)> {
    let waits = row.waits().into_iter().filter(|wait| !wait.is_first_flight);
    waits
        .map(|wait| {
            (Key(line_partition(&row.account, &wait.line), format!("{:015}#{}", wait.due.millis(), row.id)), wait.line)
        })
        .collect()
}

fn trouble_marker(row: &Row) -> Option<Key> {
    is_trouble(row.status()).then(|| Key(trouble_partition(&row.account, row.id.shard()), row.id.to_string()))
}

fn only_in(these: Option<&Row>, others: Option<&Row>) -> Vec<(Key, Line)> {
    let others = others.map(wait_markers).unwrap_or_default();
    these.into_iter().flat_map(wait_markers).filter(|marker| !others.contains(marker)).collect()
}

impl Table {
    async fn put_marker(&self, key: Key, row: &Row, expires: bool) -> Result<()> {
        let attributes = vec![
            ("rev", Some(number(row.revision))),
            ("at", Some(number(self.clock.now().millis()))),
            expiry(row.expires.filter(|_| expires)),
        ];
        self.update(&key, attributes, Some(Condition("attribute_not_exists(#rev) OR #rev <= :rev", Vec::new())))
            .await
            .map(drop)
    }

    /// Unless it has been written since for a revision after `revision`.
    async fn remove_marker(&self, key: &Key, revision: u32) -> Result<()> {
        let values = vec![(":rev", number(revision)), (":old", number((self.clock.now() - ABANDONED).millis()))];
        self.delete(key, Some(Condition("#rev <= :rev OR #at < :old", values))).await
    }

    pub(super) async fn put_markers(&self, Change { before, row, is_late, .. }: &Change) -> Result<()> {
        let (waits, lines): (Vec<_>, Vec<_>) = only_in(Some(row), before.as_ref()).into_iter().unzip();
        let trouble = trouble_marker(row).filter(|_| {
            before.as_ref().is_none_or(|before| trouble_marker(before).is_none() || before.expires != row.expires)
        });
        let lasting =
            waits.into_iter().chain(is_late.then(|| change_key(&row.account, row.id))).map(|key| (key, false));
        let markers =
            lasting.chain(trouble.map(|key| (key, true))).map(|(key, expires)| self.put_marker(key, row, expires));
        futures::try_join!(
            try_join_all(markers),
            try_join_all(lines.iter().map(|line| self.list_line(&row.account, line)))
        )
        .map(drop)
    }

    pub(super) async fn remove_markers(&self, Change { before, row, .. }: &Change) -> Result<()> {
        let trouble = before.as_ref().and_then(trouble_marker).filter(|_| trouble_marker(row).is_none());
        let keys = only_in(before.as_ref(), Some(row)).into_iter().map(|(key, _)| key).chain(trouble);
        try_join_all(keys.map(async |key| self.remove_marker(&key, row.revision).await)).await.map(drop)
    }

    pub(super) async fn front_of(&self, account: &AccountId, line: &Line, limit: usize) -> Result<Vec<Row>> {
        let (range, mut rows, mut from) = (Range::all(line_partition(account, line)), Vec::new(), None);
        loop {
            // A few more than are wanted, since some may be stale.
            let page = self.page(&range, from, (limit - rows.len()) as u64 + 2, Select::AllAttributes).await?;
            let (keys, ids): (Vec<_>, Vec<_>) =
                page.items.iter().filter_map(|marker| Some((Key::of(marker), event_in(marker)?))).unzip();
            let mut stale = Vec::new();
            for (key, row) in keys.into_iter().zip(self.rows(account, &ids).await?) {
                match row {
                    Some(row) if wait_markers(&row).iter().any(|(own, _)| *own == key) => rows.push(row),
                    row => stale.push((key, row.map_or(0, |row| row.revision))),
                }
            }
            try_join_all(stale.iter().map(|(key, revision)| self.remove_marker(key, *revision))).await?;
            from = page.next;
            if rows.len() >= limit || from.is_none() {
                rows.truncate(limit);
                return Ok(rows);
            }
        }
    }

    async fn list_line(&self, account: &AccountId, line: &Line) -> Result<()> {
        let (key, now) = (Key(format!("L#{account}"), line.key()), self.clock.now());
        // Remembered no longer than a process trusts the table to be the same one.
        if self.listed.lock().get(&key).is_some_and(|at| now.since(*at) < self.cache) {
            return Ok(());
        }
        let _ = self.update(&key, vec![("at", Some(number(now.millis())))], None).await?;
        let mut listed = self.listed.lock();
        listed.retain(|_, at| now.since(*at) < self.cache);
        listed.insert(key, now);
        Ok(())
    }

    /// Takes out the lines that have long been empty.
    pub(super) async fn listed_lines(&self, account: &AccountId) -> Result<Vec<Line>> {
        let old = (self.clock.now() - ABANDONED).millis();
        let check = async |entry: Item| {
            let Some(line) = Line::from_key(text_in(&entry, "sk")) else { return Ok(None) };
            if number_in(&entry, "at") >= old || self.count_waiting(account, &line, 1).await? > 0 {
                return Ok::<_, Error>(Some(line));
            }
            self.delete(&Key::of(&entry), Some(Condition("#at < :old", vec![(":old", number(old))])))
                .await
                .map(|()| None)
        };
        let lines: Vec<_> = stream::iter(self.items(&Range::all(format!("L#{account}"))).await?)
            .map(check)
            .buffered(super::AT_ONCE)
            .try_collect()
            .await?;
        Ok(lines.into_iter().flatten().collect())
    }

    pub(super) async fn changed_rows(&self, account: &AccountId, limit: usize) -> Result<Vec<Row>> {
        let of_shard = async |shard, most| {
            Ok::<_, Error>(
                self.query(&Range::all(change_partition(account, shard)), most, Select::AllAttributes).await?.items,
            )
        };
        let share = limit.div_ceil(SHARDS.into());
        let mut shards = try_join_all((0..SHARDS).map(|shard| of_shard(shard, share as u64))).await?;
        // A short list must mean that there are no more, so the fuller shards make up for the others.
        for shard in 0..SHARDS {
            let (found, own) = (shards.iter().map(Vec::len).sum::<usize>(), shards[usize::from(shard)].len());
            if found < limit && own >= share {
                shards[usize::from(shard)] = of_shard(shard, (own + limit - found) as u64).await?;
            }
        }
        let ids: Vec<_> = shards.iter().flatten().filter_map(event_in).take(limit).collect();
        let rows = self.rows(account, &ids).await?;
        try_join_all(
            ids.iter().zip(&rows).filter(|(_, row)| row.is_none()).map(|(id, _)| self.forget_change(account, *id, 0)),
        )
        .await?;
        Ok(rows.into_iter().flatten().collect())
    }

    pub(super) async fn forget_change(&self, account: &AccountId, id: EventId, revision: u32) -> Result<()> {
        self.remove_marker(&change_key(account, id), revision).await
    }
}
