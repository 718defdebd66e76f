//! One way of signing a request: where the signature is, what it covers, and how it is computed.

use std::{borrow::Cow, cell::OnceCell, fmt, str::FromStr};

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Algorithm, Encoding, KeyFormat};
use crate::{
    config::Many,
    crypto::sha256_hex,
    headers::Headers,
    json::Json,
    path::{self, Lists, Path},
    payload::Payload,
    text::{is_default, text_type},
    time::{Span, Time},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Scheme {
    /// The header that holds the signature. With several, any may.
    #[serde(skip_serializing_if = "is_default")]
    pub header: Many<String>,
    /// Or the field of the body that does.
    #[serde(skip_serializing_if = "is_default")]
    pub field: Option<Path>,
    /// The items of the body that are each signed. Fields are then relative to an item.
    #[serde(skip_serializing_if = "is_default")]
    pub each: Option<Path>,
    /// What stands between the entries of a header that holds several.
    #[serde(skip_serializing_if = "is_default")]
    pub separator: Option<String>,
    /// What stands before the signature, such as `sha256=`.
    #[serde(skip_serializing_if = "is_default")]
    pub prefix: String,
    /// `{body}` unless set.
    #[serde(skip_serializing_if = "is_default")]
    pub content: Content,
    #[serde(skip_serializing_if = "is_default")]
    pub algorithm: Algorithm,
    /// Of the signature: `hex` unless set, or `text` for a token.
    #[serde(skip_serializing_if = "is_default")]
    pub encoding: Option<Encoding>,
    #[serde(skip_serializing_if = "is_default")]
    pub key: KeyFormat,
    #[serde(skip_serializing_if = "is_default")]
    pub timestamp: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Timestamp {
    /// The header that holds it.
    #[serde(skip_serializing_if = "is_default")]
    pub header: Option<String>,
    /// Or its prefix among the entries of the signature's header, such as `t=`.
    #[serde(skip_serializing_if = "is_default")]
    pub prefix: Option<String>,
    /// Or the field of the body that holds it.
    #[serde(skip_serializing_if = "is_default")]
    pub field: Option<Path>,
    #[serde(skip_serializing_if = "is_default")]
    pub format: TimeFormat,
    /// How far from now it may be. Any distance unless set.
    #[serde(skip_serializing_if = "is_default")]
    pub window: Option<Span>,
    /// The window bounds only the past.
    #[serde(skip_serializing_if = "is_default")]
    pub past_only: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TimeFormat {
    #[default]
    Seconds,
    Milliseconds,
    Rfc3339,
}

impl TimeFormat {
    pub(super) fn read(self, text: &str) -> Option<Time> {
        match self {
            TimeFormat::Seconds => text.parse().ok().map(Time::from_seconds),
            TimeFormat::Milliseconds => text.parse().ok().map(Time::from_millis),
            TimeFormat::Rfc3339 => text.parse().ok(),
        }
    }

    pub(super) fn write(self, time: Time) -> String {
        match self {
            TimeFormat::Seconds => time.seconds().to_string(),
            TimeFormat::Milliseconds => time.millis().to_string(),
            TimeFormat::Rfc3339 => time.to_string(),
        }
    }
}

/// The signed text, with placeholders in braces.
#[derive(Clone, PartialEq)]
pub struct Content {
    text: String,
    pub(super) parts: Vec<Part>,
}
text_type!(Content, "text with {body}, {timestamp}, {url}, {method}, {form}, {header.NAME} or {field.PATH}");

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Part {
    Text(String),
    Body,
    Timestamp,
    Url,
    Method,
    /// Twilio's sorted fields.
    Form,
    Header(String),
    Field(Path),
}

impl Default for Content {
    fn default() -> Content {
        Content { text: "{body}".into(), parts: vec![Part::Body] }
    }
}

impl FromStr for Content {
    type Err = String;
    fn from_str(text: &str) -> Result<Content, String> {
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some((before, after)) = rest.split_once('{') {
            let (name, after) = after.split_once('}').ok_or("a `{` is not closed")?;
            let part = match name.split_once('.').unwrap_or((name, "")) {
                ("body", "") => Part::Body,
                ("timestamp", "") => Part::Timestamp,
                ("url", "") => Part::Url,
                ("method", "") => Part::Method,
                ("form", "") => Part::Form,
                ("header", header) => Part::Header(header.to_lowercase()),
                ("field", path) => Part::Field(path.parse()?),
                _ => {
                    let known = "{body}, {timestamp}, {url}, {method}, {form}, {header.NAME} or {field.PATH}";
                    return Err(format!("`{{{name}}}` is not a placeholder; use {known}"));
                }
            };
            parts.extend([Part::Text(before.into()), part]);
            rest = after;
        }
        if parts.is_empty() {
            return Err("this covers nothing of the request; add a placeholder such as {body}".into());
        }
        parts.push(Part::Text(rest.into()));
        Ok(Content { text: text.into(), parts })
    }
}

impl fmt::Display for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A request as its signature sees it.
#[derive(Clone)]
pub struct Request {
    pub method: String,
    /// The public URL, with its query.
    pub url: String,
    pub headers: Headers,
    pub body: Bytes,
    payload: OnceCell<Payload>,
}

impl Request {
    pub fn new(method: &str, url: String, headers: Headers, body: Bytes) -> Request {
        Request { method: method.into(), url, headers, body, payload: OnceCell::new() }
    }

    pub fn payload(&self) -> &Payload {
        self.payload.get_or_init(|| Payload::parse(&self.headers, &self.body))
    }

    pub(super) fn set_body(&mut self, body: String) {
        (self.body, self.payload) = (body.into(), OnceCell::new());
    }

    pub fn query_string(&self) -> &str {
        self.url.split_once('?').map_or("", |(_, query)| query)
    }

    pub fn query(&self, name: &str) -> Option<Cow<'_, str>> {
        form_urlencoded::parse(self.query_string().as_bytes())
            .filter(|(key, _)| key == name)
            .last()
            .map(|(_, value)| value)
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().filter(|(key, _)| key.eq_ignore_ascii_case(name)).last().map(|(_, value)| value)
    }

    /// Twilio signs a form's fields in sorted order, and any other body through a hash in the URL.
    fn sorted_form(&self) -> Option<Vec<u8>> {
        if let Some(hash) = self.query("bodySHA256") {
            return hash.eq_ignore_ascii_case(&sha256_hex(&self.body)).then(Vec::new);
        }
        let fields: std::collections::BTreeSet<_> = form_urlencoded::parse(&self.body).collect();
        Some(fields.iter().flat_map(|(name, value)| name.bytes().chain(value.bytes())).collect())
    }
}

pub(super) fn field(item: &Json, path: &Path) -> Option<String> {
    path::get(item, &path.steps, Lists::Exact).map(|value| value.to_text().into_owned())
}

/// What one signature is made of, besides the request.
#[derive(Clone, Copy)]
pub(super) struct Signed<'a> {
    pub(super) url: &'a str,
    pub(super) timestamp: &'a str,
    /// With `each`, the item. Otherwise fields come from the whole payload.
    pub(super) item: Option<&'a Json>,
}

impl Scheme {
    pub(super) fn encoding(&self) -> Encoding {
        self.encoding.unwrap_or(if self.algorithm == Algorithm::Token { Encoding::Text } else { Encoding::Hex })
    }

    pub(super) fn key_of(&self, secret: &str) -> Option<Vec<u8>> {
        self.key.decode(secret).filter(|key| self.algorithm.takes_key(key))
    }

    pub(super) fn signs_url(&self) -> bool {
        self.content.parts.contains(&Part::Url)
    }

    pub(super) fn reads_url(&self) -> bool {
        self.signs_url() || self.content.parts.contains(&Part::Form)
    }

    /// The signed bytes in pieces, so that the body is never copied. `None` if the request lacks a piece.
    pub(super) fn content<'a>(&'a self, request: &'a Request, signed: Signed<'a>) -> Option<Vec<Cow<'a, [u8]>>> {
        let piece = |part: &'a Part| {
            Some(match part {
                Part::Text(text) => text.as_bytes().into(),
                Part::Body => request.body[..].into(),
                Part::Timestamp => signed.timestamp.as_bytes().into(),
                Part::Url => signed.url.as_bytes().into(),
                Part::Method => request.method.as_bytes().into(),
                Part::Form => request.sorted_form()?.into(),
                Part::Header(name) => request.headers.get(name)?.as_bytes().into(),
                Part::Field(path) => field(signed.item.unwrap_or_else(|| &request.payload().value), path)
                    .unwrap_or_default()
                    .into_bytes()
                    .into(),
            })
        };
        self.content.parts.iter().map(piece).collect()
    }

    pub(super) fn fault(&self) -> Option<&'static str> {
        let places = |time: &Timestamp| [time.header.is_some(), time.prefix.is_some(), time.field.is_some()];
        match &self.timestamp {
            _ if self.header.is_empty() == self.field.is_none() => Some("give exactly one of `header` and `field`"),
            _ if !self.header.iter().all(|name| crate::headers::is_valid_name(name)) => {
                Some("`header` is not a header's name")
            }
            _ if self.each.is_some() && self.field.is_none() => Some("`each` needs `field`"),
            _ if self.separator.as_deref() == Some("") => Some("`separator` is empty"),
            None if self.content.parts.contains(&Part::Timestamp) => {
                Some("`content` has {timestamp}, so add `timestamp`")
            }
            Some(time) if places(time).iter().filter(|given| **given).count() != 1 => {
                Some("`timestamp` needs exactly one of `header`, `prefix` and `field`")
            }
            Some(time) if time.prefix.is_some() && self.separator.is_none() => {
                Some("`timestamp.prefix` needs `separator`")
            }
            _ => None,
        }
    }
}
