//! Listing rows in the order of their ids. Each call reads a bounded number of items, and none scans the table.

use aws_sdk_dynamodb::types::Select;
use futures::future::try_join_all;
use hookweir_core::id::{AccountId, EventId, SHARDS};
use hookweir_engine::{
    Result,
    ports::{RowFilter, RowPage},
};

use super::{
    Table,
    markers::{event_in, is_trouble, trouble_partition},
    row_in, row_key, shard,
    table::{Item, Range},
};

/// From each shard, when most rows may not pass the filter.
const FILTERED_ITEMS: usize = 75;

impl Table {
    pub(super) async fn list_rows(
        &self,
        account: &AccountId,
        filter: &RowFilter,
        after: EventId,
        before: EventId,
        limit: usize,
    ) -> Result<RowPage> {
        let range = |partition| Range {
            partition,
            between: Some((after.to_string(), before.to_string())),
            forward: filter.oldest_first,
        };
        let is_filtered = filter.route.is_some()
            || filter.status.is_some()
            || filter.connection.is_some()
            || filter.event_type.is_some()
            || filter.probe.is_some();
        let by_trouble = filter.status.is_some_and(is_trouble);
        let partition = if by_trouble { trouble_partition } else { shard };
        let ranges: Vec<_> = (0..SHARDS).map(|number| range(partition(account, number))).collect();
        let each = (limit / 20 + 5).max(usize::from(is_filtered && !by_trouble) * FILTERED_ITEMS);
        let pages =
            try_join_all(ranges.iter().map(|range| self.page(range, None, each as u64, Select::AllAttributes))).await?;
        // Past the end of a partition that has more, the merged list would have gaps.
        let ends = pages.iter().filter_map(|page| event_in(page.next.as_ref()?));
        let horizon = if filter.oldest_first { ends.min() } else { ends.max() };
        let is_wanted = |id: &EventId| {
            let is_within =
                horizon.is_none_or(|horizon| if filter.oldest_first { *id <= horizon } else { *id >= horizon });
            is_within && *id != after && *id != before && filter.route.is_none_or(|route| route == id.route())
        };
        let mut items: Vec<Item> = pages
            .into_iter()
            .flat_map(|page| page.items)
            .filter(|item| event_in(item).as_ref().is_some_and(is_wanted))
            .collect();
        if by_trouble {
            let keys: Vec<_> = items.iter().filter_map(event_in).map(|id| row_key(account, id)).collect();
            items = self.get_all(&keys).await?.into_values().collect();
        }
        let may_match = |item: &&Item| {
            filter
                .probe
                .as_ref()
                .zip(item.get("words").and_then(|words| words.as_b().ok()))
                .is_none_or(|(probe, words)| probe.may_be_in(words.as_ref()))
        };
        let mut rows = items.iter().filter(may_match).map(row_in).collect::<Result<Vec<_>>>()?;
        rows.retain(|row| filter.passes(row));
        rows.sort_by(|a, b| if filter.oldest_first { a.id.cmp(&b.id) } else { b.id.cmp(&a.id) });
        let next = if rows.len() > limit { Some(rows[limit - 1].id) } else { horizon };
        rows.truncate(limit);
        Ok(RowPage { rows, next })
    }
}
