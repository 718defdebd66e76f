//! Wake-ups: taking rows from the front of a line, as far as there is room, and arranging the next look.

use std::sync::Arc;

use hookweir_core::{
    config::SystemEvent,
    id::{AccountId, EventId, RouteId},
    time::{DAY, SECOND, Time},
};

use super::{
    Begun, Draft,
    claim::{Turn, drain},
};
use crate::{
    Engine, Error, Result,
    catalog::Head,
    flow::{BREAKER_HOLD, Lane, UNPAID_HOLD},
    message::Message,
    row::{Line, Row, Status},
};

/// The records that one step reads into memory.
const MOST_BYTES: u64 = 16 << 20;

/// The rows to look at now, and when to look at the line again.
#[derive(Default)]
struct Front {
    drafts: Vec<Draft>,
    again: Option<Time>,
    is_probe: bool,
}

impl Front {
    fn of(rows: Vec<Row>, again: Option<Time>) -> Front {
        Front { drafts: rows.into_iter().map(Draft::of).collect(), again, is_probe: false }
    }
}

impl Engine {
    /// Acts on a [`Message::Due`] or a [`Message::Drain`], and leases attempts until `deadline`.
    pub async fn begin_wake(&self, message: Message, deadline: Time) -> Begun {
        self.try_wake(message, deadline).await.unwrap_or_else(|error| Err(error).into())
    }

    async fn try_wake(&self, message: Message, deadline: Time) -> Result<Begun> {
        let (line, at) = message
            .wake()
            .map(|(line, at)| (line.clone(), at))
            .ok_or_else(|| Error::Invalid("an event is not a wake-up".into()))?;
        // A queue's longest delay is shorter than ours, so a long wait goes round several times.
        if at > self.now() {
            return Ok(self.ports.queue.send(vec![message]).await.into());
        }
        self.require_whole_store().await?;
        let account = message.account();
        let mut front = match message.event() {
            Some(id) => Front::of(self.ports.store.rows(account, &[id]).await?.into_iter().flatten().collect(), None),
            None => self.front(account, &line).await?,
        };
        let head =
            self.head_since(account, front.drafts.iter().map(|draft| draft.row.version).max().unwrap_or(0)).await?;
        if !matches!(line, Line::To(_) | Line::Held(_) | Line::Order(_)) {
            self.reconsider(&head, &mut front.drafts, &line).await?;
        }
        let turn = Turn {
            line: Some(line.clone()),
            is_drain: message.event().is_none(),
            is_probe: front.is_probe,
            again: front.again,
            deadline,
        };
        let mut all = Begun::from(Ok(()));
        for begun in self.commit(&head, front.drafts, &turn).await {
            all.flights.extend(begun.flights);
            all.result = all.result.and(begun.result);
        }
        Ok(all)
    }

    fn step_rows(&self) -> usize {
        if self.settings.alone() { 500 } else { 100 }
    }

    async fn front(&self, account: &AccountId, line: &Line) -> Result<Front> {
        let step = self.step_rows();
        match line {
            Line::To(id) => {
                let lane = self.lane(&*self.head_since(account, 0).await?, id).await?;
                let room = if self.gate(&lane).await?.hold().is_some() {
                    step
                } else {
                    self.room(&lane, true, true).min(step)
                };
                if room == 0 {
                    Ok(Front::of(Vec::new(), Some(self.look_again())))
                } else {
                    self.due_rows(account, line, room).await
                }
            }
            Line::Held(id) => self.held_front(&*self.lane(&*self.head_since(account, 0).await?, id).await?, line).await,
            Line::Order(_) => Ok(Front::of(self.ports.store.waiting(account, line, 1).await?, None)),
            Line::Window(_) => self.due_rows(account, line, step).await,
            Line::Paused(route) => self.paused_front(account, *route, line).await,
            Line::Quota => {
                let left = self.quota_left(&*self.current_head(account).await?).await?;
                if left == 0 {
                    Ok(Front::default())
                } else {
                    self.due_rows(account, line, left.min(step as u64) as usize).await
                }
            }
            Line::Unpaid => self.unpaid_front(account, line).await,
            Line::Job(job) => Ok(Front::of(Vec::new(), self.step_job(account, job).await?.then(|| self.now()))),
            Line::FirstAttempt(_) => Ok(Front::default()),
        }
    }

    /// Up to `most` rows whose time has come, and the time of the one after them.
    async fn due_rows(&self, account: &AccountId, line: &Line, most: usize) -> Result<Front> {
        let (mut rows, now, mut bytes) = (self.ports.store.waiting(account, line, most + 1).await?, self.now(), 0);
        let is_taken = |row: &&Row| {
            let fits = bytes < MOST_BYTES;
            bytes += u64::from(row.size);
            fits && row.due_in(line).is_some_and(|due| due <= now)
        };
        let taken = rows.iter().take(most).take_while(is_taken).count();
        let again = rows.get(taken).map(|next| next.due_in(line).unwrap_or(now).max(now));
        rows.truncate(taken);
        // On AWS each wait that has a time has a message of its own.
        let again = again.filter(|at| *at <= now || self.settings.alone());
        Ok(Front::of(rows, again))
    }

