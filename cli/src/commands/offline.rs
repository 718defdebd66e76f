//! The commands that need no deployment: `init`, `check` and `test`.

use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result, anyhow};
use hookweir_core::{
    config::{Source, SourceKind, Target},
    headers::{Headers, safe_query},
    id::{AccountId, EventId, RouteId},
    payload::{InflateError, inflate},
    provider::{Answer, Gate, Provider, Request},
    record::Record,
    text::suggestion,
    time::Time,
};
use hookweir_engine::{
    ingest::Arrival,
    operate::{Explanation, explain},
};
use serde::Serialize;

use super::flow_log;
use crate::{
    files::{Loaded, Secrets, parse_header, read_body},
    output::{Ui, now, say},
};

#[derive(clap::Args)]
pub(crate) struct Init {
    #[arg(default_value = "hookweir.yaml")]
    file: PathBuf,
    /// Who sends to the first route
    #[arg(long, default_value = "generic")]
    provider: String,
}

impl Init {
    pub(crate) fn run(self) -> Result<()> {
        let provider = Provider::preset(&self.provider).map_err(anyhow::Error::msg)?;
        let name = if provider.name == "generic" { "webhooks" } else { &provider.name };
        let text = include_str!("starter.yaml")
            .replace("NAME", name)
            .replace("PROVIDER", &provider.name)
            .replace("VARIABLE", &format!("{}_SECRET", name.to_uppercase()));
        let file = self.file.display();
        std::fs::File::create_new(&self.file)
            .and_then(|mut created| created.write_all(text.as_bytes()))
            .with_context(|| format!("cannot create {file}"))?;
        Ok(say!(
            "Wrote {file}. Run it with `hookweir serve --config {file}`, or send it to a deployment with `hookweir apply {file}`."
        ))
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Deployment {
    Local,
    Aws,
}

#[derive(clap::Args)]
pub(crate) struct Check {
    file: PathBuf,
    /// Where the config is to run
    #[arg(long, value_enum, default_value = "local")]
    target: Deployment,
    /// Do not require the environment variables and files that hold secrets
    #[arg(long)]
    no_secrets: bool,
}

impl Check {
    pub(crate) fn run(self, ui: Ui) -> Result<()> {
        let target = if let Deployment::Aws = self.target { Target::Aws } else { Target::OneMachine };
        let (file, problems) =
            Loaded::check(&self.file, target, if self.no_secrets { Secrets::Optional } else { Secrets::Required })?;
        let (routes, connections) = (&file.config.routes, file.config.connections.len());
        let samples: usize = routes.values().map(|route| route.samples.len()).sum();
        let unverified: Vec<_> = routes
            .iter()
            .filter(|(_, route)| route.source.secrets.is_none() && route.source.kind() == SourceKind::Webhook)
            .map(|(name, _)| name.as_str())
            .collect();
        let report = serde_json::json!({ "valid": problems.0.is_empty(), "problems": problems.0, "routes": routes.len(), "connections": connections, "samples": samples, "unverified": unverified });
        ui.show(&report, |_| {
            if problems.0.is_empty() {
                say!(
                    "{} is valid. Routes: {}. Connections: {connections}. Samples passed: {samples}.",
                    self.file.display(),
                    routes.len()
                );
                if !unverified.is_empty() {
                    say!(
                        "Unverified, having no secrets: {}",
                        hookweir_core::text::shorten(&unverified.join(", "), 300)
                    );
                }
            }
            Ok(())
        })?;
        if problems.0.is_empty() { Ok(()) } else { Err(file.describe(&problems)) }
    }
}

#[derive(clap::Args)]
pub(crate) struct Test {
    /// The request's body, or - for standard input
    body_file: PathBuf,
    #[arg(long, value_name = "FILE", default_value = "hookweir.yaml")]
    config: PathBuf,
    #[arg(long, value_name = "NAME")]
    route: String,
    #[arg(long, short = 'H', value_name = "NAME: VALUE", value_parser = parse_header)]
    header: Vec<(String, String)>,
    /// The public URL that the provider signed, with its query
    #[arg(long)]
    url: Option<String>,
    #[arg(long, default_value = "POST")]
    method: String,
    /// Under the route's URL, with any query [default: from --url]
    #[arg(long)]
    path: Option<String>,
    /// Judge the request as of this time
    #[arg(long, value_name = "UNIX_SECONDS")]
    at: Option<i64>,
    /// Try the rules without checking the signature
    #[arg(long)]
    no_verify: bool,
    /// Show destinations' URLs, headers and credentials unmasked
    #[arg(long)]
    reveal: bool,
}

#[derive(Serialize)]
struct Judgement {
    accepted: bool,
    /// Why it is not accepted.
    reason: Option<String>,
    /// The answer to a handshake.
    handshake: Option<Answer>,
    #[serde(flatten)]
    explanation: Explanation,
}

pub(super) fn source_of<'a>(file: &'a Loaded, route: &str) -> Result<&'a Source> {
    let routes = &file.config.routes;
    routes.get(route).map(|route| &route.source).ok_or_else(|| {
        anyhow!("the config has no route named `{route}`; {}", suggestion(route, routes.keys().map(String::as_str)))
    })
}

