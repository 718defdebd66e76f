//! Writing JSON compactly. Parts that were never changed keep their digits and escapes.

use std::borrow::Cow;

use serde::{Serialize, Serializer, ser::Error};
use serde_json::value::RawValue;

use super::Json;

impl Json {
    pub fn to_json(&self) -> String {
        self.to_json_within(usize::MAX).unwrap_or_default()
    }

    /// `None` once the text passes `limit` bytes. Shared parts can make it far larger than the value is in memory.
    pub fn to_json_within(&self, limit: usize) -> Option<String> {
        let mut out = String::with_capacity(128);
        self.write(&mut out, limit).map(|()| out)
    }

    pub fn quote(text: &str) -> String {
        serde_json::to_string(text).expect("text always serialises")
    }

    fn write(&self, out: &mut String, limit: usize) -> Option<()> {
        match self {
            Json::Null => out.push_str("null"),
            Json::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
            Json::Number(digits) => out.push_str(digits),
            Json::String(text) => write_string(out, text),
            Json::Unread(unread) => write_without_spaces(out, &unread.text),
            Json::Array(items) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    out.push_str(if index > 0 { "," } else { "" });
                    item.write(out, limit)?;
                }
                out.push(']');
            }
            Json::Object(members) => {
                out.push('{');
                for (index, (key, value)) in members.iter().enumerate() {
                    out.push_str(if index > 0 { "," } else { "" });
                    write_string(out, key);
                    out.push(':');
                    value.write(out, limit)?;
                }
                out.push('}');
            }
        }
        (out.len() <= limit).then_some(())
    }
}

fn write_string(out: &mut String, text: &str) {
    match text.bytes().any(|byte| byte < b' ' || byte == b'"' || byte == b'\\') {
        true => out.push_str(&Json::quote(text)),
        false => out.extend(["\"", text, "\""]),
    }
}

/// Follows JSON text byte by byte, to tell whether a place is inside a string.
#[derive(Default)]
pub(crate) struct StringTracker {
    pub(crate) inside: bool,
    escaped: bool,
}

impl StringTracker {
    pub(crate) fn awaits_escape(&self) -> bool {
        self.escaped
    }

    pub(crate) fn pass(&mut self, byte: u8) {
        self.inside ^= byte == b'"' && !self.escaped;
        self.escaped = byte == b'\\' && !self.escaped;
    }
}

fn write_without_spaces(out: &mut String, json: &str) {
    let (mut tracker, mut start) = (StringTracker::default(), 0);
    for (at, byte) in json.bytes().enumerate() {
        tracker.pass(byte);
        if byte <= b' ' && !tracker.inside {
            out.push_str(&json[start..at]);
            start = at + 1;
        }
    }
    out.push_str(&json[start..]);
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        RawValue::from_string(self.to_json()).map_err(S::Error::custom)?.serialize(serializer)
    }
}

impl schemars::JsonSchema for Json {
    fn schema_name() -> Cow<'static, str> {
        "Value".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        true.into()
    }
}
