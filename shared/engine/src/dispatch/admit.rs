//! A new event's first steps: rejections, batches and duplicates end here, and the rest are placed.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::future::join_all;
use hookweir_core::{
    config::SystemEvent,
    id::{AccountId, EventId},
    record::Record,
    search::Words,
    time::{DAY, HOUR, Time},
};

use super::{Begun, Draft, claim::Turn};
use crate::{
    Engine, Error, Result,
    catalog::Head,
    ingest::{Code, IDEMPOTENCY_LIFE},
    message::Message,
    ports::{KeyClaim, Need},
    row::{Row, Status},
    sources::Notice,
};

const DEDUPE_LIFE: Duration = DAY.saturating_mul(7);

impl Engine {
    /// Admits events, and leases their first attempts until `deadline`. There is one result for each message.
    pub async fn begin_events(&self, messages: Vec<Message>, deadline: Time) -> Vec<Begun> {
        if let Err(error) = self.require_whole_store().await {
            return messages.iter().map(|_| Err(error.clone()).into()).collect();
        }
        let mut results: Vec<Begun> = messages.iter().map(|_| Ok(()).into()).collect();
        let mut by_account = BTreeMap::<AccountId, Vec<_>>::new();
        for (place, record) in
            join_all(messages.into_iter().map(|message| self.record_of(message))).await.into_iter().enumerate()
        {
            match record {
                Ok(Some(record)) => by_account.entry(record.account.clone()).or_default().push((place, record)),
                Ok(None) => {}
                Err(error) => results[place].result = Err(error),
            }
        }
        for (account, records) in by_account {
            let places: Vec<_> = records.iter().map(|(place, _)| *place).collect();
            if let Err(error) = self.admit(&account, records, deadline, &mut results).await {
                places.into_iter().for_each(|place| results[place].result = Err(error.clone()));
            }
        }
        results
    }

    /// `None` for an event that has been erased or pruned.
    async fn record_of(&self, message: Message) -> Result<Option<Arc<Record>>> {
        match message {
            Message::Event { record, is_logged: true } => Ok(Some(record)),
            Message::Event { record, is_logged: false } => {
                self.ports.log.append(std::slice::from_ref(&record)).await.map(|()| Some(record))
            }
            Message::Pointer { account, id } => Ok(self.ports.log.read(&account, &[id]).await?.pop().flatten()),
            Message::Due { .. } | Message::Drain { .. } => Err(Error::Invalid("a wake-up is not an event".into())),
        }
    }

    async fn admit(
        &self,
        account: &AccountId,
        mut records: Vec<(usize, Arc<Record>)>,
        deadline: Time,
        results: &mut [Begun],
    ) -> Result<()> {
        let head =
            self.head_since(account, records.iter().map(|(_, record)| record.version).max().unwrap_or(0)).await?;
        records.sort_by_key(|(_, record)| record.id);
        let (mut places, mut drafts) = (Vec::with_capacity(records.len()), Vec::with_capacity(records.len()));
        for (place, record) in records {
            match self.first_draft(&head, record).await {
                Ok(draft) => {
                    places.push(place);
                    drafts.push(draft);
                }
                Err(error) => results[place].result = Err(error),
            }
        }
        self.mark_duplicates(&head, &mut drafts).await?;
        self.place(&head, &mut drafts).await?;
        let watched: BTreeMap<_, _> = drafts
            .iter()
            .filter(|draft| draft.row.watched)
            .filter_map(|draft| Some((draft.row.id.route(), draft.source.as_ref()?.0.clone())))
            .collect();
        for (place, begun) in places.into_iter().zip(self.commit(&head, drafts, &Turn::everything(deadline)).await) {
            results[place] = begun;
        }
        for (route, rules) in watched {
            self.check_surge(account, route, &rules).await?;
        }
        Ok(())
    }

