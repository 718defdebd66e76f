//! Where an event goes: into a hold, into a coalescing window, or to its deliveries.

use std::collections::{BTreeMap, btree_map::Entry};

use hookweir_core::{crypto::fingerprint, id::RouteId, rules::Rules, text::shorten, time::Time};

use super::Draft;
use crate::{
    Engine, Result,
    catalog::Head,
    row::{Delivery, Line, Status, Verdict},
};

impl Engine {
    /// Places the drafts that have their event and no verdict. They must be in the order of their ids.
    pub(super) async fn place(&self, head: &Head, drafts: &mut [Draft]) -> Result<()> {
        let mut pauses = BTreeMap::new();
        for draft in drafts.iter_mut().filter(|draft| draft.row.verdict.is_none()) {
            let Some((rules, _)) = &draft.source else { continue };
            let pause = match pauses.entry(draft.row.id.route()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(slot) => {
                    slot.insert(self.pause_of(head, draft.row.id.route(), rules, draft.before.is_none()).await?)
                }
            };
            if head.unpaid && !draft.row.is_system {
                draft.row.conclude(Status::UnpaidHold, "the account is marked unpaid", None);
            } else if let Some(reason) = pause {
                draft.row.conclude(Status::Paused, reason.as_str(), None);
            }
        }
        if head.plan.is_some() {
            self.count_against_quota(head, drafts).await?;
        }
        for draft in drafts.iter_mut().filter(|draft| draft.row.verdict.is_none()) {
            if !self.enter_window(draft).await? {
                self.plan(head, draft).await?;
            }
        }
        Ok(())
    }

    async fn pause_of(&self, head: &Head, route: RouteId, rules: &Rules, is_new: bool) -> Result<Option<String>> {
        if let Some(reason) = head.routes.get(&route).and_then(|entry| entry.pause()) {
            return Ok(Some(reason));
        }
        if rules.route.max_waiting.is_some()
            && let Some(reason) = self.route_state(&head.account, route).await?.paused
        {
            return Ok(Some(reason));
        }
        let overtakes = is_new
            && rules.route.order.is_some()
            && self.ports.store.count_waiting(&head.account, &Line::Paused(route), 1).await? > 0;
        Ok(overtakes.then(|| "the route keeps order, and events from its pause are still going out".into()))
    }

    async fn count_against_quota(&self, head: &Head, drafts: &mut [Draft]) -> Result<()> {
        let mut uncounted: Vec<_> = drafts
            .iter_mut()
            .filter(|draft| draft.row.verdict.is_none() && !draft.row.counted && !draft.row.is_system)
            .collect();
        let newest = uncounted.iter().filter(|draft| draft.before.is_none()).map(|draft| draft.row.id.time()).max();
        let granted = self.take_quota(head, uncounted.len(), newest).await?;
        for (index, draft) in uncounted.iter_mut().enumerate() {
            (draft.row.counted, draft.took_quota) = (index < granted, index < granted);
            if index >= granted {
                draft.row.conclude(Status::QuotaHold, "the account's monthly quota is used up", None);
            }
        }
        Ok(())
    }

    async fn enter_window(&self, draft: &mut Draft) -> Result<bool> {
        let Some((rules, event)) = &draft.source else { return Ok(false) };
        let Some(coalesce) = &rules.route.coalesce else { return Ok(false) };
        let Some(key) = event.key_hash("coalesce", std::slice::from_ref(&coalesce.key)) else { return Ok(false) };
        let ends = self.join_window(&draft.row.account, &key, draft.row.id, coalesce.window.0).await?
            + self.settings.order_delay;
        let reason = format!("it waits until {ends} for later events with its key");
        draft.row.verdict = Some(Verdict { status: Status::Queued, reason, link: None, window: Some((key, ends)) });
        Ok(true)
    }

    pub(super) async fn plan(&self, head: &Head, draft: &mut Draft) -> Result<()> {
        let Some((rules, event)) = draft.source.clone() else { return Ok(()) };
        let order =
            rules.route.order.as_ref().and_then(|order| event.key_hash("order", std::slice::from_ref(&order.key)));
        // What comes out of a hold all at once is no sign of a sender in a loop.
        draft.row.watched = rules.route.max_waiting.is_some() && draft.before.is_none() && !draft.row.is_system;
        draft.row.verdict = None;
        let plan = rules.plan(&event);
        draft.row.reply = rules.respond(&event, &plan).map(|response| Box::new(response.into()));
        draft.row.deliveries.reserve_exact(plan.len());
        for planned in plan {
            let lane = self.lane(head, &planned.connection).await?;
            let order = order.as_ref().map(|key| fingerprint(&[key.as_bytes(), planned.connection.as_bytes()]));
            let delayed = lane.connection.delay.map(|delay| draft.row.id.time() + delay.0);
            let settled: Option<Time> = order.as_ref().map(|_| self.now() + self.settings.order_delay);
            let (branch, destination, due) =
                (planned.branch, planned.destination, delayed.max(settled).max(event.record.not_before));
            let mut delivery =
                Delivery { branch, destination, connection: planned.connection, order, due, ..Delivery::default() };
            if let Err(reason) = &planned.content {
                delivery.end(Status::Failed, Some(shorten(reason, 300).into()));
            }
            draft.row.deliveries.push(delivery);
            draft.contents.push(planned.content.ok());
        }
        if draft.row.deliveries.is_empty() && draft.row.reply.is_none() {
            let reason = match &event.record.only {
                _ if !rules.has_branches() => "the route has no branches, so it only stores its events".into(),
                Some(only) => format!("no branch sends it to {}", head.label(only)),
                None => event
                    .reception()
                    .reason()
                    .map_or_else(|| "no branch matched".into(), |reason| shorten(&reason, 300).into()),
            };
            draft.row.conclude(Status::Filtered, reason, None);
        }
        Ok(())
    }
}
