//! The store on one DynamoDB table, with no index. `docs/architecture.md` lists its keys.

mod listing;
mod markers;
mod table;

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use aws_sdk_dynamodb::{
    Client,
    operation::update_item::UpdateItemError,
    types::{AttributeValue, ReturnValue, ReturnValuesOnConditionCheckFailure, Select},
};
use aws_types::SdkConfig;
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use hookweir_core::{
    id::{AccountId, EventId},
    time::{DAY, Time},
};
use hookweir_engine::{
    Error, Result,
    ports::{Cell, Change, Clock, Counter, KeyClaim, RowFilter, RowPage, Store, Written},
    row::{Attempt, Line, Row},
    stored,
};
use parking_lot::Mutex;
use table::{Condition, Item, Key, Range, expiry, failed, number, number_in, text, text_in};

use crate::Environment;

const AT_ONCE: usize = 32;
const ROW_BYTES: usize = 390_000;

pub(crate) struct Table {
    client: Client,
    name: String,
    clock: Arc<dyn Clock>,
    attempt_life: Duration,
    cache: Duration,
    /// When this process last put each line in its account's list of lines.
    listed: Mutex<HashMap<Key, Time>>,
}

fn shard(account: &AccountId, shard: u8) -> String {
    format!("E#{account}#{shard}")
}

fn row_key(account: &AccountId, id: EventId) -> Key {
    Key(shard(account, id.shard()), id.to_string())
}

fn attempts_of(account: &AccountId, id: EventId) -> String {
    format!("A#{account}#{id}")
}

fn cells_of(account: &AccountId, name: &str) -> String {
    format!("S#{account}#{}", name.split('/').next().unwrap_or_default())
}

fn row_in(item: &Item) -> Result<Row> {
    Ok(stored::decode(text_in(item, "row").as_bytes())?)
}

fn cell_in(item: &Item) -> Cell {
    let expires = item.contains_key("until").then(|| Time::from_millis(number_in(item, "until")));
    Cell {
        name: text_in(item, "sk").into(),
        revision: number_in(item, "rev") as u64,
        value: text_in(item, "value").into(),
        expires,
    }
}

fn new_stamp() -> String {
    RandomState::new().hash_one(0).to_string()
}

fn follows(revision: Option<u64>) -> Option<Condition> {
    Some(revision.map_or_else(
        || Condition("attribute_not_exists(#rev)", Vec::new()),
        |revision| Condition("#rev = :before", vec![(":before", number(revision))]),
    ))
}

impl Table {
    pub(crate) fn new(config: &SdkConfig, environment: &Environment, clock: Arc<dyn Clock>) -> Table {
        // A row lives from its last change, and retries and a breaker's hold can each put that a week on.
        let attempt_life = environment.settings.row_retention + DAY * 14;
        Table {
            client: Client::new(config),
            name: environment.table.clone(),
            clock,
            attempt_life,
            cache: environment.settings.cache,
            listed: Mutex::default(),
        }
    }

    async fn claim_key(&self, claim: KeyClaim) -> Result<EventId> {
        let attributes = vec![
            ("event", Some(text(claim.event))),
            ("until", Some(number(claim.expires.millis()))),
            expiry(Some(claim.expires)),
        ];
        let is_free = Condition(
            "attribute_not_exists(#until) OR #until <= :time",
            vec![(":time", number(claim.event.time().millis()))],
        );
        match self.update(&Key(format!("K#{}", claim.key), "-".into()), attributes, Some(is_free)).await? {
            Ok(()) => Ok(claim.event),
            Err(holder) => text_in(&holder, "event").parse().map_err(Error::Unavailable),
        }
    }

    /// The row is the truth. What points at it is written before it and removed after it, so that a crash in between
    /// leaves a pointer too many and never one too few.
    async fn write_one(&self, change: Change) -> Result<Written> {
        let (row, before) = (&change.row, change.before.as_ref());
        let attempts = change.attempts.iter().filter(|_| !row.erased).map(async |attempt| {
            let key = Key(attempts_of(&row.account, row.id), format!("{:05}#{:010}", attempt.delivery, attempt.number));
            let attributes =
                vec![("attempt", Some(text(stored::encode(attempt)))), expiry(Some(row.updated + self.attempt_life))];
            self.update(&key, attributes, None).await
        });
        futures::try_join!(try_join_all(attempts), self.put_markers(&change))?;
        // Hundreds of destinations' replies could take a row past what an item holds, and then no result would be recorded.
        let encoded = Some(stored::encode(row)).filter(|whole| whole.len() <= ROW_BYTES);
        let encoded = encoded.unwrap_or_else(|| stored::encode(&row.clone().without_replies()));
        let mut attributes =
            vec![("rev", Some(number(row.revision))), ("row", Some(text(encoded))), expiry(row.expires)];
        if row.erased || change.words.is_some() {
            attributes.push((
                "words",
                change.words.as_ref().filter(|_| !row.erased).map(|words| AttributeValue::B(words.0.clone().into())),
            ));
        }
        if let Err(found) = self
            .update(&row_key(&row.account, row.id), attributes, follows(before.map(|before| before.revision.into())))
            .await?
        {
            return Ok(Written::Conflict((!found.is_empty()).then(|| row_in(&found)).transpose()?.map(Box::new)));
        }
        if let Err(error) = self.remove_markers(&change).await {
            tracing::warn!(event = %row.id, %error, "left a stale marker, which its next reader removes");
        }
        if row.erased {
            let attempts = self.items(&Range::all(attempts_of(&row.account, row.id))).await?;
            try_join_all(attempts.iter().map(async |attempt| self.delete(&Key::of(attempt), None).await)).await?;
        }
        Ok(Written::Done)
    }
}

