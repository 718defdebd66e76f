//! A route's front desk: which endpoint a request is for, whether its body fits, and how its caller is answered.
//!
//! Ingest asks it in order to answer, and the rules ask it again, so a replay meets today's endpoints and schemas.

mod endpoints;
mod openapi;
mod schema;

use std::time::Duration;

use endpoints::Endpoint;
use indexmap::IndexMap;
pub use schema::{Schema, Violation};
use serde::{Deserialize, Serialize};

use crate::{
    config::{Either, EndpointRow, FixedReply, Form, Miss, Place, Problems, Refusals, Route},
    json::Json,
    limits,
    payload::{Format, Payload},
    provider::Provider,
    text::suggestion,
    time::{SECOND, Span},
};

/// All that ingest must know of a route besides its source. It holds no secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeskSettings {
    pub name: String,
    pub reply: Option<FixedReply>,
    pub refusals: Refusals,
    pub never_waits: bool,
    pub openapi: bool,
    pub cors: Vec<String>,
    pub form: Form,
    /// The misses that some branch takes.
    pub handles: Vec<Miss>,
    /// The branches that respond, and how long each may hold a caller.
    deadlines: Vec<(u16, Span)>,
    endpoints: Vec<EndpointRow>,
    schema: Option<Json>,
    /// The named schemas that the route uses.
    pub schemas: IndexMap<String, Json>,
}

impl DeskSettings {
    /// `None` for a route that uses none of it.
    pub fn of(name: &str, route: &Route, schemas: &IndexMap<String, Json>) -> Option<DeskSettings> {
        let branches = || route.branches.iter().filter(|branch| branch.enabled != Some(false));
        let usual = || Provider::of(&route.source).ok()?.patience;
        let deadlines = route.branches.iter().zip(0..=u16::MAX).filter_map(|(branch, index)| {
            let respond = branch.respond.as_ref().filter(|_| branch.enabled != Some(false))?;
            Some((index, respond.within.or_else(usual).unwrap_or(Span(SECOND * 10))))
        });
        let of_rows =
            route.endpoints.iter().filter_map(|row| if let Either::Long(row) = row { Some(row) } else { None });
        let named = of_rows.flat_map(|row| &row.schema).chain(&route.schema).filter_map(Json::as_str);
        let named = named.filter_map(|name| schemas.get_key_value(name.trim()));
        let settings = DeskSettings {
            name: String::new(),
            reply: route.reply.clone(),
            refusals: route.refusals.clone(),
            never_waits: route.wait == Some(false),
            openapi: route.openapi,
            cors: route.cors.iter().map(|origin| origin.trim().trim_end_matches('/').to_lowercase()).collect(),
            form: route.form.clone().unwrap_or_default(),
            handles: branches().flat_map(|branch| branch.handles.iter().copied()).collect(),
            deadlines: deadlines.collect(),
            endpoints: route.endpoints.clone(),
            schema: route.schema.clone(),
            schemas: named.map(|(name, schema)| (name.clone(), schema.clone())).collect(),
        };
        (settings != DeskSettings::default()).then(|| DeskSettings { name: name.into(), ..settings })
    }

    /// How long a caller is held for this branch's reply, or for any branch's.
    pub fn responds_within(&self, branch: Option<u16>) -> Option<Duration> {
        let deadlines = self.deadlines.iter().filter(|(own, _)| branch.is_none_or(|branch| branch == *own));
        deadlines.map(|(_, within)| within.0).max()
    }
}

#[derive(Default)]
pub struct Desk {
    pub settings: DeskSettings,
    endpoints: Vec<Endpoint>,
    pub schema: Option<Schema>,
}

/// What the desk made of a request.
#[derive(Clone, Debug, Default)]
pub struct Reception {
    pub endpoint: Option<String>,
    pub params: Vec<(String, String)>,
    pub miss: Option<Miss>,
    /// With `method_not_allowed`: the methods that the path takes.
    pub allow: Vec<String>,
    /// With `invalid`.
    pub errors: Vec<Violation>,
    row: Option<usize>,
}

impl Reception {
    pub fn wrong_method(allow: Vec<String>) -> Reception {
        Reception { miss: Some(Miss::MethodNotAllowed), allow, ..Reception::default() }
    }

    pub(crate) fn unauthorized(self) -> Reception {
        Reception { miss: Some(Miss::Unauthorized), ..self }
    }

