//! Branches: which events they take, what they make of them, and where they send them.

use std::borrow::Cow;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Either, Many, Miss, Op, Respond, Secret, forms::present};
use crate::{json::Json, path::Path, text::is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Branch {
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// `false` switches the branch off.
    #[serde(skip_serializing_if = "is_default")]
    pub enabled: Option<bool>,
    /// Runs only when no other branch matched.
    #[serde(skip_serializing_if = "is_default")]
    pub fallback: bool,
    /// Only requests to the endpoints of these names.
    #[serde(skip_serializing_if = "is_default")]
    pub endpoint: Many<String>,
    /// Only requests that miss in these ways, which no other branch sees.
    #[serde(skip_serializing_if = "is_default")]
    pub handles: Many<Miss>,
    #[serde(rename = "match", skip_serializing_if = "is_default")]
    pub match_: Match,
    /// Absent: every event.
    #[serde(skip_serializing_if = "is_default")]
    pub when: Many<Condition>,
    #[serde(skip_serializing_if = "is_default")]
    pub transform: Option<Transform>,
    pub to: Many<Destination>,
    /// Answers the caller. Of the branches that match, the first that has this does.
    #[serde(skip_serializing_if = "is_default")]
    pub respond: Option<Respond>,
}

impl Branch {
    pub fn name_at(&self, index: usize) -> Cow<'_, str> {
        self.name.as_deref().map_or_else(|| format!("branch-{}", index + 1).into(), Cow::from)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Match {
    #[default]
    All,
    Any,
}

/// A comparison (`path`, `op`, `value`) or a group (`all`, `any` or `not`).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Condition {
    #[serde(skip_serializing_if = "is_default")]
    pub path: Option<Path>,
    #[serde(skip_serializing_if = "is_default")]
    pub op: Option<Op>,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "present")]
    pub value: Option<Json>,
    #[serde(skip_serializing_if = "is_default")]
    pub ignore_case: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub all: Option<Many<Condition>>,
    #[serde(skip_serializing_if = "is_default")]
    pub any: Option<Many<Condition>>,
    /// Holds when these do not all hold.
    #[serde(skip_serializing_if = "is_default")]
    pub not: Option<Many<Condition>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Transform {
    /// What the result starts from: `all` of the payload (the default) or `none`.
    #[serde(skip_serializing_if = "is_default")]
    pub base: Option<Base>,
    /// `new: old`. Moves a field.
    #[serde(skip_serializing_if = "is_default")]
    pub rename: IndexMap<Path, Path>,
    /// `target: source`. Copies a field.
    #[serde(skip_serializing_if = "is_default")]
    pub map: IndexMap<Path, Path>,
    /// `target: value`. Text in the value may hold templates.
    #[serde(rename = "static", skip_serializing_if = "is_default")]
    pub static_: IndexMap<Path, Json>,
    /// `path: mask` or `path: remove`.
    #[serde(skip_serializing_if = "is_default")]
    pub redact: IndexMap<Path, Redact>,
    /// The whole body, instead of `base`, `map` and `static`.
    #[serde(skip_serializing_if = "is_default")]
    pub template: Option<String>,
    /// Of `template`, whose escaping follows from it. `application/json` unless set.
    #[serde(skip_serializing_if = "is_default")]
    pub content_type: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Base {
    All,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Redact {
    Mask,
    Remove,
}

/// A connection's name, a plain URL, or the long form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Either<String, DestinationFields>", into = "Either<String, DestinationFields>")]
pub struct Destination(pub DestinationFields);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DestinationFields {
    #[serde(skip_serializing_if = "is_default")]
    pub connection: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub url: Option<Secret>,
    /// Another route, which takes the body as a new event.
    #[serde(skip_serializing_if = "is_default")]
    pub route: Option<String>,
    /// Replaces the branch's, whose `redact` still applies.
    #[serde(skip_serializing_if = "is_default")]
    pub transform: Option<Transform>,
    /// Sends only this part of the payload, or of the transform's result. It fails if the part is missing.
    #[serde(skip_serializing_if = "is_default")]
    pub body_path: Option<Path>,
    /// Given by the deployment to a destination that has no name.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<String>,
}

impl From<Either<String, DestinationFields>> for Destination {
    fn from(form: Either<String, DestinationFields>) -> Destination {
        Destination(match form {
            Either::Long(fields) => fields,
            Either::Short(url) if url.contains(['/', ':']) => {
                DestinationFields { url: Some(url.trim().to_owned().into()), ..<_>::default() }
            }
            Either::Short(name) => DestinationFields { connection: Some(name.trim().into()), ..<_>::default() },
        })
    }
}

impl From<Destination> for Either<String, DestinationFields> {
    fn from(Destination(fields): Destination) -> Self {
        match fields {
            DestinationFields {
                connection: Some(name),
                url: None,
                route: None,
                transform: None,
                body_path: None,
                id: None,
            } => Either::Short(name),
            fields => Either::Long(fields),
        }
    }
}
