//! A YAML tree that remembers lines and how each scalar was written, and that config types deserialize from.
//!
//! Going through a tree lets the reader drop a faulty node and read on, and keeps `007` or `1.10` as written.

use std::{cell::Cell, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{
        self, DeserializeSeed, Error as _, IntoDeserializer, MapAccess, SeqAccess, Unexpected, Visitor,
        value::MapAccessDeserializer,
    },
};
use serde_saphyr::Spanned;

use super::Place;
use crate::{json::Json, text::suggestion};

#[derive(Debug)]
pub(super) struct Node {
    /// Its key or index in its parent.
    pub(super) name: String,
    pub(super) line: u64,
    pub(super) dropped: Cell<bool>,
    shape: Shape,
    pub(super) children: Vec<Node>,
}

#[derive(Debug)]
enum Shape {
    Null,
    Bool(bool),
    /// As written, and as a JSON number.
    Number(String, String),
    Text(String),
    List,
    Map,
}

/// What serde-saphyr yields, with anchors and merges resolved.
enum Parsed {
    Scalar(Shape),
    List(Vec<Spanned<Parsed>>),
    Map(Vec<(Spanned<String>, Spanned<Parsed>)>),
}

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Parsed, D::Error> {
        struct Any;
        macro_rules! scalars {
            ($($method:ident($value:ident: $kind:ty) => $shape:expr,)*) => {
                $(fn $method<E>(self, $value: $kind) -> Result<Parsed, E> { Ok(Parsed::Scalar($shape)) })*
            };
        }
        impl<'de> Visitor<'de> for Any {
            type Value = Parsed;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("plain YAML")
            }

            scalars! {
                visit_bool(value: bool) => Shape::Bool(value),
                visit_i64(value: i64) => Shape::Number(String::new(), value.to_string()),
                visit_u64(value: u64) => Shape::Number(String::new(), value.to_string()),
                visit_i128(value: i128) => Shape::Number(String::new(), value.to_string()),
                visit_u128(value: u128) => Shape::Number(String::new(), value.to_string()),
                visit_f64(value: f64) => Shape::Number(String::new(), value.to_string()),
                visit_str(value: &str) => Shape::Text(value.to_owned()),
            }

            fn visit_unit<E>(self) -> Result<Parsed, E> {
                Ok(Parsed::Scalar(Shape::Null))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Parsed, A::Error> {
                std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Parsed::List)
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Parsed, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Parsed::Map)
            }
        }
        deserializer.deserialize_any(Any)
    }
}

impl Node {
    pub(super) fn parse(text: &str) -> Result<Node, Box<serde_saphyr::Error>> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let options = serde_saphyr::options! {
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            reject_unsupported_tags: true,
            // A snippet would print the secrets on the lines around the error.
            with_snippet: false,
            budget: serde_saphyr::budget! { max_nodes: 3_000_000, max_events: 6_000_000, enforce_alias_anchor_ratio: false },
        };
        let root: Spanned<Parsed> = serde_saphyr::from_str_with_options(text, options)?;
        Ok(Node::new(String::new(), 1, root, text))
    }

    fn new(name: String, line: u64, parsed: Spanned<Parsed>, source: &str) -> Node {
        let (shape, children) = match parsed.value {
            Parsed::Scalar(Shape::Number(_, value)) => {
                let span = parsed.defined.span();
                let range = span.byte_offset().zip(span.byte_len()).map(|(at, len)| at as usize..(at + len) as usize);
                let written = range.and_then(|range| source.get(range)).unwrap_or(&value).to_owned();
                let is_json = serde_json::from_str::<&serde_json::value::RawValue>(&written).is_ok();
                (Shape::Number(written.clone(), if is_json { written } else { value }), Vec::new())
            }
            Parsed::Scalar(shape) => (shape, Vec::new()),
            Parsed::List(items) => {
                let item = |(index, item): (usize, Spanned<Parsed>)| {
                    Node::new(index.to_string(), item.referenced.line(), item, source)
                };
                (Shape::List, items.into_iter().enumerate().map(item).collect())
            }
            Parsed::Map(entries) => {
                let entry =
                    |(key, value): (Spanned<String>, _)| Node::new(key.value, key.referenced.line(), value, source);
                (Shape::Map, entries.into_iter().map(entry).collect())
            }
        };
        Node { name, line, dropped: Cell::new(false), shape, children }
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self.shape, Shape::Null)
    }

    pub(super) fn is_list(&self) -> bool {
        matches!(self.shape, Shape::List)
    }

    pub(super) fn kept(&self) -> impl Iterator<Item = &Node> {
        self.children.iter().filter(|child| !child.dropped.get())
    }

    fn to_json(&self) -> Json {
        match &self.shape {
            Shape::Null => Json::Null,
            Shape::Bool(value) => Json::Bool(*value),
            Shape::Number(_, json) => Json::Number(json.as_str().into()),
            Shape::Text(text) => text.as_str().into(),
            Shape::List => Json::array(self.kept().map(Node::to_json)),
            Shape::Map => Json::object(self.kept().map(|child| (child.name.as_str(), child.to_json()))),
        }
    }

    fn entries(&self) -> Entries<'_> {
        Entries { rest: self.children.iter(), current: None }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Mistake {
    pub(super) place: Place,
    pub(super) message: String,
    /// For a word that is nothing like a known one: the message without it.
    pub(super) discreet: Option<String>,
}

