//! Searching payloads. It is defined once, on decoded values, so a query finds the same events on every back end.

use std::sync::Arc;

use crate::{
    event::Event,
    json::Json,
    limits,
    path::{Path, Root},
    provider::Provider,
    record::Record,
};

const PROBES: u64 = 4;
const BITS_PER_WORD: usize = 14;
const MOST_QUERY_BYTES: usize = 1_000;

pub struct Query {
    /// In lower case.
    text: String,
    /// The query read as `path=value`, if it can be.
    field: Option<(Path, String)>,
}

/// The hashes of the words that a matching event must have.
#[derive(Clone, Debug, Default)]
pub struct Probe(Vec<u64>);

/// A Bloom filter of an event's words. Its bytes are stored, so the hash and the layout are part of the row's format.
#[derive(Clone, Debug, PartialEq)]
pub struct Words(pub Vec<u8>);

fn event_of(record: &Arc<Record>) -> Event {
    Event::new(record.clone(), "".into(), Arc::<Provider>::default())
}

/// The payload's values, and the headers that hold ids.
fn any_text(event: &Event, test: &mut dyn FnMut(&str) -> bool) -> bool {
    fn walk(value: &Json, depth: usize, test: &mut dyn FnMut(&str) -> bool) -> bool {
        match value.scalar() {
            Some(text) => test(text),
            None => depth < limits::NESTING_LEVELS && value.children().any(|child| walk(child, depth + 1, test)),
        }
    }
    let mut ids = event.record.headers.iter().filter(|(name, _)| name.ends_with("id") || name.ends_with("delivery"));
    let unreadable = || event.payload().value.is_null().then(|| std::str::from_utf8(&event.record.body).ok()).flatten();
    ids.any(|(_, value)| test(value)) || walk(&event.payload().value, 0, test) || unreadable().is_some_and(test)
}

fn fold(text: &str) -> String {
    if text.is_ascii() { text.to_ascii_lowercase() } else { text.chars().flat_map(char::to_lowercase).collect() }
}

/// Scripts written without spaces have no word boundaries to go by.
fn is_word(c: char) -> bool {
    c == '_' || (c.is_alphanumeric() && c < '\u{2e80}')
}

/// FNV-1a of each word, which never changes between releases.
fn word_hashes(folded: &str) -> impl Iterator<Item = u64> {
    let hash = |word: &str| {
        word.bytes()
            .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
    };
    folded.split(|c| !is_word(c)).filter(|word| !word.is_empty()).map(hash)
}

fn bits(hash: u64, bytes: usize) -> impl Iterator<Item = (usize, u8)> {
    let mixed = (hash ^ (hash >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let (start, stride) = (mixed >> 32, (mixed >> 8 & 0xff_ffff) | 1);
    (0..PROBES).map(move |probe| (start + probe * stride) as usize % (bytes * 8)).map(|bit| (bit / 8, 1 << (bit % 8)))
}

impl Words {
    pub fn of(record: &Arc<Record>, most_bytes: usize) -> Words {
        let mut hashes = Vec::new();
        any_text(&event_of(record), &mut |text| {
            hashes.extend(word_hashes(&fold(text)));
            false
        });
        hashes.sort_unstable();
        hashes.dedup();
        let mut filter = vec![0; (hashes.len() * BITS_PER_WORD / 8).clamp(16, most_bytes)];
        let bytes = filter.len();
        for (byte, bit) in hashes.into_iter().flat_map(|hash| bits(hash, bytes)) {
            filter[byte] |= bit;
        }
        Words(filter)
    }
}

impl Probe {
    pub fn may_be_in(&self, words: &[u8]) -> bool {
        words.is_empty()
            || self.0.iter().flat_map(|hash| bits(*hash, words.len())).all(|(byte, bit)| words[byte] & bit != 0)
    }
}

impl Query {
    pub fn parse(query: &str) -> Result<Query, String> {
        let query = query.trim();
        if query.is_empty() || query.len() > MOST_QUERY_BYTES {
            return Err("a search has 1 to 1,000 bytes".into());
        }
        let field =
            query.split_once('=').and_then(|(path, value)| Some((path.trim().parse().ok()?, value.trim().to_owned())));
        Ok(Query { text: fold(query), field: field.filter(|(_, value)| !value.is_empty()) })
    }

    pub fn probe(&self) -> Probe {
        match &self.field {
            // Only the payload is indexed.
            Some((path, _)) if path.root != Root::Body => Probe::default(),
            Some((_, value)) => Probe(word_hashes(&fold(value)).collect()),
            None => Probe(word_hashes(&self.text).collect()),
        }
    }

    /// Text with `=` in it, such as a URL, is also looked for as text.
    pub fn matches(&self, record: &Arc<Record>) -> bool {
        let event = event_of(record);
        let at_path = self.field.as_ref().is_some_and(|(path, wanted)| {
            let wanted = fold(wanted);
            event.any(path, |found| found.scalar().is_some_and(|text| fold(text) == wanted))
        });
        at_path || any_text(&event, &mut |text| text.len() * 3 >= self.text.len() && self.stands_whole_in(&fold(text)))
    }

    fn stands_whole_in(&self, text: &str) -> bool {
        // `ann@example.com` must not find `jo.ann@example.com`: people erase by such a search.
        let is_address = self.text.find('@').is_some_and(|at| at > 0);
        let continues = |edge: Option<char>, [next, after]: [Option<char>; 2]| {
            let joins_address = is_address && next.is_some_and(|c| ".-+".contains(c)) && after.is_some_and(is_word);
            edge.is_some_and(is_word) && (next.is_some_and(is_word) || joins_address)
        };
        text.match_indices(&self.text).any(|(at, found)| {
            let (mut before, mut after) = (text[..at].chars().rev(), text[at + found.len()..].chars());
            !continues(found.chars().next(), [before.next(), before.next()])
                && !continues(found.chars().last(), [after.next(), after.next()])
        })
    }
}
