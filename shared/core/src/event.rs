//! An event as rules see it: the payload, `_request` and `_event`, each worked out at most once and only if asked for.

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;

use crate::{
    crypto::fingerprint,
    desk::{Desk, Reception},
    json::Json,
    path::{self, Lists, Path, Root, Step},
    payload::Payload,
    provider::{Key, Provider},
    record::Record,
};

#[derive(Clone)]
pub struct Event {
    pub record: Arc<Record>,
    pub route: Arc<str>,
    pub provider: Arc<Provider>,
    pub(crate) desk: Option<Arc<Desk>>,
    reception: OnceLock<Reception>,
    payload: OnceLock<Payload>,
    request: OnceLock<Json>,
    facts: OnceLock<Json>,
}

impl Event {
    pub fn new(record: Arc<Record>, route: Arc<str>, provider: Arc<Provider>) -> Event {
        let (desk, reception, payload, request, facts) = Default::default();
        Event { record, route, provider, desk, reception, payload, request, facts }
    }

    pub fn reception(&self) -> &Reception {
        self.reception.get_or_init(|| {
            let record = &self.record;
            let mut reception =
                self.desk.as_ref().map(|desk| desk.find(&record.method, &record.path)).unwrap_or_default();
            if record.is_unauthorized {
                return reception.unauthorized();
            }
            // A schema is for the request, not for each item of its batch.
            if let Some(desk) = self.desk.as_ref().filter(|_| !record.is_item) {
                desk.validate(&mut reception, &record.method, || self.payload());
            }
            reception
        })
    }

    pub fn payload(&self) -> &Payload {
        self.payload.get_or_init(|| Payload::parse(&self.record.headers, &self.record.body))
    }

    pub fn root(&self, root: Root) -> &Json {
        match root {
            Root::Body => &self.payload().value,
            Root::Request => self.request.get_or_init(|| describe_request(&self.record, self.reception())),
            Root::Event => self.facts.get_or_init(|| {
                Json::object([
                    ("id", self.record.id.to_string().into()),
                    ("route", Json::from(&*self.route)),
                    ("type", self.event_type().map_or(Json::Null, Json::from)),
                    ("received_at", self.record.id.time().to_string().into()),
                ])
            }),
        }
    }

    /// Puts `value` in a root's place. `_event.type` is worked out again from what is then there.
    pub(crate) fn replace(&mut self, root: Root, value: Json) {
        self.facts = OnceLock::new();
        match root {
            Root::Body => self.payload = Payload { format: self.payload().format.clone(), value }.into(),
            Root::Request => self.request = value.into(),
            Root::Event => self.facts = value.into(),
        }
    }

    pub fn lists(&self, root: Root) -> Lists {
        if root == Root::Body { self.payload().lists() } else { Lists::Exact }
    }

    pub fn get(&self, path: &Path) -> Option<Json> {
        if let (Root::Request, [Step::Key(part, _), Step::Key(name, _)]) = (path.root, &path.steps[..])
            && *part == "headers"
        {
            return self.header(name).map(Json::from);
        }
        path::get(self.root(path.root), &path.steps, self.lists(path.root))
    }

    /// One header, without describing the whole request for it.
    pub fn header(&self, name: &str) -> Option<&str> {
        match self.request.get() {
            Some(request) => request.get("headers")?.get(name)?.as_str(),
            None => self.record.headers.get(name),
        }
    }

    pub fn any(&self, path: &Path, mut test: impl FnMut(&Json) -> bool) -> bool {
        path::any(self.root(path.root), &path.steps, self.lists(path.root), &mut test)
    }

    /// The text of the first of a key's paths that has a value.
    fn part(&self, key: &Key) -> Option<String> {
        let filled = |value: &Json| match value.items() {
            Some(items) => !items.is_empty() && items.iter().all(|item| !item.to_text().is_empty()),
            None => !value.to_text().is_empty(),
        };
        key.0.iter().filter_map(|path| self.get(path)).find(filled).map(|value| value.to_text().into_owned())
    }

    /// The hash of the keys' values, if the event has all of them. A miss has none, so it displaces no real event.
    pub fn key_hash(&self, purpose: &str, keys: &[Key]) -> Option<String> {
        if self.reception().miss.is_some() {
            return None;
        }
        let values = keys.iter().map(|key| self.part(key)).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())?;
        let route = self.record.id.route();
        let parts = [purpose.as_bytes(), &route.0].into_iter().chain(values.iter().map(String::as_bytes));
        Some(fingerprint(&parts.collect::<Vec<_>>()))
    }

    pub fn event_type(&self) -> Option<String> {
        let of_item = self.record.is_item && !self.provider.item_type.is_empty();
        let keys = if of_item { &self.provider.item_type } else { &self.provider.event_type };
        let parts: Vec<_> = keys.iter().filter(|key| key.0.iter().all(|path| path.root != Root::Event)).collect();
        let parts: Vec<_> = parts.into_iter().filter_map(|key| self.part(key)).collect();
        let named_by_key = || {
            let members = self.payload().value.members()?;
            members.iter().find(|(_, value)| value.members().is_some()).map(|(key, _)| key.to_string())
        };
        let text = if self.provider.type_is_key { named_by_key()? } else { parts.join(".") };
        (!text.is_empty()).then(|| crate::text::shorten(&text, 100).into_owned())
    }
}

fn describe_request(record: &Record, reception: &Reception) -> Json {
    let errors = reception.errors.iter().map(|error| {
        Json::object(
            [("path", &error.path), ("code", &error.code), ("message", &error.message)]
                .map(|(key, text)| (key, text.as_str().into())),
        )
    });
    let last_wins = |pairs: IndexMap<String, Json>| Json::object(pairs);
    let query = form_urlencoded::parse(record.query.as_bytes()).map(|(name, value)| (name.into(), (&*value).into()));
    Json::object([
        ("method", record.method.as_str().into()),
        ("path", if record.path.is_empty() { "/" } else { &record.path }.into()),
        ("headers", last_wins(record.headers.iter().map(|(name, value)| (name.into(), value.into())).collect())),
        ("query", last_wins(query.collect())),
        ("params", Json::object(reception.params.iter().map(|(name, value)| (name.as_str(), value.as_str().into())))),
        ("endpoint", reception.endpoint.as_deref().map_or(Json::Null, Json::from)),
        ("miss", reception.miss.map_or(Json::Null, |miss| miss.name().into())),
        ("errors", Json::array(errors)),
    ])
}
