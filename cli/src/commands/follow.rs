//! `tail` and `listen`. Both only read the flow log, over outbound requests, so real deliveries go on as they are.

use std::{collections::BTreeSet, time::Duration};

use anyhow::Result;
use hookweir_core::{
    headers::Headers,
    id::EventId,
    provider::Request,
    time::{MINUTE, SECOND, Time},
};
use hookweir_engine::{
    operate::{EventDetail, EventQuery, EventSummary, RouteView, SortOrder},
    row::Status,
};

use super::{
    events::{self, Filter},
    send::{Signing, transmit},
};
use crate::{
    client::Client,
    output::{Exit, json_line, now, parse_moment, say},
};

/// A row may be written after a later event's, so every few looks go back this far.
const OVERLAP: Duration = MINUTE.saturating_mul(2);
const LOOKS_PER_OVERLAP: u32 = 10;
/// How long a queued event is given to reach an outcome worth showing.
const SETTLING: Duration = SECOND.saturating_mul(2);

/// Offers each event once. It outlasts a lost network or a sleeping laptop, and goes on from where it was.
async fn follow(
    client: &Client,
    query: EventQuery,
    settling: Duration,
    mut visit: impl AsyncFnMut(&EventSummary) -> Result<()>,
) -> Result<()> {
    let start = EventId::first_at(query.since.unwrap_or_else(now));
    let (mut seen, mut is_cut_off) = (BTreeSet::<EventId>::new(), false);
    for look in 0.. {
        let newest = seen.last().copied().unwrap_or(start);
        let floor = EventId::first_at(newest.time() - OVERLAP).max(start);
        seen = seen.split_off(&floor);
        let mut cursor = Some(if look % LOOKS_PER_OVERLAP == 0 { floor } else { newest });
        let read = async {
            while cursor.is_some() {
                let page = events::page(client, &query, cursor, 500, false).await?;
                for event in &page.data {
                    if event.status == Status::Queued && now().since(event.received_at) < settling {
                        return Ok(());
                    }
                    if !seen.contains(&event.id) {
                        visit(event).await?;
                        seen.insert(event.id);
                    }
                }
                cursor = page.next;
            }
            anyhow::Ok(())
        };
        match read.await {
            Err(error) if matches!(error.downcast_ref(), Some(Exit::Unreachable(_))) => {
                if !std::mem::replace(&mut is_cut_off, true) {
                    eprintln!("{error}; trying again until it works");
                }
            }
            outcome => is_cut_off = outcome.map(|()| false)?,
        }
        tokio::time::sleep(SECOND / 2).await;
    }
    Ok(())
}

#[derive(clap::Args)]
pub(crate) struct Tail {
    #[command(flatten)]
    filter: Filter,
}

impl Tail {
    pub(crate) async fn run(self, client: &Client) -> Result<()> {
        let print = async |event: &EventSummary| {
            if client.ui.json {
                json_line(event)
            } else {
                Ok(say!("{}", events::cells(event).join("  ").replace('\n', " ")))
            }
        };
        eprintln!("Following events. Stop with Ctrl-C.");
        follow(client, self.filter.query(SortOrder::Oldest), SETTLING, print).await
    }
}

#[derive(clap::Args)]
pub(crate) struct Listen {
    route: String,
    /// Such as http://localhost:3000/webhooks
    #[arg(long, value_name = "URL")]
    to: reqwest::Url,
    /// Also bring the events since then, such as 1h
    #[arg(long, value_parser = parse_moment)]
    since: Option<Time>,
    /// With the route's secret at hand, each request is signed afresh as its provider would
    #[command(flatten)]
    signing: Signing,
}

impl Listen {
    pub(crate) async fn run(self, client: &Client) -> Result<()> {
        let since = Some(self.since.unwrap_or_else(now));
        let route: RouteView = client.get(&["routes", &self.route]).await?;
        let (signer, http) = (
            self.signing.signer(&route)?,
            reqwest::Client::builder()
                .no_proxy()
                .timeout(MINUTE)
                .redirect(reqwest::redirect::Policy::none())
                .build()?,
        );
        eprintln!(
            "Bringing the events of {} to {}, {}. Stop with Ctrl-C.",
            route.name,
            self.to,
            if signer.is_some() { "signed afresh" } else { "unsigned" }
        );
        let forward = async |event: &EventSummary| {
            if matches!(event.status, Status::Rejected | Status::Duplicate | Status::Split | Status::Discarded) {
                return Ok(());
            }
            let detail: EventDetail = client.get(&["events", &event.id.to_string()]).await?;
            let Some(method) = &detail.method else { return Ok(()) };
            let mut url = self.to.clone();
            if let Some(path) = detail.path.as_ref().filter(|path| !path.is_empty()) {
                url.set_path(&format!("{}{path}", self.to.path().trim_end_matches('/')));
                // A sender's `..` must not reach the rest of the local server.
                if !url.path().starts_with(self.to.path()) {
                    url = self.to.clone();
                }
            }
            url.set_query(detail.query.as_deref().filter(|query| !query.is_empty()).or(self.to.query()));
            let mut headers: Headers = detail
                .headers
                .iter()
                .filter(|(name, _)| !name.starts_with("x-forwarded-") && !name.starts_with("x-amzn-"))
                .collect();
            headers.set("hookweir-event-id", event.id.to_string());
            let mut request = Request::new(method, url.into(), headers, events::body(client, event.id, None).await?);
            signer.iter().try_for_each(|signer| signer.sign(&mut request, &event.id.to_string()))?;
            // While the local server is down, this fails, and the event is offered again.
            let status = transmit(&http, &request.url.clone(), request).await?.status();
            match client.ui.json {
                true => json_line(
                    &serde_json::json!({ "id": event.id, "type": event.event_type, "status": status.as_u16() }),
                ),
                false => Ok(say!(
                    "{}  {}  {status}",
                    event.id,
                    event.event_type.as_deref().unwrap_or("-").replace('\n', " ")
                )),
            }
        };
        follow(
            client,
            EventQuery { route: Some(route.id.to_string()), since, order: Some(SortOrder::Oldest), ..<_>::default() },
            Duration::ZERO,
            forward,
        )
        .await
    }
}
