//! Reading JSON one level at a time, through serde_json's raw values.

use std::{fmt, sync::Arc};

use bytes::Bytes;
use bytestring::ByteString;
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{Json, Unread};

impl Json {
    /// The name under which the config reader hands over a YAML value as JSON text.
    pub(crate) const LITERAL: &str = "hookweir::Json";

    pub fn parse(bytes: Bytes) -> Result<Json, String> {
        let text = ByteString::try_from(bytes).map_err(|_| "it is not UTF-8 text")?;
        let root = text.slice_ref(text.trim_matches([' ', '\t', '\r', '\n']));
        if root.starts_with(['{', '[']) {
            // Rules always look into the root, and splitting it validates all that it holds.
            let opened = read_level(&text).map_err(|error| error.to_string())?;
            return Ok(Json::Unread(Arc::new(Unread { text: root, opened: opened.into() })));
        }
        let raw: &RawValue = serde_json::from_str(&text).map_err(|error| error.to_string())?;
        Ok(slice(&text, raw))
    }
}

pub(super) fn open(text: &ByteString) -> Json {
    read_level(text).expect("unread text was validated with its document")
}

fn read_level(text: &ByteString) -> serde_json::Result<Json> {
    let mut reader = serde_json::Deserializer::from_str(text);
    let value = match text.starts_with('"') {
        true => Json::String(reader.deserialize_bytes(Text)?),
        false => reader.deserialize_any(Level(text))?,
    };
    reader.end().map(|()| value)
}

fn slice(document: &ByteString, raw: &RawValue) -> Json {
    let text = raw.get();
    match text.as_bytes()[0] {
        b'n' => Json::Null,
        b't' => Json::Bool(true),
        b'f' => Json::Bool(false),
        b'"' if !text.contains('\\') => Json::String(document.slice_ref(&text[1..text.len() - 1])),
        b'"' | b'{' | b'[' => Json::Unread(Arc::new(Unread { text: document.slice_ref(text), opened: <_>::default() })),
        _ => Json::Number(document.slice_ref(text)),
    }
}

struct Level<'a>(&'a ByteString);

impl<'de> Visitor<'de> for Level<'_> {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Json, A::Error> {
        let mut items = Vec::new();
        while let Some(raw) = list.next_element()? {
            items.push(slice(self.0, raw));
        }
        Ok(Json::Array(Arc::new(items)))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Json, A::Error> {
        let mut members = Vec::with_capacity(8);
        while let Some(key) = map.next_key()? {
            let key = match slice(self.0, key).open() {
                Json::String(key) => key.clone(),
                _ => ByteString::new(),
            };
            members.push((key, slice(self.0, map.next_value()?)));
        }
        Ok(Json::Object(Arc::new(members)))
    }
}

/// Reads a string as bytes, because that way takes the lone surrogates that JavaScript senders produce.
struct Text;

impl Visitor<'_> for Text {
    type Value = ByteString;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<ByteString, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned().into())
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Json, D::Error> {
        struct Literal;
        impl<'de> Visitor<'de> for Literal {
            type Value = Json;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("any value")
            }

            fn visit_str<E: serde::de::Error>(self, json: &str) -> Result<Json, E> {
                Json::parse(Bytes::copy_from_slice(json.as_bytes())).map_err(E::custom)
            }

            fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<Json, D::Error> {
                self.visit_str(Box::<RawValue>::deserialize(deserializer)?.get())
            }
        }
        deserializer.deserialize_newtype_struct(Json::LITERAL, Literal)
    }
}
