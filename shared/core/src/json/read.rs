//! Reading JSON a few levels at a time, through serde_json's raw values.

use std::{fmt, sync::Arc};

use bytes::Bytes;
use bytestring::ByteString;
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{Json, Members, Unread};

/// Objects within objects are split in the same pass, this deep. Rules mostly read paths like `data.object.id`, and
/// each later pass reads the same bytes again.
const LEVELS_AT_ONCE: u8 = 3;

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
        false => {
            let members = &mut Vec::with_capacity(16);
            Level { document: text, members, end: &mut 0, depth: 1 }.deserialize(&mut reader)?
        }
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

struct Level<'a> {
    document: &'a ByteString,
    /// Of the objects that are being read, so that each ends in an allocation of its own size.
    members: &'a mut Members,
    /// Of the last thing read.
    end: &'a mut usize,
    depth: u8,
}

impl Level<'_> {
    fn take(&mut self, raw: &RawValue) -> Json {
        *self.end = raw.get().as_ptr().addr() - self.document.as_ptr().addr() + raw.get().len();
        slice(self.document, raw)
    }

    /// The place of the next byte that is not a space or a colon.
    fn next_token(&self) -> usize {
        let rest = self.document.as_bytes()[*self.end..].iter();
        *self.end + rest.take_while(|byte| byte.is_ascii_whitespace() || **byte == b':').count()
    }
}

impl<'de> DeserializeSeed<'de> for Level<'_> {
    type Value = Json;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Json, D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Level<'_> {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Json, A::Error> {
        let mut items = Vec::new();
        while let Some(raw) = list.next_element()? {
            items.push(slice(self.document, raw));
        }
        Ok(Json::Array(Arc::new(items)))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Json, A::Error> {
        let first = self.members.len();
        while let Some(key) = map.next_key()? {
            let key = match self.take(key) {
                Json::String(key) => key,
                escaped => escaped.as_str().unwrap_or_default().into(),
            };
            let start = self.next_token();
            let value = if self.depth < LEVELS_AT_ONCE && self.document.as_bytes().get(start) == Some(&b'{') {
                *self.end = start + 1;
                let inner =
                    Level { document: self.document, members: self.members, end: self.end, depth: self.depth + 1 };
                let opened = map.next_value_seed(inner)?.into();
                *self.end = self.next_token() + 1;
                Json::Unread(Arc::new(Unread {
                    text: self.document.slice_ref(&self.document[start..*self.end]),
                    opened,
                }))
            } else {
                self.take(map.next_value()?)
            };
            self.members.push((key, value));
        }
        Ok(Json::Object(Arc::new(self.members.drain(first..).collect())))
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
