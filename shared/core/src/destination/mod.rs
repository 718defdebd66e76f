//! From a planned delivery and a connection to the request that goes out.

mod chat;
mod check;
mod mail;
mod preview;

use std::sync::Arc;

use base64::{Engine as _, engine::general_purpose::STANDARD as BASE64};
use bytes::Bytes;
pub use chat::Chat;
use compact_str::ToCompactString;
pub use preview::{Preview, mask_url, shown_body};

use crate::{
    config::{Auth, Connection, OAuth2, Secret},
    headers::{Headers, VIA},
    limits,
    path::Root,
    provider::{Provider, Request},
    rules::Content,
    template::{Escape, Template},
    time::Time,
};

const USER_AGENT: &str = concat!("Hookweir/", env!("CARGO_PKG_VERSION"));

pub struct Outgoing {
    pub method: String,
    /// For the AWS kinds, the ARN.
    pub url: String,
    pub headers: Headers,
    pub body: Bytes,
}

/// A connection, compiled.
pub struct Endpoint {
    pub connection: Connection,
    url: Template,
    headers: Vec<(String, Template)>,
    signer: Option<Arc<Provider>>,
}

impl Endpoint {
    /// `connection` must hold its secrets as text.
    pub fn new(mut connection: Connection) -> Result<Endpoint, String> {
        connection.secrets_mut().into_iter().try_for_each(|(_, secret)| secret.expose().map(drop))?;
        let address = connection.url.as_ref().and_then(Secret::text).or(connection.arn.as_deref()).unwrap_or_default();
        if connection.url.is_some() {
            check::url(address, connection.kind)?;
        }
        let headers = connection
            .headers
            .iter()
            .map(|(name, value)| Ok((name.to_lowercase(), Template::compile(value.expose()?)?)));
        let signer = connection.secret.as_ref().map(|_| check::signer(&connection)).transpose()?;
        Ok(Endpoint {
            url: Template::compile(address)?,
            headers: headers.collect::<Result<_, String>>()?,
            signer,
            connection,
        })
    }

    /// The request for one attempt, lacking only an OAuth2 token.
    pub fn request(&self, content: &Content, webhook_id: &str, now: Time) -> Result<Outgoing, String> {
        let record = &content.event.record;
        let url = self.url.render(&content.event, Escape::Url, None)?;
        if url.len() > limits::URL_BYTES {
            return Err("the URL is over 8 KB".into());
        }
        if let Some(email) = &self.connection.email {
            return email.request(url, content, webhook_id);
        }
        let mut headers = Headers(Vec::with_capacity(content.headers.0.len() + self.headers.len() + 8));
        headers.0.extend_from_slice(&content.headers.0);
        headers.set(VIA, record.via());
        headers.set("user-agent", USER_AGENT);
        headers.set("hookweir-event-id", record.id.to_string());
        headers.set("webhook-id", webhook_id);
        headers.set("webhook-timestamp", now.seconds().to_compact_string());
        if let Some(event_type) =
            self.connection.arn.as_ref().and_then(|_| content.event.root(Root::Event).get("type")?.as_str())
        {
            headers.set("hookweir-event-type", event_type);
        }
        for (name, template) in &self.headers {
            let value = template.render(&content.event, Escape::Header, None)?;
            if value.len() > limits::HEADER_VALUE_BYTES {
                return Err(format!("the header {name} is over 8 KB"));
            }
            headers.set(name, value.trim());
        }
        match &self.connection.auth {
            Some(Auth::Bearer(token)) => headers.set("authorization", format!("Bearer {}", token.expose()?)),
            Some(Auth::Basic(basic)) => {
                headers.set("authorization", basic_auth(basic.username.expose()?, basic.password.expose()?))
            }
            Some(Auth::ApiKey(key)) => headers.set(key.header.as_deref().unwrap_or("x-api-key"), key.value.expose()?),
            Some(Auth::Oauth2(_)) | None => {}
        }
        let method = self.connection.method.as_deref().unwrap_or("POST").trim().to_uppercase();
        let body = if method == "GET" { Bytes::new() } else { content.body.clone() };
        let mut request = Request::new(&method, url, headers, body);
        if let (Some(signer), Some(secrets)) = (&self.signer, &self.connection.secret) {
            let secrets = secrets.iter().map(Secret::expose).collect::<Result<Vec<_>, _>>()?;
            signer.sign(&mut request, &secrets, now, webhook_id)?;
        }
        Ok(Outgoing { method, url: request.url, headers: request.headers, body: request.body })
    }
}

fn basic_auth(username: &str, password: &str) -> String {
    format!("Basic {}", BASE64.encode(format!("{username}:{password}")))
}

impl OAuth2 {
    /// The token request of RFC 6749, section 4.4.
    pub fn token_request(&self) -> Result<Outgoing, String> {
        let (id, secret) = (self.client_id.expose()?, self.client_secret.expose()?);
        let mut headers = Headers::from_iter([
            ("content-type", "application/x-www-form-urlencoded"),
            ("accept", "application/json"),
            ("user-agent", USER_AGENT),
        ]);
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("grant_type", "client_credentials");
        form.extend_pairs(self.scope.iter().map(|scope| ("scope", scope)));
        form.extend_pairs(self.audience.iter().map(|audience| ("audience", audience)));
        if self.credentials_in_body {
            form.extend_pairs([("client_id", id), ("client_secret", secret)]);
        } else {
            let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
            headers.set("authorization", basic_auth(&encode(id), &encode(secret)));
        }
        Ok(Outgoing {
            method: "POST".into(),
            url: self.token_url.expose()?.into(),
            headers,
            body: form.finish().into(),
        })
    }
}