    /// Why it is not an ordinary event, with the first errors.
    pub fn reason(&self) -> Option<String> {
        let errors = self.errors.iter().take(3).map(|error| format!("; {}: {}", error.path, error.message));
        self.miss.map(|miss| errors.fold(miss.reason().to_owned(), |text, error| text + &error))
    }
}

impl Desk {
    pub fn compile(settings: DeskSettings, place: &Place, problems: &mut Problems) -> Desk {
        let mut named = IndexMap::<String, Schema>::new();
        let mut schema = |given: &Option<Json>, place: &Place, problems: &mut Problems| {
            let given = given.as_ref()?;
            let Some(name) = given.as_str().map(str::trim) else {
                return problems.note(&place.key("schema"), Schema::compile(given));
            };
            let Some(found) = settings.schemas.get(name) else {
                problems.add(place.key("schema"), format!("no schema is named `{name}`; add it under `schemas`"));
                return None;
            };
            if !named.contains_key(name) {
                named.insert(name.into(), problems.note(&place.key("schema"), Schema::compile(found))?);
            }
            named.get(name).cloned()
        };
        if settings.endpoints.len() > limits::ENDPOINTS {
            problems.add(place.key("endpoints"), "a route takes up to 500 endpoints");
        }
        let mut endpoints = Vec::new();
        for (index, row) in settings.endpoints.iter().take(limits::ENDPOINTS).enumerate() {
            let (place, row) = (place.key("endpoints").index(index), endpoints::fields(row));
            let own = schema(&row.schema, &place, problems);
            endpoints.extend(problems.note(&place, Endpoint::compile(&row, own)));
        }
        endpoints::name_the_rest(&mut endpoints);
        Desk { schema: schema(&settings.schema, place, problems), endpoints, settings }
    }

    pub fn has_endpoints(&self) -> bool {
        !self.endpoints.is_empty()
    }

    /// The first row that matches wins. Without rows, every request does.
    pub fn find(&self, method: &str, path: &str) -> Reception {
        let mut reception = Reception::default();
        if !self.has_endpoints() {
            return reception;
        }
        let segments = endpoints::segments(path);
        for (row, endpoint) in self.endpoints.iter().enumerate() {
            let Some(params) = endpoint.capture(&segments) else { continue };
            match &endpoint.method {
                Some(own) if own == method => {}
                None => {}
                Some(other) => {
                    reception.allow.extend((!reception.allow.contains(other)).then(|| other.clone()));
                    continue;
                }
            }
            return Reception { endpoint: Some(endpoint.name.clone()), params, row: Some(row), ..Reception::default() };
        }
        reception.miss = Some(if reception.allow.is_empty() { Miss::NotFound } else { Miss::MethodNotAllowed });
        reception
    }

    fn schema_of(&self, row: Option<usize>) -> Option<&Schema> {
        row.and_then(|row| self.endpoints[row].schema.as_ref()).or(self.schema.as_ref())
    }

