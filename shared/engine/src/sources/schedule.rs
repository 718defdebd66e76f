//! What happens by the clock, once a minute. Any number of schedulers may overlap.

use std::time::Duration;

use hookweir_core::{
    config::{Schedule, SourceKind},
    id::{EventId, RouteId},
    record::Origin,
    time::{MINUTE, Time},
};
use serde_json::json;

use crate::{Engine, Error, Result, catalog::Head};

/// Every tick this recent fires. Of older ones that were missed, only the latest does.
const CATCH_UP: Duration = MINUTE.saturating_mul(15);

#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Ticked {
    /// Counting those that an overlapping scheduler fired too, which are one event each.
    pub ticks: u64,
}

impl Engine {
    /// One route's failure holds up no other, and is returned at the end.
    pub async fn tick(&self) -> Result<Ticked> {
        let (mut ticked, mut outcome) = (Ticked::default(), Ok(()));
        for head in self.heads().await? {
            for (route, source) in self.sources(&head, SourceKind::Schedule)? {
                let Some(schedule) = &source.schedule else { continue };
                outcome = outcome.and(self.fire(&head, route, schedule).await.map(|ticks| ticked.ticks += ticks));
            }
            outcome = outcome.and(self.watch(&head).await);
        }
        outcome.map(|()| ticked)
    }

    async fn fire(&self, head: &Head, route: RouteId, schedule: &Schedule) -> Result<u64> {
        let (now, name) = (self.now(), format!("state/schedule/{route}"));
        // A tick's row must still be there to stop its repeat.
        let since = head.routes[&route].fed_since.max(now - self.settings.row_retention);
        let ticks = schedule.ticks_until(now).map_err(Error::Invalid)?.take_while(|tick| *tick > since).enumerate();
        let mut ticks: Vec<_> = ticks
            .take_while(|(index, tick)| *index == 0 || now.since(*tick) < CATCH_UP)
            .map(|(_, tick)| tick)
            .collect();
        let Some(latest) = ticks.first().copied() else { return Ok(0) };
        self.require_whole_store().await?;
        let fired: Time = self.cell(&head.account, &name).await?.unwrap_or_default();
        ticks.retain(|tick| *tick > fired);
        if ticks.is_empty() {
            return Ok(0);
        }
        let record = |tick: &Time| {
            let body = json!({ "type": "schedule.tick", "scheduled_at": tick });
            let id = EventId::new(*tick, 0, 0, route).derive("tick", 0, route);
            head.record(id, Origin::Schedule, body.to_string().into())
        };
        // The id follows from the tick, which makes it one event. The cell only saves doing this again.
        self.feed(ticks.iter().rev().map(record)).await?;
        self.update_cell(&head.account, &name, None, |fired: &mut Time| *fired = latest.max(*fired)).await?;
        Ok(ticks.len() as u64)
    }
}