impl Test {
    pub(crate) fn run(self, ui: Ui) -> Result<()> {
        let file = Loaded::read(
            &self.config,
            Target::Aws,
            if self.no_verify { Secrets::Optional } else { Secrets::OfRoute(&self.route) },
        )?;
        let source = source_of(&file, &self.route)?.clone();
        let source = if self.no_verify { Source { secrets: None, verify_token: None, ..source } } else { source };
        let gate = Gate::new(source)
            .map_err(|_| anyhow!("the route's secrets are kept elsewhere; add --no-verify to try its rules alone"))?;
        let (at, headers) = (self.at.map_or_else(now, Time::from_seconds), Headers::from_iter(self.header));
        let url = self.url.or(gate.source.public_url.clone()).unwrap_or_default();
        let request = Request::new(&self.method.to_uppercase(), url, headers, read_body(&self.body_file)?.into());
        let verdict = match inflate(&request.headers, &request.body, gate.max_body()) {
            Err(error @ InflateError::TooLarge(_)) => Err(error.to_string()),
            _ if request.body.len() > gate.max_body() => Err(format!("the body is over {} bytes", gate.max_body())),
            _ => gate.judge(&request, at),
        };
        let record = Record::new(
            EventId::new(at, 0, 0, RouteId::default()),
            AccountId::default(),
            0,
            gate.safe_headers(request.headers.clone(), "", None),
            request.body.clone(),
        );
        let in_url = request.url.split_once("/in/").map(|(_, rest)| Arrival::new("", rest, Headers::default()).path);
        let target = self.path.or(in_url).unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((&target, request.query_string()));
        let record = Record { path: path.into(), query: safe_query(query), method: request.method.clone(), ..record };
        let mut explanation = explain(&file.config, &self.route, record, self.reveal)?;
        if verdict != Ok(None) {
            (explanation.deliveries, explanation.failures) = Default::default();
            explanation.call.reply = None;
        }
        let judgement = Judgement {
            accepted: verdict.is_ok(),
            reason: verdict.clone().err(),
            handshake: verdict.unwrap_or_default(),
            explanation,
        };
        ui.show(&judgement, |judgement| judgement.print(gate.verifies()))
    }
}

impl Judgement {
    fn print(&self, is_verified: bool) -> Result<()> {
        match (&self.reason, &self.handshake) {
            (Some(reason), _) => {
                say!("Rejected: {reason}\nNothing would be sent. To try the rules alone, add --no-verify.")
            }
            (_, Some(answer)) => {
                return Ok(say!("A handshake. It is answered {} {}, and not forwarded.", answer.status, answer.body));
            }
            _ if self.explanation.call.miss.is_some()
                && !self.explanation.branches.iter().any(|branch| branch.matched) =>
            {
                say!("Not routed: it passes verification, but it is a miss and no branch takes it.")
            }
            _ => say!("Accepted{}.", if is_verified { ": the signature is right" } else { " unverified" }),
        }
        if let Some(event_type) = &self.explanation.event_type {
            say!("Type: {event_type}");
        }
        if let Some(items) = self.explanation.items {
            say!("The batch becomes {items} events. The branches are shown for the first.");
        }
        flow_log::print_call(&self.explanation.call)?;
        flow_log::print_branches(&self.explanation.branches)?;
        for planned in self.explanation.deliveries.iter().chain(&self.explanation.failures) {
            say!(
                "\nTo {} (branch {}){}",
                planned.destination,
                planned.branch,
                planned.error.as_ref().map_or_else(String::new, |error| format!(" fails: {error}"))
            );
            flow_log::print_request(planned.request.as_ref(), planned.body.as_deref(), planned.body_base64.is_some())?;
        }
        Ok(())
    }
}
