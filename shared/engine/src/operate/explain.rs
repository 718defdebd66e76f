//! Trying rules on a request without sending anything, and the samples to try them on.

use std::{collections::BTreeMap, sync::Arc};

use hookweir_core::{
    config::{Config, Connection, Miss},
    desk::Violation,
    destination::{Endpoint, Preview, shown_body},
    event::Event,
    id::EventId,
    limits,
    record::Record,
    rules::{BranchTrace, Field, Rules, fields},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{EventQuery, EventSummary, find::Search};
use crate::{
    Engine, Error, Result,
    catalog::Caller,
    row::{CallerReply, Status},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Explanation {
    #[serde(rename = "type")]
    pub event_type: Option<String>,
    /// For a batch, those of its first item.
    pub branches: Vec<BranchTrace>,
    /// For a batch, those of all its items.
    pub deliveries: Vec<PlannedView>,
    /// The deliveries whose transform fails.
    pub failures: Vec<PlannedView>,
    /// How many events a batch is split into.
    pub items: Option<usize>,
    #[serde(flatten)]
    pub call: CallView,
}

/// The event as a call: which endpoint it was for, and what its caller is answered.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct CallView {
    pub endpoint: Option<String>,
    pub miss: Option<Miss>,
    /// Where the body does not fit the schema.
    #[serde(default)]
    pub errors: Vec<Violation>,
    pub reply: Option<ReplyView>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ReplyView {
    pub branch: String,
    /// It is a destination's reply, and has no status until that has answered.
    pub passes_on: bool,
    pub status: Option<u16>,
    pub content_type: Option<String>,
    pub body: Option<String>,
    pub error: Option<String>,
}

impl CallView {
    pub(super) fn new(rules: &Rules, event: Option<&Arc<Event>>, reply: Option<&CallerReply>) -> CallView {
        let reception = event.map(|event| event.reception().clone()).unwrap_or_default();
        let reply = reply.map(|reply| ReplyView {
            branch: rules.branch_name(reply.branch).into(),
            passes_on: reply.from.is_some(),
            status: reply.status,
            content_type: reply.content_type.clone(),
            body: reply.shown_body().map(|(text, _)| text),
            error: reply.error.clone(),
        });
        CallView { endpoint: reception.endpoint, miss: reception.miss, errors: reception.errors, reply }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct PlannedView {
    pub branch: String,
    pub destination: String,
    /// The destination's place in the branch's `to`.
    pub destination_index: u16,
    /// The text that would be sent.
    pub body: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body_base64: Option<String>,
    /// Absent for another route, and while the connection's secrets are not at hand.
    pub request: Option<Preview>,
    pub error: Option<String>,
}

/// A request to try rules on: a stored event, or a body with its headers.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Trial {
    pub route: String,
    pub event: Option<EventId>,
    pub body: String,
    pub headers: BTreeMap<String, String>,
    /// POST unless set.
    pub method: Option<String>,
    /// Under the route's URL.
    pub path: String,
    pub query: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Samples {
    pub learning: bool,
    /// The route's latest events, newest first.
    pub samples: Vec<EventSummary>,
    pub fields: Vec<Field>,
}

/// What a config would do with a request. `reveal` shows URLs, headers and credentials unmasked.
pub fn explain(config: &Config, route: &str, record: Record, reveal: bool) -> Result<Explanation> {
    let missing = || {
        Error::NotFound(format!(
            "the config has no route named `{route}`; {}",
            hookweir_core::text::suggestion(route, config.routes.keys().map(String::as_str))
        ))
    };
    let definition = config.routes.get(route).ok_or_else(missing)?;
    let rules = Rules::compile(route, definition, config)?;
    let events = rules.events_of(record).map_err(Error::Invalid)?;
    let responds =
        events.first().filter(|event| !event.record.is_item && rules.desk.settings.responds_within(None).is_some());
    let reply = responds.and_then(|event| rules.respond(event, &rules.plan(event))).map(CallerReply::from);
    let mut explanation = Explanation {
        call: CallView::new(&rules, events.first(), reply.as_ref()),
        event_type: events.first().and_then(|event| event.event_type()),
        branches: events.first().map(|event| rules.explain(event)).unwrap_or_default(),
        items: events.first().is_none_or(|event| event.record.is_item).then_some(events.len()),
        ..Explanation::default()
    };
    for (event, planned) in
        events.iter().flat_map(|event| rules.plan(event).into_iter().map(move |planned| (event, planned)))
    {
        let to = &definition.branches[usize::from(planned.branch)].to[usize::from(planned.destination)].0;
        let connection = to
            .connection
            .as_ref()
            .and_then(|name| config.connections.get(name))
            .cloned()
            .or(to.url.clone().map(Connection::unnamed));
        let (id, endpoint) = (event.record.id, connection.and_then(|connection| Endpoint::new(connection).ok()));
        let label = rules.target(planned.branch, planned.destination).map(|target| target.label.clone());
        let view = PlannedView {
            branch: rules.branch_name(planned.branch).into(),
            destination: label.unwrap_or_default(),
            destination_index: planned.destination,
            ..<_>::default()
        };
        let shown = planned.content.and_then(|content| {
            let request = endpoint.map(|endpoint| {
                endpoint.preview(&content, &id.webhook_id(planned.branch, planned.destination), id.time(), reveal)
            });
            Ok((shown_body(&content.body), request.transpose()?))
        });
        match shown {
            Ok(((body, body_base64), request)) => {
                explanation.deliveries.push(PlannedView { body: Some(body), body_base64, request, ..view })
            }
            Err(error) => explanation.failures.push(PlannedView { error: Some(error), ..view }),
        }
    }
    Ok(explanation)
}

impl Engine {
    /// Tries a draft config, or the current one.
    pub async fn preview(&self, caller: &Caller, draft: Option<Config>, trial: Trial) -> Result<Explanation> {
        let config = if let Some(draft) = draft { draft } else { self.config(caller, None).await?.1 };
        let record = match trial.event {
            Some(id) => Record::clone(
                &*self
                    .load(caller, id)
                    .await?
                    .2
                    .ok_or_else(|| Error::NotFound(format!("the body of {id} is no longer kept")))?,
            ),
            None if trial.body.len() > limits::BODY_BYTES => {
                return Err(Error::Invalid("the body is over 4 MB".into()));
            }
            None => Record {
                method: trial.method.map_or_else(|| "POST".into(), |method| method.to_uppercase()),
                path: trial.path,
                query: trial.query,
                ..Record::new(
                    self.new_id(<_>::default()),
                    caller.account.clone(),
                    0,
                    trial.headers.into_iter().collect(),
                    trial.body.into(),
                )
            },
        };
        if record.rejection.is_some() {
            return Err(Error::Conflict("a rejected request was never verified, so rules do not see it".into()));
        }
        explain(&config, &trial.route, record, false)
    }

    /// Samples are the route's latest events themselves, so they cost nothing to keep and an erase removes them.
    pub async fn samples(&self, caller: &Caller, route: &str) -> Result<Samples> {
        let head = self.current_head(&caller.account).await?;
        let (id, entry) = head.route(route)?;
        let rules = self.rules(&head, id, entry.version).await?;
        let (learning, query) =
            (rules.route.learning != Some(false), EventQuery { route: Some(id.to_string()), ..EventQuery::default() });
        let (mut kept, mut cursor) = (Vec::new(), None);
        for _ in 0..if learning { 25 } else { 0 } {
            let found = self
                .find(&head, Search { query: &query, cursor, limit: limits::SAMPLES, record_bytes: Some(16 << 20) })
                .await?;
            let usable = found
                .events
                .into_iter()
                .filter(|(row, _)| !matches!(row.status(), Status::Rejected | Status::Split) && !row.erased);
            kept.extend(usable.filter_map(|(row, record)| Some((row, rules.event(record?)))));
            cursor = found.next;
            if cursor.is_none()
                || found.partial
                || kept.len() >= limits::SAMPLES
                || kept.iter().map(|(row, _)| u64::from(row.size)).sum::<u64>() > 32 << 20
            {
                break;
            }
        }
        kept.truncate(limits::SAMPLES);
        let fields = fields(kept.iter().map(|(_, event)| &event.payload().value));
        Ok(Samples { learning, samples: kept.iter().map(|(row, _)| EventSummary::new(&head, row)).collect(), fields })
    }
}