    async fn held_front(&self, lane: &Lane, line: &Line) -> Result<Front> {
        let (gate, now) = (self.current_gate(lane).await?, self.now());
        let open = match gate.open {
            _ if gate.paused.is_some() => return Ok(Front::default()),
            Some(open) if open.next_probe > now => return Ok(Front::of(Vec::new(), Some(open.next_probe))),
            Some(open) => open,
            None => {
                // Four in the first second and twice as many in each one after, so that the backlog does not fell it again.
                let pace = 4 << now.since(gate.released_at).as_secs().min(10);
                let room = self.room(lane, true, true).min(self.step_rows());
                let front = if room == 0 {
                    Front::of(Vec::new(), Some(now))
                } else {
                    self.due_rows(&lane.account, line, room.min(pace)).await?
                };
                let pause = if pace < self.step_rows() {
                    now + SECOND
                } else if room < self.step_rows() {
                    self.look_again()
                } else {
                    now
                };
                return Ok(Front { again: front.again.map(|at| at.max(pause)), ..front });
            }
        };
        let mut front = Front::of(self.ports.store.waiting(&lane.account, line, self.step_rows()).await?, Some(now));
        for draft in &mut front.drafts {
            let is_over = |since: Option<Time>| since.is_some_and(|since| since.max(open.since) + BREAKER_HOLD <= now);
            let held = draft
                .row
                .deliveries
                .iter_mut()
                .filter(|delivery| delivery.connection == lane.id && delivery.status == Status::Held);
            let mut orders = Vec::new();
            for delivery in held.filter(|delivery| delivery.lease.is_none() && is_over(delivery.held_since)) {
                delivery.end(Status::Failed, Some("the destination was down for 7 days".into()));
                orders.extend(delivery.order.clone());
            }
            draft.wakes.extend(orders.into_iter().map(|key| drain(&draft.row, Line::Order(key), now)));
        }
        if front.drafts.iter().any(|draft| draft.before.as_ref() != Some(&draft.row)) {
            return Ok(front);
        }
        // A failed probe sends its delivery to the back of the line, so one bad payload cannot keep the breaker open.
        let Some(first) = front.drafts.into_iter().next() else { return Ok(Front::default()) };
        let (is_ours, next_probe) = self.take_probe(lane).await?;
        Ok(Front { drafts: Vec::from_iter(is_ours.then_some(first)), again: Some(next_probe), is_probe: true })
    }

    async fn paused_front(&self, account: &AccountId, route: RouteId, line: &Line) -> Result<Front> {
        let (head, state) = (self.current_head(account).await?, self.route_state(account, route).await?);
        let Some(entry) = head.routes.get(&route) else { return Ok(Front::default()) };
        let is_surging =
            state.paused.is_some() && self.rules(&head, route, entry.version).await?.route.max_waiting.is_some();
        let is_paused = entry.pause().is_some() || entry.deleted_at.is_some() || is_surging;
        if is_paused && state.discard_before.is_none() {
            return Ok(Front::default());
        }
        let mut front = self.due_rows(account, line, self.step_rows()).await?;
        for row in front.drafts.iter_mut().map(|draft| &mut draft.row) {
            if state.discard_before.is_some_and(|before| row.id < before) {
                row.conclude(Status::Discarded, "it was discarded when the route was resumed", None);
            } else {
                // People pause a route to mend its rules, so what comes out of a pause meets today's.
                row.version = entry.version;
            }
        }
        front.drafts.retain(|draft| !is_paused || !draft.row.is_open());
        Ok(Front { again: front.again.filter(|_| !front.drafts.is_empty()), ..front })
    }

    async fn unpaid_front(&self, account: &AccountId, line: &Line) -> Result<Front> {
        if !self.current_head(account).await?.unpaid {
            return self.due_rows(account, line, self.step_rows()).await;
        }
        let expiry = |row: &Row| row.updated + UNPAID_HOLD;
        let (oldest, now) = (self.ports.store.waiting(account, line, 1).await?.first().map(expiry), self.now());
        if let Some(expires) = oldest.filter(|expires| *expires < now + DAY * 7) {
            let message = format!("events held as unpaid expire from {expires}, unless the account is marked paid");
            self.alert_once(account, SystemEvent::HoldExpiring, now.floor(DAY), message).await?;
        }
        if oldest.is_none_or(|expires| expires > now) {
            return Ok(Front::default());
        }
        let mut front = self.due_rows(account, line, self.step_rows()).await?;
        front.drafts.retain(|draft| expiry(&draft.row) <= now);
        front
            .drafts
            .iter_mut()
            .for_each(|draft| draft.row.conclude(Status::Expired, "the account stayed unpaid for 30 days", None));
        Ok(front)
    }

    /// Ends the wait of rows that are in a hold or a window, and places them again.
    async fn reconsider(&self, head: &Arc<Head>, drafts: &mut [Draft], line: &Line) -> Result<()> {
        let now = self.now();
        let mut released = Vec::new();
        for draft in drafts.iter_mut().filter(|draft| draft.row.due_in(line).is_some_and(|due| due <= now)) {
            let (account, id) = (&draft.row.account, draft.row.id);
            let window = draft.row.verdict.as_ref().and_then(|verdict| verdict.window.as_ref());
            match if let Some((key, ends)) = window { self.superseded_by(account, key, id, *ends).await? } else { None }
            {
                Some(latest) => draft.row.conclude(
                    Status::Coalesced,
                    format!("{latest} came later with the same key"),
                    Some(latest),
                ),
                None => released.push(draft),
            }
        }
        let ids: Vec<EventId> = released.iter().map(|draft| draft.row.id).collect();
        for (draft, record) in released.into_iter().zip(self.ports.log.read(&head.account, &ids).await?) {
            let Some(record) = record else {
                self.await_record(draft.row.id)?;
                draft.row.conclude(Status::Failed, super::flight::NOT_IN_LOG, None);
                continue;
            };
            let rules = self.rules(head, record.id.route(), draft.row.version).await?;
            (draft.source, draft.row.verdict) = (Some((rules.clone(), rules.event(record))), None);
            if matches!(line, Line::Window(_)) {
                self.plan(head, draft).await?;
            }
        }
        if matches!(line, Line::Window(_)) { Ok(()) } else { self.place(head, drafts).await }
    }
}
