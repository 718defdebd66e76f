//! Writing drafted rows. A draft that loses to another writer is drawn up again from the row that won.

use std::sync::Arc;

use hookweir_core::{
    event::Event,
    id::EventId,
    rules::{Content, Rules},
    search::Words,
};

use super::{
    Begun, Flight,
    claim::{Claim, Turn, drain, due},
    tell::Ended,
};
use crate::{
    Engine, Error, Result,
    base::MOST_CONFLICTS,
    catalog::Head,
    message::Message,
    ports::{Change, Written},
    row::{Attempt, Delivery, Line, Row, Status},
};

/// A row's next value, and what follows if it is written.
pub(crate) struct Draft {
    pub(crate) before: Option<Row>,
    pub(crate) row: Row,
    pub(crate) attempts: Vec<Attempt>,
    pub(crate) wakes: Vec<Message>,
    pub(super) words: Option<Words>,
    pub(super) source: Option<(Arc<Rules>, Arc<Event>)>,
    /// For each delivery that has just been planned.
    pub(super) contents: Vec<Option<Arc<Content>>>,
    pub(super) claims: Vec<Claim>,
    pub(super) is_busy: bool,
    pub(super) took_quota: bool,
    ended: Ended,
    /// Written even if nothing in it changes.
    must_write: bool,
    is_new: bool,
}

impl Draft {
    pub(crate) fn new(row: Row) -> Draft {
        let (attempts, wakes, contents, claims) = Default::default();
        Draft {
            before: None,
            row,
            attempts,
            wakes,
            words: None,
            source: None,
            contents,
            claims,
            is_busy: false,
            took_quota: false,
            ended: Ended::default(),
            must_write: false,
            is_new: true,
        }
    }

    pub(crate) fn of(row: Row) -> Draft {
        Draft { before: Some(row.clone()), is_new: false, ..Draft::new(row) }
    }

    /// Whether the store has this delivery already.
    pub(super) fn is_in_line(&self, index: usize) -> bool {
        self.before.as_ref().is_some_and(|before| before.deliveries.len() > index)
    }

    fn is_unchanged(&self) -> bool {
        self.before.as_ref() == Some(&self.row) && self.attempts.is_empty() && !self.must_write
    }
}

impl Engine {
    fn is_late(&self, id: EventId) -> bool {
        self.now().since(id.time()) >= self.settings.settle / 2
    }

    fn change(&self, draft: &mut Draft) -> Change {
        let (now, row) = (self.now(), &mut draft.row);
        (row.revision, row.stamp, row.updated) =
            (draft.before.as_ref().map_or(0, |before| before.revision) + 1, self.random(), now);
        // A tombstone outlasts every copy that a queue may hold.
        let life = if row.erased {
            self.settings.log_retention.max(hookweir_core::time::DAY * 30)
        } else {
            self.settings.row_retention
        };
        row.expires = (!row.is_open()).then(|| now + life);
        let is_late = self.is_late(row.id);
        draft.ended = Ended::between(draft.before.as_ref(), row);
        Change {
            before: draft.before.take(),
            row: row.clone(),
            attempts: std::mem::take(&mut draft.attempts),
            words: draft.words.take(),
            is_late,
        }
    }

    /// For each draft: `None` if it is stored, or the row that is there instead.
    pub(super) async fn write(&self, drafts: &mut [Draft]) -> Vec<Result<Option<Row>>> {
        let changed: Vec<_> = drafts.iter().map(|draft| !draft.is_unchanged()).collect();
        let changes: Vec<_> = drafts
            .iter_mut()
            .zip(&changed)
            .filter(|(_, changed)| **changed)
            .map(|(draft, _)| self.change(draft))
            .collect();
        let mut written =
            if changes.is_empty() { Vec::new() } else { self.ports.store.write(changes).await }.into_iter();
        let outcome = |(draft, changed): (&Draft, bool)| match changed.then(|| written.next()).flatten().transpose()? {
            None | Some(Written::Done) => Ok(None),
            // The SDK repeats a write whose reply was lost, and the repeat then finds its own row.
            Some(Written::Conflict(Some(found))) => Ok(Some(*found).filter(|found| *found != draft.row)),
            Some(Written::Conflict(None)) => Err(Error::Unavailable("the event's row has gone from the store".into())),
        };
        let outcomes: Vec<_> = drafts.iter().zip(changed.iter().copied()).map(outcome).collect();
        let stored = outcomes.iter().zip(changed).map(|(outcome, changed)| changed && matches!(outcome, Ok(None)));
        for (draft, _) in drafts.iter().zip(stored).filter(|(_, is_stored)| *is_stored) {
            // An attempt that is about to fly will be followed by a line of its own.
            if draft.claims.is_empty() {
                tracing::debug!(target: crate::FLOW, event = %draft.row.id, status = %draft.row.status(), "recorded");
            }
            self.counts.delivered.add(draft.ended.delivered);
            if !draft.ended.failed.is_empty() {
                Box::pin(self.tell_of_failures(&draft.row, &draft.ended.failed)).await;
            }
        }
        outcomes
    }

