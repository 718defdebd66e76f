//! A route's branches, compiled once: which match an event, and what each destination is to be sent.

mod compare;
mod explain;
mod fields;
mod filter;
mod redact;
mod respond;
mod sample;
mod shape;
mod split;

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
pub use explain::{BranchTrace, ConditionTrace};
pub use fields::{Field, fields};
use filter::Filter;
use respond::Responder;
pub use respond::Response;
use shape::Shape;

use crate::{
    config::{Branch, Config, DestinationFields, Miss, Place, Problems, Reference, Route},
    desk::{Desk, DeskSettings},
    destination::{Chat, mask_url},
    event::Event,
    headers::Headers,
    limits,
    provider::Provider,
    record::Record,
};

/// W3C Trace Context.
const TRACE_HEADERS: [&str; 2] = ["traceparent", "tracestate"];

pub struct Rules {
    pub name: Arc<str>,
    pub route: Route,
    pub provider: Arc<Provider>,
    pub desk: Arc<Desk>,
    forward: Vec<String>,
    branches: Vec<CompiledBranch>,
}

struct CompiledBranch {
    name: String,
    enabled: bool,
    fallback: bool,
    endpoints: Vec<String>,
    handles: Vec<Miss>,
    when: Filter,
    responder: Option<Responder>,
    /// Shared by the destinations that get the same body.
    shapes: Vec<Shape>,
    targets: Vec<(Target, usize)>,
}

#[derive(Clone, Debug)]
pub struct Target {
    /// A connection's name, or the id of a destination without one.
    pub connection: Arc<str>,
    /// For people: the name, the masked URL or the route.
    pub label: String,
}

/// One delivery that an event calls for.
#[derive(Clone)]
pub struct Planned {
    pub branch: u16,
    pub destination: u16,
    pub connection: Arc<str>,
    /// Or why the transform failed.
    pub content: Result<Arc<Content>, String>,
}

pub struct Content {
    pub body: Bytes,
    /// The content type and the forwarded headers.
    pub headers: Headers,
    /// The event after redaction, which is all that the connection's templates may read.
    pub event: Arc<Event>,
    pub hash: [u8; 32],
}

impl Rules {
    pub fn compile(name: &str, route: &Route, config: &Config) -> Result<Rules, Problems> {
        let (place, mut problems) = (Place::of("routes").key(name), Problems::default());
        let provider =
            problems.note(&place.key("source").key("provider"), Provider::of(&route.source)).unwrap_or_default();
        let destinations: usize = route.branches.iter().map(|branch| branch.to.len()).sum();
        if route.branches.len() > limits::BRANCHES || destinations > limits::DESTINATIONS_PER_ROUTE {
            problems.add(place.key("branches"), "a route takes up to 500 branches and 500 destinations");
            return Err(problems);
        }
        let settings = DeskSettings::of(name, route, &config.schemas).unwrap_or_default();
        let desk = Arc::new(Desk::compile(settings, &place, &mut problems));
        let mut branches = Vec::<CompiledBranch>::new();
        for (index, branch) in route.branches.iter().enumerate() {
            let place = place.key("branches").index(index);
            let compiled = CompiledBranch::new(branch, index, config, &provider, &place, &mut problems);
            problems
                .note(&place.key("endpoint"), compiled.endpoints.iter().try_for_each(|name| desk.check_endpoint(name)));
            if branches.iter().any(|earlier| earlier.name == compiled.name) {
                problems.add(place.key("name"), "another branch of this route has that name");
            }
            branches.push(compiled);
        }
        let named = provider.forward.iter().chain(route.source.forward_headers.iter()).map(|name| name.to_lowercase());
        let forward =
            named.chain(TRACE_HEADERS.map(String::from)).collect::<indexmap::IndexSet<_>>().into_iter().collect();
        problems.or(Rules { name: name.into(), route: route.clone(), forward, provider, desk, branches })
    }

    pub fn event(&self, record: Arc<Record>) -> Arc<Event> {
        let mut event = Event::new(record, self.name.clone(), self.provider.clone());
        event.desk = Some(self.desk.clone());
        Arc::new(event)
    }

    pub fn has_branches(&self) -> bool {
        self.branches.iter().any(|branch| branch.enabled)
    }

    pub fn branch_name(&self, branch: u16) -> &str {
        self.branches.get(usize::from(branch)).map_or("", |branch| &branch.name)
    }

    pub fn target(&self, branch: u16, destination: u16) -> Option<&Target> {
        self.branches.get(usize::from(branch))?.targets.get(usize::from(destination)).map(|(target, _)| target)
    }

    /// For each branch, whether it runs.
    fn matches(&self, event: &Event) -> Vec<bool> {
        let runs = |branch: &CompiledBranch, fallback| {
            branch.fallback == fallback && branch.passes_by(event).is_none() && branch.when.holds(event)
        };
        let matched: Vec<_> = self.branches.iter().map(|branch| runs(branch, false)).collect();
        if matched.contains(&true) { matched } else { self.branches.iter().map(|branch| runs(branch, true)).collect() }
    }

    fn matched(&self, event: &Event) -> impl Iterator<Item = (usize, &CompiledBranch)> {
        self.branches.iter().enumerate().zip(self.matches(event)).filter_map(|(branch, runs)| runs.then_some(branch))
    }

