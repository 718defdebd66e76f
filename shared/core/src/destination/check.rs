//! What a connection must satisfy to be saved.

use std::{sync::Arc, time::Duration};

use super::{Chat, Endpoint};
use crate::{
    config::{Auth, Connection, Kind, Place, Problems, Secret},
    headers, limits,
    provider::Provider,
    template::Template,
};

/// The messages never repeat the URL, which may hold a credential.
pub(super) fn url(text: &str, kind: Kind) -> Result<(), String> {
    if kind == Kind::Email {
        let is_server = |url: url::Url| {
            ["smtp", "smtps"].contains(&url.scheme())
                && url.has_host()
                && url.path().len() <= 1
                && url.fragment().is_none()
                && url.query().is_none_or(|query| ["tls=none", "tls=required"].contains(&query))
                && (url.password().is_none() || !url.username().is_empty())
        };
        let fits = !Template::is_template(text) && url::Url::parse(text).is_ok_and(is_server);
        let fix = "write it like smtp://USER:PASSWORD@HOST:587 or smtps://HOST, with / ? # and % in a password percent-encoded";
        return if fits { Ok(()) } else { Err(fix.into()) };
    }
    let fixed = text.split("{{").next().and_then(|text| text.split("{%").next()).unwrap_or_default();
    let after_scheme =
        fixed.split_once("://").map(|(_, rest)| rest).ok_or("this is not a URL; start it with https://")?;
    if fixed != text && !after_scheme.trim_start_matches(['/', '\\']).contains(['/', '?']) {
        return Err("templates may stand in a URL's path and query, never in its host".into());
    }
    let parsed = url::Url::parse(fixed).map_err(|error| format!("this is not a URL: {error}"))?;
    if !["http", "https"].contains(&parsed.scheme()) {
        return Err("a URL must start with https:// or http://".into());
    }
    Template::compile(text).map(drop)
}

pub(super) fn signer(connection: &Connection) -> Result<Arc<Provider>, String> {
    let provider = Provider::preset(connection.sign_as.as_deref().unwrap_or("standard_webhooks"))?;
    match provider.signature.iter().any(|scheme| scheme.algorithm.uses_public_key()) {
        true => Err(format!("{} signs with a private key that only it has", provider.name)),
        false => Ok(provider),
    }
}

impl Endpoint {
    pub(crate) fn check(connection: &Connection, place: &Place, problems: &mut Problems) {
        let grant = if let Some(Auth::Oauth2(grant)) = &connection.auth { Some(&grant.token_url) } else { None };
        for (key, address, kind) in [("url", connection.url.as_ref(), connection.kind), ("auth", grant, Kind::Http)] {
            let text = address.and_then(Secret::text).filter(|text| !text.is_empty());
            problems.note(&place.key(key), text.map_or(Ok(()), |text| url(text, kind)));
        }
        problems.note(&place.key("email"), connection.email.as_ref().map_or(Ok(()), |email| email.check()));
        for (name, value) in &connection.headers {
            let verdict = match value.text().unwrap_or_default() {
                _ if !headers::is_valid_name(name) => {
                    problems.add(
                        place.key("headers"),
                        "one of these is not a header's name; write them like `X-Team: sales`",
                    );
                    continue;
                }
                _ if headers::is_transport(&name.to_lowercase()) => Err("Hookweir sets this header itself".into()),
                text if text.contains(char::is_control) => Err("a header's value cannot hold a line break".into()),
                text => Template::compile(text).map(drop),
            };
            problems.note(&place.key("headers").key(name), verdict);
        }
        if let Some(secrets) = &connection.secret
            && let Some(signer) = problems.note(&place.key("sign_as"), signer(connection))
        {
            for (index, secret) in secrets.iter().enumerate() {
                problems.note(
                    &place.key("secret").index(index),
                    secret.text().map_or(Ok(()), |text| signer.check_secret(text)),
                );
            }
        }
        for (key, _, message) in faults(connection).into_iter().filter(|(_, is_wrong, _)| *is_wrong) {
            problems.add(key.split('.').fold(place.clone(), |place, key| place.key(key)), message);
        }
    }
}

fn faults(connection: &Connection) -> Vec<(&'static str, bool, &'static str)> {
    let service = connection.kind.aws_service();
    let arn: Vec<_> = connection.arn.as_deref().unwrap_or_default().split(':').collect();
    let is_arn = matches!(arn[..], ["arn", _, name, region, account, _, ..]
        if Some(name) == service && account.len() == 12 && !region.is_empty() && region.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-'));
    let is_mail = matches!(connection.kind, Kind::Email | Kind::Ses);
    let http_only = connection.auth.is_some()
        || connection.secret.is_some()
        || connection.method.is_some()
        || !connection.headers.is_empty();
    let method = connection.method.as_deref().unwrap_or("POST").trim().to_uppercase();
    let key_header = if let Some(Auth::ApiKey(key)) = &connection.auth { key.header.as_deref() } else { None };
    let retry = &connection.retry;
    vec![
        ("url", service.is_none() && connection.url.is_none(), "a connection of this kind needs a `url`"),
        (
            "arn",
            service.is_none() && connection.arn.is_some(),
            "`arn` goes with `kind: sqs`, `sns`, `eventbridge`, `lambda` or `ses`",
        ),
        (
            "arn",
            service.is_some() && !is_arn,
            "give the full ARN of this kind's resource, like arn:aws:sqs:us-east-1:123456789012:orders",
        ),
        (
            "kind",
            connection.kind == Kind::Email && http_only,
            "this kind takes no `method`, `headers`, `auth` or `secret`; the login goes in the `url`",
        ),
        ("email", is_mail && connection.email.is_none(), "add `email` with `from` and `to`"),
        ("email", !is_mail && connection.email.is_some(), "this goes with `kind: email` or `kind: ses`"),
        (
            "kind",
            service.is_some() && (http_only || connection.url.is_some()),
            "this kind takes no `url`, `method`, `headers`, `auth` or `secret`",
        ),
        (
            "method",
            !["POST", "PUT", "PATCH", "DELETE", "GET"].contains(&&*method),
            "choose from: POST, PUT, PATCH, DELETE, GET",
        ),
        ("method", Chat::of(connection.kind).is_some() && method != "POST", "chat messages are always sent with POST"),
        ("auth", key_header.is_some_and(|name| !headers::is_valid_name(name)), "`header` is not a header's name"),
        (
            "secret",
            connection.secret.as_ref().is_some_and(|all| !(1..=10).contains(&all.len())),
            "give 1 to 10 secrets, or remove the key",
        ),
        ("sign_as", connection.sign_as.is_some() && connection.secret.is_none(), "add the `secret` to sign with"),
        ("retry", !(1..=limits::ATTEMPTS).contains(&retry.attempts), "`attempts` must be from 1 to 50"),
        ("retry.delays", retry.delays.is_empty() && retry.attempts > 1, "`delays` needs at least one delay"),
        (
            "retry",
            retry.delays.iter().any(|delay| delay.0 > limits::RETRY_SPAN) || retry.span() > limits::RETRY_SPAN,
            "the delays add up to more than 7d",
        ),
        (
            "timeout",
            !(Duration::from_millis(10)..=limits::TIMEOUT).contains(&connection.timeout()),
            "the timeout must be from 10ms to 60s",
        ),
        (
            "concurrency",
            connection.concurrency.is_some_and(|most| !(1..=limits::CONCURRENCY).contains(&most)),
            "this must be from 1 to 2000",
        ),
        ("delay", connection.delay.is_some_and(|delay| delay.0 > limits::RETRY_SPAN), "the most is 7d"),
    ]
}
