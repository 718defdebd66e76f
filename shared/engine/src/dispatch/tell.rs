//! Counting and announcing the deliveries that a write has ended.

use hookweir_core::config::SystemEvent;
use serde_json::json;

use crate::{
    Engine,
    row::{Row, Status},
    sources::Notice,
};

#[derive(Default)]
pub(super) struct Ended {
    pub(super) delivered: u64,
    /// The delivery's place, or `None` for the event itself or its reply.
    pub(super) failed: Vec<Option<usize>>,
}

impl Ended {
    pub(super) fn between(before: Option<&Row>, row: &Row) -> Ended {
        let mut ended = Ended::default();
        for (index, delivery) in row.deliveries.iter().enumerate() {
            match delivery.status {
                same if before.and_then(|row| row.deliveries.get(index)).is_some_and(|old| old.status == same) => {}
                Status::Delivered => ended.delivered += 1,
                Status::Failed => ended.failed.push(Some(index)),
                _ => {}
            }
        }
        if row.own_failure().is_some() && before.and_then(Row::own_failure).is_none() {
            ended.failed.push(None);
        }
        ended
    }
}

impl Engine {
    pub(super) async fn tell_of_failures(&self, row: &Row, failed: &[Option<usize>]) {
        self.counts.failed.add(failed.len() as u64);
        let Ok(head) = self.head_since(&row.account, 0).await else { return };
        let route = head.route_name(row.id.route());
        for delivery in failed.iter().map(|index| index.map(|index| &row.deliveries[index])).filter(|_| !row.is_system)
        {
            let destination = delivery.map(|delivery| head.label(&delivery.connection));
            let reason = delivery.map_or(row.own_failure(), |delivery| delivery.reason.as_deref()).unwrap_or_default();
            let to = destination.as_ref().map_or_else(String::new, |label| format!(" to {label}"));
            let message = format!("{} of route {route} could not be delivered{to}: {reason}", row.id);
            let notice = Notice::new(SystemEvent::DeliveryFailed, destination.as_deref().unwrap_or(route), message);
            let facts = json!({ "route": route, "destination": destination, "event": row.id, "reason": reason });
            self.raise(&row.account, notice.with(facts)).await;
        }
    }
}