    /// The deliveries for an event. A connection that several branches would send the same body gets it once.
    pub fn plan(&self, event: &Arc<Event>) -> Vec<Planned> {
        let (mut plan, mut raw, mut made_bytes) = (Vec::<Planned>::new(), None, 0);
        // Equal bodies share their memory, and count once towards the limit.
        let mut bodies = HashMap::<[u8; 32], Bytes>::new();
        for (b, branch) in self.matched(event) {
            let mut contents = vec![None; branch.shapes.len()];
            for (d, (target, shape)) in branch.targets.iter().enumerate() {
                if event.record.only.as_deref().is_some_and(|only| only != &*target.connection) {
                    continue;
                }
                let slot = if branch.shapes[*shape].is_raw() { &mut raw } else { &mut contents[*shape] };
                let content: &Result<Arc<Content>, String> = slot.get_or_insert_with(|| {
                    if made_bytes > limits::EVENT_OUTPUT_BYTES {
                        return Err("this event's transformed bodies are over 64 MB together".into());
                    }
                    let mut content = branch.shapes[*shape].apply(event, &self.forward)?;
                    let first = bodies.entry(content.hash).or_insert_with(|| {
                        made_bytes += content.body.len();
                        content.body.clone()
                    });
                    content.body = first.clone();
                    Ok(Arc::new(content))
                });
                let same = |other: &Planned| matches!((&other.content, content), (Ok(a), Ok(b)) if a.hash == b.hash);
                if !plan.iter().any(|other| other.connection == target.connection && same(other)) {
                    let connection = target.connection.clone();
                    plan.push(Planned {
                        branch: b as u16,
                        destination: d as u16,
                        connection,
                        content: content.clone(),
                    });
                }
            }
        }
        plan
    }

    /// What one destination is sent, whether or not its branch matches.
    pub fn content(&self, event: &Arc<Event>, branch: u16, destination: u16) -> Result<Arc<Content>, String> {
        let branch = self.branches.get(usize::from(branch));
        let shape = branch.and_then(|branch| Some(&branch.shapes[branch.targets.get(usize::from(destination))?.1]));
        shape.ok_or("the config version has no such destination")?.apply(event, &self.forward).map(Arc::new)
    }
}

impl CompiledBranch {
    fn new(
        branch: &Branch,
        index: usize,
        config: &Config,
        provider: &Provider,
        place: &Place,
        problems: &mut Problems,
    ) -> CompiledBranch {
        if branch.to.is_empty() && branch.respond.is_none() {
            problems.add(place.clone(), "the branch sends nowhere; add `to` with a connection's name or a URL");
        }
        let when = Filter::compile(branch.match_, &branch.when, &place.key("when"), problems);
        let mut shapes = vec![Shape::compile(branch.transform.as_ref(), None, None, &place.key("transform"), problems)];
        let mut targets = Vec::new();
        for (d, to) in branch.to.iter().map(|to| &to.0).enumerate() {
            let chat = to
                .connection
                .as_ref()
                .and_then(|name| config.connections.get(name))
                .and_then(|named| Chat::of(named.kind));
            let (own, place) = (to.transform.as_ref(), place.key("to").index(d));
            let shape = match own {
                None if chat.is_none() && to.body_path.is_none() => None,
                // The branch's transform has had its problems reported above.
                None => Some(Shape::compile(branch.transform.as_ref(), None, chat, &place, &mut Problems::default())),
                Some(_) => {
                    Some(Shape::compile(own, branch.transform.as_ref(), chat, &place.key("transform"), problems))
                }
            };
            let shape = shape.map(|shape| shape.with_part(to.body_path.as_ref(), &place.key("body_path"), problems));
            targets.push((Target::of(to), if shape.is_some() { shapes.len() } else { 0 }));
            shapes.extend(shape);
        }
        let name = branch.name_at(index).into_owned();
        CompiledBranch {
            name,
            enabled: branch.enabled != Some(false),
            fallback: branch.fallback,
            endpoints: branch.endpoint.iter().map(|name| name.trim().into()).collect(),
            handles: branch.handles.to_vec(),
            responder: Responder::compile(branch, config, provider, &place.key("respond"), problems),
            when,
            shapes,
            targets,
        }
    }

    /// Why the branch does not look at this event, whatever its conditions say.
    fn passes_by(&self, event: &Event) -> Option<&'static str> {
        let reception = event.reception();
        let is_for_it = || reception.endpoint.as_ref().is_some_and(|name| self.endpoints.contains(name));
        match reception.miss {
            _ if !self.enabled => Some("the branch is switched off"),
            Some(miss) if !self.handles.contains(&miss) => Some(miss.reason()),
            None if !self.handles.is_empty() => Some("it handles only requests that miss, and this one does not"),
            _ if !self.endpoints.is_empty() && !is_for_it() => Some("the request is for another endpoint"),
            _ => None,
        }
    }
}

impl Target {
    fn of(to: &DestinationFields) -> Target {
        let url = to.url.as_ref().map(|url| match (url.text(), url.reference()) {
            (Some(text), _) => (crate::crypto::fingerprint(&[text.as_bytes()]), mask_url(text)),
            (_, Some(Reference::Kept(hint))) => (hint.clone(), hint.clone()),
            (_, reference) => (format!("{reference:?}"), "***".into()),
        });
        let route = to.route.as_ref().map(|route| (format!("route:{route}"), format!("route {route}")));
        let named = to.connection.as_ref().map(|name| (name.clone(), name.clone()));
        let (connection, label) = named.or(route).or(url).unwrap_or_default();
        Target { connection: to.id.clone().filter(|_| to.connection.is_none()).unwrap_or(connection).into(), label }
    }
}
