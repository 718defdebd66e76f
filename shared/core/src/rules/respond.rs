//! A branch's answer to the caller.

use std::sync::Arc;

use super::{Planned, Rules, redact::Redaction, shape::Static};
use crate::{
    config::{Branch, Config, Destination, FixedReply, Place, Problems},
    destination::Chat,
    event::Event,
    json::Json,
    limits,
    path::{Lists, Root},
    provider::Provider,
    template::{Escape, Template},
    time::{MINUTE, SECOND},
};

pub(super) enum Responder {
    Written { status: u16, content_type: String, body: Body, redaction: Redaction, chat: Option<Chat> },
    PassOn,
}

pub(super) enum Body {
    Text(Template),
    Value(Static),
}

pub enum Response {
    Written {
        status: u16,
        content_type: String,
        body: String,
    },
    /// The reply to this delivery, by its place in the plan.
    PassOn(usize),
    Failed(String),
}

impl Responder {
    pub(super) fn compile(
        branch: &Branch,
        config: &Config,
        provider: &Provider,
        place: &Place,
        problems: &mut Problems,
    ) -> Option<Responder> {
        let respond = branch.respond.as_ref()?;
        let reply = FixedReply {
            status: respond.status,
            content_type: respond.content_type.clone(),
            body: respond.body.clone(),
        };
        let is_mail = |to: &Destination| {
            to.0.connection
                .as_ref()
                .and_then(|name| config.connections.get(name))
                .is_some_and(|named| named.email.is_some())
        };
        let verdict = match branch.to.first() {
            _ if respond.within.is_some_and(|within| !(SECOND / 10..=MINUTE).contains(&within.0)) => {
                Err("`within` must be from 100ms to 60s".into())
            }
            _ if !respond.pass_on => reply.check(200..600),
            _ if reply != FixedReply::default() => {
                Err("`pass_on` takes the destination's status, content type and body; remove the others".into())
            }
            Some(to) if to.0.route.is_none() && !is_mail(to) => return Some(Responder::PassOn),
            _ => Err("`pass_on` needs a destination that replies first in `to`: not a route, and not e-mail".into()),
        };
        problems.note(place, verdict)?;
        let body = match &reply.body {
            Some(value) if value.as_str().is_none() => Static::compile(value).map(Body::Value),
            text => Template::compile(text.as_ref().and_then(Json::as_str).unwrap_or_default()).map(Body::Text),
        };
        let redacted = branch.transform.iter().flat_map(|transform| &transform.redact);
        Some(Responder::Written {
            status: reply.status.unwrap_or(200),
            content_type: reply.content_type().into(),
            body: problems.note(&place.key("body"), body)?,
            redaction: Redaction(redacted.map(|(path, how)| (path.clone(), *how)).collect()),
            // These two show the reply in a channel.
            chat: [("slack", Chat::Slack), ("discord", Chat::Discord)]
                .into_iter()
                .find_map(|(name, chat)| (provider.name == name).then_some(chat)),
        })
    }

    fn write(&self, event: &Arc<Event>) -> Result<Option<Response>, String> {
        let Responder::Written { status, content_type, body, redaction, chat } = self else { return Ok(None) };
        let event = if redaction.0.is_empty() { event.clone() } else { Arc::new(redaction.event(event)?) };
        let escape = Escape::for_content_type(content_type);
        let body = match body {
            Body::Text(template) => Some(template.render(&event, escape, *chat)?),
            Body::Value(value) => {
                let value = redaction.value(value.render(&event, *chat)?, Root::Body, Lists::Exact)?;
                value.to_json_within(limits::RESPONSE_BYTES)
            }
        };
        let body = body.filter(|body| body.len() <= limits::RESPONSE_BYTES).ok_or("the reply is over 128 KB")?;
        if escape == Escape::Json {
            Json::parse(body.clone().into()).map_err(|cause| format!("the reply is not valid JSON ({cause})"))?;
        }
        Ok(Some(Response::Written { status: *status, content_type: content_type.clone(), body }))
    }
}

impl Rules {
    /// The first matching branch that responds, and its answer. `plan` is the event's.
    pub fn respond(&self, event: &Arc<Event>, plan: &[Planned]) -> Option<(u16, Response)> {
        self.desk.settings.responds_within(None)?;
        let (index, branch, responder) =
            self.matched(event).find_map(|(index, branch)| Some((index as u16, branch, branch.responder.as_ref()?)))?;
        if let Some(written) = responder.write(event).transpose() {
            return Some((index, written.unwrap_or_else(Response::Failed)));
        }
        // An earlier branch may send the same body there, and then that one delivery serves both.
        let is_twin = |planned: &Planned| {
            planned.connection == branch.targets[0].0.connection
                && matches!((&planned.content, self.content(event, index, 0)), (Ok(a), Ok(b)) if a.hash == b.hash)
        };
        let own = plan.iter().position(|planned| (planned.branch, planned.destination) == (index, 0));
        own.or_else(|| plan.iter().position(is_twin)).map(|place| (index, Response::PassOn(place)))
    }
}
