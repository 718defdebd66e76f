//! A request as it may be shown: what the config wrote is masked, and what the event supplied is visible.

use std::collections::BTreeMap;

use base64::{Engine as _, engine::general_purpose::STANDARD as BASE64};
use serde::{Deserialize, Serialize};

use super::Endpoint;
use crate::{
    config::{Auth, Secret},
    rules::Content,
    template::{Escape, Piece, Template},
    time::Time,
};

const MASK: &str = "***";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Preview {
    pub method: String,
    pub url: String,
    pub headers: BTreeMap<String, String>,
}

/// The scheme, host and port. The rest of a webhook URL is often its only credential.
pub fn mask_url(text: &str) -> String {
    let origin =
        |url: &url::Url| format!("{}://{}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterPort]);
    url::Url::parse(text)
        .ok()
        .filter(url::Url::has_host)
        .map_or_else(|| MASK.into(), |url| format!("{}/{MASK}", origin(&url)))
}

/// A body as text, and also as base64 if the text is not exact.
pub fn shown_body(body: &[u8]) -> (String, Option<String>) {
    (String::from_utf8_lossy(body).into_owned(), std::str::from_utf8(body).is_err().then(|| BASE64.encode(body)))
}

fn masked(template: &Template, content: &Content, escape: Escape) -> Result<String, String> {
    let pieces = template.pieces(&content.event)?.into_iter();
    let hidden = pieces.map(|piece| match piece {
        Piece::Text(text) => {
            Piece::Text(if text.contains('?') && escape == Escape::Url { "***?***" } else { MASK }.into())
        }
        value => value,
    });
    escape.join(hidden.collect(), None)
}

impl Endpoint {
    pub fn preview(&self, content: &Content, webhook_id: &str, at: Time, reveal: bool) -> Result<Preview, String> {
        let mut request = self.request(content, webhook_id, at)?;
        if let Some(Auth::Oauth2(_)) = self.connection.auth {
            request.headers.set("authorization", "Bearer (from the token endpoint)");
        }
        if !reveal {
            if let Some(url) = self.connection.url.as_ref().and_then(Secret::text) {
                let rest = masked(&self.url, content, Escape::Url)?;
                request.url =
                    mask_url(&request.url) + if Template::is_template(url) { rest.trim_start_matches('*') } else { "" };
            }
            for (name, template) in &self.headers {
                request.headers.set(name, masked(template, content, Escape::Header)?);
            }
            let key_header = if let Some(Auth::ApiKey(key)) = &self.connection.auth {
                key.header.as_deref().or(Some("x-api-key"))
            } else {
                None
            };
            for (name, value) in &mut request.headers.0 {
                let is_signature = self.signer.as_ref().is_some_and(|signer| signer.proves_with(name));
                if is_signature
                    || name == "authorization"
                    || key_header.is_some_and(|key| key.eq_ignore_ascii_case(name))
                {
                    *value = MASK.into();
                }
            }
        }
        let recipients = request.headers.all("to").collect::<Vec<_>>().join(", ");
        if self.connection.email.is_some() {
            request.headers.set("to", recipients);
        }
        Ok(Preview {
            method: request.method,
            url: request.url,
            headers: request.headers.iter().map(|(name, value)| (name.into(), value.into())).collect(),
        })
    }
}
