//! Flying a row's leased attempts side by side, and writing each result as it comes in.
//!
//! A flight is copied whole when it is spawned, so here and in what it calls the rare paths are boxed.

use std::sync::Arc;

use futures::{StreamExt, channel::mpsc, future::join_all};
use hookweir_core::{
    event::Event,
    id::EventId,
    rules::Rules,
    text::shorten,
    time::{DAY, MINUTE, SECOND, Time},
};

use super::{
    Draft,
    attempt::{Next, Outcome},
    claim::{Claim, drain, due},
};
use crate::{
    Engine, Error, Result,
    catalog::Head,
    row::{CallerReply, Line, Row, Status},
};

pub(super) const NOT_IN_LOG: &str = "the event is no longer in the log";

const GATHER_TIME: std::time::Duration = std::time::Duration::from_millis(100);

/// Attempts that this worker has leased.
pub struct Flight {
    pub(super) head: Arc<Head>,
    pub(super) row: Row,
    pub(super) claims: Vec<Claim>,
    pub(super) deadline: Time,
}

impl Engine {
    /// Returns whether the event is still open.
    pub async fn fly(&self, flight: Flight) -> Result<bool> {
        let Flight { head, row, mut claims, deadline } = flight;
        let id = row.id;
        let source = if claims.iter().all(|claim| claim.content.is_some()) {
            None
        } else {
            Some(Box::pin(self.source_of(&head, &row)).await)
        };
        let attempt = async |claim: Claim, (branch, destination): (u16, u16)| {
            let content = match (claim.content.clone(), &source) {
                (Some(content), _) => Ok(content),
                (None, Some(Ok(Some((rules, event))))) => rules.content(event, branch, destination).map_err(Next::Fail),
                (None, Some(Err(error))) => Err(Next::Wait(self.now() + MINUTE, Some(error.to_string()))),
                (None, _) => Err(Next::Fail(NOT_IN_LOG.into())),
            };
            self.attempt(&head, claim, content, id.webhook_id(branch, destination), deadline).await
        };
        let place = |claim: &Claim| (row.deliveries[claim.index].branch, row.deliveries[claim.index].destination);
        if claims.len() == 1
            && let Some(claim) = claims.pop()
        {
            let place = place(&claim);
            let outcome = attempt(claim, place).await;
            return Ok(self.settle(row, vec![outcome], deadline).await?.is_open());
        }
        // A slow destination holds up neither the others nor the record of their results.
        let (sender, receiver) = mpsc::unbounded();
        let attempts: Vec<_> = claims.into_iter().map(|claim| (place(&claim), claim, sender.clone())).collect();
        drop(sender);
        let mut left = attempts.len();
        let flying = join_all(
            attempts
                .into_iter()
                .map(async |(place, claim, sender)| drop(sender.unbounded_send(attempt(claim, place).await))),
        );
        let settling = async {
            let (mut row, mut result, mut batches) = (row.clone(), Ok(()), receiver.ready_chunks(100));
            while let Some(mut outcomes) = batches.next().await {
                left -= outcomes.len();
                // On AWS each write is billed for the whole row, so results that land close together share one.
                let until = tokio::time::Instant::now() + GATHER_TIME;
                while left > 0
                    && !self.settings.alone()
                    && outcomes.iter().all(|outcome| outcome.reply.is_none())
                    && let Ok(Some(more)) = tokio::time::timeout_at(until, batches.next()).await
                {
                    left -= more.len();
                    outcomes.extend(more);
                }
                match self.settle(row.clone(), outcomes, deadline).await {
                    Ok(settled) => row = settled,
                    Err(error) => result = Err(error),
                }
            }
            result.map(|()| row.is_open())
        };
        Box::pin(futures::future::join(flying, settling)).await.1
    }

    async fn source_of(&self, head: &Head, row: &Row) -> Result<Option<(Arc<Rules>, Arc<Event>)>> {
        let Some(record) = self.ports.log.read(&row.account, &[row.id]).await?.pop().flatten() else {
            return self.await_record(row.id).map(|()| None);
        };
        let rules = self.rules(head, row.id.route(), row.version).await?;
        Ok(Some((rules.clone(), rules.event(record))))
    }

    /// A record that ingest could not log is still in a queue, for as long as a queue keeps it.
    pub(super) fn await_record(&self, id: EventId) -> Result<()> {
        let may_yet_come =
            !self.settings.alone() && self.now().since(id.time()) < (DAY * 14).min(self.settings.log_retention);
        if may_yet_come { Err(Error::Unavailable("the event has not reached the log yet".into())) } else { Ok(()) }
    }