#[async_trait]
impl Store for Table {
    async fn claim_keys(&self, claims: &[KeyClaim]) -> Result<Vec<EventId>> {
        stream::iter(claims.to_vec()).map(|claim| self.claim_key(claim)).buffered(AT_ONCE).try_collect().await
    }

    async fn rows(&self, account: &AccountId, ids: &[EventId]) -> Result<Vec<Option<Row>>> {
        let keys: Vec<_> = ids.iter().map(|id| row_key(account, *id)).collect();
        let items = self.get_all(&keys).await?;
        keys.iter().map(|key| items.get(key).map(row_in).transpose()).collect()
    }

    async fn write(&self, changes: Vec<Change>) -> Vec<Result<Written>> {
        stream::iter(changes).map(|change| self.write_one(change)).buffered(AT_ONCE).collect().await
    }

    async fn attempts(&self, account: &AccountId, id: EventId) -> Result<Vec<Attempt>> {
        let items = self.items(&Range::all(attempts_of(account, id))).await?;
        items.iter().map(|item| Ok(stored::decode(text_in(item, "attempt").as_bytes())?)).collect()
    }

    async fn list(
        &self,
        account: &AccountId,
        filter: &RowFilter,
        after: EventId,
        before: EventId,
        limit: usize,
    ) -> Result<RowPage> {
        self.list_rows(account, filter, after, before, limit).await
    }

    /// For usual payloads the filter fits in the kilobyte that a row's write is billed for anyway.
    fn word_bytes(&self, body_bytes: usize) -> Option<usize> {
        Some(match body_bytes {
            ..16_000 => 192,
            16_000..128_000 => 1_200,
            _ => 3_200,
        })
    }

    async fn waiting(&self, account: &AccountId, line: &Line, limit: usize) -> Result<Vec<Row>> {
        self.front_of(account, line, limit).await
    }

    async fn count_waiting(&self, account: &AccountId, line: &Line, limit: u64) -> Result<u64> {
        Ok(self.query(&Range::all(markers::line_partition(account, line)), limit, Select::Count).await?.count)
    }

    async fn lines(&self, account: &AccountId) -> Result<Vec<Line>> {
        self.listed_lines(account).await
    }

    async fn changed(&self, account: &AccountId, limit: usize) -> Result<Vec<Row>> {
        self.changed_rows(account, limit).await
    }

    async fn forget_changes(&self, rows: &[Row]) -> Result<()> {
        stream::iter(rows.to_vec())
            .map(async |row| self.forget_change(&row.account, row.id, row.revision).await)
            .buffer_unordered(AT_ONCE)
            .try_collect()
            .await
    }

    async fn cell(&self, account: &AccountId, name: &str) -> Result<Option<Cell>> {
        Ok(self.get(&Key(cells_of(account, name), name.into())).await?.as_ref().map(cell_in))
    }

    async fn cells(&self, account: &AccountId, prefix: &str) -> Result<Vec<Cell>> {
        Ok(self.items(&Range::prefixed(cells_of(account, prefix), prefix)).await?.iter().map(cell_in).collect())
    }

    async fn put_cell(&self, account: &AccountId, cell: Cell) -> Result<bool> {
        // The SDK repeats a write whose reply was lost, and the repeat knows the first by this.
        let stamp = new_stamp();
        let attributes = vec![
            ("rev", Some(number(cell.revision))),
            ("value", Some(text(cell.value))),
            ("stamp", Some(text(&stamp))),
            ("until", cell.expires.map(|time| number(time.millis()))),
            expiry(cell.expires),
        ];
        let written = self
            .update(
                &Key(cells_of(account, &cell.name), cell.name),
                attributes,
                follows(Some(cell.revision - 1).filter(|before| *before > 0)),
            )
            .await?;
        Ok(written.err().is_none_or(|found| text_in(&found, "stamp") == stamp))
    }

    async fn add(&self, account: &AccountId, counter: &str, amount: i64) -> Result<i64> {
        let update = self
            .client
            .update_item()
            .table_name(&self.name)
            .set_key(Some(Key(format!("N#{account}"), counter.into()).item()));
        // The SDK repeats a write whose reply was lost. The stamp stops the repeat, unless another writer came between.
        let update = update
            .update_expression("ADD amount :amount SET stamp = :stamp")
            .condition_expression("attribute_not_exists(stamp) OR stamp <> :stamp")
            .expression_attribute_values(":amount", number(amount))
            .expression_attribute_values(":stamp", text(new_stamp()))
            .return_values(ReturnValue::UpdatedNew)
            .return_values_on_condition_check_failure(ReturnValuesOnConditionCheckFailure::AllOld);
        let item = match update.send().await {
            Ok(output) => output.attributes,
            Err(error) => match error.as_service_error() {
                Some(UpdateItemError::ConditionalCheckFailedException(repeat)) => repeat.item.clone(),
                _ => return Err(failed(error)),
            },
        };
        Ok(number_in(&item.unwrap_or_default(), "amount"))
    }

    async fn counters(&self, account: &AccountId, prefix: &str) -> Result<Vec<Counter>> {
        let items = self.items(&Range::prefixed(format!("N#{account}"), prefix)).await?;
        Ok(items
            .iter()
            .map(|item| Counter { name: text_in(item, "sk").into(), value: number_in(item, "amount") })
            .collect())
    }

    /// The table's TTL does it, free of charge, within a few days.
    async fn prune(&self, _: Time) -> Result<()> {
        Ok(())
    }
}
