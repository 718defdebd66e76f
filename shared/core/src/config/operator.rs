//! The operators of a condition.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use crate::text::suggestion;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Test {
    Equals,
    Contains,
    Exists,
    GreaterThan,
    LessThan,
    GreaterOrEqual,
    LessOrEqual,
    InList,
    Regex,
    StartsWith,
    EndsWith,
}

/// Each test's name, and what people type for it by habit.
const TESTS: [(Test, &str, &[&str]); 11] = [
    (Test::Equals, "equals", &["=", "==", "eq", "is"]),
    (Test::Contains, "contains", &["includes", "has"]),
    (Test::Exists, "exists", &["present"]),
    (Test::GreaterThan, "greater_than", &[">", "gt"]),
    (Test::LessThan, "less_than", &["<", "lt"]),
    (Test::GreaterOrEqual, "greater_or_equal", &[">=", "gte", "ge"]),
    (Test::LessOrEqual, "less_or_equal", &["<=", "lte", "le"]),
    (Test::InList, "in_list", &["in", "one_of"]),
    (Test::Regex, "regex", &["matches", "match", "~"]),
    (Test::StartsWith, "starts_with", &["prefix"]),
    (Test::EndsWith, "ends_with", &["suffix"]),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Op {
    pub test: Test,
    pub negated: bool,
}

impl Op {
    pub fn all() -> impl Iterator<Item = Op> {
        [false, true].into_iter().flat_map(|negated| TESTS.iter().map(move |(test, ..)| Op { test: *test, negated }))
    }

    fn names() -> Vec<String> {
        Op::all().map(|op| op.to_string()).collect()
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = TESTS.iter().find(|(test, ..)| *test == self.test).map_or("", |(_, name, _)| name);
        write!(f, "{}{name}", if self.negated { "not_" } else { "" })
    }
}

impl Serialize for Op {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Op {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Op, D::Error> {
        let text = String::deserialize(deserializer)?.trim().to_lowercase();
        let (negated, word) = text.strip_prefix("not_").map_or((false, &*text), |word| (true, word));
        if let Some((test, ..)) = TESTS.iter().find(|(_, name, _)| *name == word) {
            return Ok(Op { test: *test, negated });
        }
        let fix = match TESTS.iter().find(|(.., habits)| habits.contains(&word)) {
            Some((test, ..)) => format!("did you mean `{}`?", Op { test: *test, negated }),
            None if ["!=", "ne", "neq"].contains(&word) => "did you mean `not_equals`?".into(),
            None => suggestion(&text, Op::names().iter().map(String::as_str)),
        };
        Err(D::Error::custom(format!("`{text}` is not an operator; {fix}")))
    }
}

impl schemars::JsonSchema for Op {
    fn schema_name() -> Cow<'static, str> {
        "Op".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "enum": Op::names() })
    }
}
