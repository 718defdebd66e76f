//! Events that come from elsewhere than a route's URL. From the log onwards they are like any other.

mod aws;
mod schedule;
mod system;
mod telegram;

use std::{collections::BTreeMap, sync::Arc};

pub use aws::{AwsEvent, AwsSource};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use hookweir_core::{
    config::{Source, SourceKind},
    headers::{Headers, is_credential, is_transport, safe_query},
    id::{EventId, RouteId},
    limits,
    record::{Origin, Record},
};
pub use schedule::Ticked;
use serde::{Deserialize, Serialize};
pub(crate) use system::Notice;

use crate::{
    Engine, Error, Result,
    catalog::{Caller, Head},
    ports::Need,
};

/// One event, fired by hand.
#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Run {
    /// `{}` unless set.
    pub body: Option<String>,
    /// The content type is `application/json` unless set.
    pub headers: BTreeMap<String, String>,
    /// POST unless set.
    pub method: Option<String>,
    /// Under the route's URL.
    pub path: String,
    pub query: String,
}

impl Head {
    /// The routes with this kind of source that are not deleted.
    fn fed_by(&self, kind: SourceKind) -> impl Iterator<Item = RouteId> {
        let live = self.routes.iter().filter(move |(_, entry)| entry.kind == kind && entry.deleted_at.is_none());
        live.map(|(id, _)| *id)
    }

    /// `id` must be of one of this head's routes.
    fn record(&self, id: EventId, origin: Origin, body: Bytes) -> Record {
        let headers = Headers::from_iter([("content-type", "application/json")]);
        let record = Record::new(id, self.account.clone(), self.routes[&id.route()].version, headers, body);
        Record { origin, verified: true, ..record }
    }
}

impl Engine {
    async fn heads(&self) -> Result<Vec<Arc<Head>>> {
        let accounts = stream::iter(self.account_ids().await?);
        accounts.map(async |account| self.head_since(&account, 0).await).buffered(16).try_collect().await
    }

    fn sources(&self, head: &Head, kind: SourceKind) -> Result<Vec<(RouteId, Source)>> {
        head.fed_by(kind).map(|route| Ok((route, self.source(head, route, &head.routes[&route])?))).collect()
    }

    async fn feed(&self, records: impl IntoIterator<Item = Record>) -> Result<()> {
        let records: Vec<_> = records.into_iter().map(Arc::new).collect();
        if records.is_empty() { Ok(()) } else { self.ports.intake.accept(records, Need::LoggedAndQueued).await }
    }

    /// Fires any route once. The caller's token stands in for the sender's signature.
    pub async fn run(&self, caller: &Caller, route: &str, run: Run) -> Result<EventId> {
        caller.require_write()?;
        let head = self.current_head(&caller.account).await?;
        let (route, entry) = head.route(route)?;
        if entry.deleted_at.is_some() {
            return Err(Error::Conflict(format!("route `{}` is deleted", entry.name)));
        }
        let (body, method) = (run.body.unwrap_or_else(|| "{}".into()), run.method.unwrap_or_else(|| "POST".into()));
        let head_bytes = run.headers.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>();
        if body.len() > limits::BODY_BYTES || head_bytes + run.path.len() + run.query.len() > 64 << 10 {
            return Err(Error::Invalid(
                "a run takes a body of up to 4 MB, and 64 KB of headers, path and query".into(),
            ));
        }
        if method.len() > 16 || http::Method::from_bytes(method.as_bytes()).is_err() {
            return Err(Error::Invalid("write the method like POST".into()));
        }
        if !run.path.is_empty() && !run.path.starts_with('/') {
            return Err(Error::Invalid("a path starts with /".into()));
        }
        let mut record = head.record(self.new_id(route), Origin::Manual, body.into());
        for (name, value) in Headers::from_iter(run.headers).0 {
            if !is_credential(&name) && !is_transport(&name) {
                record.headers.set(&name, value);
            }
        }
        let id = record.id;
        let rate = head.plan.as_ref().and_then(|(_, plan)| plan.rate);
        let record = Record {
            not_before: rate.and_then(|rate| self.ingest.turn_within(&head.account, rate, self.now())),
            // An admin's test of an alert must go the way that a real one would.
            is_system: entry.kind == SourceKind::System && caller.is_admin(),
            method: method.to_uppercase(),
            path: run.path,
            query: safe_query(&run.query),
            ..record
        };
        self.feed([record]).await.map(|()| id)
    }
}
