//! Finding events. A search that runs out of time says so, and its cursor goes on from there.

use std::{sync::Arc, time::Duration};

use hookweir_core::{
    destination::shown_body,
    id::{EventId, RouteId},
    record::{Origin, Record},
    search::Query,
    time::Time,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    Engine, Error, Result,
    catalog::{Caller, Head},
    ports::{RowFilter, RowPage},
    row::{Row, Status},
};

const MOST_ROWS: usize = 1_000;
/// With bodies, a page stays well under Lambda's 6 MB.
const PAGE_BYTES: u64 = 1 << 20;
const READ_BYTES: u64 = 32 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct EventQuery {
    /// A route's name.
    pub route: Option<String>,
    pub status: Option<Status>,
    /// A connection's name or id.
    pub destination: Option<String>,
    #[serde(rename = "type")]
    pub event_type: Option<String>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// Plain text, matched whole, or `path=value`.
    pub q: Option<String>,
    /// `oldest` also reaches the events that are only in the log.
    pub order: Option<SortOrder>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SortOrder {
    Newest,
    Oldest,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct EventSummary {
    pub id: EventId,
    /// Empty for a request to a URL that no route has.
    pub route: String,
    pub route_id: RouteId,
    pub status: Status,
    pub reason: Option<String>,
    #[serde(rename = "type")]
    pub event_type: Option<String>,
    pub received_at: Time,
    pub updated_at: Time,
    pub size: u32,
    pub verified: bool,
    pub origin: Origin,
    /// The event that this one was replayed, split, recovered or routed from.
    pub parent: Option<EventId>,
    /// The first of a duplicate, the winner of a window, a batch's first item, or a rejected request's recovery.
    pub link: Option<EventId>,
    pub destinations: Vec<String>,
    /// As text. In a list, only with `bodies=true`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    /// The exact bytes of a body that is not UTF-8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body_base64: Option<String>,
    /// The body is too large for one answer of this deployment. `/events/{id}/body` has all of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub body_truncated: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct EventPage {
    pub data: Vec<EventSummary>,
    pub next: Option<EventId>,
    /// Time ran out before the page was full. Go on from `next`.
    pub partial: bool,
}

pub(super) struct Found {
    /// With the record, if it was asked for or had to be read.
    pub(super) events: Vec<(Row, Option<Arc<Record>>)>,
    pub(super) next: Option<EventId>,
    pub(super) partial: bool,
}

pub(super) struct Search<'a> {
    pub(super) query: &'a EventQuery,
    pub(super) cursor: Option<EventId>,
    pub(super) limit: usize,
    /// Reads each event's record, and ends the page after this many bytes of them.
    pub(super) record_bytes: Option<u64>,
}

/// What is left of one answer's room for bodies.
pub(super) struct Room(usize);

impl Room {
    /// Returns the body as text, its base64 if the text is not exact, and whether it had to be cut.
    pub(super) fn fit(&mut self, body: &[u8]) -> (String, Option<String>, bool) {
        let (mut text, base64) = shown_body(body);
        // Lambda wraps the answer in JSON again, which doubles every escape.
        let cost = text.len()
            + base64.as_ref().map_or(0, String::len)
            + text
                .bytes()
                .map(|byte| if byte < b' ' { 6 } else { 3 * usize::from(byte == b'"' || byte == b'\\') })
                .sum::<usize>();
        if let Some(left) = self.0.checked_sub(cost) {
            self.0 = left;
            return (text, base64, false);
        }
        text.truncate(text.floor_char_boundary((self.0 / 16).min(64 << 10)));
        self.0 -= text.len() * 7;
        (text, None, true)
    }
}

impl EventSummary {
    pub(super) fn new(head: &Head, row: &Row) -> EventSummary {
        let mut destinations: Vec<_> = row.deliveries.iter().map(|delivery| head.label(&delivery.connection)).collect();
        destinations.dedup();
        EventSummary {
            id: row.id,
            route: head.route_name(row.id.route()).into(),
            route_id: row.id.route(),
            status: row.status(),
            reason: row.reason().map(str::to_owned),
            event_type: row.event_type.clone(),
            received_at: row.id.time(),
            updated_at: row.updated,
            size: row.size,
            verified: row.verified,
            origin: row.origin,
            parent: row.parent,
            link: row.verdict.as_ref().and_then(|verdict| verdict.link),
            destinations,
            body: None,
            body_base64: None,
            body_truncated: false,
        }
    }

    pub(super) fn with_body(self, record: Option<&Arc<Record>>, room: &mut Room) -> EventSummary {
        let Some(record) = record else { return self };
        let (body, body_base64, body_truncated) = room.fit(&record.body);
        EventSummary { body: Some(body), body_base64, body_truncated, ..self }
    }
}

impl Engine {
    pub(super) fn room_for_bodies(&self) -> Room {
        Room(if self.settings.alone() { 48 << 20 } else { 5 << 20 })
    }

    pub async fn events(
        &self,
        caller: &Caller,
        query: &EventQuery,
        cursor: Option<EventId>,
        limit: Option<usize>,
        with_bodies: bool,
    ) -> Result<EventPage> {
        let limit = Some(limit.unwrap_or(50)).filter(|limit| (1..=MOST_ROWS).contains(limit));
        let limit = limit.ok_or_else(|| Error::Invalid(format!("`limit` must be from 1 to {MOST_ROWS}")))?;
        let head = self.current_head(&caller.account).await?;
        let found =
            self.find(&head, Search { query, cursor, limit, record_bytes: with_bodies.then_some(PAGE_BYTES) }).await?;
        let mut room = self.room_for_bodies();
        let data = found.events.iter().map(|(row, record)| {
            EventSummary::new(&head, row).with_body(record.as_ref().filter(|_| with_bodies), &mut room)
        });
        Ok(EventPage { data: data.collect(), next: found.next, partial: found.partial })
    }

    pub(super) async fn find(&self, head: &Head, search: Search<'_>) -> Result<Found> {
        self.require_whole_store().await?;
        let Search { query, limit, record_bytes, .. } = search;
        let text = query.q.as_deref().map(Query::parse).transpose().map_err(Error::Invalid)?;
        let filter = RowFilter {
            oldest_first: query.order == Some(SortOrder::Oldest),
            route: query.route.as_ref().map(|name| head.route(name).map(|(id, _)| id)).transpose()?,
            status: query.status,
            connection: query.destination.as_ref().map(|name| head.connection_id(name)).transpose()?,
            event_type: query.event_type.clone(),
            probe: text.as_ref().map(Query::probe),
        };
        let budget = Duration::from_millis(if self.settings.alone() { 1_800 } else { 8_000 });
        let (began, now) = (tokio::time::Instant::now(), self.now());
        let (mut found, mut bytes) = (Found { events: Vec::new(), next: search.cursor, partial: false }, 0);
        loop {
            let wanted = if text.is_some() { limit.max(200) } else { limit - found.events.len() };
            let mut page = self.candidates(head, &filter, query, found.next, wanted).await?;
            page.rows.retain(|row| row.expires.is_none_or(|expires| expires > now));
            let mut rest = &page.rows[..];
            while !rest.is_empty() {
                let mut size = 0;
                let rows;
                (rows, rest) = rest.split_at(
                    rest.iter()
                        .take_while(|row| {
                            let fits = size < record_bytes.unwrap_or(READ_BYTES);
                            size += u64::from(row.size);
                            fits
                        })
                        .count(),
                );
                let ids: Vec<_> = rows.iter().map(|row| row.id).collect();
                let records = if text.is_some() || record_bytes.is_some() {
                    self.ports.log.read(&head.account, &ids).await?
                } else {
                    vec![None; ids.len()]
                };
                for (row, record) in rows.iter().zip(records) {
                    found.next = Some(row.id);
                    if text.as_ref().is_none_or(|text| record.as_ref().is_some_and(|record| text.matches(record))) {
                        bytes += u64::from(row.size);
                        found.events.push((row.clone(), record.filter(|_| record_bytes.is_some())));
                    }
                    let is_last = page.next.is_none() && Some(row.id) == page.rows.last().map(|last| last.id);
                    let is_full = found.events.len() == limit || record_bytes.is_some_and(|most| bytes >= most);
                    if !is_last && (is_full || began.elapsed() > budget) {
                        return Ok(Found { partial: !is_full, ..found });
                    }
                }
            }
            found.next = page.next;
            if found.next.is_none() || began.elapsed() > budget {
                return Ok(Found { partial: found.next.is_some(), ..found });
            }
        }
    }

    async fn candidates(
        &self,
        head: &Head,
        filter: &RowFilter,
        query: &EventQuery,
        cursor: Option<EventId>,
        limit: usize,
    ) -> Result<RowPage> {
        let (mut after, mut before) =
            (query.since.map_or(EventId::MIN, EventId::first_at), query.until.map_or(EventId::MAX, EventId::first_at));
        match cursor {
            Some(cursor) if filter.oldest_first => after = after.max(cursor),
            Some(cursor) => before = before.min(cursor),
            None => {}
        }
        let have_rows = EventId::first_at(self.now() - self.settings.row_retention);
        let reaches_log = filter.connection.is_none() && filter.status.is_none_or(|status| status == Status::Archived);
        if filter.oldest_first && reaches_log && after < have_rows {
            let ids = self.ports.log.ids(&head.account, after, before.min(have_rows), limit.min(200)).await?;
            if let Some(last) = ids.last().copied() {
                let mut rows = Vec::new();
                for id in ids.into_iter().filter(|id| filter.route.is_none_or(|route| route == id.route())) {
                    rows.extend(self.row_or_archived(head, id).await?.filter(|row| filter.passes(row)));
                }
                return Ok(RowPage { rows, next: Some(last) });
            }
        }
        if after >= before {
            return Ok(RowPage { rows: Vec::new(), next: None });
        }
        self.ports.store.list(&head.account, filter, after, before, limit).await
    }

    /// An event's row, or what can be said of one that is only in the log: too new for a row, or too old.
    pub(super) async fn row_or_archived(&self, head: &Head, id: EventId) -> Result<Option<Row>> {
        let (row, now) = (self.ports.store.rows(&head.account, &[id]).await?.pop().flatten(), self.now());
        if let Some(row) = row.filter(|row| row.expires.is_none_or(|expires| expires > now)) {
            return Ok(Some(row));
        }
        let Some(record) = self.ports.log.read(&head.account, &[id]).await?.pop().flatten() else { return Ok(None) };
        let mut row = Row::new(&record);
        if let Some(rejection) = &record.rejection {
            row.conclude(Status::Rejected, &rejection.reason, None);
        } else if now.since(id.time()) >= self.settings.row_retention {
            row.event_type = self.rules(head, id.route(), record.version).await?.event(record).event_type();
            row.conclude(Status::Archived, "its outcome is past the rows' retention; it can still be replayed", None);
        }
        Ok(Some(row))
    }
}
