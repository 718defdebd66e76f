//! The few shapes of DynamoDB request that the store uses, with paging, partial batches and conditions handled once.

use std::{collections::HashMap, time::Duration};

use aws_sdk_dynamodb::{
    operation::update_item::UpdateItemError,
    types::{AttributeValue, KeysAndAttributes, ReturnValuesOnConditionCheckFailure, Select},
};
use futures::{StreamExt, TryStreamExt, stream};
use hookweir_core::time::Time;
use hookweir_engine::{Error, Result};

use super::Table;

pub(super) type Item = HashMap<String, AttributeValue>;

const BATCH_KEYS: usize = 100;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key(pub(super) String, pub(super) String);

impl Key {
    pub(super) fn item(&self) -> Item {
        Item::from([("pk".into(), text(&self.0)), ("sk".into(), text(&self.1))])
    }

    pub(super) fn of(item: &Item) -> Key {
        Key(text_in(item, "pk").into(), text_in(item, "sk").into())
    }
}

pub(super) fn text(value: impl ToString) -> AttributeValue {
    AttributeValue::S(value.to_string())
}

pub(super) fn number(value: impl Into<i128>) -> AttributeValue {
    AttributeValue::N(value.into().to_string())
}

/// For the table's TTL attribute.
pub(super) fn expiry(time: Option<Time>) -> (&'static str, Option<AttributeValue>) {
    ("expires", time.map(|time| number(time.seconds() + 1)))
}

pub(super) fn text_in<'a>(item: &'a Item, name: &str) -> &'a str {
    item.get(name).and_then(|value| value.as_s().ok()).map_or("", String::as_str)
}

pub(super) fn number_in(item: &Item, name: &str) -> i64 {
    item.get(name).and_then(|value| value.as_n().ok()?.parse().ok()).unwrap_or(0)
}

pub(super) fn failed(error: impl std::error::Error) -> Error {
    Error::unavailable("DynamoDB", &error)
}

/// An expression, in which an attribute is `#name`, and its values.
pub(super) struct Condition(pub(super) &'static str, pub(super) Vec<(&'static str, AttributeValue)>);

fn names_in(expressions: &[&str]) -> HashMap<String, String> {
    let words =
        expressions.iter().flat_map(|expression| expression.split(|c: char| c != '#' && !c.is_ascii_alphabetic()));
    words.filter_map(|word| Some((word.to_owned(), word.strip_prefix('#')?.to_owned()))).collect()
}

fn values_of(values: impl IntoIterator<Item = (impl ToString, AttributeValue)>) -> Option<Item> {
    Some(values.into_iter().map(|(name, value)| (name.to_string(), value)).collect::<Item>())
        .filter(|values| !values.is_empty())
}

/// Part of one partition, by sort key.
#[derive(Clone)]
pub(super) struct Range {
    pub(super) partition: String,
    /// Both ends are included.
    pub(super) between: Option<(String, String)>,
    pub(super) forward: bool,
}

impl Range {
    pub(super) fn all(partition: String) -> Range {
        Range { partition, between: None, forward: true }
    }

    pub(super) fn prefixed(partition: String, prefix: &str) -> Range {
        Range {
            between: (!prefix.is_empty()).then(|| (prefix.into(), format!("{prefix}{}", char::MAX))),
            ..Range::all(partition)
        }
    }
}

pub(super) struct Page {
    pub(super) items: Vec<Item>,
    pub(super) count: u64,
    /// A page can be short, or empty, and still have a next.
    pub(super) next: Option<Item>,
}

impl Table {
    pub(super) async fn get(&self, key: &Key) -> Result<Option<Item>> {
        Ok(self
            .client
            .get_item()
            .table_name(&self.name)
            .set_key(Some(key.item()))
            .consistent_read(true)
            .send()
            .await
            .map_err(failed)?
            .item)
    }

    pub(super) async fn get_all(&self, keys: &[Key]) -> Result<HashMap<Key, Item>> {
        if let [only] = keys {
            return Ok(self.get(only).await?.into_iter().map(|item| (only.clone(), item)).collect());
        }
        // A batch that names a key twice is refused.
        let distinct: Vec<_> =
            keys.iter().collect::<std::collections::HashSet<_>>().into_iter().map(Key::item).collect();
        let batches: Vec<_> = distinct.chunks(BATCH_KEYS).map(<[Item]>::to_vec).collect();
        let items: Vec<Item> =
            stream::iter(batches).map(|keys| self.get_batch(keys)).buffer_unordered(8).try_concat().await?;
        Ok(items.into_iter().map(|item| (Key::of(&item), item)).collect())
    }

