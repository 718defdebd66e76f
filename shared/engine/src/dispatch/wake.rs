//! Sending wake-ups, and no more of them than are needed.

use std::{collections::HashMap, time::Duration};

use hookweir_core::{id::AccountId, time::Time};
use parking_lot::Mutex;

use crate::{Engine, Result, message::Message, row::Line};

/// A drain that is this close to its time may have been received already, on another machine's clock.
const CLOCK_SKEW: Duration = Duration::from_millis(100);

/// The drains that this process has sent for a time still to come. Without them each held event would start its own.
#[derive(Default)]
pub(crate) struct Drains(Mutex<HashMap<(AccountId, Line), Time>>);

fn drain_of(message: &Message) -> Option<((AccountId, Line), Time)> {
    let Message::Drain { account, line, at } = message else { return None };
    Some(((account.clone(), line.clone()), *at))
}

impl Engine {
    pub(crate) async fn wake(&self, mut wakes: Vec<Message>) -> Result<()> {
        if wakes.is_empty() {
            return Ok(());
        }
        // On one machine the queue itself keeps only each line's earliest.
        if self.settings.alone() {
            return self.ports.queue.send(wakes).await;
        }
        let target = |wake: &Message| (wake.event(), wake.account().clone(), wake.wake().map(|(line, _)| line.clone()));
        wakes.sort_by_cached_key(|wake| (target(wake), wake.wake().map(|(_, at)| at)));
        wakes.dedup_by_key(|wake| target(wake));
        {
            let (mut pending, soon) = (self.drains.0.lock(), self.now() + CLOCK_SKEW);
            pending.retain(|_, at| *at > soon);
            wakes.retain(|wake| {
                drain_of(wake).is_none_or(|(line, at)| pending.get(&line).is_none_or(|sent| *sent > at))
            });
        }
        let drains: Vec<_> = wakes.iter().filter_map(drain_of).collect();
        self.ports.queue.send(wakes).await?;
        self.drains.0.lock().extend(drains);
        Ok(())
    }
}
