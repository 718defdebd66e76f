//! How a draft differs from the current config, as people are shown it.

use std::collections::HashSet;

use hookweir_core::config::{Config, Route};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Head, draft::Draft, secrets::hide};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ConfigChange {
    /// `route`, `connection` or `schema`.
    pub kind: String,
    pub name: String,
    pub action: Action,
    /// A unified diff, without secrets.
    pub diff: String,
    /// It undoes an edit made in the console or through the API.
    pub overwrites_edit: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Add,
    Change,
    Rename,
    Restore,
    Delete,
}

impl std::fmt::Display for ConfigChange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} {}", format!("{:?}", self.action).to_lowercase(), self.kind, self.name)
    }
}

pub(super) fn changes(head: &Head, current: &Config, draft: &Draft) -> Vec<ConfigChange> {
    let (shown_before, shown_after) = (hide(current.clone()), hide(draft.config.clone()));
    let mut changes = Vec::new();
    let mut add = |kind: &str, name: &str, action, diff: String, overwrites_edit| {
        let diff =
            if diff.is_empty() && action == Action::Change { "(a secret or a URL changes)\n".into() } else { diff };
        changes.push(ConfigChange { kind: kind.into(), name: name.into(), action, diff, overwrites_edit });
    };
    for (name, action) in actions(&current.connections, &draft.config.connections) {
        let edited = head.connections.get(name).is_some_and(|entry| entry.edited);
        add("connection", name, action, diff(&shown_before.connections, name, &shown_after.connections, name), edited);
    }
    for (name, action) in actions(&current.schemas, &draft.config.schemas) {
        let edited = head.edited_schemas.contains(name);
        add("schema", name, action, diff(&current.schemas, name, &draft.config.schemas, name), edited);
    }
    for (name, route) in &draft.config.routes {
        let entry = head.routes.get(&draft.ids[name]);
        let action = match entry {
            None => Action::Add,
            Some(entry) if entry.deleted_at.is_some() => Action::Restore,
            Some(entry) if entry.name != *name => Action::Rename,
            Some(_)
                if current.routes.get(name) == Some(route)
                    && same_order(&shown_before.routes[name], &shown_after.routes[name]) =>
            {
                continue;
            }
            Some(_) => Action::Change,
        };
        let old_name = entry.map_or(name, |entry| &entry.name);
        add(
            "route",
            name,
            action,
            diff(&shown_before.routes, old_name, &shown_after.routes, name),
            entry.is_some_and(|entry| entry.edited),
        );
    }
    let kept: HashSet<_> = draft.ids.values().collect();
    for (_, entry) in head.routes.iter().filter(|(id, entry)| entry.deleted_at.is_none() && !kept.contains(id)) {
        add(
            "route",
            &entry.name,
            Action::Delete,
            diff(&shown_before.routes, &entry.name, &IndexMap::new(), ""),
            entry.edited,
        );
    }
    changes
}

fn actions<'a, T: PartialEq>(
    before: &'a IndexMap<String, T>,
    after: &'a IndexMap<String, T>,
) -> Vec<(&'a String, Action)> {
    let names: indexmap::IndexSet<_> = after.keys().chain(before.keys()).collect();
    let action = |name| match (before.get(name), after.get(name)) {
        (before, after) if before == after => None,
        (None, _) => Some((name, Action::Add)),
        (_, None) => Some((name, Action::Delete)),
        _ => Some((name, Action::Change)),
    };
    names.into_iter().filter_map(action).collect()
}

/// Maps compare equal in any order, but the order of `map` and `static` is the order of the body's keys.
fn same_order(before: &Route, after: &Route) -> bool {
    crate::stored::encode(before) == crate::stored::encode(after)
}

fn diff<T: Serialize>(before: &IndexMap<String, T>, old_name: &str, after: &IndexMap<String, T>, name: &str) -> String {
    let text = |item: Option<&T>| item.map_or_else(String::new, hookweir_core::config::to_yaml);
    crate::operate::unified_diff(&text(before.get(old_name)), &text(after.get(name)))
}
