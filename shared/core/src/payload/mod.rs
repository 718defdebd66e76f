//! What rules see of a body. JSON, forms, multipart fields and XML all become JSON values.

mod form;
mod xml;

use std::io::Read;

use bytes::Bytes;
pub use form::{group, parse_form};

use crate::{headers::Headers, json::Json, limits, path::Lists};

#[derive(Clone, Debug, PartialEq)]
pub enum Format {
    Json,
    Form,
    Multipart,
    Xml,
    Text,
    Empty,
    /// With the reason.
    Unreadable(String),
}

#[derive(Clone, Debug)]
pub struct Payload {
    pub format: Format,
    /// For text, one string. For what is empty or unreadable, null.
    pub value: Json,
}

#[derive(Debug, thiserror::Error)]
pub enum InflateError {
    #[error("the body is over {0} bytes once inflated")]
    TooLarge(usize),
    #[error("the body is not valid gzip")]
    Damaged,
}

/// The body without its gzip coding, if it has one.
pub fn inflate(headers: &Headers, body: &Bytes, limit: usize) -> Result<Bytes, InflateError> {
    let coding = headers.get("content-encoding").unwrap_or_default().trim();
    if body.is_empty() || !["gzip", "x-gzip"].iter().any(|gzip| coding.eq_ignore_ascii_case(gzip)) {
        return Ok(body.clone());
    }
    let mut plain = Vec::new();
    match flate2::read::MultiGzDecoder::new(&body[..]).take(limit as u64 + 1).read_to_end(&mut plain) {
        Ok(length) if length > limit => Err(InflateError::TooLarge(limit)),
        Ok(_) => Ok(plain.into()),
        Err(_) => Err(InflateError::Damaged),
    }
}

impl Payload {
    pub fn parse(headers: &Headers, body: &Bytes) -> Payload {
        let inflated = inflate(headers, body, limits::BODY_BYTES).map_err(|error| error.to_string());
        match inflated.and_then(|body| read(headers, body)) {
            Ok((format, value)) => Payload { format, value },
            Err(reason) => Payload { format: Format::Unreadable(reason), value: Json::Null },
        }
    }

    pub fn lists(&self) -> Lists {
        if self.format == Format::Json { Lists::Exact } else { Lists::Implied }
    }
}

fn read(headers: &Headers, mut body: Bytes) -> Result<(Format, Json), String> {
    if body.starts_with(b"\xEF\xBB\xBF") {
        body = body.slice(3..);
    }
    if body.is_empty() {
        return Ok((Format::Empty, Json::Null));
    }
    let media_type = headers.media_type();
    if media_type == "multipart/form-data" {
        let fields = form::parse_multipart(headers.get("content-type").unwrap_or_default(), body);
        return Ok((Format::Multipart, fields.map_err(|cause| format!("the body is not valid multipart: {cause}"))?));
    }
    // Senders mislabel JSON all the time (curl calls it a form), so an object or a list counts whatever the label.
    let labelled_json = media_type.ends_with("/json") || media_type.ends_with("+json");
    let is_form = media_type == "application/x-www-form-urlencoded";
    let start = body.trim_ascii_start();
    if labelled_json || start.starts_with(b"{") || start.starts_with(b"[") {
        match Json::parse(body.clone()) {
            Ok(value) => return Ok((Format::Json, value)),
            Err(cause) if labelled_json || is_form || (start.starts_with(b"{") && !media_type.starts_with("text/")) => {
                return Err(format!("the body is not valid JSON: {cause}"));
            }
            Err(_) => {}
        }
    }
    let text = std::str::from_utf8(&body).map_err(|_| "the body is binary, or text that is not UTF-8")?;
    if media_type.ends_with("/xml")
        || media_type.ends_with("+xml")
        || text.starts_with("<?xml")
        || (is_form && start.starts_with(b"<"))
    {
        return Ok((Format::Xml, xml::parse(text).map_err(|cause| format!("the body is not valid XML: {cause}"))?));
    }
    if is_form {
        let fields = parse_form(text);
        return json_in_form(&fields).map_or(Ok((Format::Form, fields)), |json| Ok((Format::Json, json?)));
    }
    Ok((Format::Text, text.into()))
}

/// GitHub's form mode and Slack's interactions send one field, `payload`, that holds JSON.
fn json_in_form(fields: &Json) -> Option<Result<Json, String>> {
    let text = fields
        .get("payload")
        .filter(|_| fields.children().count() == 1)?
        .as_str()
        .filter(|text| text.trim_start().starts_with('{'))?;
    Some(
        Json::parse(Bytes::copy_from_slice(text.as_bytes()))
            .map_err(|cause| format!("the form's `payload` is not valid JSON: {cause}")),
    )
}