    /// Keeps trying to write the results while the lease lasts: giving up would send the requests again.
    async fn settle(&self, row: Row, outcomes: Vec<Outcome>, deadline: Time) -> Result<Row> {
        let (mut row, mut pause) = (Some(row), SECOND / 20);
        let (account, id) = row.as_ref().map(|row| (row.account.clone(), row.id)).ok_or(Error::Busy)?;
        loop {
            let written = async {
                let known = if let Some(row) = row.take() {
                    Some(row)
                } else {
                    self.ports.store.rows(&account, &[id]).await?.pop().flatten()
                };
                let Some(known) = known else { return Ok(None) };
                self.amend(Draft::of(known), |draft| {
                    outcomes.iter().for_each(|outcome| self.apply_outcome(draft, outcome))
                })
                .await
                .map(Some)
            };
            match written.await {
                Ok(settled) => {
                    return settled.ok_or_else(|| Error::Unavailable("the event's row has gone from the store".into()));
                }
                Err(error) if self.now() + pause + SECOND >= deadline => return Err(error),
                Err(error) => tracing::warn!(event = %id, %error, "could not record an attempt; trying again"),
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(SECOND * 5);
        }
    }

    fn apply_outcome(&self, draft: &mut Draft, outcome: &Outcome) {
        let now = self.now();
        draft.wakes.extend(outcome.wakes.iter().cloned());
        let Some(delivery) = draft.row.deliveries.get_mut(outcome.index).filter(|_| !draft.row.erased) else { return };
        let is_ours = delivery.number == outcome.number && delivery.lease.is_some();
        if let Some((reply, given)) = draft.row.reply.as_mut().zip(outcome.reply.as_ref()).filter(|_| is_ours) {
            reply.set(given.status, given.content_type.clone(), &given.body);
            if given.is_cut {
                let error = Some("cannot respond: the destination's reply is over 128 KB, or broke off".into());
                **reply = CallerReply { branch: reply.branch, from: reply.from, error, ..CallerReply::default() };
            }
        }
        match &outcome.next {
            // A success counts even after its lease has run out.
            Next::Delivered if delivery.status.is_open() => {
                delivery.end(Status::Delivered, None);
                delivery.success.clone_from(&outcome.attempt);
            }
            _ if !is_ours => {}
            Next::Delivered => {}
            Next::Fail(reason) => delivery.end(Status::Failed, Some(shorten(reason, 300).into())),
            Next::Retry { reason, asked } => {
                delivery.used += 1;
                let reason = Some(shorten(reason, 200).into_owned());
                match outcome.lane.connection.retry.delay(delivery.used, *asked, self.random()) {
                    Some(delay) => {
                        delivery.end(Status::Retrying, reason);
                        delivery.due = Some(now + delay);
                    }
                    None => delivery.end(Status::Failed, reason),
                }
            }
            Next::Hold(gate, reason) => {
                let place_in_line =
                    if outcome.attempt.is_some() { now } else { delivery.due.unwrap_or(draft.row.id.time()) };
                (delivery.lease, delivery.due) = (None, Some(place_in_line));
                draft.wakes.push(self.hold(&outcome.lane, gate, delivery, reason.clone()));
            }
            Next::Wait(until, reason) => {
                delivery.unhold();
                (delivery.lease, delivery.due, delivery.reason) =
                    (None, Some(*until), reason.clone().or(delivery.reason.take()));
            }
        }
        if is_ours && !matches!(outcome.next, Next::Delivered) {
            draft.attempts.extend(outcome.attempt.clone());
        }
        // From the row and not the outcome, so that a repeat after a failed send still sends them.
        let delivery = &draft.row.deliveries[outcome.index];
        let wake = match (delivery.status, delivery.lease) {
            (Status::Queued | Status::Retrying, None) => {
                delivery.due.map(|at| due(&draft.row, Line::To(delivery.connection.clone()), at))
            }
            (Status::Held, None) if !is_ours => Some(outcome.lane.drain(Line::Held, now)),
            (Status::Delivered | Status::Failed, _) => {
                delivery.order.clone().map(|key| drain(&draft.row, Line::Order(key), now))
            }
            _ => None,
        };
        draft.wakes.extend(wake);
    }
}
