//! Joining a template's pieces, with each value escaped for its place.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Piece;
use crate::{
    destination::Chat,
    headers::media_type,
    json::{Json, StringTracker},
    limits,
};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Escape {
    Json,
    Form,
    Xml,
    Text,
    Header,
    Url,
}

impl Escape {
    pub fn for_content_type(content_type: &str) -> Escape {
        match media_type(content_type) {
            kind if kind.ends_with("json") => Escape::Json,
            kind if kind.ends_with("xml") || kind.ends_with("html") => Escape::Xml,
            kind if kind == "application/x-www-form-urlencoded" => Escape::Form,
            _ => Escape::Text,
        }
    }

    pub(crate) fn join(self, pieces: Vec<Piece<'_>>, chat: Option<Chat>) -> Result<String, String> {
        let (mut out, mut json) = (String::new(), StringTracker::default());
        for piece in pieces {
            let (value, as_json, is_encoded) = match piece {
                Piece::Text(text) => {
                    text.bytes().for_each(|byte| json.pass(byte));
                    out.push_str(&text);
                    continue;
                }
                Piece::Value(value) => (value, false, false),
                Piece::Json(value) => (value, true, false),
                Piece::Encoded(value) => (value, false, true),
            };
            let value = Chat::neutralise(chat, value)?;
            let bare_json = self == Escape::Json && !json.inside;
            let text = match as_json || bare_json || (value.scalar().is_none() && !value.is_null()) {
                true => value.to_json_within(limits::OUTPUT_BYTES).ok_or(TOO_LARGE)?.into(),
                false => value.to_text(),
            };
            match self {
                Escape::Json if json.awaits_escape() => return Err("a backslash stands right before a value".into()),
                _ if bare_json || (is_encoded && self == Escape::Form) => out.push_str(&text),
                Escape::Url if is_encoded => {
                    self.push(&mut out, &percent_encoding::percent_decode_str(&text).decode_utf8_lossy())?
                }
                _ => self.push(&mut out, &text)?,
            }
            if out.len() > limits::OUTPUT_BYTES {
                return Err(TOO_LARGE.into());
            }
        }
        Ok(out)
    }

    fn push(self, out: &mut String, text: &str) -> Result<(), String> {
        match self {
            Escape::Text => out.push_str(text),
            Escape::Json => {
                let quoted = Json::quote(text);
                out.push_str(&quoted[1..quoted.len() - 1]);
            }
            // URL parsers read even an encoded `..` as a step up.
            Escape::Url if matches!(text, "." | "..") && !out.contains('?') => {
                return Err("a value in the URL's path is `.` or `..`".into());
            }
            Escape::Form | Escape::Url => out.extend(utf8_percent_encode(text, RESERVED)),
            Escape::Header => out.extend(text.chars().map(|c| if c.is_control() { ' ' } else { c })),
            Escape::Xml => {
                let allowed = |c: &char| matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..);
                out.push_str(&quick_xml::escape::escape(text.chars().filter(allowed).collect::<String>()));
            }
        }
        Ok(())
    }
}

pub(crate) const TOO_LARGE: &str = "the result is over 8 MB";
