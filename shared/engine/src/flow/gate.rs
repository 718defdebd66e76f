//! A connection's pause and its circuit breaker. They are state, which no `apply` undoes.

use std::time::Duration;

use hookweir_core::{
    config::SystemEvent,
    id::{AccountId, EventId},
    record::Record,
    time::{DAY, MINUTE, SECOND, Time},
};
use serde::{Deserialize, Serialize};

use super::Lane;
use crate::{
    Engine, Result,
    catalog::Head,
    message::Message,
    row::{Delivery, Line, Status},
    sources::Notice,
};

pub(crate) const BREAKER_HOLD: Duration = DAY.saturating_mul(7);
const GATES: &str = "state/gate/";
const FAILURES_TO_OPEN: u32 = 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Gate {
    /// Rises with each change, so that a slow reader cannot put an older gate in the cache.
    changes: u64,
    /// With the reason.
    pub(crate) paused: Option<String>,
    /// In a row.
    pub(crate) failures: u32,
    /// The events of those failures. Some may have used up their attempts before the breaker opened.
    casualties: Vec<EventId>,
    pub(crate) open: Option<Open>,
    /// When the last hold ended. The backlog goes out at a pace that grows from then.
    pub(crate) released_at: Time,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Open {
    pub(crate) since: Time,
    pub(crate) next_probe: Time,
    probes: u32,
}

/// What an attempt says of its destination.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Health {
    Answered,
    /// No answer, or a 5xx.
    Down,
    /// It asks for no more.
    Gone(u16),
}

fn probe_interval(probes: u32) -> Duration {
    (SECOND * (5 << probes.min(6))).min(MINUTE * 5)
}

impl Gate {
    /// Why deliveries are held, if they are.
    pub(crate) fn hold(&self) -> Option<String> {
        let open = || self.open.map(|_| format!("the breaker is open after {FAILURES_TO_OPEN} failures in a row"));
        self.paused.clone().or_else(open)
    }

    fn note(&mut self, event: EventId, health: Health, is_probe: bool, now: Time) {
        match (health, &mut self.open) {
            (Health::Gone(status), _) => {
                self.paused = self
                    .paused
                    .take()
                    .or(Some(format!("the connection paused itself on a {status}; resume it once it is mended")))
            }
            (Health::Answered, open) => {
                self.released_at = if open.take().is_some() { now } else { self.released_at };
                (self.failures, self.casualties) = (0, Vec::new());
            }
            (Health::Down, Some(open)) if is_probe => {
                open.probes += 1;
                open.next_probe = now + probe_interval(open.probes);
            }
            (Health::Down, Some(_)) => {}
            (Health::Down, open) => {
                self.failures += 1;
                self.casualties.extend((!self.casualties.contains(&event)).then_some(event));
                *open = (self.failures >= FAILURES_TO_OPEN).then_some(Open {
                    since: now,
                    next_probe: now + probe_interval(0),
                    probes: 0,
                });
            }
        }
    }
}

impl Lane {
    fn gate_name(&self) -> String {
        format!("{GATES}{}", self.id)
    }

    fn remember_gate(&self, gate: Gate, at: Time) -> Gate {
        let mut known = self.traffic.gate.lock();
        // A restored store may be behind, so an old entry does not outrank it for long.
        let newer = known.take().filter(|(read, old)| old.changes > gate.changes && at.since(*read) < SECOND);
        self.in_effect(known.insert(newer.unwrap_or((at, gate))).1.clone())
    }

    fn in_effect(&self, gate: Gate) -> Gate {
        Gate { open: gate.open.filter(|_| self.connection.breaker != Some(false)), ..gate }
    }

    pub(crate) fn drain(&self, line: fn(std::sync::Arc<str>) -> Line, at: Time) -> Message {
        Message::Drain { account: self.account.clone(), line: line(self.id.clone()), at }
    }
}

impl Engine {
    pub(crate) async fn gate(&self, lane: &Lane) -> Result<Gate> {
        let known = lane.traffic.gate.lock().clone().filter(|(at, _)| self.is_fresh(*at));
        if let Some((_, gate)) = known { Ok(lane.in_effect(gate)) } else { Box::pin(self.current_gate(lane)).await }
    }

    pub(crate) async fn current_gate(&self, lane: &Lane) -> Result<Gate> {
        let began = self.now();
        Ok(lane.remember_gate(self.cell(&lane.account, &lane.gate_name()).await?.unwrap_or_default(), began))
    }

    /// Each connection whose breaker is open, and since when.
    pub(crate) async fn open_breakers(&self, account: &AccountId) -> Result<Vec<(String, Time)>> {
        let (head, gates) = (self.head_since(account, 0).await?, self.cells::<Gate>(account, GATES).await?);
        let is_in_use = |id: &String| {
            head.connections.get(id).is_some_and(|entry| !entry.retired)
                && self.connection(&head, id).is_ok_and(|connection| connection.breaker != Some(false))
        };
        let open = gates.into_iter().filter_map(|(id, gate)| Some((id, gate.open?.since)));
        Ok(open.filter(|(id, _)| is_in_use(id)).collect())
    }

