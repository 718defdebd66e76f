//! Order and coalescing. Both go by event id and keep a small head for each key, since queues reorder.

use std::time::Duration;

use hookweir_core::{
    id::{AccountId, EventId},
    time::{DAY, HOUR, Time},
};
use serde::{Deserialize, Serialize};

use crate::{Engine, Result, row::Line};

const MOST_WINDOWS: usize = 16;

/// A key's recent windows, oldest first: when each ends, and its latest event.
#[derive(Default, Serialize, Deserialize)]
struct Windows(Vec<(Time, EventId)>);

impl Windows {
    fn holding(&mut self, id: EventId) -> Option<&mut (Time, EventId)> {
        self.0.iter_mut().find(|(ends, _)| *ends >= id.time())
    }
}

impl Engine {
    /// Adds an event to its key's window, opening one if needed, and returns the window's end.
    pub(crate) async fn join_window(
        &self,
        account: &AccountId,
        key: &str,
        id: EventId,
        window: Duration,
    ) -> Result<Time> {
        let join = |windows: &mut Windows| {
            if let Some((ends, latest)) = windows.holding(id) {
                *latest = id.max(*latest);
                return *ends;
            }
            windows.0.retain(|(ends, _)| *ends + HOUR / 6 > id.time());
            windows.0.drain(..windows.0.len().saturating_sub(MOST_WINDOWS - 1));
            windows.0.push((id.time() + window, id));
            id.time() + window
        };
        Ok(self.update_cell(account, &format!("window/{key}"), Some(window + DAY), join).await?.1)
    }

    /// The later event that takes this one's place. If its window has been forgotten, the event goes out.
    pub(crate) async fn superseded_by(
        &self,
        account: &AccountId,
        key: &str,
        id: EventId,
        ends: Time,
    ) -> Result<Option<EventId>> {
        let mut windows: Windows = self.cell(account, &format!("window/{key}")).await?.unwrap_or_default();
        Ok(windows.holding(id).filter(|(own, latest)| *own <= ends && *latest > id).map(|(_, latest)| *latest))
    }

    pub(crate) async fn is_first_in_order(&self, account: &AccountId, key: &str, id: EventId) -> Result<bool> {
        let first = self.ports.store.waiting(account, &Line::Order(key.into()), 1).await?;
        Ok(first.first().is_none_or(|first| first.id >= id))
    }

    /// Notes that an event goes out, and returns whether a later one of its key already has.
    pub(crate) async fn note_turn(&self, account: &AccountId, key: &str, id: EventId) -> Result<bool> {
        let note = |latest: &mut Option<EventId>| *latest = Some(id).max(*latest);
        Ok(self.update_cell(account, &format!("order/{key}"), Some(DAY), note).await?.0 != Some(id))
    }
}
