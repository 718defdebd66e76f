//! `max_waiting`: a route that pauses itself when a sender is stuck in a loop.

use hookweir_core::{
    config::SystemEvent,
    id::{AccountId, EventId, RouteId},
    rules::Rules,
};
use serde::{Deserialize, Serialize};

use crate::{Engine, Result, message::Message, row::Line, sources::Notice};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct RouteState {
    /// With the reason.
    pub(crate) paused: Option<String>,
    /// Paused events before this one are discarded, not released.
    pub(crate) discard_before: Option<EventId>,
}

const PREFIX: &str = "state/route/";

impl Engine {
    pub(crate) async fn route_state(&self, account: &AccountId, route: RouteId) -> Result<RouteState> {
        Ok(self.cell(account, &format!("{PREFIX}{route}")).await?.unwrap_or_default())
    }

    pub(crate) async fn route_states(&self, account: &AccountId) -> Result<Vec<(String, RouteState)>> {
        self.cells(account, PREFIX).await
    }

    pub(crate) async fn check_surge(&self, account: &AccountId, route: RouteId, rules: &Rules) -> Result<()> {
        let Some(most) = rules.route.max_waiting.map(u64::from) else { return Ok(()) };
        if self.ports.store.count_waiting(account, &Line::FirstAttempt(route), most + 1).await? <= most {
            return Ok(());
        }
        let reason = format!("the route paused itself with more than {most} events waiting");
        let pause = |state: &mut RouteState| state.paused.replace(reason.clone()).is_none();
        if self.update_cell(account, &format!("{PREFIX}{route}"), None, pause).await?.1 {
            let name = &rules.name;
            let message = format!("{name}: {reason}; go on with `hookweir routes resume {name}`");
            self.alert(account, Notice::new(SystemEvent::RoutePaused, name, message)).await;
        }
        Ok(())
    }

    pub(crate) async fn end_surge(&self, account: &AccountId, route: RouteId, discard: bool) -> Result<()> {
        let before = discard.then(|| self.new_id(route));
        let resume = |state: &mut RouteState| {
            *state = RouteState { paused: None, discard_before: before.or(state.discard_before) }
        };
        self.update_cell(account, &format!("{PREFIX}{route}"), None, resume).await?;
        self.ports
            .queue
            .send(vec![Message::Drain { account: account.clone(), line: Line::Paused(route), at: self.now() }])
            .await
    }
}
