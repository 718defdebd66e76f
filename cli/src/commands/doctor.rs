//! `hookweir doctor`: a canary through every stage of a deployment.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use hookweir_admin::{ConfigView, Fired, List};
use hookweir_core::{
    config::{SourceKind, SystemEvent},
    id::EventId,
    time::MINUTE,
};
use hookweir_engine::{
    catalog::{AccountView, Applied, Caller},
    operate::{ConnectionView, EventDetail, EventSummary, RouteView},
    recovery::SystemStatus,
    row::Status,
};
use reqwest::Method;
use serde::Serialize;
use serde_json::{Value, json};

use super::send::wait_for;
use crate::{
    client::Client,
    files::random_token,
    output::{now, say, verdict},
};

/// Apart from every user's config, so that no `apply` sees the canary as drift.
const ACCOUNT: &str = "doctor";
const CANARY: &str =
    "routes: { canary: { branches: [{ to: [{ route: sink }] }] }, sink: { source: { manual: true } } }";

#[derive(clap::Args)]
pub(crate) struct Doctor {
    /// Also send a test alert through each route that listens for system events
    #[arg(long)]
    test_alerts: bool,
    /// How long each stage may take
    #[arg(long, default_value = "30s")]
    timeout: hookweir_core::time::Span,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Ok,
    /// Events flow, and a person should still look.
    Warning,
    Broken,
}

#[derive(Serialize)]
struct Stage {
    stage: &'static str,
    verdict: Verdict,
    detail: String,
    fix: Option<&'static str>,
}

#[derive(Default, Serialize)]
struct Report {
    healthy: bool,
    stages: Vec<Stage>,
}

impl Report {
    fn note(&mut self, stage: &'static str, at_worst: Verdict, found: Result<String>, fix: &'static str) -> bool {
        let is_storage = |stage: &str| ["log", "queue", "store"].contains(&stage);
        let follows = self.stages.iter().any(|above| above.verdict == Verdict::Broken && is_storage(above.stage));
        let (is_ok, fix) =
            (found.is_ok(), if follows && !is_storage(stage) { "mend the stages above first" } else { fix });
        self.stages.push(match found {
            Ok(detail) => Stage { stage, verdict: Verdict::Ok, detail, fix: None },
            Err(error) => Stage { stage, verdict: at_worst, detail: format!("{error:#}"), fix: Some(fix) },
        });
        is_ok
    }

    fn need(&mut self, stage: &'static str, found: Result<String>, fix: &'static str) -> Option<()> {
        self.note(stage, Verdict::Broken, found, fix).then_some(())
    }

    fn storage(&mut self, status: &SystemStatus) {
        let said = |holds: bool, yes: &str| if holds { Ok(yes.into()) } else { Err(anyhow!(status.errors.join("; "))) };
        let store = match status.store_needs_restore {
            true => Err(anyhow!("it has lost what the last checkpoint knew, so deliveries wait")),
            false => said(status.store_reachable, "reachable"),
        };
        self.need(
            "log",
            said(status.log_writable, "writable"),
            "free some disk space, or check the bucket, its policy and its key",
        );
        self.need("queue", said(status.queue_reachable, "reachable"), "check that the stack's three queues exist");
        self.need("store", store, "check that the table exists, then run `hookweir resurrect`");
        let lacking = status.integrity.as_ref().map_or(0, |integrity| integrity.missing);
        let reconciled = match status.last_reconciled {
            _ if status.dead_letters > 0 => Err(anyhow!("{} messages are dead letters", status.dead_letters)),
            _ if lacking > 0 => Err(anyhow!("the store lacks {lacking} logged events")),
            Some(at) if now().since(at) > MINUTE * 30 => Err(anyhow!("it last saved its progress at {at}")),
            Some(at) => Ok(format!("it last saved its progress at {at}")),
            None => Ok("it has not run yet".into()),
        };
        let fix = "run `hookweir resurrect`; on AWS, check the resurrect function's schedule and its log";
        self.note("reconciler", Verdict::Warning, reconciled, fix);
    }

    fn print(&self) -> Result<()> {
        for Stage { stage, verdict, detail, fix } in &self.stages {
            say!("{} {stage:13}{detail}", ['✓', '!', '✗'][*verdict as usize]);
            fix.iter().try_for_each(|fix| anyhow::Ok(say!("  {:13}To mend it: {fix}", "")))?;
        }
        Ok(())
    }
}

impl Doctor {
    pub(crate) async fn run(self, client: &Client) -> Result<()> {
        let mut report = Report::default();
        let reached = async {
            let caller: Caller = client.get(&["me"]).await?;
            ensure!(caller.is_admin(), "the token `{}` is not an admin's", caller.name);
            client.get::<SystemStatus>(&["status"]).await
        };
        let (reached, fix) = (reached.await, "check HOOKWEIR_URL, and that HOOKWEIR_TOKEN is the admin token");
        report.need(
            "admin API",
            reached.as_ref().map(|_| client.url.clone()).map_err(|error| anyhow!("{error:#}")),
            fix,
        );
        if let Ok(status) = reached {
            report.storage(&status);
            self.canary(client, &mut report).await;
            let fix = "see `hookweir connections list`, mend the destination, then `hookweir connections resume NAME`";
            report.note("connections", Verdict::Warning, connections(client).await, fix);
            let at_worst = if self.test_alerts { Verdict::Broken } else { Verdict::Warning };
            let fix = "add `alerts: NAME` to the config, NAME being a connection that works and that someone reads";
            report.note("alerts", at_worst, self.alerts(client).await, fix);
        }
        report.healthy = report.stages.iter().all(|stage| stage.verdict != Verdict::Broken);
        client.ui.show(&report, Report::print)?;
        verdict(report.healthy)
    }

