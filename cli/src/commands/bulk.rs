//! Replay and retry, singly and by filter, and the jobs that do the latter.

use std::time::Duration;

use anyhow::{Result, ensure};
use hookweir_admin::List;
use hookweir_core::id::EventId;
use hookweir_engine::operate::{Job, JobKind, JobState, NewJob, SortOrder};
use reqwest::Method;
use serde_json::{Value, json};

use super::events::Filter;
use crate::{
    client::Client,
    output::{Exit, events, progress, table, verdict, when},
};

#[derive(clap::Args)]
pub(crate) struct Again {
    /// One event. Without it, every event that the filter finds
    id: Option<EventId>,
    /// Send only to this connection
    #[arg(long, value_name = "CONNECTION")]
    only: Option<String>,
    /// Only count the events
    #[arg(long, conflicts_with = "id")]
    dry_run: bool,
    /// Start the job and do not wait for it
    #[arg(long, conflicts_with = "id")]
    detach: bool,
    #[command(flatten)]
    filter: Filter,
}

fn word(value: impl std::fmt::Debug) -> String {
    format!("{value:?}").to_lowercase()
}

impl Again {
    pub(super) async fn run(self, client: &Client, kind: JobKind) -> Result<()> {
        ensure!(
            self.id.is_some() == self.filter.is_empty(),
            Exit::Usage(
                "give either an event's id or a filter, such as --status failed; --only limits it to one connection"
                    .into()
            )
        );
        if let Some(id) = self.id {
            let answer: Value =
                client.post(&["events", &id.to_string(), &word(kind)], &json!({ "destination": self.only })).await?;
            let sentence = match kind {
                JobKind::Replay => {
                    format!("Replayed under today's rules as {}", answer["id"].as_str().unwrap_or_default())
                }
                JobKind::Retry => format!("Deliveries restarted: {}", answer["deliveries"]),
            };
            return client.ui.done(&answer, sentence);
        }
        let new = NewJob { kind, filter: self.filter.query(SortOrder::Oldest), only: self.only, dry_run: true };
        if self.dry_run || !client.ui.yes {
            let counted: Job = client.post(&["jobs"], &new).await?;
            let count = format!("{}{}", if counted.total_is_exact { "" } else { "at least " }, events(counted.total));
            if self.dry_run || (counted.total == 0 && counted.total_is_exact) {
                return client.ui.done(&counted, format!("The filter finds {count} to {}.", word(kind)));
            }
            client.ui.confirm(&format!(
                "This will {} {count}{}. Go ahead?",
                word(kind),
                if kind == JobKind::Replay { " under today's rules" } else { "" }
            ))?;
        }
        let job: Job = client.post(&["jobs"], &NewJob { dry_run: false, ..new }).await?;
        if self.detach {
            return client.ui.done(&job, format!("Started {} for {}.", job.id, events(job.total)));
        }
        eprintln!("Started {0}. It goes on if you leave; stop it with `hookweir jobs cancel {0}`.", job.id);
        watch(client, job).await
    }
}

async fn watch(client: &Client, mut job: Job) -> Result<()> {
    let bar = progress(Some(job.total));
    while job.state == JobState::Running {
        bar.set_position(job.done);
        tokio::time::sleep(Duration::from_millis(250)).await;
        job = client.get(&["jobs", &job.id]).await?;
    }
    bar.finish_and_clear();
    client.ui.show(&job, |job| print_jobs(std::slice::from_ref(job)))?;
    verdict(job.state == JobState::Done)
}

fn print_jobs(jobs: &[Job]) -> Result<()> {
    let row = |job: &Job| {
        [
            job.id.clone(),
            word(job.kind),
            word(job.state),
            format!("{}/{}", job.done, job.total),
            when(job.created_at),
            job.by.clone(),
        ]
    };
    table(["ID", "KIND", "STATE", "DONE", "STARTED (UTC)", "BY"], jobs.iter().map(row))
}

#[derive(clap::Subcommand)]
pub(crate) enum Jobs {
    /// List them, newest first
    List,
    /// Follow one to its end
    Watch { id: String },
    /// Stop one. What it has done stays done
    Cancel { id: String },
}

impl Jobs {
    pub(crate) async fn run(self, client: &Client) -> Result<()> {
        match self {
            Jobs::List => client.ui.show(&client.get(&["jobs"]).await?, |jobs: &List<Job>| print_jobs(&jobs.data)),
            Jobs::Watch { id } => watch(client, client.get(&["jobs", &id]).await?).await,
            Jobs::Cancel { id } => client.ui.show(&client.act(Method::POST, &["jobs", &id, "cancel"]).await?, |job| {
                print_jobs(std::slice::from_ref(job))
            }),
        }
    }
}
