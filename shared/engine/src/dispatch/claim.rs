//! Deciding which of a row's deliveries go now. Every attempt, the first too, passes its connection's gate here.

use std::sync::Arc;

use hookweir_core::{rules::Content, time::Time};

use super::Draft;
use crate::{
    Engine, Result,
    catalog::Head,
    flow::{Gate, Lane, Passage, Permit},
    message::Message,
    row::{Delivery, Line, Row, Status},
};

/// Why a row is being looked at.
pub(crate) struct Turn {
    /// Only the deliveries of this line, if one is given.
    pub(super) line: Option<Line>,
    /// The row is at the front of its line. Its drain looks after the line's later wake-ups.
    pub(super) is_drain: bool,
    /// The first delivery may pass an open breaker.
    pub(super) is_probe: bool,
    /// When a drain is to look at its line next.
    pub(super) again: Option<Time>,
    pub(super) deadline: Time,
}

impl Turn {
    pub(crate) fn everything(deadline: Time) -> Turn {
        Turn { line: None, is_drain: false, is_probe: false, again: None, deadline }
    }

    fn covers(&self, delivery: &Delivery) -> bool {
        match &self.line {
            Some(Line::To(connection)) => {
                delivery.connection == *connection && (delivery.status != Status::Held || delivery.lease.is_some())
            }
            Some(Line::Held(connection)) => delivery.connection == *connection && delivery.status == Status::Held,
            Some(Line::Order(key)) => delivery.order.as_ref() == Some(key),
            _ => true,
        }
    }
}

/// An attempt that is leased once its row is written.
pub(super) struct Claim {
    pub(super) index: usize,
    pub(super) number: u32,
    pub(super) permit: Permit,
    /// At hand for a first attempt, and otherwise worked out from the log.
    pub(super) content: Option<Arc<Content>>,
    pub(super) is_probe: bool,
    /// The destination's reply is for the event's caller.
    pub(super) passes_on: bool,
}

pub(super) fn due(row: &Row, line: Line, at: Time) -> Message {
    Message::Due { account: row.account.clone(), id: row.id, line, at }
}

pub(super) fn drain(row: &Row, line: Line, at: Time) -> Message {
    Message::Drain { account: row.account.clone(), line, at }
}

impl Engine {
    /// Leases what may go, and notes a wake-up for all that must wait.
    pub(super) async fn claim(&self, head: &Head, draft: &mut Draft, turn: &Turn) -> Result<()> {
        let now = self.now();
        if draft.row.verdict.is_some() {
            for wait in draft.row.waits() {
                draft.wakes.push(match wait.line {
                    Line::Window(_) => due(&draft.row, wait.line, wait.due),
                    // The hold may have ended while this process's copy of the config was a few seconds old.
                    _ => drain(&draft.row, wait.line, now + self.settings.cache),
                });
            }
        }
        for index in 0..draft.row.deliveries.len() {
            let delivery = &draft.row.deliveries[index];
            if !turn.covers(delivery) {
                continue;
            }
            if !delivery.status.is_open() {
                let next = delivery.order.clone().filter(|_| !turn.is_drain);
                draft.wakes.extend(next.map(|key| drain(&draft.row, Line::Order(key), now)));
            } else if delivery.lease.is_some_and(|lease| lease > now) {
                draft.is_busy = true;
            } else if let Some(at) =
                delivery.due.filter(|due| *due > now || (delivery.order.is_some() && !draft.is_in_line(index)))
            {
                // An ordered delivery joins its line before it looks whether it is first.
                if !turn.is_drain || !matches!(turn.line, Some(Line::To(_))) {
                    draft.wakes.push(due(&draft.row, Line::To(delivery.connection.clone()), at));
                }
            } else {
                let lane = self.lane(head, &delivery.connection).await?;
                self.pass_gate(&lane, draft, index, turn).await?;
            }
        }
        Ok(())
    }

    async fn pass_gate(&self, lane: &Arc<Lane>, draft: &mut Draft, index: usize, turn: &Turn) -> Result<()> {
        let gate = self.gate(lane).await?;
        let (id, account) = (draft.row.id, &draft.row.account);
        let passes_on = draft.row.reply.as_ref().is_some_and(|reply| reply.from == Some(index as u16));
        let (earlier, rest) = draft.row.deliveries.split_at_mut(index);
        let delivery = &mut rest[0];
        let is_probe = turn.is_probe && gate.paused.is_none() && draft.claims.is_empty();
        let hold = gate.hold().filter(|_| !is_probe);
        // Only a new row has an intake message that brings it back if this worker dies.
        let first_flight = draft.before.is_none() && delivery.due.is_none();
        (delivery.lease, delivery.due) = (None, Some(delivery.due.unwrap_or(id.time())));
        delivery.behind = match &delivery.order {
            Some(key) => {
                earlier.iter().any(|other| other.order == delivery.order && other.status.is_open())
                    || !self.is_first_in_order(account, key, id).await?
            }
            None => false,
        };
        if let Some(reason) = hold {
            draft.wakes.push(self.hold(lane, &gate, delivery, reason));
            return Ok(());
        }
        if !is_probe {
            delivery.unhold();
        }
        if delivery.behind {
            return Ok(());
        }
        if first_flight && self.is_slow(lane) {
            draft.wakes.push(lane.drain(Line::To, self.now()));
            return Ok(());
        }
        let content = draft.contents.get(index).cloned().flatten();
        let bytes = draft.row.size as usize + content.as_ref().map_or(0, |content| content.body.len());
        match self.pass(lane, bytes, turn.is_drain, !draft.row.watched, turn.deadline).await? {
            Passage::Later(at) => draft.wakes.push(lane.drain(Line::To, at)),
            Passage::Go(permit) => {
                delivery.number += 1;
                (delivery.lease, delivery.due) = (Some(turn.deadline), delivery.due.filter(|_| !first_flight));
                draft.claims.push(Claim { index, number: delivery.number, permit, content, is_probe, passes_on });
                if let Some(key) = delivery.order.as_ref().filter(|_| delivery.number == 1) {
                    delivery.late = self.note_turn(account, key, id).await?;
                }
            }
        }
        Ok(())
    }

    /// Returns the wake-up for the held line: the next probe, or a second look in case the hold has just ended.
    pub(super) fn hold(&self, lane: &Lane, gate: &Gate, delivery: &mut Delivery, reason: String) -> Message {
        let now = self.now();
        (delivery.status, delivery.reason, delivery.held_since) =
            (Status::Held, Some(reason), delivery.held_since.or(Some(now)));
        lane.drain(Line::Held, gate.open.map_or(Time::ZERO, |open| open.next_probe).max(now + self.settings.cache))
    }
}
