//! `hookweir send`: a request as the route's provider would make it.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, anyhow, bail};
use hookweir_core::{
    config::{Secret, SourceKind, Target},
    headers::Headers,
    id::EventId,
    path::{Root, Step},
    provider::{Provider, Request},
};
use hookweir_engine::{
    operate::{EventDetail, RouteView},
    row::Status,
};

use super::{flow_log, offline::source_of};
use crate::{
    client::Client,
    files::{Loaded, Secrets, parse_header, random_token, read_body},
    output::{Exit, now, verdict},
};

const WAIT_TIME: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub(crate) struct Send {
    /// The body, or - for standard input
    file: PathBuf,
    #[arg(long, value_name = "NAME")]
    route: String,
    #[command(flatten)]
    signing: Signing,
    #[arg(long, short = 'H', value_name = "NAME: VALUE", value_parser = parse_header)]
    header: Vec<(String, String)>,
    /// Wait for the outcome and show the flow log. Exits with 3 unless it is delivered
    #[arg(long)]
    wait: bool,
}

/// A deployment never gives its secrets out, so they come from this machine.
#[derive(clap::Args)]
pub(super) struct Signing {
    /// The config that has the route's secret [default: hookweir.yaml, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Sign with this instead. For Discord and SendGrid, the private half of a test key
    #[arg(long, env = "HOOKWEIR_SEND_SECRET", hide_env_values = true)]
    secret: Option<String>,
}

pub(super) struct Signer(std::sync::Arc<Provider>, String);

impl Signing {
    pub(super) fn signer(&self, route: &RouteView) -> Result<Option<Signer>> {
        let path = self.config.as_deref().or(Some(Path::new("hookweir.yaml")).filter(|path| path.exists()));
        let file = path
            .map(|path| {
                Loaded::read(
                    path,
                    Target::Aws,
                    if self.secret.is_some() { Secrets::Optional } else { Secrets::OfRoute(&route.name) },
                )
            })
            .transpose()?;
        let source = file
            .as_ref()
            .map(|file| source_of(file, &route.name))
            .filter(|found| found.is_ok() || self.config.is_some())
            .transpose()?;
        let provider = source.map_or_else(|| Provider::preset(&route.provider), Provider::of);
        let from_file = source.and_then(|source| source.secrets.as_ref()?.iter().find_map(Secret::text));
        let Some(secret) = self.secret.as_deref().or(from_file) else { return Ok(None) };
        let provider =
            provider.map_err(|_| anyhow!("the route describes its own provider; give its config with --config"))?;
        if self.secret.is_none() && provider.signature.iter().any(|scheme| scheme.algorithm.uses_public_key()) {
            bail!(
                "only {} has the private key; add a test key's public half to `secrets`, and give its private half with --secret",
                provider.name
            );
        }
        Ok(Some(Signer(provider, secret.into())))
    }
}

impl Signer {
    pub(super) fn sign(&self, request: &mut Request, id: &str) -> Result<()> {
        self.0.sign(request, &[&self.1], now(), id).map_err(anyhow::Error::msg)
    }
}

pub(super) async fn transmit(http: &reqwest::Client, url: &str, request: Request) -> Result<reqwest::Response> {
    let built = request
        .headers
        .iter()
        .fold(http.request(request.method.parse()?, url), |built, (name, value)| built.header(name, value));
    let sent = built.body(request.body).send().await;
    Ok(sent.map_err(|error| {
        Exit::Unreachable(format!("the request failed: {}", anyhow::Error::from(error.without_url()).root_cause()))
    })?)
}

impl Send {
    pub(crate) async fn run(self, client: &Client) -> Result<()> {
        let route: RouteView = client.get(&["routes", &self.route]).await?;
        if route.source != SourceKind::Webhook {
            bail!("route `{0}` has no URL; fire it with `hookweir run {0}`", route.name);
        }
        let url =
            route.url.clone().ok_or_else(|| Exit::NotAllowed("a read-only token cannot see the route's URL".into()))?;
        let (mut headers, id) = (Headers::from_iter(self.header), format!("test-{}", &random_token()[..24]));
        if headers.get("content-type").is_none() {
            let known =
                [("xml", "application/xml"), ("txt", "text/plain"), ("form", "application/x-www-form-urlencoded")];
            let kind = known
                .into_iter()
                .find(|(extension, _)| self.file.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension)));
            headers.set("content-type", kind.map_or("application/json", |(_, kind)| kind));
        }
        // A provider that names each delivery in a header gives each a new name.
        for path in Provider::preset(&route.provider)
            .iter()
            .flat_map(|preset| preset.delivery_id.iter())
            .filter_map(|key| key.0.first())
        {
            if let (Root::Request, [_, Step::Key(name, _)]) = (path.root, &path.steps[..])
                && headers.get(name).is_none()
            {
                headers.set(name, &id);
            }
        }
        let mut request = Request::new("POST", url, headers, read_body(&self.file)?.into());
        match self.signing.signer(&route)? {
            Some(signer) => signer.sign(&mut request, &id)?,
            None if route.verified => {
                bail!("route `{}` verifies its sender; give its secret with --config or --secret", route.name)
            }
            None => {}
        }
        let response = transmit(&client.http, &client.reachable(&request.url), request).await?;
        let (status, named) = (
            response.status(),
            response.headers().get("hookweir-event-id").and_then(|id| id.to_str().ok()?.parse::<EventId>().ok()),
        );
        let answer = response.text().await?;
        if !status.is_success() {
            bail!("the route answered {status} {answer}\n`hookweir events list --status rejected` has the reason");
        }
        let id =
            named.or_else(|| serde_json::from_str::<serde_json::Value>(&answer).ok()?["id"].as_str()?.parse().ok());
        match id {
            Some(id) if self.wait => wait_and_show(client, id, WAIT_TIME, |status| status != Status::Queued).await,
            Some(id) => client
                .ui
                .done(&serde_json::json!({ "id": id, "http_status": status.as_u16() }), format!("Accepted as {id}")),
            None => client.ui.done(
                &serde_json::json!({ "id": null, "http_status": status.as_u16(), "answer": answer }),
                format!("A handshake, answered {status} {answer}"),
            ),
        }
    }
}

/// The event once its status is the one awaited, or as it is when `patience` runs out.
pub(super) async fn wait_for(
    client: &Client,
    id: EventId,
    patience: Duration,
    is_awaited: fn(Status) -> bool,
) -> Result<EventDetail> {
    let (began, mut pause) = (tokio::time::Instant::now(), Duration::from_millis(10));
    loop {
        tokio::time::sleep(pause).await;
        let event: Result<EventDetail> = client.get(&["events", &id.to_string()]).await;
        if began.elapsed() > patience || event.as_ref().is_ok_and(|event| is_awaited(event.event.status)) {
            return event;
        }
        pause = (pause * 2).min(Duration::from_millis(500));
    }
}

pub(super) async fn wait_and_show(
    client: &Client,
    id: EventId,
    patience: Duration,
    is_awaited: fn(Status) -> bool,
) -> Result<()> {
    let event = wait_for(client, id, patience, is_awaited).await?;
    client.ui.show(&event, flow_log::print_event)?;
    verdict(matches!(event.event.status, Status::Delivered | Status::Split))
}
