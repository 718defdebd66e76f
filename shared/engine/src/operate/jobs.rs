//! Bulk replay and retry. A job lives in the store and moves one page for each wake-up, so it survives a restart.

use std::{sync::Arc, time::Duration};

use hookweir_core::{
    crypto::digest,
    id::{AccountId, EventId},
    time::{DAY, Time},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{EventQuery, SortOrder, find::Search, redo::replay_of};
use crate::{
    Engine, Error, Result,
    catalog::{Caller, Head},
    message::Message,
    ports::Need,
    row::{Line, Row, Status},
};

const PREFIX: &str = "state/job/";
const STEP_EVENTS: usize = 200;
const MOST_RUNNING: usize = 10;
const LIFE: Duration = DAY.saturating_mul(14);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobKind {
    Replay,
    Retry,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    /// A dry run, which only counts.
    Counted,
    Running,
    Done,
    Cancelled,
    /// Its route or connection is gone.
    Failed,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewJob {
    pub kind: JobKind,
    #[serde(deserialize_with = "known_keys_only")]
    pub filter: EventQuery,
    /// Send only to this connection.
    pub only: Option<String>,
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Job {
    pub id: String,
    pub kind: JobKind,
    pub filter: EventQuery,
    pub only: Option<String>,
    pub state: JobState,
    pub created_at: Time,
    pub by: String,
    pub total: u64,
    /// `false` if counting ran out of time, and there are more.
    pub total_is_exact: bool,
    pub done: u64,
    pub cursor: Option<EventId>,
    pub steps: u32,
}

/// A misspelt key would otherwise widen the job to every event.
fn known_keys_only<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<EventQuery, D::Error> {
    let (given, known) = (serde_json::Map::deserialize(deserializer)?, serde_json::json!(EventQuery::default()));
    if let Some(key) = given.keys().find(|key| known.get(key).is_none()) {
        return Err(serde::de::Error::custom(format!("a filter has no key `{key}`")));
    }
    serde_json::from_value(given.into()).map_err(serde::de::Error::custom)
}

impl Job {
    fn end(&mut self, state: JobState) {
        if self.state == JobState::Running {
            self.state = state;
        }
    }

    fn applies_to(&self, head: &Head, row: &Row) -> bool {
        let is_deleted = head.routes.get(&row.id.route()).is_none_or(|entry| entry.deleted_at.is_some());
        let asked_for = |status| self.filter.status == Some(status);
        match self.kind {
            // A batch and its items, or an event and its duplicates, would go out twice.
            JobKind::Replay => {
                !row.erased
                    && !is_deleted
                    && row.status() != Status::Rejected
                    && ![Status::Split, Status::Duplicate]
                        .into_iter()
                        .any(|status| row.status() == status && !asked_for(status))
            }
            JobKind::Retry => row.deliveries.iter().any(|delivery| {
                self.only.as_ref().is_none_or(|only| **only == *delivery.connection)
                    && (delivery.status != Status::Delivered || asked_for(Status::Delivered))
            }),
        }
    }

    /// The same each time that a step is repeated, so that a repeat makes no second event.
    fn replay_id(&self, index: usize, original: EventId) -> EventId {
        let [a, b, c, d, e, f, g, h, ..] = digest(&[self.id.as_bytes(), &original.0]);
        let time = self.created_at + Duration::from_millis(self.steps.into());
        EventId::new(time, index as u16, u64::from_be_bytes([a, b, c, d, e, f, g, h]), original.route())
    }
}

impl Engine {
    pub async fn start_job(&self, caller: &Caller, new: NewJob) -> Result<Job> {
        if !new.dry_run {
            caller.require_write()?;
        }
        let (head, now) = (self.current_head(&caller.account).await?, self.now());
        let created_at = now + Duration::from_millis(1);
        let mut job = Job {
            id: format!("job_{}", &self.random_token()[..16]),
            kind: new.kind,
            // It must not find the events that it makes.
            filter: EventQuery {
                order: Some(SortOrder::Oldest),
                until: Some(new.filter.until.unwrap_or(created_at).min(created_at)),
                ..new.filter
            },
            only: new.only.map(|name| head.connection_id(&name)).transpose()?,
            state: if new.dry_run { JobState::Counted } else { JobState::Running },
            created_at,
            by: caller.name.clone(),
            total: 0,
            total_is_exact: false,
            done: 0,
            cursor: None,
            steps: 0,
        };
        let (began, mut cursor) = (tokio::time::Instant::now(), None);
        while !job.total_is_exact && began.elapsed() < Duration::from_secs(12) {
            let found =
                self.find(&head, Search { query: &job.filter, cursor, limit: 5_000, record_bytes: None }).await?;
            job.total += found.events.iter().filter(|(row, _)| job.applies_to(&head, row)).count() as u64;
            (cursor, job.total_is_exact) = (found.next, found.next.is_none());
        }
        if new.dry_run {
            return Ok(job);
        }
        if self.running_jobs(&caller.account).await?.len() >= MOST_RUNNING {
            return Err(Error::Conflict(format!("{MOST_RUNNING} jobs are running; wait for one, or cancel it")));
        }
        self.set_cell(&caller.account, &format!("{PREFIX}{}", job.id), Some(LIFE), &Some(&job)).await?;
        self.wake(vec![Message::Drain { account: caller.account.clone(), line: Line::Job(job.id.clone()), at: now }])
            .await?;
        Ok(job)
    }

    /// Newest first.
    pub async fn jobs(&self, account: &AccountId) -> Result<Vec<Job>> {
        let mut jobs: Vec<Job> = self.cells(account, PREFIX).await?.into_iter().map(|(_, job)| job).collect();
        jobs.sort_by_key(|job| std::cmp::Reverse(job.created_at));
        Ok(jobs)
    }

    pub async fn job(&self, account: &AccountId, id: &str) -> Result<Job> {
        let job = if id.len() <= 40 { self.cell(account, &format!("{PREFIX}{id}")).await? } else { None };
        job.ok_or_else(|| Error::NotFound("there is no such job".into()))
    }

    pub async fn cancel_job(&self, caller: &Caller, id: &str) -> Result<Job> {
        caller.require_write()?;
        let job = self.job(&caller.account, id).await?;
        let cancel = |job: &mut Job| job.end(JobState::Cancelled);
        Ok(self.change_job(&caller.account, id, cancel).await?.unwrap_or(job))
    }

    async fn change_job(&self, account: &AccountId, id: &str, mut change: impl FnMut(&mut Job)) -> Result<Option<Job>> {
        let update = |job: &mut Option<Job>| job.iter_mut().for_each(&mut change);
        Ok(self.update_cell(account, &format!("{PREFIX}{id}"), Some(LIFE), update).await?.0)
    }

    pub(crate) async fn running_jobs(&self, account: &AccountId) -> Result<Vec<String>> {
        Ok(self
            .jobs(account)
            .await?
            .into_iter()
            .filter(|job| job.state == JobState::Running)
            .map(|job| job.id)
            .collect())
    }

    /// Returns whether there is more to do.
    pub(crate) async fn step_job(&self, account: &AccountId, id: &str) -> Result<bool> {
        let job = self.cell::<Job>(account, &format!("{PREFIX}{id}")).await?;
        let Some(job) = job.filter(|job| job.state == JobState::Running) else { return Ok(false) };
        let (done, next, ended) = match self.run_step(&*self.current_head(account).await?, &job).await {
            Ok((done, next)) => (done, next, JobState::Done),
            Err(Error::NotFound(_)) => (0, None, JobState::Failed),
            Err(error) => return Err(error),
        };
        let mut was_ours = false;
        let advance = |stored: &mut Job| {
            was_ours = stored.steps == job.steps;
            if was_ours {
                (stored.done, stored.cursor, stored.steps) = (job.done + done, next, job.steps + 1);
                if next.is_none() {
                    stored.end(ended);
                }
            }
        };
        self.change_job(account, id, advance).await?;
        // Of two workers on one step, only one goes on.
        Ok(next.is_some() && was_ours)
    }

    async fn run_step(&self, head: &Head, job: &Job) -> Result<(u64, Option<EventId>)> {
        let record_bytes = (job.kind == JobKind::Replay).then_some(16 << 20);
        let mut found = self
            .find(head, Search { query: &job.filter, cursor: job.cursor, limit: STEP_EVENTS, record_bytes })
            .await?;
        found.events.retain(|(row, _)| job.applies_to(head, row));
        if job.kind == JobKind::Retry {
            let retries = found.events.iter().map(|(row, _)| {
                self.retry_row(head, row.id, job.only.as_deref(), job.filter.status == Some(Status::Delivered))
            });
            return Ok((futures::future::try_join_all(retries).await?.len() as u64, found.next));
        }
        let records = found.events.iter().enumerate().filter_map(|(index, (row, record))| {
            replay_of(head, record.as_ref()?, job.replay_id(index, row.id), job.only.clone()).ok()
        });
        let records: Vec<_> = records.map(Arc::new).collect();
        let done = records.len() as u64;
        self.ports.intake.accept(records, Need::LoggedAndQueued).await.map(|()| (done, found.next))
    }
}
