//! Connections: where deliveries go, and how.

use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Many, Place, Secret, forms::present};
use crate::{
    text::is_default,
    time::{Rate, Span},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Connection {
    #[serde(skip_serializing_if = "is_default")]
    pub kind: Kind,
    /// Its path and query may hold templates.
    #[serde(skip_serializing_if = "is_default")]
    pub url: Option<Secret>,
    /// The queue, topic, event bus, function or SES identity, for the AWS kinds.
    #[serde(skip_serializing_if = "is_default")]
    pub arn: Option<String>,
    /// For the kinds `email` and `ses`.
    #[serde(skip_serializing_if = "is_default")]
    pub email: Option<Email>,
    /// POST unless set.
    #[serde(skip_serializing_if = "is_default")]
    pub method: Option<String>,
    /// Sent with every delivery. Values may hold templates.
    #[serde(skip_serializing_if = "is_default")]
    pub headers: IndexMap<String, Secret>,
    #[serde(skip_serializing_if = "is_default")]
    pub auth: Option<Auth>,
    /// Signs deliveries as Standard Webhooks. List several while rotating.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "present")]
    pub secret: Option<Many<Secret>>,
    /// Signs with `secret` as this provider would, instead.
    #[serde(skip_serializing_if = "is_default")]
    pub sign_as: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub retry: Retry,
    /// For one attempt. 15s unless set.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<Span>,
    /// At most this many attempts.
    #[serde(skip_serializing_if = "is_default")]
    pub rate: Option<Rate>,
    /// At most this many attempts at once.
    #[serde(skip_serializing_if = "is_default")]
    pub concurrency: Option<u32>,
    /// How long after its arrival an event is first sent.
    #[serde(skip_serializing_if = "is_default")]
    pub delay: Option<Span>,
    /// `false` turns the circuit breaker off.
    #[serde(skip_serializing_if = "is_default")]
    pub breaker: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Http,
    Slack,
    Teams,
    Discord,
    /// Over SMTP.
    Email,
    Ses,
    Sqs,
    Sns,
    Eventbridge,
    Lambda,
}

impl Kind {
    /// The service's name in an ARN, for the AWS kinds.
    pub fn aws_service(self) -> Option<&'static str> {
        match self {
            Kind::Sqs => Some("sqs"),
            Kind::Sns => Some("sns"),
            Kind::Eventbridge => Some("events"),
            Kind::Lambda => Some("lambda"),
            Kind::Ses => Some("ses"),
            Kind::Http | Kind::Email | Kind::Slack | Kind::Teams | Kind::Discord => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Email {
    pub from: String,
    pub to: Many<String>,
    /// May hold templates. The route and the event's type unless set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub subject: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Auth {
    Bearer(Secret),
    Basic(Basic),
    ApiKey(ApiKey),
    /// The client-credentials grant.
    Oauth2(OAuth2),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Basic {
    pub username: Secret,
    pub password: Secret,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApiKey {
    /// `X-API-Key` unless set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub header: Option<String>,
    pub value: Secret,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OAuth2 {
    pub token_url: Secret,
    pub client_id: Secret,
    pub client_secret: Secret,
    #[serde(default, skip_serializing_if = "is_default")]
    pub scope: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub audience: Option<String>,
    /// Sends the id and secret as form fields instead of with Basic authentication.
    #[serde(default, skip_serializing_if = "is_default")]
    pub credentials_in_body: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retry {
    /// Counting the first.
    pub attempts: u32,
    /// The waits between attempts. The last repeats.
    pub delays: Many<Span>,
}

impl Default for Retry {
    fn default() -> Retry {
        Retry { attempts: 5, delays: Many([30, 240, 1_800, 14_400].map(|s| Span(Duration::from_secs(s))).into()) }
    }
}

impl Connection {
    /// What a plain URL stands for.
    pub fn unnamed(url: Secret) -> Connection {
        Connection { url: Some(url), ..Connection::default() }
    }

    /// Whether it sends, or reads a secret, with the deployment's IAM role.
    pub fn uses_aws_rights(&self) -> bool {
        self.arn.is_some() || self.clone().secrets_mut().iter().any(|(_, secret)| secret.is_remote())
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.map_or(Duration::from_secs(15), |span| span.0)
    }

    pub fn secrets_mut(&mut self) -> Vec<(Place, &mut Secret)> {
        let mut all = Vec::from_iter(self.url.as_mut().map(|url| (Place::of("url"), url)));
        all.extend(self.headers.iter_mut().map(|(name, value)| (Place::of("headers").key(name), value)));
        let signing = self.secret.iter_mut().flat_map(|secrets| &mut secrets.0);
        all.extend(signing.enumerate().map(|(index, secret)| (Place::of("secret").index(index), secret)));
        let auth = |keys: &str| Place(keys.split('.').map(str::to_owned).collect());
        match &mut self.auth {
            None => {}
            Some(Auth::Bearer(token)) => all.push((auth("auth.bearer"), token)),
            Some(Auth::ApiKey(key)) => all.push((auth("auth.api_key.value"), &mut key.value)),
            Some(Auth::Basic(Basic { username, password })) => {
                all.extend([(auth("auth.basic.username"), username), (auth("auth.basic.password"), password)]);
            }
            Some(Auth::Oauth2(grant)) => all.extend([
                (auth("auth.oauth2.token_url"), &mut grant.token_url),
                (auth("auth.oauth2.client_id"), &mut grant.client_id),
                (auth("auth.oauth2.client_secret"), &mut grant.client_secret),
            ]),
        }
        all
    }
}
