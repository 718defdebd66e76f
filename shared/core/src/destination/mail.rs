//! A delivery as an e-mail: its addresses and subject travel as headers, and its text as the body.

use std::str::FromStr;

use bytes::Bytes;
use email_address::EmailAddress;

use super::Outgoing;
use crate::{
    config::{Email, to_yaml},
    headers::Headers,
    json::Json,
    path::Root,
    rules::Content,
    template::{Escape, Template},
    text::shorten,
};

const MOST_RECIPIENTS: usize = 50;
/// A longer JSON body is sent as it is.
const READABLE_BYTES: usize = 256 << 10;

impl Email {
    pub(super) fn check(&self) -> Result<(), String> {
        if !(1..=MOST_RECIPIENTS).contains(&self.to.len()) {
            return Err("`to` takes 1 to 50 addresses".into());
        }
        for address in self.to.iter().chain([&self.from]) {
            if Template::is_template(address) {
                return Err("an address takes no template, so that a payload cannot choose who is mailed".into());
            }
            let name = address.trim().split_once('<').map_or("", |(name, _)| name.trim());
            if !name.starts_with('"') && name.contains([',', ';', ':', '(', ')', '@', '[', ']', '"']) {
                return Err(format!("put the name in `{address}` in double quotes"));
            }
            if address.contains(char::is_control) || EmailAddress::from_str(address.trim()).is_err() {
                return Err(format!("`{address}` is not an address; write it like ops@example.com"));
            }
        }
        self.subject.as_deref().map_or(Ok(()), |subject| Template::compile(subject).map(drop))
    }

    pub(super) fn request(&self, server: String, content: &Content, webhook_id: &str) -> Result<Outgoing, String> {
        let (event, record) = (&content.event, &content.event.record);
        let fact = |root, name| event.root(root).get(name).and_then(Json::as_str);
        let subject = match &self.subject {
            Some(subject) => Template::compile(subject)?.render(event, Escape::Header, None)?,
            None => {
                let message = record.is_system.then(|| fact(Root::Body, "message")).flatten();
                let what = message.or(fact(Root::Event, "type")).unwrap_or("new event");
                format!("[{}] {what}", event.route).replace(char::is_control, " ")
            }
        };
        // Mail programs would decode what looks like an encoded word, line breaks and all.
        let subject = subject.replace("=?", "= ?");
        let is_written = content.body != record.body;
        let plain = crate::payload::inflate(&content.headers, &content.body, crate::limits::BODY_BYTES);
        let plain = plain.map_err(|error| error.to_string())?;
        let text = std::str::from_utf8(&plain).map_err(|_| "the body is not text, so it cannot be mailed")?;
        let is_as_written = is_written && content.headers.media_type().starts_with("text/");
        let json = Json::parse(plain.clone()).ok().filter(|json| {
            !is_as_written
                && plain.len() <= READABLE_BYTES
                && json.members().is_some()
                && json.map_strings(&str::to_owned).is_ok()
        });
        // Only the config's own markup is shown as markup, never a sender's.
        let is_html = is_written && content.headers.media_type() == "text/html";
        let mut headers = Headers::from_iter([
            ("from", self.from.trim()),
            ("subject", shorten(subject.trim(), 200).as_ref()),
            ("content-type", if is_html { "text/html; charset=utf-8" } else { "text/plain; charset=utf-8" }),
            ("hookweir-event-id", &record.id.to_string()),
            ("webhook-id", webhook_id),
        ]);
        headers.0.extend(self.to.iter().map(|address| ("to".into(), address.trim().into())));
        let body = Bytes::from(json.map_or_else(|| text.to_owned(), |json| to_yaml(&json)));
        Ok(Outgoing { method: "MAIL".into(), url: server, headers, body })
    }
}
