//! What draft rules would have done to stored events, next to what today's rules do. Nothing is sent.

use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry},
    sync::Arc,
};

use hookweir_core::{
    config::{Config, Secret, to_yaml},
    crypto::fingerprint,
    event::Event,
    id::{EventId, RouteId},
    json::Json,
    rules::{Content, Rules},
    text::shorten,
    time::Time,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{EventQuery, SortOrder, find::Search, unified_diff};
use crate::{
    Engine, Result,
    catalog::{Caller, Head, UNNAMED},
    row::Status,
};

const DIFF_CHARACTERS: usize = 4_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Backtest {
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub route: Option<String>,
    pub cursor: Option<EventId>,
    /// How many changed events to describe, up to 200. All are counted.
    pub examples: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct BacktestPage {
    pub checked: u64,
    /// Events that would gain, lose or change a delivery. One event can count under several.
    pub gained: u64,
    pub lost: u64,
    pub changed: u64,
    pub unchanged: u64,
    pub examples: Vec<EventChange>,
    pub next: Option<EventId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct EventChange {
    pub id: EventId,
    pub route: String,
    pub deliveries: Vec<DeliveryChange>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DeliveryChange {
    pub destination: String,
    /// `gained`, `lost` or `changed`.
    pub change: String,
    pub diff: String,
}

type Sent = std::result::Result<Arc<Content>, String>;

fn same(a: &Sent, b: &Sent) -> bool {
    a.as_ref().map(|content| content.hash) == b.as_ref().map(|content| content.hash)
}

fn shown(sent: Option<&Sent>) -> String {
    match sent {
        None => String::new(),
        Some(Err(reason)) => format!("(fails: {reason})\n"),
        // One field a line, so that a diff shows which changed.
        Some(Ok(content)) => {
            match Json::parse(content.body.clone()).and_then(|json| Ok(json.map_strings(&str::to_owned)?)) {
                Ok(json) => to_yaml(&json),
                Err(_) => String::from_utf8_lossy(&content.body).into_owned() + "\n",
            }
        }
    }
}

/// For each destination, what only today's rules send, paired with what only the draft does.
fn differences(
    today: &Rules,
    draft: &Rules,
    urls: &HashMap<&str, String>,
    event: &Arc<Event>,
) -> Vec<(String, Option<Sent>, Option<Sent>)> {
    let before = today.plan(event);
    let after = draft.plan(&if draft.name == today.name
        && draft.provider == today.provider
        && draft.desk.settings == today.desk.settings
    {
        event.clone()
    } else {
        draft.event(event.record.clone())
    });
    let mut by_destination = BTreeMap::<(&str, &str), [Vec<Sent>; 2]>::new();
    for (side, rules, plan) in [(0, today, before), (1, draft, after)] {
        for (target, planned) in
            plan.into_iter().filter_map(|planned| Some((rules.target(planned.branch, planned.destination)?, planned)))
        {
            // Plain URLs on one host have the same label. A draft knows them by their hashes, and a deployment by its ids.
            let url = if target.label.contains("://") {
                urls.get(&*target.connection).map_or(&*target.connection, String::as_str)
            } else {
                ""
            };
            let sent = by_destination.entry((&target.label, url)).or_default();
            match sent[0].iter().position(|other| side == 1 && same(other, &planned.content)) {
                Some(twin) => drop(sent[0].remove(twin)),
                None => sent[side].push(planned.content),
            }
        }
    }
    let pairs = by_destination.into_iter().flat_map(|((label, _), [before, after])| {
        (0..before.len().max(after.len()))
            .map(move |index| (label.to_owned(), before.get(index).cloned(), after.get(index).cloned()))
    });
    pairs.collect()
}

impl Engine {
    /// One page, oldest first. Routes that the draft leaves out are not looked at.
    pub async fn backtest(&self, caller: &Caller, draft: &Config, request: &Backtest) -> Result<BacktestPage> {
        let head = self.current_head(&caller.account).await?;
        let query = EventQuery {
            route: request.route.clone(),
            since: request.since,
            until: request.until,
            order: Some(SortOrder::Oldest),
            ..<_>::default()
        };
        let limit = if self.settings.alone() { 5_000 } else { 1_000 };
        let found = self
            .find(&head, Search { query: &query, cursor: request.cursor, limit, record_bytes: Some(24 << 20) })
            .await?;
        let (mut page, mut rules) = (BacktestPage { next: found.next, ..BacktestPage::default() }, HashMap::new());
        let mut urls = HashMap::new();
        for id in head.connections.keys().filter(|id| id.starts_with(UNNAMED)) {
            urls.extend(
                self.connection(&head, id)?
                    .url
                    .as_ref()
                    .and_then(Secret::text)
                    .map(|url| (id.as_str(), fingerprint(&[url.as_bytes()]))),
            );
        }
        for (row, record) in found.events {
            let never_routed = matches!(
                row.status(),
                Status::Rejected | Status::Duplicate | Status::Coalesced | Status::Split | Status::Discarded
            );
            let Some(record) = record.filter(|_| !never_routed) else { continue };
            let pair = match rules.entry(row.id.route()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(slot) => slot.insert(self.both_rules(&head, draft, row.id.route()).await?),
            };
            let Some((today, draft)) = pair else { continue };
            let differences = differences(today, draft, &urls, &today.event(record));
            let kind = |before: &Option<Sent>, after: &Option<Sent>| {
                if before.is_none() {
                    "gained"
                } else if after.is_none() {
                    "lost"
                } else {
                    "changed"
                }
            };
            for (name, count) in
                [("gained", &mut page.gained), ("lost", &mut page.lost), ("changed", &mut page.changed)]
            {
                *count += u64::from(differences.iter().any(|(_, before, after)| kind(before, after) == name));
            }
            (page.checked, page.unchanged) = (page.checked + 1, page.unchanged + u64::from(differences.is_empty()));
            if !differences.is_empty() && page.examples.len() < request.examples.unwrap_or(20).min(200) as usize {
                let deliveries = differences.into_iter().take(5).map(|(destination, before, after)| {
                    let diff = shorten(&unified_diff(&shown(before.as_ref()), &shown(after.as_ref())), DIFF_CHARACTERS)
                        .into_owned();
                    DeliveryChange { destination, change: kind(&before, &after).into(), diff }
                });
                page.examples.push(EventChange {
                    id: row.id,
                    route: draft.name.to_string(),
                    deliveries: deliveries.collect(),
                });
            }
        }
        Ok(page)
    }

    async fn both_rules(&self, head: &Head, draft: &Config, route: RouteId) -> Result<Option<(Arc<Rules>, Rules)>> {
        let Some(entry) = head.routes.get(&route) else { return Ok(None) };
        let renamed = || draft.routes.iter().find(|(_, route)| route.renamed_from.as_ref() == Some(&entry.name));
        let Some((name, definition)) = draft.routes.get_key_value(&entry.name).or_else(renamed) else {
            return Ok(None);
        };
        Ok(Some((self.rules(head, route, entry.version).await?, Rules::compile(name, definition, draft)?)))
    }
}
