//! One event in full. What was sent is worked out again from the raw event and its pinned rules.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use hookweir_core::{
    destination::Preview,
    id::EventId,
    record::Record,
    rules::{BranchTrace, Content},
    time::Time,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{CallView, EventSummary};
use crate::{
    Engine, Error, Result,
    catalog::{Caller, Head},
    dispatch::body_hash,
    row::{Attempt, Row, Status},
};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct EventDetail {
    #[serde(flatten)]
    pub event: EventSummary,
    pub config_version: u64,
    pub method: Option<String>,
    pub path: Option<String>,
    pub query: Option<String>,
    /// Without credentials and signatures.
    pub headers: BTreeMap<String, String>,
    /// A rejected request that was kept whole, and can be verified again.
    pub recoverable: bool,
    #[serde(flatten)]
    pub call: CallView,
    pub branches: Vec<BranchTrace>,
    pub deliveries: Vec<DeliveryView>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DeliveryView {
    pub branch: String,
    /// A connection's name, a masked URL, or a route.
    pub destination: String,
    /// What `destination` in a filter, a retry or a replay takes.
    pub connection: String,
    pub webhook_id: String,
    pub status: Status,
    pub reason: Option<String>,
    pub next_attempt_at: Option<Time>,
    /// A later event with its order key had already gone out.
    pub late: bool,
    /// As the connection is now.
    pub request: Option<Preview>,
    pub body: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body_base64: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub body_truncated: bool,
    /// `body` does not have the hash of what was sent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub body_differs: bool,
    pub attempts: Vec<Attempt>,
}

impl Engine {
    pub(super) async fn load(&self, caller: &Caller, id: EventId) -> Result<(Arc<Head>, Row, Option<Arc<Record>>)> {
        let (head, ()) = futures::try_join!(self.current_head(&caller.account), self.require_whole_store())?;
        let ids = [id];
        let (row, mut records) =
            futures::try_join!(self.row_or_archived(&head, id), self.ports.log.read(&caller.account, &ids))?;
        let row = row.ok_or_else(|| Error::NotFound(format!("there is no event {id}")))?;
        let record = records.pop().flatten().filter(|_| !row.erased);
        Ok((head, row, record))
    }

    pub async fn event(&self, caller: &Caller, id: EventId) -> Result<EventDetail> {
        let (head, row, record) = self.load(caller, id).await?;
        let mut room = self.room_for_bodies();
        let rules = match row.status() == Status::Rejected || row.version == 0 {
            true => None,
            false => Some(self.rules(&head, id.route(), row.version).await?),
        };
        let event = rules.as_ref().zip(record.clone()).map(|(rules, record)| rules.event(record));
        // A rejected request keeps its signature for recovery, which is nobody's to read.
        let is_rejected = record.as_ref().is_some_and(|record| record.rejection.is_some());
        let provider = match head.routes.get(&id.route()).filter(|_| is_rejected) {
            Some(entry) => Some(self.rules(&head, id.route(), row.version.min(entry.version)).await?.provider.clone()),
            None => None,
        };
        let headers = record
            .iter()
            .flat_map(|record| record.headers.iter())
            .filter(|(name, _)| !provider.as_ref().is_some_and(|provider| provider.proves_with(name)));
        let was_routed = row.verdict.as_ref().is_none_or(|verdict| verdict.status == Status::Filtered);
        let mut detail = EventDetail {
            event: EventSummary::new(&head, &row).with_body(record.as_ref(), &mut room),
            config_version: row.version,
            method: record.as_ref().map(|record| record.method.clone()),
            path: record.as_ref().map(|record| record.path.clone()),
            query: record.as_ref().map(|record| record.query.clone()),
            headers: headers.map(|(name, value)| (name.into(), value.into())).collect(),
            recoverable: record
                .iter()
                .filter_map(|record| record.rejection.as_ref())
                .any(|rejection| rejection.base_url.is_some()),
            branches: rules
                .iter()
                .zip(&event)
                .filter(|_| was_routed)
                .flat_map(|(rules, event)| rules.explain(event))
                .collect(),
            call: rules
                .as_ref()
                .map(|rules| CallView::new(rules, event.as_ref(), row.reply.as_deref()))
                .unwrap_or_default(),
            deliveries: Vec::new(),
        };
        let attempts =
            if row.deliveries.is_empty() { Vec::new() } else { self.ports.store.attempts(&head.account, id).await? };
        for (index, delivery) in row.deliveries.iter().enumerate() {
            let content = rules
                .iter()
                .zip(&event)
                .find_map(|(rules, event)| rules.content(event, delivery.branch, delivery.destination).ok());
            let mut attempts: Vec<_> = attempts
                .iter()
                .filter(|attempt| usize::from(attempt.delivery) == index)
                .chain(&delivery.success)
                .cloned()
                .collect();
            attempts.sort_by_key(|attempt| attempt.number);
            attempts.dedup_by_key(|attempt| attempt.number);
            let (lane, webhook_id) =
                (self.lane(&head, &delivery.connection).await?, id.webhook_id(delivery.branch, delivery.destination));
            let sent_at = attempts.last().map_or(self.now(), |last| last.at);
            let endpoint = lane.endpoint.as_ref().ok().filter(|_| head.connections.contains_key(&*delivery.connection));
            let (body, body_base64, body_truncated) =
                content.as_ref().map(|content| room.fit(&content.body)).unwrap_or_default();
            let sent_hash = attempts.last().and_then(|last| last.body_hash.as_ref());
            detail.deliveries.push(DeliveryView {
                branch: rules.as_ref().map_or("", |rules| rules.branch_name(delivery.branch)).into(),
                destination: head.label(&delivery.connection),
                connection: delivery.connection.to_string(),
                status: delivery.status,
                reason: delivery
                    .reason
                    .clone()
                    .or(delivery.behind.then(|| "it waits for an earlier event with its key".into())),
                next_attempt_at: delivery
                    .due
                    .filter(|_| delivery.status != Status::Held && delivery.lease.is_none() && !delivery.behind),
                late: delivery.late,
                request: endpoint
                    .zip(content.as_ref())
                    .and_then(|(endpoint, content)| endpoint.preview(content, &webhook_id, sent_at, false).ok()),
                body_differs: content
                    .as_deref()
                    .zip(sent_hash)
                    .is_some_and(|(content, sent): (&Content, _)| body_hash(content) != *sent),
                body: content.is_some().then_some(body),
                body_base64,
                body_truncated,
                webhook_id,
                attempts,
            });
        }
        Ok(detail)
    }

    /// The bytes that arrived, or those of one delivery.
    pub async fn event_body(&self, caller: &Caller, id: EventId, delivery: Option<usize>) -> Result<Bytes> {
        let (head, row, record) = self.load(caller, id).await?;
        let record = record.ok_or_else(|| Error::NotFound(format!("the body of {id} is no longer kept")))?;
        let Some(index) = delivery else { return Ok(record.body.clone()) };
        let delivery =
            row.deliveries.get(index).ok_or_else(|| Error::NotFound(format!("{id} has no delivery {index}")))?;
        let rules = self.rules(&head, id.route(), row.version).await?;
        rules
            .content(&rules.event(record), delivery.branch, delivery.destination)
            .map(|content| content.body.clone())
            .map_err(Error::NotFound)
    }
}