    /// `payload` is read only if there is a schema to hold it to.
    pub fn validate<'a>(&self, reception: &mut Reception, method: &str, payload: impl FnOnce() -> &'a Payload) {
        let Some(schema) = self.schema_of(reception.row).filter(|_| reception.miss.is_none()) else { return };
        let payload = payload();
        if payload.format != Format::Empty || takes_body(method) {
            reception.errors = schema.violations(payload);
            reception.miss = (!reception.errors.is_empty()).then_some(Miss::Invalid);
        }
    }

    pub(crate) fn check_endpoint(&self, name: &str) -> Result<(), String> {
        let names = || self.endpoints.iter().map(|endpoint| endpoint.name.as_str());
        match names().any(|known| known == name) {
            true => Ok(()),
            false => Err(format!("the route has no endpoint named `{name}`; {}", suggestion(name, names()))),
        }
    }

    /// The value for `Access-Control-Allow-Origin`, if the origin is allowed.
    pub fn allows_origin<'a>(&self, origin: &'a str) -> Option<&'a str> {
        let allowed = |name: &str| self.settings.cors.iter().any(|own| own.eq_ignore_ascii_case(name));
        if allowed("*") { Some("*") } else { allowed(origin).then_some(origin) }
    }

    pub(crate) fn check(route: &Route, place: &Place, problems: &mut Problems) {
        if let Some(reply) = &route.reply {
            problems.note(&place.key("reply"), reply.check(200..400));
        }
        for miss in [Miss::NotFound, Miss::MethodNotAllowed, Miss::Unauthorized, Miss::Invalid] {
            let verdict = route.refusals.of(miss).map_or(Ok(()), |reply| reply.check(200..600));
            problems.note(&place.key("refusals").key(miss.name()), verdict);
        }
        let is_origin = |text: &String| {
            let text = text.trim().trim_end_matches('/').to_lowercase();
            text == "*"
                || (!text.contains('*')
                    && url::Url::parse(&text).is_ok_and(|url| url.origin().ascii_serialization() == text))
        };
        let is_page = |text: &String| url::Url::parse(text).is_ok_and(|url| url.scheme().starts_with("http"));
        let form = route.form.clone().unwrap_or_default();
        let handles = |miss| route.branches.iter().any(|branch| branch.handles.contains(&miss));
        let has_schema =
            route.schema.is_some() || route.endpoints.iter().any(|row| endpoints::fields(row).schema.is_some());
        let faults = [
            (
                "branches",
                handles(Miss::Invalid) && !has_schema,
                "a branch handles `invalid`, and the route has no `schema`",
            ),
            (
                "branches",
                (handles(Miss::NotFound) || handles(Miss::MethodNotAllowed)) && route.endpoints.is_empty(),
                "a branch handles requests that miss the route's `endpoints`, and it has none",
            ),
            (
                "branches",
                route.source.split.is_some() && route.branches.iter().any(|branch| branch.respond.is_some()),
                "a batch is split into many events, so none of them can `respond`; use the route's `reply`",
            ),
            ("cors", !route.cors.iter().all(is_origin), "list origins like https://example.com, or \"*\" for any"),
            ("form", !form.redirect.iter().all(is_page), "write `redirect` like https://example.com/thanks"),
            (
                "form",
                form.hosted && route.schema.is_none(),
                "a hosted form is drawn from the route's `schema`; add one",
            ),
            (
                "form",
                form.hosted && (route.source.secrets.is_some() || !route.endpoints.is_empty()),
                "a hosted form posts to the route's own URL without a secret; remove `secrets` and `endpoints`",
            ),
            ("openapi", route.openapi && route.endpoints.is_empty(), "the document lists `endpoints`; add some"),
            (
                "endpoints",
                !route.endpoints.is_empty() && !route.source.methods.is_empty(),
                "each endpoint has its own method; remove `source.methods`",
            ),
        ];
        for (key, _, message) in faults.into_iter().filter(|(_, is_wrong, _)| *is_wrong) {
            problems.add(place.key(key), message);
        }
    }
}

fn takes_body(method: &str) -> bool {
    !["GET", "HEAD", "DELETE", "OPTIONS"].contains(&method)
}

impl FixedReply {
    pub(crate) fn check(&self, statuses: std::ops::Range<u16>) -> Result<(), String> {
        let is_type = |kind: &String| kind.contains('/') && http::HeaderValue::from_str(kind).is_ok();
        match self.status {
            Some(status) if !statuses.contains(&status) => {
                Err(format!("`status` must be from {} to {}", statuses.start, statuses.end - 1))
            }
            Some(204 | 304) if self.body.is_some() => Err("a reply with this status has no `body`".into()),
            _ if !self.content_type.iter().all(is_type) => Err("write `content_type` like text/xml".into()),
            _ if self.content_type.is_some() && self.body.is_none() => Err("`content_type` goes with `body`".into()),
            _ if self.body.as_ref().is_some_and(|body| body.as_str().is_none())
                && !self.content_type().contains("json") =>
            {
                Err("this `body` is sent as JSON; for another content type, write it as text".into())
            }
            _ if self.body.as_ref().is_some_and(|body| body.to_text().len() > limits::RESPONSE_BYTES) => {
                Err("the body is over 128 KB".into())
            }
            _ => Ok(()),
        }
    }

    pub fn content_type(&self) -> &str {
        let is_text = self.body.as_ref().is_none_or(|body| body.as_str().is_some());
        let usual = if is_text { "text/plain; charset=utf-8" } else { "application/json" };
        self.content_type.as_deref().map_or(usual, str::trim)
    }
}

/// The wait that a `Prefer` header asks for (RFC 7240). Only a positive whole number counts, and only the first.
pub fn preferred_wait<'a>(headers: impl Iterator<Item = &'a str>) -> Option<Duration> {
    let mut preferences = headers.flat_map(|header| header.split(',')).filter_map(|preference| {
        let (name, value) = preference.split(';').next()?.split_once('=')?;
        name.trim().eq_ignore_ascii_case("wait").then(|| value.trim().trim_matches('"'))
    });
    let digits =
        preferences.next().filter(|text| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()))?;
    Some(SECOND * digits.parse().unwrap_or(u32::MAX)).filter(|wait| !wait.is_zero())
}
