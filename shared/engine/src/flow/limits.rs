//! A connection's rate and concurrency. Past them, deliveries wait in the store and not in memory.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use hookweir_core::time::{HOUR, SECOND, Time};
use serde::{Deserialize, Serialize};

use super::Lane;
use crate::{Engine, Result, message::Message, row::Line};

/// Attempts that may wait in memory for each slot. Those from the store get twice as many, so a backlog is not overtaken.
const WAITING_PER_SLOT: usize = 10;
const MOST_BYTES: usize = 16 << 20;
/// How far ahead a rate's turns are handed out. It is longer than SQS's shortest delay, so the pace has no gaps.
const HORIZON: Duration = Duration::from_secs(2);
const LOOK_AGAIN: Duration = Duration::from_millis(20);

/// Shared between processes, for connections that set a limit.
#[derive(Default, Serialize, Deserialize)]
struct Shared {
    /// Since 1970, finer than a millisecond.
    next_turn: Duration,
    /// Each attempt in flight, and its lease.
    flying: Vec<(u32, Time)>,
    /// Until then, room goes to the deliveries that were turned away before.
    backlog_until: Time,
}

pub(crate) enum Passage {
    Go(Permit),
    /// Look at the line again then.
    Later(Time),
}

pub(crate) struct Permit {
    pub(crate) lane: Arc<Lane>,
    pub(crate) starts: Time,
    bytes: usize,
    flying: Option<u32>,
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.lane.traffic.tickets.fetch_sub(1, Ordering::Relaxed);
        self.lane.traffic.bytes.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

impl Lane {
    fn limits_name(&self) -> String {
        format!("limits/{}", self.id)
    }
}

impl Engine {
    /// How many more attempts this process will take for a connection.
    pub(crate) fn room(&self, lane: &Lane, is_backlog: bool, may_wait_in_memory: bool) -> usize {
        let share = 1 + usize::from(is_backlog);
        if lane.traffic.bytes.load(Ordering::Relaxed) > MOST_BYTES * share {
            return 0;
        }
        // An invocation must end, so on AWS nothing waits in memory.
        let waiting = if may_wait_in_memory && self.settings.alone() { WAITING_PER_SLOT * share } else { 0 };
        let room = (lane.concurrency * (1 + waiting)).saturating_sub(lane.traffic.tickets.load(Ordering::Relaxed));
        lane.connection.rate.map_or(room, |rate| room.min(HORIZON.div_duration_f64(rate.interval()) as usize + 1))
    }

    pub(crate) fn look_again(&self) -> Time {
        self.now() + if self.settings.alone() { LOOK_AGAIN } else { SECOND }
    }

    pub(crate) async fn pass(
        &self,
        lane: &Arc<Lane>,
        bytes: usize,
        is_backlog: bool,
        may_wait_in_memory: bool,
        lease: Time,
    ) -> Result<Passage> {
        if self.room(lane, is_backlog, may_wait_in_memory) == 0 {
            return Ok(Passage::Later(self.look_again()));
        }
        lane.traffic.tickets.fetch_add(1, Ordering::Relaxed);
        lane.traffic.bytes.fetch_add(bytes, Ordering::Relaxed);
        let mut permit = Permit { lane: lane.clone(), starts: Time::ZERO, bytes, flying: None };
        let (rate, concurrency) =
            (lane.connection.rate, lane.connection.concurrency.filter(|_| !self.settings.alone()));
        if rate.is_none() && concurrency.is_none() {
            return Ok(Passage::Go(permit));
        }
        let (now, soon, token) = (self.now(), self.look_again(), self.random());
        let take = |shared: &mut Shared| {
            shared.flying.retain(|(_, lease)| *lease > now);
            let turn = shared.next_turn.max(now.since(Time::ZERO));
            let is_full = concurrency.is_some_and(|most| shared.flying.len() >= most as usize);
            let is_early = rate.is_some() && Time::ZERO + turn > now + HORIZON;
            if is_full || is_early || (!is_backlog && shared.backlog_until > now) {
                let again = if is_early { Time::ZERO + turn - HORIZON / 2 } else { soon };
                if (is_full || is_early) && shared.backlog_until < again + SECOND {
                    shared.backlog_until = again + SECOND * 2;
                }
                return Err(again);
            }
            shared.next_turn = rate.map_or(Duration::ZERO, |rate| turn + rate.interval());
            shared.flying.extend(concurrency.map(|_| (token, lease)));
            Ok(if rate.is_some() { Time::ZERO + turn } else { Time::ZERO })
        };
        Ok(match self.update_cell(&lane.account, &lane.limits_name(), Some(HOUR * 2), take).await?.1 {
            Ok(starts) => {
                (permit.starts, permit.flying) = (starts, concurrency.map(|_| token));
                Passage::Go(permit)
            }
            Err(again) => Passage::Later(again),
        })
    }

    /// Frees a permit's place, and returns a wake-up if others wait for it. A place that cannot be freed ends with its lease.
    pub(crate) async fn release(&self, permit: Permit) -> Option<Message> {
        let (token, lane, now) = (permit.flying?, &permit.lane, self.now());
        let free = |shared: &mut Shared| shared.flying.retain(|(other, _)| *other != token);
        let (shared, ()) =
            Box::pin(self.update_cell(&lane.account, &lane.limits_name(), Some(HOUR * 2), free)).await.ok()?;
        (shared.backlog_until > now).then(|| lane.drain(Line::To, now))
    }
}