impl Mistake {
    fn unknown(word: &str, choices: &[&str], message: String) -> Mistake {
        let is_slip = choices.iter().any(|choice| strsim::damerau_levenshtein(&word.to_lowercase(), choice) <= 2);
        let discreet = (!is_slip).then(|| {
            format!("expected one of these keys, with a colon, a space and its value: {}", choices.join(", "))
        });
        Mistake { discreet, ..Mistake::custom(message) }
    }

    fn inside(mut self, node: &Node) -> Mistake {
        self.place.0.insert(0, node.name.clone());
        self
    }
}

impl de::Error for Mistake {
    fn custom<T: fmt::Display>(message: T) -> Mistake {
        Mistake { place: Place::default(), message: message.to_string(), discreet: None }
    }

    // Names the kind of value and never the value, which may be a secret in the wrong place.
    fn invalid_type(found: Unexpected<'_>, expected: &dyn de::Expected) -> Mistake {
        let found = match found {
            Unexpected::Map => "keys and values (quote text that starts with `{`)",
            Unexpected::Seq => "a list",
            Unexpected::Unit => "nothing",
            Unexpected::Bool(_) => "true or false",
            _ => "a single value",
        };
        let expected = match expected.to_string() {
            name if name.starts_with("struct ") || name == "a map" => "keys and values".into(),
            name if name == "a sequence" => "a list, each item starting with `- `".into(),
            name => name,
        };
        Mistake::custom(format!("expected {expected}, but found {found}"))
    }

    fn unknown_variant(word: &str, choices: &'static [&'static str]) -> Mistake {
        Mistake::unknown(
            word,
            choices,
            format!("`{word}` is not known here; {}", suggestion(word, choices.iter().copied())),
        )
    }

    fn unknown_field(key: &str, choices: &'static [&'static str]) -> Mistake {
        let fix = super::reader::home_of(key).unwrap_or_else(|| suggestion(key, choices.iter().copied()));
        Mistake::unknown(key, choices, format!("`{key}` is not a key here; {fix}"))
    }

    fn missing_field(key: &'static str) -> Mistake {
        Mistake::custom(format!("`{key}` is missing"))
    }
}

struct Entries<'a> {
    rest: std::slice::Iter<'a, Node>,
    current: Option<&'a Node>,
}

impl<'a> Entries<'a> {
    fn advance(&mut self) -> Option<&'a Node> {
        self.current = self.rest.find(|node| !node.dropped.get());
        self.current
    }
}

impl<'de> SeqAccess<'de> for Entries<'_> {
    type Error = Mistake;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Mistake> {
        self.advance().map(|node| seed.deserialize(node).map_err(|mistake| mistake.inside(node))).transpose()
    }
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = Mistake;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Mistake> {
        let read =
            |node: &Node| seed.deserialize(node.name.trim().into_deserializer()).map_err(|m: Mistake| m.inside(node));
        self.advance().map(read).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Mistake> {
        let node = self.current.ok_or_else(|| Mistake::custom("a value has no key"))?;
        seed.deserialize(node).map_err(|mistake| mistake.inside(node))
    }
}

impl<'de> Deserializer<'de> for &Node {
    type Error = Mistake;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match &self.shape {
            Shape::Null => visitor.visit_unit(),
            Shape::Bool(value) => visitor.visit_bool(*value),
            Shape::Number(text, _) | Shape::Text(text) => visitor.visit_str(text),
            Shape::List => visitor.visit_seq(self.entries()),
            Shape::Map => {
                let mut entries = self.entries();
                let value = visitor.visit_map(&mut entries)?;
                // A choice, such as a secret's reference, reads one key. A second must not pass in silence.
                entries
                    .advance()
                    .map_or(Ok(value), |extra| Err(Mistake::custom("give only one key here").inside(extra)))
            }
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        if matches!(self.shape, Shape::Null) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_u16<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        self.deserialize_u32(visitor)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        let number = self.to_json().scalar().and_then(|text| text.trim().parse().ok());
        visitor.visit_u32(number.ok_or_else(|| Mistake::custom("expected a whole number, such as 5"))?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        let value = self.to_json().scalar().and_then(|text| text.trim().to_lowercase().parse().ok());
        visitor.visit_bool(value.ok_or_else(|| Mistake::custom("expected `true` or `false`"))?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        if matches!(self.shape, Shape::Null) {
            visitor.visit_seq(self.entries())
        } else {
            self.deserialize_any(visitor)
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match self.shape {
            Shape::Null => visitor.visit_map(self.entries()),
            Shape::List => Err(Mistake::invalid_type(Unexpected::Seq, &visitor)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Mistake> {
        self.deserialize_map(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &str, visitor: V) -> Result<V::Value, Mistake> {
        if name == Json::LITERAL {
            visitor.visit_str(&self.to_json().to_json())
        } else {
            visitor.visit_newtype_struct(self)
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, choices: &[&str], visitor: V) -> Result<V::Value, Mistake> {
        match &self.shape {
            Shape::Text(word) => visitor.visit_enum(word.trim().to_lowercase().into_deserializer()),
            Shape::Map if self.kept().count() == 1 => visitor.visit_enum(MapAccessDeserializer::new(self.entries())),
            _ => Err(Mistake::custom(format!("expected one of: {}", choices.join(", ")))),
        }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u64 f32 f64 char str string bytes byte_buf unit unit_struct tuple tuple_struct identifier
        ignored_any
    }
}
