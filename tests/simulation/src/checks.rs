//! The promises, checked against what the senders were told and what the destinations received.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{DefaultHasher, Hash, Hasher},
};

use hookweir_core::{
    id::{AccountId, EventId},
    time::MINUTE,
};
use hookweir_engine::row::{Row, Status};

use crate::{
    scenario::{History, Sent, Weather},
    world::Received,
};

macro_rules! require {
    ($holds:expr, $($broken:tt)*) => {
        if !$holds {
            return Err(format!($($broken)*));
        }
    };
}

struct Evidence<'a> {
    history: &'a History,
    rows: BTreeMap<EventId, Row>,
    received: Vec<Received>,
}

pub(crate) fn check(history: &History) -> Result<u64, String> {
    let rows = history.world.table.lock().rows.values().map(|row| (row.id, row.clone())).collect();
    let evidence = Evidence { history, rows, received: history.world.received.lock().clone() };
    let checks = [
        Evidence::all_ends,
        Evidence::nothing_is_lost,
        Evidence::repeats_are_bounded,
        Evidence::keys_hold,
        Evidence::order_holds,
    ];
    checks
        .iter()
        .try_for_each(|check| check(&evidence))
        .map_err(|broken| format!("{:?}: {broken}", history.weather))?;
    let mut hasher = DefaultHasher::new();
    evidence.received.hash(&mut hasher);
    Ok(hasher.finish())
}

impl Evidence<'_> {
    fn keeps_store(&self) -> bool {
        !matches!(self.history.weather, Weather::Loss | Weather::Hurricane)
    }

    fn sent_to<'a>(&'a self, route: &'a str) -> impl Iterator<Item = &'a Sent> {
        self.history.sent.iter().filter(move |sent| sent.route == route)
    }

    fn all_ends(&self) -> Result<(), String> {
        for row in self.rows.values() {
            require!(!row.is_open() && row.status() != Status::Failed, "{} ended as {}: {row:?}", row.id, row.status());
        }
        require!(
            self.history.world.queue.lock().is_empty(),
            "{} messages never end",
            self.history.world.queue.lock().len()
        );
        // Wake-ups that multiply would break no promise but the bill's.
        let messages = self.history.world.messages_sent.load(std::sync::atomic::Ordering::Relaxed);
        require!(messages <= 150 * self.rows.len(), "{messages} messages were sent for {} events", self.rows.len());
        Ok(())
    }

    fn nothing_is_lost(&self) -> Result<(), String> {
        for sent in &self.history.sent {
            for id in &sent.ids {
                require!(
                    self.history.world.log.lock().contains_key(&(AccountId::default(), *id)),
                    "{id} was acknowledged and is not in the log"
                );
                require!(self.rows.contains_key(id), "{id} was acknowledged and has no status");
            }
            let row = &self.rows[&sent.ids[0]];
            if row.status() == Status::Coalesced {
                let winner = row
                    .verdict
                    .as_ref()
                    .and_then(|verdict| verdict.link)
                    .filter(|winner| *winner > row.id && self.rows.contains_key(winner));
                require!(winner.is_some(), "{} gave way to no later event", row.id);
                continue;
            }
            let destinations: &[&str] = match sent.route {
                "fan" => &["steady", "flaky", "limited"],
                "ordered" => &["steady", "flaky"],
                _ => &["steady"],
            };
            for (destination, part) in
                destinations.iter().flat_map(|destination| sent.parts.iter().map(move |part| (destination, part)))
            {
                let arrived = self.received.iter().any(|got| got.destination == *destination && got.body == part);
                require!(arrived, "{} on {} never reached {destination} with its bytes", row.id, sent.route);
            }
        }
        Ok(())
    }

    fn repeats_are_bounded(&self) -> Result<(), String> {
        let mut by_delivery = BTreeMap::<_, Vec<&Received>>::new();
        self.received.iter().for_each(|got| by_delivery.entry((got.event, &got.destination)).or_default().push(got));
        for ((event, destination), all) in by_delivery {
            require!(
                all.iter().all(|got| got.webhook_id == all[0].webhook_id),
                "{event} reached {destination} under two webhook-ids"
            );
            let Some(first) = all.iter().position(|got| got.acknowledged) else { continue };
            let is_saved = self.history.saved_before_loss.is_some_and(|saved| all[first].at + MINUTE * 2 < saved);
            let is_exactly_once = matches!(self.history.weather, Weather::Fair | Weather::Errors)
                || (self.history.weather == Weather::Loss && is_saved);
            require!(
                !is_exactly_once || first + 1 == all.len(),
                "{event} was sent to {destination} again after it had answered 200"
            );
        }
        Ok(())
    }

    fn keys_hold(&self) -> Result<(), String> {
        for sent in self.sent_to("keyed").chain(self.sent_to("fan")).filter(|_| self.keeps_store()) {
            let events: BTreeSet<_> =
                self.received.iter().filter(|got| got.body == sent.body).map(|got| got.event).collect();
            require!(events.len() == 1, "one request on {} was delivered as {events:?}", sent.route);
            require!(
                sent.route != "keyed" || sent.ids.iter().all(|id| events.contains(id)),
                "one Idempotency-Key was answered with {:?}",
                sent.ids
            );
        }
        Ok(())
    }

    fn order_holds(&self) -> Result<(), String> {
        for (key, destination) in
            [(0, "steady"), (0, "flaky"), (1, "steady"), (1, "flaky")].into_iter().filter(|_| self.keeps_store())
        {
            let ours: BTreeSet<_> =
                self.sent_to("ordered").filter(|sent| sent.key == key).map(|sent| sent.ids[0]).collect();
            let mut latest = EventId::MIN;
            for got in self.received.iter().filter(|got| got.destination == destination && ours.contains(&got.event)) {
                let is_marked_late = self.rows[&got.event]
                    .deliveries
                    .iter()
                    .any(|delivery| *delivery.connection == *destination && delivery.late);
                require!(
                    !is_marked_late || self.history.weather != Weather::Fair,
                    "{} was late although nothing failed",
                    got.event
                );
                require!(
                    got.event >= latest || is_marked_late,
                    "{} reached {destination} after {latest}, and is not marked late",
                    got.event
                );
                latest = latest.max(got.event);
            }
        }
        Ok(())
    }
}
