//! Routes and connections as operators see them, and their switches.

use std::sync::Arc;

use hookweir_core::{
    config::{Config, Kind, RouteStatus, Secret, SourceKind},
    destination::mask_url,
    headers::Headers,
    id::RouteId,
    provider::Provider,
    record::Record,
    rules::Rules,
    time::Time,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Engine, Error, Result,
    catalog::{Access, Caller, Head},
    dispatch::record_attempt,
    flow::Lane,
    row::{Attempt, Line},
};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RouteView {
    pub id: RouteId,
    pub name: String,
    /// `active`, `inactive`, `paused` (by an operator or by `max_waiting`) or `deleted`.
    pub status: String,
    /// The whole inbound URL. Read-only tokens do not see it, and only a webhook has one.
    pub url: Option<String>,
    pub source: SourceKind,
    pub provider: String,
    /// `false` if it has no secrets, and so takes any request that knows its URL.
    pub verified: bool,
    pub branches: usize,
    pub paused_reason: Option<String>,
    pub changed_at: Time,
    pub deleted_at: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ConnectionView {
    /// Its name, or for a plain URL an id that starts with `~`.
    pub id: String,
    pub name: String,
    pub kind: Kind,
    /// The masked URL, or the ARN.
    pub address: String,
    /// `healthy`, `failing`, `breaker_open` or `paused`.
    pub state: String,
    pub reason: Option<String>,
    pub failures_in_a_row: u32,
    pub next_probe_at: Option<Time>,
    /// Deliveries that wait for a retry, a limit or the end of a hold.
    pub waiting: u64,
    /// No longer in the config, and listed because deliveries still wait for it.
    pub retired: bool,
}

impl Engine {
    /// `base_url` is where this deployment is reached. With `name`, only that route, deleted or not.
    pub async fn routes(
        &self,
        caller: &Caller,
        base_url: &str,
        name: Option<&str>,
        with_deleted: bool,
    ) -> Result<Vec<RouteView>> {
        let head = self.current_head(&caller.account).await?;
        let (version, only) =
            (self.version(&head, head.version).await?, name.map(|name| head.route(name)).transpose()?);
        // The list of routes must not depend on the store being there.
        let states = self.route_states(&head.account).await.unwrap_or_default();
        let mut views = Vec::new();
        for (id, entry) in head
            .routes
            .iter()
            .filter(|(id, entry)| only.map_or(with_deleted || entry.deleted_at.is_none(), |(only, _)| only == **id))
        {
            let retired =
                if entry.deleted_at.is_some() { Some(self.rules(&head, *id, entry.version).await?) } else { None };
            let Some(route) = retired.as_ref().map(|rules| &rules.route).or(version.config.routes.get(&entry.name))
            else {
                continue;
            };
            let paused =
                states.iter().find(|(route, _)| route.parse() == Ok(*id)).and_then(|(_, state)| state.paused.clone());
            let paused_reason = entry.paused.clone().or(paused.filter(|_| route.max_waiting.is_some()));
            let status = [
                (entry.deleted_at.is_some(), "deleted"),
                (entry.inactive, "inactive"),
                (paused_reason.is_some(), "paused"),
            ];
            let is_webhook = entry.kind == SourceKind::Webhook;
            let url =
                (is_webhook && caller.access >= Access::Full).then(|| self.url_signature(&head, *id)).transpose()?;
            views.push(RouteView {
                id: *id,
                name: entry.name.clone(),
                status: status.into_iter().find(|(holds, _)| *holds).map_or("active", |(_, word)| word).into(),
                url: url.map(|signature| route.source.inbound_url(base_url, *id, &signature)),
                provider: Provider::of(&route.source).map_or_else(|_| String::new(), |provider| provider.name.clone()),
                source: entry.kind,
                verified: route.source.secrets.is_some() || !is_webhook,
                branches: route.branches.len(),
                paused_reason,
                changed_at: entry.changed_at,
                deleted_at: entry.deleted_at,
            });
        }
        views.sort_by_key(|view| {
            version.config.routes.get_index_of(&view.name).filter(|_| view.deleted_at.is_none()).unwrap_or(usize::MAX)
        });
        Ok(views)
    }

    /// Stores a route's events as `paused` until it is resumed, whatever is applied meanwhile.
    pub async fn pause_route(&self, caller: &Caller, name: &str) -> Result<()> {
        caller.require_write()?;
        let (route, _) = self.current_head(&caller.account).await?.route(name)?;
        self.set_route_pause(caller, route, Some(format!("the route was paused by {}", caller.name))).await
    }

    async fn set_route_pause(&self, caller: &Caller, route: RouteId, reason: Option<String>) -> Result<()> {
        let change = |head: &mut Head| {
            if let Some(entry) = head.routes.get_mut(&route).filter(|entry| entry.paused != reason) {
                entry.paused.clone_from(&reason);
                head.unpublished.push(route);
            }
        };
        self.change_head(&caller.account, change).await?;
        self.publish(&caller.account).await
    }

    /// Ends a route's pause, whatever its cause. Its stored events go out, or are discarded.
    pub async fn resume_route(&self, caller: &Caller, name: &str, discard: bool) -> Result<()> {
        caller.require_write()?;
        let head = self.current_head(&caller.account).await?;
        let (route, entry) = head.route(name)?;
        self.end_surge(&head.account, route, discard).await?;
        self.set_route_pause(caller, route, None).await?;
        if entry.inactive {
            self.set_route_status(caller, name, RouteStatus::Active).await?;
        }
        Ok(())
    }

    async fn named_lane(&self, caller: &Caller, name: &str) -> Result<(Arc<Head>, Arc<Lane>)> {
        let head = self.current_head(&caller.account).await?;
        let lane = self.lane(&head, &head.connection_id(name)?.into()).await?;
        Ok((head, lane))
    }

    pub async fn connections(&self, caller: &Caller) -> Result<Vec<ConnectionView>> {
        use futures::{StreamExt, TryStreamExt};
        let head = self.current_head(&caller.account).await?;
        let ids: Vec<_> = head.connections.keys().cloned().collect();
        let views: Vec<_> = futures::stream::iter(ids)
            .map(async |id| self.view_connection(&head, &*self.lane(&head, &id.into()).await?).await)
            .buffered(16)
            .try_collect()
            .await?;
        Ok(views.into_iter().filter(|view| !view.retired || view.waiting > 0).collect())
    }

    async fn view_connection(&self, head: &Head, lane: &Lane) -> Result<ConnectionView> {
        let (to, held) = (Line::To(lane.id.clone()), Line::Held(lane.id.clone()));
        let (gate, due, held) = futures::try_join!(
            self.current_gate(lane),
            self.count_waiting(&head.account, &to),
            self.count_waiting(&head.account, &held)
        )?;
        let states =
            [(gate.paused.is_some(), "paused"), (gate.open.is_some(), "breaker_open"), (gate.failures > 0, "failing")];
        let url = lane.connection.url.as_ref().map(|url| mask_url(Secret::text(url).unwrap_or_default()));
        Ok(ConnectionView {
            id: lane.id.to_string(),
            name: lane.label.clone(),
            kind: lane.connection.kind,
            address: url.or(lane.connection.arn.clone()).unwrap_or_default(),
            state: states.into_iter().find(|(holds, _)| *holds).map_or("healthy", |(_, word)| word).into(),
            reason: gate.hold(),
            failures_in_a_row: gate.failures,
            next_probe_at: gate.open.map(|open| open.next_probe),
            waiting: due + held,
            retired: head.connections.get(&*lane.id).is_some_and(|entry| entry.retired),
        })
    }

    pub async fn pause_connection(&self, caller: &Caller, name: &str, paused: bool) -> Result<ConnectionView> {
        caller.require_write()?;
        let (head, lane) = self.named_lane(caller, name).await?;
        self.set_paused(&head, &lane, paused.then(|| format!("the connection was paused by {}", caller.name))).await?;
        self.view_connection(&head, &lane).await
    }

    /// Sends a small test event at once, past the gate, and keeps no record of it.
    pub async fn test_connection(&self, caller: &Caller, name: &str) -> Result<Attempt> {
        caller.require_write()?;
        let (head, lane) = self.named_lane(caller, name).await?;
        if !head.connections.contains_key(&*lane.id) {
            return Err(Error::Invalid("a route is tested by sending it an event".into()));
        }
        if lane.connection.uses_aws_rights() {
            caller.require_admin()?;
        }
        let route = serde_json::json!({ "branches": [{ "to": [{ "connection": "test" }] }] });
        let route = serde_json::from_value(route).expect("the test route is valid");
        let config = Config { connections: [("test".into(), lane.connection.clone())].into(), ..Config::default() };
        let rules = Rules::compile("Hookweir", &route, &config)?;
        let (id, headers) =
            (self.new_id(RouteId::default()), Headers::from_iter([("content-type", "application/json")]));
        let body = r#"{"type":"hookweir.test","message":"This is a test of the connection."}"#.into();
        let content = rules
            .content(&rules.event(Arc::new(Record::new(id, head.account.clone(), 0, headers, body))), 0, 0)
            .map_err(Error::Invalid)?;
        let (at, began, timeout) = (
            self.now(),
            tokio::time::Instant::now(),
            lane.connection.timeout().min(std::time::Duration::from_secs(20)),
        );
        Ok(record_attempt(
            at,
            began,
            &content,
            &self
                .send(&lane, &content, &id.webhook_id(0, 0), timeout, hookweir_core::limits::FAILURE_REPLY_BYTES)
                .await,
        ))
    }
}
