//! What this process has done, and how the deployment stands, for Prometheus and CloudWatch.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Engine, Result};

#[derive(Default)]
pub struct Count(AtomicU64);

impl Count {
    pub(crate) fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    /// What was counted since the last call.
    pub fn take(&self) -> u64 {
        self.0.swap(0, Relaxed)
    }
}

#[derive(Default)]
pub struct Counts {
    pub accepted: Count,
    pub ack_micros: Count,
    pub refused: Count,
    /// Requests that were answered 503.
    pub unavailable: Count,
    pub delivered: Count,
    /// For good.
    pub failed: Count,
    pub failed_attempts: Count,
}

/// Over all accounts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Readings {
    pub backlog: u64,
    pub backlog_age_seconds: u64,
    pub open_breakers: u64,
    /// Held by a connection's pause or breaker, by a quota, or as unpaid.
    pub oldest_held_seconds: u64,
    pub dead_letters: u64,
    /// `None` before the first.
    pub checkpoint_age_seconds: Option<u64>,
}

impl Engine {
    pub async fn readings(&self) -> Result<Readings> {
        let (now, depth, saved) = (self.now(), self.ports.queue.depth().await?, self.last_checkpoint().await?);
        let age = |since: Option<_>| now.since(since.unwrap_or(now)).as_secs();
        let mut readings = Readings {
            backlog: depth.intake,
            backlog_age_seconds: age(depth.oldest),
            dead_letters: depth.dead_letters,
            checkpoint_age_seconds: saved.map(|at| age(Some(at))),
            ..Readings::default()
        };
        for account in self.account_ids().await? {
            let backlog = self.backlog(&account).await?;
            readings.backlog += backlog.waiting;
            readings.backlog_age_seconds = readings.backlog_age_seconds.max(age(backlog.since));
            readings.oldest_held_seconds = readings.oldest_held_seconds.max(age(backlog.held_since));
            readings.open_breakers += self.open_breakers(&account).await?.len() as u64;
        }
        Ok(readings)
    }
}
