//! JSON that keeps every digit and the order of keys, and reads only the parts that rules ask for.
//!
//! A document is validated once. Each object or list is then split into its members the first time that something
//! looks inside it, and the members are slices of the original bytes. Clones share everything.

mod number;
mod read;
mod write;

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use bytestring::ByteString;
pub use number::Decimal;
pub(crate) use write::StringTracker;

pub type Members = Vec<(ByteString, Json)>;

#[derive(Clone, Debug, Default)]
pub enum Json {
    #[default]
    Null,
    Bool(bool),
    /// As it was written.
    Number(ByteString),
    String(ByteString),
    Array(Arc<Vec<Json>>),
    /// May repeat a key, as its source did. The last one counts.
    Object(Arc<Members>),
    /// Valid JSON that nobody has looked into. [`Json::open`] never returns this.
    Unread(Arc<Unread>),
}

#[derive(Debug)]
pub struct Unread {
    text: ByteString,
    opened: OnceLock<Json>,
}

impl Json {
    pub fn object<K: Into<ByteString>>(members: impl IntoIterator<Item = (K, Json)>) -> Json {
        Json::Object(Arc::new(members.into_iter().map(|(key, value)| (key.into(), value)).collect()))
    }

    pub fn array(items: impl IntoIterator<Item = Json>) -> Json {
        Json::Array(Arc::new(items.into_iter().collect()))
    }

    /// The value in a form that can be matched on.
    pub fn open(&self) -> &Json {
        match self {
            Json::Unread(unread) => unread.opened.get_or_init(|| read::open(&unread.text)),
            opened => opened,
        }
    }

    /// The value in a form that can be changed.
    pub fn open_mut(&mut self) -> &mut Json {
        if let Json::Unread(_) = self {
            *self = self.open().clone();
        }
        self
    }

    pub fn members(&self) -> Option<&Members> {
        if let Json::Object(members) = self.open() { Some(members) } else { None }
    }

    pub fn members_mut(&mut self) -> Option<&mut Members> {
        if let Json::Object(members) = self.open_mut() { Some(Arc::make_mut(members)) } else { None }
    }

    pub fn items(&self) -> Option<&[Json]> {
        if let Json::Array(items) = self.open() { Some(items) } else { None }
    }

    pub fn items_mut(&mut self) -> Option<&mut Vec<Json>> {
        if let Json::Array(items) = self.open_mut() { Some(Arc::make_mut(items)) } else { None }
    }

    /// The items of a list or the values of an object.
    pub fn children(&self) -> impl Iterator<Item = &Json> {
        let values = self.members().into_iter().flatten().map(|(_, value)| value);
        self.items().into_iter().flatten().chain(values)
    }

    pub fn get(&self, key: &str) -> Option<&Json> {
        self.members()?.iter().rfind(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Json> {
        self.members_mut()?.iter_mut().rfind(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// `false` only if no object within has this key, which spares a search at any depth from opening it.
    pub(crate) fn may_hold_key(&self, key: &str) -> bool {
        let Json::Unread(unread) = self else { return true };
        // An escape can spell any character, so only the common ones that cannot be in this key are ruled out.
        let may_be_escaped = || unread.text.contains("\\u") || key.contains(|c: char| c < ' ' || "\"\\/".contains(c));
        unread.text.contains(key) || may_be_escaped()
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Json::String(text) = self.open() { Some(text) } else { None }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Json::Null)
    }

    /// The text of a string, number or boolean.
    pub fn scalar(&self) -> Option<&str> {
        match self.open() {
            Json::String(text) | Json::Number(text) => Some(text),
            Json::Bool(value) => Some(if *value { "true" } else { "false" }),
            _ => None,
        }
    }

    /// How the value reads inside a sentence: null is empty, and objects and lists are JSON.
    pub fn to_text(&self) -> Cow<'_, str> {
        match self.scalar() {
            Some(text) => text.into(),
            None if self.is_null() => "".into(),
            None => self.to_json().into(),
        }
    }

    pub fn type_name(&self) -> &'static str {
        match self.open() {
            Json::Null => "null",
            Json::Bool(_) => "boolean",
            Json::Number(_) => "number",
            Json::String(_) => "string",
            Json::Array(_) => "list",
            Json::Object(_) | Json::Unread(_) => "object",
        }
    }

    /// A copy with every key and string passed through `change`.
    pub fn map_strings(&self, change: &impl Fn(&str) -> String) -> Result<Json, TooDeep> {
        fn walk(value: &Json, change: &impl Fn(&str) -> String, depth: usize) -> Result<Json, TooDeep> {
            let inner = |value| walk(value, change, TooDeep::descend(depth)?);
            Ok(match value.open() {
                Json::String(text) => change(text).into(),
                Json::Array(items) => Json::Array(Arc::new(items.iter().map(inner).collect::<Result<_, _>>()?)),
                Json::Object(members) => {
                    let members = members.iter().map(|(key, value)| Ok((change(key).into(), inner(value)?)));
                    Json::Object(Arc::new(members.collect::<Result<_, _>>()?))
                }
                other => other.clone(),
            })
        }
        walk(self, change, 0)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the payload is nested more than {} levels deep", crate::limits::NESTING_LEVELS)]
pub struct TooDeep;

impl TooDeep {
    pub(crate) fn descend(depth: usize) -> Result<usize, TooDeep> {
        if depth < crate::limits::NESTING_LEVELS { Ok(depth + 1) } else { Err(TooDeep) }
    }
}

impl From<TooDeep> for String {
    fn from(error: TooDeep) -> String {
        error.to_string()
    }
}

impl From<String> for Json {
    fn from(text: String) -> Json {
        Json::String(text.into())
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Json {
        Json::String(text.into())
    }
}

/// The same text, apart from white space. Rules compare by value instead.
impl PartialEq for Json {
    fn eq(&self, other: &Json) -> bool {
        self.to_json() == other.to_json()
    }
}
