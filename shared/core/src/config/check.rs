//! The checks that span a config. Sources, rules and connections check themselves as they compile.

use std::collections::{HashMap, HashSet};

use super::{Config, Place, Problems, Reference, Route};
use crate::{
    desk::{Desk, Schema},
    destination::Endpoint,
    limits,
    provider::Gate,
    rules::Rules,
    text::suggestion,
    time::{DAY, SECOND},
};

/// The kind of deployment that a config is meant for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    OneMachine,
    Aws,
}

impl Config {
    /// Every problem. A secret that is still a reference is taken on trust.
    pub fn check(&self, target: Target) -> Problems {
        let mut problems = Problems::default();
        for (name, connection) in &self.connections {
            let place = Place::of("connections").key(name);
            check_name(name, &place, &mut problems);
            Endpoint::check(connection, &place, &mut problems);
            if target == Target::OneMachine && connection.kind.aws_service().is_some() {
                problems.add(place.key("kind"), format!("this kind sends with the deployment's IAM role, {AWS_ONLY}"));
            }
        }
        for (name, schema) in &self.schemas {
            let place = Place::of("schemas").key(name);
            check_name(name, &place, &mut problems);
            problems.note(&place, Schema::compile(schema));
        }
        if !self.alerts.is_empty() {
            problems
                .add(Place::of("alerts"), "this stands for a route named `alerts`, and there is one; keep one of them");
        }
        let mut renamed = HashSet::new();
        for (name, route) in &self.routes {
            let place = Place::of("routes").key(name);
            check_name(name, &place, &mut problems);
            if route.renamed_from.as_ref().is_some_and(|old| self.routes.contains_key(old) || !renamed.insert(old)) {
                problems.add(place.key("renamed_from"), "another route in this config has that name or takes it over");
            }
            Gate::check(&route.source, &place.key("source"), &mut problems);
            self.check_destinations(route, &place, &mut problems);
            check_flow(route, &place, &mut problems);
            super::feed::check(route, self, target, &place, &mut problems);
            Desk::check(route, &place, &mut problems);
            match Rules::compile(name, route, self) {
                Ok(rules) => rules.check_samples(&route.samples, &place.key("samples"), &mut problems),
                Err(found) => problems.0.extend(found.0),
            }
        }
        self.check_loops(&mut problems);
        for (place, secret) in self.clone().secrets_mut() {
            match (secret.text(), secret.reference()) {
                (Some(""), _) => problems.add(place, "this is empty; give it a value or remove the key"),
                (Some(text), _) if text.contains("${") && text.ends_with('}') && !text.ends_with("}}") => {
                    problems.add(place, "variables are not filled in here; write the whole value as { env: NAME }");
                }
                (Some(text), _) if text.trim() != text => {
                    problems.add(place, "this starts or ends with a space or a line break; remove it");
                }
                (_, Some(Reference::Ssm(_) | Reference::SecretsManager(_))) if target == Target::OneMachine => {
                    problems.add(place, format!("this reference is read with the deployment's IAM role, {AWS_ONLY}"));
                }
                _ => {}
            }
        }
        problems
    }

    fn check_destinations(&self, route: &Route, place: &Place, problems: &mut Problems) {
        for (b, branch) in route.branches.iter().enumerate() {
            for (d, to) in branch.to.iter().map(|to| &to.0).enumerate() {
                let place = place.key("branches").index(b).key("to").index(d);
                match (&to.connection, &to.url, &to.route) {
                    (Some(name), None, None) if !self.connections.contains_key(name) => {
                        let fix = suggestion(name, self.connections.keys().map(String::as_str));
                        problems
                            .add(place, format!("no connection is named `{name}` (a URL starts with https://); {fix}"));
                    }
                    (None, None, Some(name)) if !self.routes.contains_key(name) => {
                        let fix = suggestion(name, self.routes.keys().map(String::as_str));
                        problems.add(place, format!("no route is named `{name}`; {fix}"));
                    }
                    (None, Some(url), None) => {
                        Endpoint::check(&super::Connection::unnamed(url.clone()), &place, problems)
                    }
                    (Some(_), None, None) | (None, None, Some(_)) => {}
                    _ => problems.add(place, "give exactly one of `connection`, `url` and `route`"),
                }
            }
        }
    }

    /// Walks at most the hop limit from each route, remembering the routes that are known to end.
    fn check_loops(&self, problems: &mut Problems) {
        fn longest<'a>(config: &'a Config, name: &'a str, depth: usize, known: &mut HashMap<&'a str, usize>) -> usize {
            if depth > limits::HOPS {
                return limits::HOPS + 1;
            }
            if let Some(length) = known.get(name) {
                return *length;
            }
            let branches = config.routes.get(name).into_iter().flat_map(|route| &route.branches);
            let next = branches.flat_map(|branch| branch.to.iter()).filter_map(|to| to.0.route.as_deref());
            let mut length = 1;
            for next in next {
                length = length.max(1 + longest(config, next, depth + 1, known));
                if length > limits::HOPS {
                    return length;
                }
            }
            known.insert(name, length);
            length
        }
        let mut known = HashMap::new();
        for name in self.routes.keys().filter(|name| longest(self, name, 0, &mut known) > limits::HOPS) {
            let message = "its `route` destinations lead into a loop, or through more than 8 routes; remove one";
            problems.add(Place::of("routes").key(name), message);
        }
    }
}

pub(super) const AWS_ONLY: &str = "so it works only on AWS; to check a config meant for AWS, use `--target aws`";

fn check_name(name: &str, place: &Place, problems: &mut Problems) {
    let allowed = |c: char| c.is_alphanumeric() || "-_. ".contains(c);
    if !(name.starts_with(char::is_alphanumeric) && name.len() <= 64 && name.chars().all(allowed)) {
        problems.add(
            place.clone(),
            "a name has up to 64 letters, digits, spaces, `-`, `_` and `.`, and starts with a letter or digit",
        );
    }
}

fn check_flow(route: &Route, place: &Place, problems: &mut Problems) {
    if route.coalesce.as_ref().is_some_and(|coalesce| !(SECOND / 10..=DAY).contains(&coalesce.window.0)) {
        problems.add(place.key("coalesce").key("window"), "the window must be from 100ms to 1d");
    }
    if route.max_waiting.is_some_and(|most| !(1..=100_000).contains(&most)) {
        problems.add(place.key("max_waiting"), "this must be from 1 to 100000; remove the key for no limit");
    }
}