    /// Returns the gate before and after.
    async fn change_gate(&self, lane: &Lane, change: impl Fn(&mut Gate)) -> Result<(Gate, Gate)> {
        let update = |gate: &mut Gate| {
            let before = gate.clone();
            change(gate);
            gate.changes += u64::from(crate::stored::encode(gate) != crate::stored::encode(&before));
            before
        };
        let (after, before) = self.update_cell(&lane.account, &lane.gate_name(), None, update).await?;
        Ok((lane.in_effect(before), lane.remember_gate(after, self.now())))
    }

    /// Counts an attempt towards the breaker. Returns why the delivery is now held, if its failure should not count
    /// against it, and the wake-up that the change calls for.
    pub(crate) async fn note_health(
        &self,
        head: &Head,
        lane: &Lane,
        event: &Record,
        health: Health,
        is_probe: bool,
    ) -> Result<(Option<String>, Option<Message>)> {
        let gate = self.gate(lane).await?;
        let has_breaker = lane.connection.breaker != Some(false);
        if (health == Health::Answered && gate.failures == 0 && !is_probe) || (health == Health::Down && !has_breaker) {
            return Ok((None, None));
        }
        Box::pin(self.change_health(head, lane, event, health, is_probe)).await
    }

    async fn change_health(
        &self,
        head: &Head,
        lane: &Lane,
        event: &Record,
        health: Health,
        is_probe: bool,
    ) -> Result<(Option<String>, Option<Message>)> {
        let now = self.now();
        let (before, after) = self.change_gate(lane, |gate| gate.note(event.id, health, is_probe, now)).await?;
        let news = match (before.open, after.open) {
            _ if before.paused.is_none() && after.paused.is_some() => {
                Some((SystemEvent::ConnectionPaused, "answered that it is gone, so its deliveries are held"))
            }
            (None, Some(_)) => {
                Some((SystemEvent::BreakerOpened, "keeps failing, so its deliveries are held and it is probed"))
            }
            (Some(_), None) => {
                Some((SystemEvent::BreakerClosed, "answers again, and its held deliveries are going out"))
            }
            _ => None,
        };
        if let Some((kind, what)) = news {
            let notice = Notice::new(kind, &lane.label, format!("{} {what}", lane.label));
            self.note_alert(&lane.account, &notice).await;
            if !event.is_system {
                self.raise(&lane.account, notice).await;
            }
        }
        if before.open.is_some() && after.open.is_none() {
            self.revive(head, lane, &before).await?;
        }
        let is_excused = matches!(health, Health::Gone(_)) || before.open.is_some();
        let wake = before.open.map(|_| lane.drain(Line::Held, after.open.map_or(now, |open| open.next_probe)));
        Ok((after.hold().filter(|_| is_excused && health != Health::Answered), wake))
    }

    /// Only once for each, or a payload that always fails would open the breaker again and again.
    async fn revive(&self, head: &Head, lane: &Lane, gate: &Gate) -> Result<()> {
        let was_cut_short = |delivery: &mut Delivery| {
            delivery.connection == lane.id
                && delivery.status == Status::Failed
                && !std::mem::replace(&mut delivery.revived, true)
        };
        let casualties = if gate.open.is_some() { &gate.casualties[..] } else { &[] };
        for row in self.ports.store.rows(&head.account, casualties).await?.into_iter().flatten() {
            self.restart(row, was_cut_short).await?;
        }
        Ok(())
    }

    /// Takes the turn to probe, unless another worker has. Until its result is in, no other probe is due.
    pub(crate) async fn take_probe(&self, lane: &Lane) -> Result<(bool, Time)> {
        let now = self.now();
        let is_due = |gate: &Gate| gate.open.is_some_and(|open| open.next_probe <= now);
        let take = |gate: &mut Gate| {
            if let Some(open) = gate.open.as_mut().filter(|open| open.next_probe <= now) {
                open.next_probe = now + lane.connection.timeout() + probe_interval(open.probes);
            }
        };
        let (before, after) = self.change_gate(lane, take).await?;
        Ok((is_due(&before), after.open.map_or(now, |open| open.next_probe)))
    }

    /// Resuming also closes the breaker, which is how an operator says "it is mended".
    pub(crate) async fn set_paused(&self, head: &Head, lane: &Lane, reason: Option<String>) -> Result<()> {
        let now = self.now();
        let change = |gate: &mut Gate| match &reason {
            Some(_) => gate.paused.clone_from(&reason),
            None => *gate = Gate { changes: gate.changes, released_at: now, ..Gate::default() },
        };
        let (before, _) = self.change_gate(lane, change).await?;
        if reason.is_none() {
            self.revive(head, lane, &before).await?;
        }
        self.ports.queue.send(vec![lane.drain(Line::Held, now)]).await
    }
}
