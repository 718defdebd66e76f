//! Why each branch did or did not match.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Rules,
    filter::{Filter, Group},
};
use crate::{event::Event, json::Json, path::Root, payload::Format, text::shorten};

const SHOWN_CHARACTERS: usize = 300;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BranchTrace {
    pub name: String,
    pub matched: bool,
    /// Why the branch did not run, if its conditions are not the reason.
    pub skipped: Option<String>,
    /// `all` or `any`.
    #[serde(rename = "match")]
    pub match_: String,
    pub conditions: Vec<ConditionTrace>,
}

/// A comparison, or with `conditions` a group.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ConditionTrace {
    pub matched: bool,
    /// The operator, or `all`, `any` or `not`.
    pub op: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The condition's value, as JSON text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The start of the value at the path, as JSON text. Absent if there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found: Option<String>,
    /// For a path that is missing, the nearest that exists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggestion: Option<String>,
    /// Why the payload has no fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(no_recursion)]
    pub conditions: Vec<ConditionTrace>,
}

impl Rules {
    pub fn explain(&self, event: &Event) -> Vec<BranchTrace> {
        let traces = self.branches.iter().zip(self.matches(event)).map(|(branch, matched)| {
            let top = trace(&branch.when, event);
            let as_fallback = (top.matched && !matched).then_some("it is a fallback, and another branch matched");
            let skipped = branch.passes_by(event).or(as_fallback).map(str::to_owned);
            BranchTrace { name: branch.name.clone(), matched, skipped, match_: top.op, conditions: top.conditions }
        });
        traces.collect()
    }
}

fn trace(filter: &Filter, event: &Event) -> ConditionTrace {
    let matched = filter.holds(event);
    let leaf = match filter {
        Filter::Test(leaf) => leaf,
        Filter::Group(group, members) => {
            let op = match group {
                Group::All => "all",
                Group::Any => "any",
                Group::Not => "not",
            };
            let conditions = members.iter().map(|member| trace(member, event)).collect();
            return ConditionTrace { matched, op: op.into(), conditions, ..ConditionTrace::default() };
        }
    };
    let shown = |value: &Json| shorten(&value.to_json(), SHOWN_CHARACTERS).into_owned();
    let is_missing = !event.any(&leaf.path, |_| true);
    let note = match &event.payload().format {
        Format::Unreadable(reason) if leaf.path.root == Root::Body => Some(reason.clone()),
        Format::Text if leaf.path.root == Root::Body && is_missing => {
            Some("the body is plain text; read it as `_body`".into())
        }
        _ => None,
    };
    ConditionTrace {
        matched,
        op: leaf.op.to_string(),
        path: Some(leaf.path.to_string()),
        value: leaf.value.as_ref().map(shown),
        found: event.get(&leaf.path).filter(|_| !is_missing).as_ref().map(shown),
        suggestion: is_missing.then(|| leaf.path.nearest_in(event.root(leaf.path.root))).flatten(),
        note,
        conditions: Vec::new(),
    }
}
