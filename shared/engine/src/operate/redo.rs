//! Replay, retry, and the recovery of rejected requests.

use std::sync::Arc;

use hookweir_core::{
    id::EventId,
    provider::Request,
    record::{Origin, Record},
};
use serde::{Deserialize, Serialize};

use super::{EventQuery, SortOrder, find::Search};
use crate::{
    Engine, Error, Result,
    catalog::{Caller, Head},
    dispatch::Draft,
    ports::Need,
    row::Status,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Recovered {
    /// Requests that pass now, and so became events.
    pub recovered: u64,
    pub still_rejected: u64,
    pub next: Option<EventId>,
}

/// The record of a replay, or why there can be none.
pub(super) fn replay_of(head: &Head, record: &Record, id: EventId, only: Option<String>) -> Result<Record> {
    if record.rejection.is_some() {
        return Err(Error::Conflict(
            "a rejected request was never verified; mend the secret and use `hookweir routes recover`".into(),
        ));
    }
    let entry = head.routes.get(&id.route()).filter(|entry| entry.deleted_at.is_none());
    let entry = entry.ok_or_else(|| Error::Conflict("the event's route is deleted; restore it first".into()))?;
    Ok(Record { only, not_before: None, is_system: false, ..record.child(id, Origin::Replay, entry.version) })
}

impl Engine {
    /// A new event with the same request, under today's rules.
    pub async fn replay(&self, caller: &Caller, id: EventId, destination: Option<&str>) -> Result<EventId> {
        caller.require_write()?;
        let (head, _, record) = self.load(caller, id).await?;
        let record = record.ok_or_else(|| Error::Conflict(format!("the body of {id} is no longer kept")))?;
        let replay = replay_of(
            &head,
            &record,
            self.new_id(id.route()),
            destination.map(|name| head.connection_id(name)).transpose()?,
        )?;
        let id = replay.id;
        self.ports.intake.accept(vec![Arc::new(replay)], Need::LoggedAndQueued).await.map(|()| id)
    }

    /// Sends deliveries again with the same body and id: those that have not succeeded, or all of them if all have.
    pub async fn retry(&self, caller: &Caller, id: EventId, destination: Option<&str>) -> Result<usize> {
        caller.require_write()?;
        let (head, row, record) = self.load(caller, id).await?;
        let only = destination.map(|name| head.connection_id(name)).transpose()?;
        let chosen: Vec<_> = row
            .deliveries
            .iter()
            .filter(|delivery| only.as_ref().is_none_or(|only| **only == *delivery.connection))
            .collect();
        if chosen.is_empty() || record.is_none() {
            return Err(Error::Conflict(format!(
                "{id} is {} and has no such delivery to send again; replay it instead",
                row.status()
            )));
        }
        self.retry_row(&head, id, only.as_deref(), chosen.iter().all(|delivery| delivery.status == Status::Delivered))
            .await
    }

    pub(super) async fn retry_row(
        &self,
        head: &Head,
        id: EventId,
        only: Option<&str>,
        even_delivered: bool,
    ) -> Result<usize> {
        let Some(row) = self.ports.store.rows(&head.account, &[id]).await?.pop().flatten() else { return Ok(0) };
        self.restart(row, |delivery| {
            only.is_none_or(|only| only == &*delivery.connection)
                && (even_delivered || delivery.status != Status::Delivered)
        })
        .await
    }

    /// Verifies a page of a route's rejected requests again, as of their arrival, and routes those that pass.
    pub async fn recover(
        &self,
        caller: &Caller,
        route: &str,
        cursor: Option<EventId>,
        dry_run: bool,
    ) -> Result<Recovered> {
        caller.require_write()?;
        let head = self.current_head(&caller.account).await?;
        let (route, entry) = head.route(route)?;
        let door =
            self.ingest.load_door(route).await?.filter(|door| door.gate.verifies() && entry.deleted_at.is_none());
        let door =
            door.ok_or_else(|| Error::Conflict("the route is deleted, or has no secret to verify with".into()))?;
        let query = EventQuery {
            route: Some(route.to_string()),
            status: Some(Status::Rejected),
            order: Some(SortOrder::Oldest),
            ..<_>::default()
        };
        let found =
            self.find(&head, Search { query: &query, cursor, limit: 100, record_bytes: Some(16 << 20) }).await?;
        let mut report = Recovered { next: found.next, ..Recovered::default() };
        for (row, record) in found
            .events
            .into_iter()
            .filter(|(row, _)| row.verdict.as_ref().is_some_and(|verdict| verdict.link.is_none()))
        {
            let Some((record, base_url)) =
                record.as_ref().and_then(|record| Some((record, record.rejection.as_ref()?.base_url.as_ref()?)))
            else {
                continue;
            };
            let request = Request::new(
                &record.method,
                door.public_url(base_url, &record.path, &record.query),
                record.headers.clone(),
                record.body.clone(),
            );
            if door.gate.is_handshake(&request) {
                continue;
            }
            if door.gate.verify_stored(&request, row.id.time(), &self.vault).is_err() {
                report.still_rejected += 1;
                continue;
            }
            report.recovered += 1;
            if !dry_run {
                let id = row.id.derive("recovery", 0, route);
                let (idempotency_key, headers) = (
                    door.idempotency_hash(&request.headers, &record.method, &record.path),
                    door.gate.safe_headers(request.headers, &door.signature, None),
                );
                let event = Record {
                    headers,
                    idempotency_key,
                    verified: true,
                    ..record.child(id, Origin::Recovery, entry.version)
                };
                self.ports.intake.accept(vec![Arc::new(event)], Need::LoggedAndQueued).await?;
                self.amend(Draft::of(row), |draft| {
                    draft.row.verdict.iter_mut().for_each(|verdict| verdict.link = Some(id))
                })
                .await?;
            }
        }
        Ok(report)
    }
}
