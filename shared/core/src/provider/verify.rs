//! Checking a request's signature, and saying why it failed.

use std::{borrow::Cow, time::Duration};

use super::{
    Algorithm, Provider, Request, Scheme,
    scheme::{Signed, field},
};
use crate::{json::Json, path, time::Time};

/// Bounds the work that one header can ask for.
const MOST_SIGNATURES: usize = 32;

/// Why a request failed, from the least to the most that it got right. For the flow log, never for the sender.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Denial {
    #[error("{0} is missing")]
    Missing(String),
    #[error("{0} holds no signature in the provider's form")]
    Malformed(String),
    #[error("the signed timestamp is missing or unreadable")]
    NoTimestamp,
    #[error("no secret matches the signature")]
    NoMatch,
    #[error("the signature is right, but its timestamp is {seconds} seconds {direction} and the window is {window}")]
    OutsideWindow { seconds: u64, direction: &'static str, window: String },
}

impl Scheme {
    pub(super) fn place(&self) -> String {
        match &self.field {
            Some(path) => format!("the field `{path}`"),
            None => format!("the header {}", self.header.iter().take(2).cloned().collect::<Vec<_>>().join(" or ")),
        }
    }

    fn entries<'a>(&'a self, request: &'a Request, item: Option<&Json>) -> Vec<Cow<'a, str>> {
        if let Some(path) = &self.field {
            return Vec::from_iter(field(item.unwrap_or_else(|| &request.payload().value), path).map(Cow::from));
        }
        let ours = |(name, _): &(&str, &str)| self.header.iter().any(|header| header.eq_ignore_ascii_case(name));
        let values = request.headers.iter().filter(ours).map(|(_, value)| value);
        let entries = values.flat_map(|value| match &self.separator {
            Some(separator) => value.split(separator.as_str()).take(MOST_SIGNATURES).collect(),
            None => vec![value],
        });
        entries.take(MOST_SIGNATURES).map(|entry| entry.trim().into()).collect()
    }

    pub(super) fn decode(&self, entry: &str) -> Option<Vec<u8>> {
        let (prefix, signature) = entry.split_at_checked(self.prefix.len())?;
        let signature = prefix.eq_ignore_ascii_case(&self.prefix).then_some(signature.trim_start())?;
        self.encoding().decode(signature).filter(|bytes| !bytes.is_empty())
    }

    pub(super) fn verify(
        &self,
        request: &Request,
        keys: &[Vec<u8>],
        now: Time,
        window: Option<Duration>,
    ) -> Result<(), Denial> {
        let Some(each) = &self.each else { return self.verify_item(request, None, keys, now, window) };
        let mut verdict = Err(Denial::Missing(self.place()));
        path::any(&request.payload().value, &each.steps, path::Lists::Exact, &mut |item| {
            verdict = self.verify_item(request, Some(item), keys, now, window);
            verdict.is_err()
        });
        verdict?;
        // An item that the path does not reach would pass unsigned.
        let wildcard = each.steps.iter().position(|step| *step == path::Step::Each).map_or(0, |at| at + 1);
        let count =
            |steps| path::get(&request.payload().value, steps, path::Lists::Exact).map(|all| all.children().count());
        if wildcard == 0 || count(&each.steps[..wildcard]) == count(&each.steps) {
            Ok(())
        } else {
            Err(Denial::Missing(self.place()))
        }
    }

    fn verify_item(
        &self,
        request: &Request,
        item: Option<&Json>,
        keys: &[Vec<u8>],
        now: Time,
        window: Option<Duration>,
    ) -> Result<(), Denial> {
        let entries = self.entries(request, item);
        if entries.is_empty() {
            return Err(Denial::Missing(self.place()));
        }
        let presented: Vec<_> = entries.iter().filter_map(|entry| self.decode(entry)).collect();
        if presented.is_empty() {
            return Err(Denial::Malformed(self.place()));
        }
        let timestamp = self.timestamp.as_ref().map(|time| match (&time.header, &time.prefix, &time.field) {
            (Some(header), ..) => request.header(header).map(str::to_owned),
            (_, Some(prefix), _) => {
                entries.iter().find_map(|entry| entry.strip_prefix(prefix.as_str())).map(str::to_owned)
            }
            (.., path) => field(item.unwrap_or_else(|| &request.payload().value), path.as_ref()?),
        });
        let timestamp = timestamp.unwrap_or(Some(String::new())).ok_or(Denial::NoTimestamp)?;
        let passes = |url: &str| {
            self.content(request, Signed { url, timestamp: &timestamp, item }).is_some_and(|content| {
                let content: Vec<&[u8]> = content.iter().map(|piece| &**piece).collect();
                keys.iter().any(|key| self.algorithm.verify(key, &content, &presented))
            })
        };
        if !(passes(&request.url) || (self.signs_url() && other_spellings(&request.url).iter().any(|url| passes(url))))
        {
            return Err(Denial::NoMatch);
        }
        self.check_window(&timestamp, now, window)
    }

    fn check_window(&self, timestamp: &str, now: Time, window: Option<Duration>) -> Result<(), Denial> {
        let Some(time) = &self.timestamp else { return Ok(()) };
        let Some(window) = window.or(time.window.map(|span| span.0)) else { return Ok(()) };
        let signed = time.format.read(timestamp).ok_or(Denial::NoTimestamp)?;
        let (distance, direction) = match signed <= now {
            true => (now.since(signed), "old"),
            false if time.past_only => return Ok(()),
            false => (signed.since(now), "in the future"),
        };
        // Whole seconds, as providers count them.
        if distance.as_secs() <= window.as_secs() {
            return Ok(());
        }
        Err(Denial::OutsideWindow {
            seconds: distance.as_secs(),
            direction,
            window: crate::time::Span(window).to_string(),
        })
    }
}

/// The same URL as some providers sign it: Twilio with or without the port, HubSpot with some escapes decoded.
fn other_spellings(url: &str) -> Vec<String> {
    let mut spellings = Vec::new();
    if let Some((scheme, rest)) = url.split_once("://") {
        let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        spellings.push(match authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()) {
            Some((host, _)) => format!("{scheme}://{host}{tail}"),
            None => format!("{scheme}://{authority}:{}{tail}", if scheme == "http" { 80 } else { 443 }),
        });
    }
    let decode = |url: String, c: char| url.replace(&format!("%{:02X}", c as u8), &c.to_string());
    spellings.extend(url.contains('%').then(|| ":/?@!$'()*,;".chars().fold(url.to_owned(), decode)));
    spellings
}

impl Provider {
    /// The presets whose signature header the request has, if this provider's is missing.
    pub(super) fn lookalikes(&self, request: &Request) -> Vec<&'static str> {
        let present = |scheme: &Scheme| {
            let distinctive = scheme.algorithm != Algorithm::Token
                || !scheme.prefix.is_empty()
                || scheme.header[..] != ["authorization"];
            distinctive
                && scheme.field.is_none()
                && scheme.entries(request, None).iter().any(|entry| scheme.decode(entry).is_some())
        };
        let others = Provider::presets().filter(|other| other.name != self.name && other.signature.iter().any(present));
        others.map(|other| other.name.as_str()).take(3).collect()
    }
}
