//! Request headers as they are stored: lower-case names, text values, in order.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

/// Lists the routes that an event has passed through, so that none feeds itself.
pub const VIA: &str = "hookweir-via";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Headers(pub Vec<(CompactString, CompactString)>);

impl Headers {
    /// The last value, as gateways that keep one also take the last.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.iter().filter(move |(key, _)| *key == name).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn set(&mut self, name: &str, value: impl Into<CompactString>) {
        self.0.retain(|(key, _)| !key.eq_ignore_ascii_case(name));
        self.0.push((lower(name), value.into()));
    }

    /// The content type without its parameters, in lower case.
    pub fn media_type(&self) -> String {
        media_type(self.get("content-type").unwrap_or_default())
    }
}

fn lower(name: &str) -> CompactString {
    let mut name = CompactString::new(name);
    name.make_ascii_lowercase();
    name
}

pub fn media_type(content_type: &str) -> String {
    content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

impl<N: AsRef<str>, V: Into<CompactString>> FromIterator<(N, V)> for Headers {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Headers {
        Headers(pairs.into_iter().map(|(name, value)| (lower(name.as_ref()), value.into())).collect())
    }
}

impl From<&http::HeaderMap> for Headers {
    fn from(map: &http::HeaderMap) -> Headers {
        map.iter().map(|(name, value)| (name, String::from_utf8_lossy(value.as_bytes()))).collect()
    }
}

/// Whether a header or query parameter is named as credentials are. Those are never stored or forwarded.
pub fn is_credential(name: &str) -> bool {
    // Most requests bring these, and searching each for ten words shows in a profile.
    if matches!(name, "host" | "content-type" | "content-length" | "user-agent" | "accept" | "accept-encoding") {
        return false;
    }
    const WORDS: [&str; 10] =
        ["authorization", "cookie", "secret", "token", "password", "api-key", "apikey", "api_key", "jwt", "credential"];
    let named =
        WORDS.iter().any(|word| name.contains(word)) || name.ends_with("auth") || name.starts_with("x-amzn-oidc");
    named && !name.contains("idempotency")
}

/// Whether a header describes one connection, and so belongs to whoever makes that connection.
pub fn is_transport(name: &str) -> bool {
    const NAMES: [&str; 9] = [
        "host",
        "content-length",
        "connection",
        "keep-alive",
        "transfer-encoding",
        "te",
        "trailer",
        "upgrade",
        "expect",
    ];
    NAMES.contains(&name)
}

/// A query without the parameters that are named as credentials are.
pub fn safe_query(query: &str) -> String {
    let is_safe =
        |pair: &&str| form_urlencoded::parse(pair.as_bytes()).all(|(name, _)| !is_credential(&name.to_lowercase()));
    query.split('&').filter(is_safe).collect::<Vec<_>>().join("&")
}

pub fn is_valid_name(name: &str) -> bool {
    http::HeaderName::try_from(name).is_ok()
}