    async fn get_batch(&self, mut keys: Vec<Item>) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for round in 0..8 {
            let request =
                KeysAndAttributes::builder().set_keys(Some(keys)).consistent_read(true).build().map_err(failed)?;
            let answer =
                self.client.batch_get_item().request_items(&self.name, request).send().await.map_err(failed)?;
            items.extend(answer.responses.into_iter().flat_map(HashMap::into_values).flatten());
            keys =
                answer.unprocessed_keys.into_iter().flat_map(HashMap::into_values).flat_map(|left| left.keys).collect();
            if keys.is_empty() {
                return Ok(items);
            }
            tokio::time::sleep(Duration::from_millis(20 << round)).await;
        }
        Err(Error::Unavailable("DynamoDB kept leaving keys unread".into()))
    }

    /// Sets the attributes that have a value and removes the others. If the condition fails, the error is the item that
    /// is there, which is empty if there is none.
    pub(super) async fn update(
        &self,
        key: &Key,
        attributes: Vec<(&str, Option<AttributeValue>)>,
        condition: Option<Condition>,
    ) -> Result<Result<(), Item>> {
        let clause = |verb: &str, is_set: bool| {
            let parts: Vec<_> = attributes
                .iter()
                .filter(|(_, value)| value.is_some() == is_set)
                .map(|(name, _)| if is_set { format!("#{name} = :{name}") } else { format!("#{name}") })
                .collect();
            if parts.is_empty() { String::new() } else { format!("{verb} {} ", parts.join(", ")) }
        };
        let expression = clause("SET", true) + &clause("REMOVE", false);
        let (test, tested) = condition.map(|Condition(test, values)| (test, values)).unzip();
        let values = attributes.into_iter().filter_map(|(name, value)| Some((format!(":{name}"), value?)));
        let update = self.client.update_item().table_name(&self.name).set_key(Some(key.item()));
        let update = update
            .set_expression_attribute_names(Some(names_in(&[&expression, test.unwrap_or_default()])))
            .set_expression_attribute_values(values_of(
                values.chain(tested.into_iter().flatten().map(|(name, value)| (name.to_owned(), value))),
            ))
            .update_expression(expression.trim_end())
            .set_condition_expression(test.map(str::to_owned))
            .return_values_on_condition_check_failure(ReturnValuesOnConditionCheckFailure::AllOld);
        let Err(error) = update.send().await else { return Ok(Ok(())) };
        match error.as_service_error() {
            Some(UpdateItemError::ConditionalCheckFailedException(refusal)) => {
                Ok(Err(refusal.item.clone().unwrap_or_default()))
            }
            _ => Err(failed(error)),
        }
    }

    /// An item that fails the condition stays.
    pub(super) async fn delete(&self, key: &Key, condition: Option<Condition>) -> Result<()> {
        let mut delete = self.client.delete_item().table_name(&self.name).set_key(Some(key.item()));
        if let Some(Condition(test, values)) = condition {
            delete = delete
                .condition_expression(test)
                .set_expression_attribute_names(Some(names_in(&[test])))
                .set_expression_attribute_values(values_of(values));
        }
        match delete.send().await {
            Err(error)
                if !error.as_service_error().is_some_and(|error| error.is_conditional_check_failed_exception()) =>
            {
                Err(failed(error))
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn page(&self, range: &Range, from: Option<Item>, limit: u64, select: Select) -> Result<Page> {
        let test = if range.between.is_some() { "pk = :pk AND sk BETWEEN :low AND :high" } else { "pk = :pk" };
        let ends = range.between.iter().flat_map(|(low, high)| [(":low", text(low)), (":high", text(high))]);
        let query = self
            .client
            .query()
            .table_name(&self.name)
            .key_condition_expression(test)
            .consistent_read(true)
            .scan_index_forward(range.forward);
        let query = query
            .set_expression_attribute_values(values_of(ends.chain([(":pk", text(&range.partition))])))
            .set_exclusive_start_key(from);
        let answer = query.limit(limit.clamp(1, 100_000) as i32).select(select).send().await.map_err(failed)?;
        Ok(Page {
            count: answer.count as u64,
            items: answer.items.unwrap_or_default(),
            next: answer.last_evaluated_key,
        })
    }

    /// Reads pages until it has `limit` items or there are no more.
    pub(super) async fn query(&self, range: &Range, limit: u64, select: Select) -> Result<Page> {
        let mut all = self.page(range, None, limit, select.clone()).await?;
        while all.count < limit && all.next.is_some() {
            let page = self.page(range, all.next, limit - all.count, select.clone()).await?;
            all.items.extend(page.items);
            (all.count, all.next) = (all.count + page.count, page.next);
        }
        Ok(all)
    }

    pub(super) async fn items(&self, range: &Range) -> Result<Vec<Item>> {
        Ok(self.query(range, u64::MAX, Select::AllAttributes).await?.items)
    }
}