    /// Claims what may go, writes the rows and sends their wake-ups. There is one result for each draft, and
    /// one more if the turn's own line is woken again.
    pub(super) async fn commit(&self, head: &Arc<Head>, drafts: Vec<Draft>, turn: &Turn) -> Vec<Begun> {
        let mut results: Vec<Begun> = drafts.iter().map(|_| Ok(()).into()).collect();
        let (mut pending, mut wakes, mut waking): (Vec<_>, _, _) =
            (drafts.into_iter().enumerate().collect(), Vec::new(), Vec::new());
        for conflicts in 0..=MOST_CONFLICTS {
            let (mut places, mut drafts) = (Vec::with_capacity(pending.len()), Vec::with_capacity(pending.len()));
            for (place, mut draft) in pending.drain(..) {
                let claimed = if conflicts == MOST_CONFLICTS {
                    Err(Error::Busy)
                } else {
                    self.claim(head, &mut draft, turn).await
                };
                if claimed.is_ok() {
                    places.push(place);
                    drafts.push(draft);
                } else {
                    results[place].result = claimed.and(self.abandon(head, draft).await);
                }
            }
            let outcomes = self.write(&mut drafts).await;
            for ((place, mut draft), outcome) in places.into_iter().zip(drafts).zip(outcomes) {
                match outcome {
                    Ok(None) => {
                        waking.extend((!draft.wakes.is_empty()).then_some(place));
                        wakes.append(&mut draft.wakes);
                        results[place] = begun(head, draft, turn);
                    }
                    Ok(Some(found)) => {
                        // An erased event may have been logged again from a copy in the queue.
                        let erased =
                            if found.erased { self.ports.log.erase(&found.account, &[found.id]).await } else { Ok(()) };
                        // An event that was logged late may lie behind the reconciler's watermark. A late write shows it.
                        let must_write = draft.is_new && !found.is_open() && self.is_late(found.id);
                        results[place].result = self.abandon(head, draft).await.and(erased);
                        pending.extend(
                            results[place].result.is_ok().then(|| (place, Draft { must_write, ..Draft::of(found) })),
                        );
                    }
                    Err(error) => results[place].result = self.abandon(head, draft).await.and(Err(error)),
                }
            }
            if pending.is_empty() {
                break;
            }
            self.back_off(conflicts).await;
        }
        // Deliveries that found no room have said when there will be some. A drain never leads to two of its own line.
        let is_own = |wake: &Message| wake.event().is_none() && wake.wake().map(|(line, _)| line) == turn.line.as_ref();
        if let (Some(line), Some(at), false) = (turn.line.clone(), turn.again, wakes.iter().any(is_own)) {
            wakes.push(Message::Drain { account: head.account.clone(), line, at });
            waking.push(results.len());
            results.push(Ok(()).into());
        }
        if let Err(error) = self.wake(wakes).await {
            waking.into_iter().for_each(|place| results[place].result = Err(error.clone()));
        }
        results
    }

    async fn abandon(&self, head: &Head, draft: Draft) -> Result<()> {
        for claim in draft.claims {
            self.release(claim.permit).await;
        }
        if draft.took_quota { self.refund_quota(head, 1).await } else { Ok(()) }
    }

    /// Changes a row without starting any attempt, and returns it as written.
    pub(crate) async fn amend(&self, mut draft: Draft, mut change: impl FnMut(&mut Draft)) -> Result<Row> {
        for conflicts in 0..MOST_CONFLICTS {
            change(&mut draft);
            match self.write(std::slice::from_mut(&mut draft)).await.remove(0)? {
                None => return self.wake(draft.wakes).await.map(|()| draft.row),
                Some(found) => draft = Draft::of(found),
            }
            self.back_off(conflicts).await;
        }
        Err(Error::Busy)
    }

    /// Sends the chosen deliveries again, with the same body and id and a fresh set of attempts. Returns how many.
    pub(crate) async fn restart(&self, row: Row, is_chosen: impl Fn(&mut Delivery) -> bool) -> Result<usize> {
        let (now, mut restarted) = (self.now(), 0);
        let restart = |draft: &mut Draft| {
            restarted = 0;
            for index in 0..draft.row.deliveries.len() {
                let delivery = &mut draft.row.deliveries[index];
                if draft.row.erased || delivery.lease.is_some_and(|lease| lease > now) || !is_chosen(delivery) {
                    continue;
                }
                if !delivery.status.is_open() {
                    delivery.end(Status::Queued, None);
                    delivery.used = 0;
                    draft.attempts.extend(delivery.success.take());
                }
                delivery.due = Some(now);
                let (is_held, connection) = (delivery.status == Status::Held, delivery.connection.clone());
                draft.wakes.push(if is_held {
                    drain(&draft.row, Line::Held(connection), now)
                } else {
                    due(&draft.row, Line::To(connection), now)
                });
                restarted += 1;
            }
        };
        self.amend(Draft::of(row), restart).await?;
        Ok(restarted)
    }
}

fn begun(head: &Arc<Head>, draft: Draft, turn: &Turn) -> Begun {
    // Only an intake message must outlive another's lease: a waiting delivery's own wake-up is still in its queue.
    let result = if draft.is_busy && turn.line.is_none() { Err(Error::Busy) } else { Ok(()) };
    let is_waiting = draft.claims.is_empty() && draft.row.is_open();
    let flight = (!draft.claims.is_empty()).then(|| Flight {
        head: head.clone(),
        row: draft.row,
        claims: draft.claims,
        deadline: turn.deadline,
    });
    Begun { flights: Vec::from_iter(flight), result, is_waiting }
}