    async fn first_draft(&self, head: &Head, record: Arc<Record>) -> Result<Draft> {
        let (id, mut draft) = (record.id, Draft::new(Row::new(&record)));
        draft.words = self.ports.store.word_bytes(record.body.len()).map(|bytes| Words::of(&record, bytes));
        if let Some(rejection) = &record.rejection {
            draft.row.conclude(Status::Rejected, &rejection.reason, None);
            if rejection.code == Code::InvalidSignature.parts().1 {
                let route = head.route_name(id.route());
                // The reason may quote the request, which a stranger wrote.
                let message = format!("route {route} refused a request that it could not verify; see {id}");
                let notice = Notice::new(SystemEvent::SignaturesFailing, route, message);
                Box::pin(self.raise(&head.account, notice.with(serde_json::json!({ "route": route, "event": id }))))
                    .await;
            }
            return Ok(draft);
        }
        let entry = head
            .routes
            .get(&id.route())
            .ok_or_else(|| Error::Unavailable(format!("the config lacks route {}", id.route())))?;
        // Ingest may have used a card that was a few seconds old. The rules are those that were in force on arrival.
        if entry.changed_at <= id.time() {
            draft.row.version = entry.version.max(record.version);
        }
        let mut rules = self.rules(head, id.route(), draft.row.version).await?;
        if rules.route.status == hookweir_core::config::RouteStatus::Inactive {
            (draft.row.version, rules) = (entry.version, self.rules(head, id.route(), entry.version).await?);
        }
        let event = rules.event(record.clone());
        draft.row.event_type = event.event_type();
        if entry.deleted_at.is_some_and(|deleted| deleted < id.time()) {
            draft.row.conclude(Status::Discarded, "the route had been deleted when the event arrived", None);
            return Ok(draft);
        }
        match rules.split(&event, draft.row.version) {
            Some(Ok(items)) => {
                draft.row.conclude(
                    Status::Split,
                    format!("the batch became {} events", items.len()),
                    items.first().map(|first| first.id),
                );
                self.ports.intake.accept(items.into_iter().map(Arc::new).collect(), Need::LoggedAndQueued).await?;
            }
            Some(Err(reason)) => draft.row.conclude(Status::Failed, reason, None),
            None => draft.row.keys.extend(rules.delivery_key(&event).map(|key| (key, id.time() + DEDUPE_LIFE))),
        }
        // Ingest has claimed this one. Claiming it again mends a store that was lost since.
        draft.row.keys.extend(record.idempotency_key.clone().map(|key| (key, id.time() + IDEMPOTENCY_LIFE)));
        draft.source = Some((rules, event));
        Ok(draft)
    }

    async fn mark_duplicates(&self, head: &Head, drafts: &mut [Draft]) -> Result<()> {
        let claims: Vec<_> = drafts.iter().flat_map(|draft| KeyClaim::of(&draft.row)).collect();
        let mut holders =
            if claims.is_empty() { Vec::new() } else { self.ports.store.claim_keys(&claims).await? }.into_iter();
        let ids: Vec<_> = drafts.iter().map(|draft| draft.row.id).collect();
        for row in drafts.iter_mut().map(|draft| &mut draft.row) {
            let (id, mut first) = (row.id, None);
            row.keys.retain(|(_, expires)| {
                // A claim that names this same event was won by an earlier try.
                let holder = holders.next().filter(|holder| *holder != id);
                first = first.or(holder.filter(|holder| holder.time() < *expires));
                holder.is_none()
            });
            if let Some(first) = first.filter(|_| row.verdict.is_none()) {
                // A store lost in mid-admission can hand the key to this event's own repeat. One of the two must go out.
                let holder = self.holder_row(&head.account, first, ids.contains(&first)).await?;
                let verdict = holder.as_ref().and_then(|holder| holder.verdict.as_ref());
                if verdict.is_some_and(|verdict| verdict.status == Status::Duplicate && verdict.link == Some(id)) {
                    continue;
                }
                // People press Resend because a delivery failed.
                let restarted = match holder {
                    Some(holder) => self.restart(holder, |delivery| delivery.status == Status::Failed).await?,
                    None => 0,
                };
                let note = if restarted > 0 { ", whose failed deliveries were restarted" } else { "" };
                row.conclude(Status::Duplicate, format!("it repeats {first}{note}"), Some(first));
            }
        }
        Ok(())
    }

    /// Waits for a row that another worker is about to write: until it is there, it might end as this event's duplicate.
    async fn holder_row(&self, account: &AccountId, id: EventId, is_in_batch: bool) -> Result<Option<Row>> {
        let is_coming = !self.settings.alone() && !is_in_batch && self.now().since(id.time()) < HOUR;
        for tries in 2..10 {
            let row = self.ports.store.rows(account, &[id]).await?.pop().flatten();
            if row.is_some() || !is_coming {
                return Ok(row);
            }
            self.back_off(tries).await;
        }
        Err(Error::Busy)
    }
}

impl KeyClaim {
    pub fn of(row: &Row) -> impl Iterator<Item = KeyClaim> {
        row.keys.iter().map(|(key, expires)| KeyClaim { key: key.clone(), event: row.id, expires: *expires })
    }

    /// The claim that ingest made before it logged this record.
    pub fn before_logging(record: &Record) -> Option<KeyClaim> {
        Some(KeyClaim {
            key: record.idempotency_key.clone()?,
            event: record.id,
            expires: record.id.time() + IDEMPOTENCY_LIFE,
        })
    }
}