    /// Stops at the first stage that is broken.
    async fn canary(&self, admin: &Client, report: &mut Report) -> Option<()> {
        let (client, patience) = (admin.in_account(ACCOUNT), self.timeout.0);
        let (mut url, mut id, body) = (String::new(), EventId::MIN, json!({ "canary": random_token() }).to_string());
        let applied = async {
            if admin.get::<AccountView>(&["accounts", ACCOUNT]).await.is_err() {
                admin.post::<AccountView>(&["accounts"], &json!({ "id": ACCOUNT, "name": "hookweir doctor" })).await?;
            }
            client.call::<Applied>(Method::PUT, &["config"], &json!({ "yaml": CANARY })).await?;
            url = client.reachable(&client.get::<RouteView>(&["routes", "canary"]).await?.url.unwrap_or_default());
            Ok(format!("the canary's route is in the account `{ACCOUNT}`"))
        };
        report.need("config", applied.await, "the admin API cannot write; mend the stages above, and read its log")?;
        let posted = async {
            let began = tokio::time::Instant::now();
            let request = client.http.post(&url).timeout(patience).header("content-type", "application/json");
            let response = request.body(body.clone()).send().await.map_err(reqwest::Error::without_url)?;
            let (status, text) = (response.status(), response.text().await?);
            let receipt = serde_json::from_str::<Fired>(&text).ok().filter(|_| status.is_success());
            id =
                receipt.ok_or_else(|| anyhow!("it answered {status} {}", hookweir_core::text::shorten(&text, 200)))?.id;
            Ok(format!("acknowledged {id} in {} ms", began.elapsed().as_millis()))
        };
        let fix =
            "check the public URL, and any WAF or proxy in front; on AWS, read the ingest function's log and throttles";
        report.need("inbound URL", posted.await, fix)?;
        let event = wait_for(&client, id, patience, |status| status != Status::Queued).await;
        let delivered = event.and_then(|EventDetail { event, .. }| match event.status {
            Status::Delivered if event.body == Some(body) => Ok("the canary was logged, routed and delivered".into()),
            Status::Delivered => bail!("the canary was delivered, but the log does not have it"),
            status => bail!("it is {status}: {}", event.reason.unwrap_or_else(|| format!("still, after {patience:?}"))),
        });
        let fix = "on AWS, check that the consumer's two queue mappings are enabled, then read its log and throttles";
        report.need("consumer", delivered.map_err(|error| anyhow!("the canary did not get through: {error}")), fix)
    }

    async fn alerts(&self, client: &Client) -> Result<String> {
        let (config, routes): (ConfigView, List<RouteView>) =
            (client.get(&["config"]).await?, client.get(&["routes"]).await?);
        let ailing = ailing(client).await?;
        let (mut heard, mut why) = (Vec::new(), String::new());
        for view in routes.data.iter().filter(|view| view.source == SourceKind::System && view.status == "active") {
            let Some(route) = config.config.routes.get(&view.name) else { continue };
            let kinds = route.source.system.iter().flat_map(|kinds| kinds.iter());
            let Some(kind) = kinds.into_iter().find(|kind| **kind != SystemEvent::Backlog) else { continue };
            let mut targets = route
                .branches
                .iter()
                .filter(|branch| branch.enabled != Some(false))
                .flat_map(|branch| branch.to.iter());
            let works = |id: &String| ailing.iter().all(|connection| connection.id != *id);
            let mut is_heard = targets.any(|to| to.0.connection.iter().chain(&to.0.id).all(works));
            if self.test_alerts {
                let test = test_alert(client, &view.name, *kind, self.timeout.0).await?;
                is_heard = test.status == Status::Delivered;
                why = format!(
                    "; the test alert {} is {}: {}",
                    test.id,
                    test.status,
                    test.reason.as_deref().unwrap_or("no reason yet")
                );
            }
            heard.extend(is_heard.then_some(view.name.as_str()));
        }
        ensure!(!heard.is_empty(), "no route for system events reaches a working destination, so nobody is told{why}");
        let how = if self.test_alerts { "a test alert was delivered by" } else { "sent (try --test-alerts) by" };
        Ok(format!("{how} the route {}", heard.join(", ")))
    }
}

async fn test_alert(client: &Client, route: &str, kind: SystemEvent, patience: Duration) -> Result<EventSummary> {
    let body: Value =
        json!({ "type": kind, "message": "This is a test alert from `hookweir doctor`.", "count": 1, "at": now() });
    let Fired { id } = client.post(&["routes", route, "run"], &json!({ "body": body.to_string() })).await?;
    Ok(wait_for(client, id, patience, |status| status != Status::Queued).await?.event)
}

async fn ailing(client: &Client) -> Result<Vec<ConnectionView>> {
    let all: List<ConnectionView> = client.get(&["connections"]).await?;
    Ok(all.data.into_iter().filter(|connection| connection.state != "healthy").collect())
}

async fn connections(client: &Client) -> Result<String> {
    let ailing: Vec<_> = ailing(client).await?.iter().map(|view| format!("{} is {}", view.name, view.state)).collect();
    if ailing.is_empty() { Ok("none is failing".into()) } else { Err(anyhow!(ailing.join(", "))) }
}
