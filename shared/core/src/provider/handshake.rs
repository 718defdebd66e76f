//! The requests with which providers test a URL. They are answered at ingest and are not events.
//!
//! An answer repeats only a short token without markup, and Zoom's, which is signed, is given only to a request that
//! was itself signed, for a token that cannot be a request's signed content.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Request;
use crate::{
    crypto::{hex, hmac_sha256, same_secret},
    json::Json,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Handshake {
    Slack,
    Meta,
    Zoom,
    Discord,
    Twitch,
    Dropbox,
    MicrosoftGraph,
    Okta,
    Woocommerce,
    /// A signed request whose `events` list is empty.
    EmptyBatch,
    /// A HEAD request.
    Head,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Answer {
    pub status: u16,
    pub content_type: &'static str,
    pub body: String,
}

impl Answer {
    fn text(body: &str) -> Answer {
        Answer { status: 200, content_type: "text/plain; charset=utf-8", body: body.into() }
    }

    fn json<const N: usize>(members: [(&str, Json); N]) -> Answer {
        Answer { status: 200, content_type: "application/json", body: Json::object(members).to_json() }
    }
}

type Outcome = Option<Result<Answer, String>>;

fn plain(token: &str) -> Result<&str, String> {
    let harmless = token.len() <= 2_048 && !token.contains(|c: char| c.is_control() || "<>\"'`\\".contains(c));
    if harmless { Ok(token) } else { Err("the handshake's challenge is too long or holds markup".into()) }
}

impl Handshake {
    /// The handshakes that carry no signature.
    pub(super) fn unsigned(self, request: &Request, verify_token: Option<&str>) -> Outcome {
        let get = request.method == "GET";
        let echo = |token: &str| plain(token).map(Answer::text);
        // These are a few bytes, so a large body is never parsed for them.
        let form_field =
            |name| (request.body.len() < 512).then(|| request.payload().value.get(name)?.scalar()).flatten();
        match self {
            Handshake::Meta if get && request.query("hub.mode")? == "subscribe" => {
                let presented = request.query("hub.verify_token").unwrap_or_default();
                Some(match verify_token {
                    Some(token) if same_secret(token.as_bytes(), presented.as_bytes()) => {
                        echo(&request.query("hub.challenge")?)
                    }
                    Some(_) => Err("the handshake's hub.verify_token is not the source's `verify_token`".into()),
                    None => Err("the handshake needs `verify_token` on the source".into()),
                })
            }
            Handshake::Dropbox if get => Some(echo(&request.query("challenge")?)),
            Handshake::MicrosoftGraph => Some(echo(&request.query("validationToken")?)),
            Handshake::Okta if get => {
                let challenge = plain(request.headers.get("x-okta-verification-challenge")?);
                Some(challenge.map(|challenge| Answer::json([("verification", challenge.into())])))
            }
            Handshake::Slack if !request.body.starts_with(b"{") && form_field("ssl_check")? == "1" => Some(echo("")),
            Handshake::Woocommerce if request.body.starts_with(b"webhook_id=") => {
                form_field("webhook_id").filter(|_| !request.body.contains(&b'&')).map(|_| echo(""))
            }
            Handshake::Head if request.method == "HEAD" => Some(echo("")),
            _ => None,
        }
    }

    /// The handshakes that must pass verification first. `secret` is the one that matched.
    pub(super) fn signed(self, request: &Request, secret: Option<&str>) -> Outcome {
        let payload = || (request.body.len() < 16 << 10).then(|| &request.payload().value);
        let text = |name| payload()?.get(name)?.scalar();
        match self {
            Handshake::Slack if text("type")? == "url_verification" => {
                Some(plain(text("challenge")?).map(Answer::text))
            }
            Handshake::Twitch
                if request.headers.get("twitch-eventsub-message-type")? == "webhook_callback_verification" =>
            {
                Some(plain(text("challenge")?).map(Answer::text))
            }
            Handshake::Zoom if text("event")? == "endpoint.url_validation" => {
                let token = payload()?.get("payload")?.get("plainToken")?.as_str()?;
                let is_token =
                    token.len() <= 256 && token.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_+/=".contains(&b));
                Some(match secret {
                    Some(secret) if is_token => {
                        let signed = hex(&hmac_sha256(secret.as_bytes(), token.as_bytes()));
                        Ok(Answer::json([("plainToken", token.into()), ("encryptedToken", signed.into())]))
                    }
                    Some(_) => Err("the handshake's plainToken is not a token".into()),
                    None => Err("Zoom's handshake needs the secret token in `secrets`".into()),
                })
            }
            // Type 1 is a ping for interactions, but an event for webhook events, whose ping is type 0.
            Handshake::Discord if payload()?.get("event").is_none() => match text("type")? {
                "0" => Some(Ok(Answer { status: 204, ..Answer::text("") })),
                "1" => Some(Ok(Answer::json([("type", Json::Number("1".into()))]))),
                _ => None,
            },
            Handshake::EmptyBatch if payload()?.get("events")?.items()?.is_empty() => Some(Ok(Answer::text(""))),
            _ => None,
        }
    }
}
