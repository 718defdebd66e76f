//! Ids. An event's id holds its time, shard and route, so its log key and row key follow from it.

use std::{fmt, str::FromStr, sync::Arc};

use data_encoding::{Encoding, HEXLOWER};

use crate::{crypto::digest, text::text_type, time::Time};

/// In ASCII order, so that ids sort the same as text and as bytes.
static BASE32: Encoding = data_encoding_macro::new_encoding! { symbols: "0123456789abcdefghjkmnpqrstvwxyz", };

/// A partition takes 1,000 writes a second and an event makes two, so this allows an account 16,000 events a second.
pub const SHARDS: u8 = 32;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AccountId(Arc<str>);
text_type!(AccountId, "an account id: lower-case letters, digits and hyphens");

impl Default for AccountId {
    fn default() -> AccountId {
        AccountId("default".into())
    }
}

impl AccountId {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for AccountId {
    type Err = String;
    fn from_str(text: &str) -> Result<AccountId, String> {
        let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        if (1..=40).contains(&text.len()) && text.bytes().all(allowed) {
            return Ok(AccountId(text.into()));
        }
        Err("an account id has 1 to 40 lower-case letters, digits and hyphens".into())
    }
}

impl fmt::Display for AccountId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The default, all zeros, stands for "no route".
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RouteId(pub [u8; 7]);
text_type!(RouteId, "a route id: 14 hex digits");

impl FromStr for RouteId {
    type Err = String;
    fn from_str(text: &str) -> Result<RouteId, String> {
        decode(&HEXLOWER, text).map(RouteId).ok_or_else(|| "a route id has 14 hex digits".into())
    }
}

impl fmt::Display for RouteId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HEXLOWER.encode_mut_str(&self.0, &mut [0; 14]))
    }
}

/// Six bytes of time, two of sequence within the millisecond, five random, and the route's seven.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventId(pub [u8; 20]);
text_type!(EventId, "an event id: evt_ and 32 characters");

impl EventId {
    pub const MIN: EventId = EventId([0; 20]);
    pub const MAX: EventId = EventId([0xff; 20]);

    pub fn new(time: Time, sequence: u16, random: u64, route: RouteId) -> EventId {
        let mut bytes = [0; 20];
        bytes[..6].copy_from_slice(&time.millis().to_be_bytes()[2..]);
        bytes[6..8].copy_from_slice(&sequence.to_be_bytes());
        bytes[8..13].copy_from_slice(&random.to_be_bytes()[3..]);
        bytes[13..].copy_from_slice(&route.0);
        EventId(bytes)
    }

    /// Sorts before every event of that time or later.
    pub fn first_at(time: Time) -> EventId {
        EventId::new(time, 0, 0, RouteId::default())
    }

    /// The id of the `index`th event that this one gives rise to. Siblings sort by index.
    pub fn derive(self, purpose: &str, index: u32, route: RouteId) -> EventId {
        let [a, b, c, d, e, ..] = digest(&[&self.0, purpose.as_bytes()]);
        let base = u64::from_be_bytes([0, 0, 0, a >> 1, b, c, d, e]);
        EventId::new(self.time(), u16::from_be_bytes([self.0[6], self.0[7]]), base + u64::from(index), route)
    }

    pub fn time(self) -> Time {
        let [a, b, c, d, e, f, ..] = self.0;
        Time::from_millis(i64::from_be_bytes([0, 0, a, b, c, d, e, f]))
    }

    pub fn route(self) -> RouteId {
        let [.., a, b, c, d, e, f, g] = self.0;
        RouteId([a, b, c, d, e, f, g])
    }

    pub fn shard(self) -> u8 {
        self.0[12] % SHARDS
    }

    /// The `webhook-id` of one delivery: the same on every attempt.
    pub fn webhook_id(self, branch: u16, destination: u16) -> String {
        let hash = digest(&[&self.0, &branch.to_be_bytes(), &destination.to_be_bytes()]);
        format!("msg_{}", BASE32.encode(&hash[..15]))
    }
}

impl FromStr for EventId {
    type Err = String;
    fn from_str(text: &str) -> Result<EventId, String> {
        let bytes = text.strip_prefix("evt_").and_then(|text| decode(&BASE32, text));
        bytes.map(EventId).ok_or_else(|| "an event id is `evt_` and 32 characters".into())
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = [b'_'; 36];
        text[..3].copy_from_slice(b"evt");
        BASE32.encode_mut(&self.0, &mut text[4..]);
        f.write_str(std::str::from_utf8(&text).map_err(|_| fmt::Error)?)
    }
}

fn decode<const N: usize>(encoding: &Encoding, text: &str) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    (text.len() == encoding.encode_len(N) && encoding.decode_mut(text.as_bytes(), &mut bytes).is_ok()).then_some(bytes)
}
