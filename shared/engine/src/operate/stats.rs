//! Statistics. A minute's figures are set from its rows, never added to, so they agree with the log whatever repeats.

use std::collections::{BTreeMap, BTreeSet};

use hookweir_core::{
    id::{AccountId, EventId},
    time::{DAY, HOUR, MINUTE, SECOND, Time},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Engine, Result,
    catalog::Caller,
    ports::{Cell, RowFilter},
    row::{Row, Status},
};

pub(crate) const HOURS: &str = "stats/hour/";
const MINUTES: &str = "stats/minute/";
/// Keeps a bucket well under the size of an item.
const MOST_DESTINATIONS: usize = 1_000;
/// Each latency bucket is this much wider than the last.
const LATENCY_STEP: f64 = 1.2;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Bucket {
    statuses: BTreeMap<Status, u64>,
    /// Delivered, failed for good, still open, and attempts.
    destinations: BTreeMap<String, [u64; 4]>,
    latencies: BTreeMap<u8, u64>,
}

impl Bucket {
    fn add_destination(&mut self, id: &str, counts: [u64; 4]) {
        if !self.destinations.contains_key(id) && self.destinations.len() < MOST_DESTINATIONS {
            self.destinations.insert(id.into(), [0; 4]);
        }
        self.destinations.get_mut(id).into_iter().flatten().zip(counts).for_each(|(total, count)| *total += count);
    }

    fn count(&mut self, row: &Row) {
        *self.statuses.entry(row.status()).or_default() += 1;
        for delivery in &row.deliveries {
            let is = |status| u64::from(delivery.status == status);
            self.add_destination(
                &delivery.connection,
                [is(Status::Delivered), is(Status::Failed), delivery.status.is_open().into(), delivery.number.into()],
            );
        }
        if let Some(micros) = row.ack_micros {
            *self.latencies.entry(f64::from(micros).log(LATENCY_STEP).round() as u8).or_default() += 1;
        }
    }

    fn merge(mut self, other: &Bucket) -> Bucket {
        other.statuses.iter().for_each(|(status, count)| *self.statuses.entry(*status).or_default() += count);
        other.latencies.iter().for_each(|(step, count)| *self.latencies.entry(*step).or_default() += count);
        other.destinations.iter().for_each(|(id, counts)| self.add_destination(id, *counts));
        self
    }

    fn of(&self, statuses: &[Status]) -> u64 {
        statuses.iter().filter_map(|status| self.statuses.get(status)).sum()
    }

    fn accepted(&self) -> u64 {
        self.statuses.values().sum::<u64>() - self.of(&[Status::Rejected])
    }

    fn latency_ms(&self, share: f64) -> Option<f64> {
        let mut left = self.latencies.values().sum::<u64>() as f64 * share;
        let (step, _) = self.latencies.iter().find(|(_, count)| {
            left -= **count as f64;
            left <= 0.0
        })?;
        Some(LATENCY_STEP.powi((*step).into()).round() / 1e3)
    }
}

/// Of the last 30 days.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Stats {
    /// Accepted events.
    pub events: u64,
    pub by_status: BTreeMap<String, u64>,
    /// Events that are retrying, held or failed, and still have their rows.
    pub active_failures: u64,
    /// From a whole request to its acknowledgement, to within a tenth.
    pub ack_p50_ms: Option<f64>,
    pub ack_p99_ms: Option<f64>,
    pub destinations: Vec<DestinationStats>,
    /// The last 24, oldest first.
    pub hours: Vec<Period>,
    /// The last 30 (UTC), oldest first.
    pub days: Vec<Period>,
    /// The newest events have not all been counted yet.
    pub partial: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DestinationStats {
    pub connection: String,
    pub destination: String,
    pub delivered: u64,
    pub failed: u64,
    pub open: u64,
    pub attempts: u64,
    /// Of the deliveries that have ended, from 0 to 1.
    pub success_rate: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Period {
    pub start: Time,
    pub events: u64,
    pub delivered: u64,
    /// Retrying, held or failed.
    pub failing: u64,
    pub rejected: u64,
}

const FAILING: [Status; 3] = [Status::Retrying, Status::Held, Status::Failed];

impl Engine {
    /// Sets the figures of these minutes, taking each out as it is done. Returns the hours that it wrote.
    pub(crate) async fn tally(
        &self,
        account: &AccountId,
        minutes: &mut BTreeSet<Time>,
        deadline: Time,
    ) -> Result<Vec<Cell>> {
        // Older minutes have lost rows to retention, so counting them again would be wrong.
        minutes.retain(|minute| *minute > self.now() - self.settings.row_retention);
        let mut hours = BTreeSet::new();
        while let Some(minute) = minutes.first().copied() {
            let Some(bucket) = self.count_minute(account, minute, deadline).await? else { break };
            if !bucket.statuses.is_empty() {
                self.set_cell(account, &format!("{MINUTES}{minute}"), Some(self.settings.row_retention + DAY), &bucket)
                    .await?;
                hours.insert(minute.floor(HOUR));
            }
            minutes.remove(&minute);
        }
        let mut written = Vec::new();
        for hour in hours {
            let of_hour = self.cells::<Bucket>(account, &format!("{MINUTES}{}", &hour.to_string()[..14])).await?;
            let name = format!("{HOURS}{hour}");
            self.set_cell(
                account,
                &name,
                Some(DAY * 32),
                &of_hour.iter().fold(Bucket::default(), |sum, (_, bucket)| sum.merge(bucket)),
            )
            .await?;
            written.extend(self.ports.store.cell(account, &name).await?);
        }
        Ok(written)
    }

    /// `None` if time ran out.
    async fn count_minute(&self, account: &AccountId, minute: Time, deadline: Time) -> Result<Option<Bucket>> {
        let (mut bucket, mut next) = (Bucket::default(), Some(EventId::first_at(minute + MINUTE)));
        while let Some(before) = next {
            if self.now() >= deadline {
                return Ok(None);
            }
            let page =
                self.ports.store.list(account, &RowFilter::default(), EventId::first_at(minute), before, 2_000).await?;
            page.rows.iter().for_each(|row| bucket.count(row));
            next = page.next;
        }
        Ok(Some(bucket))
    }

    /// Each hour's figures, brought up to this moment if that takes little time.
    async fn current_hours(&self, account: &AccountId) -> Result<(Vec<(Time, Bucket)>, bool)> {
        let now = self.now();
        let deadline = now + SECOND * if self.settings.alone() { 1 } else { 8 };
        let mut is_current = self.catch_up(account, deadline).await?;
        let first = (now - self.settings.settle).floor(MINUTE);
        let mut unsettled = (0..).map(|step| first + MINUTE * step).take_while(|minute| *minute <= now).collect();
        self.tally(account, &mut unsettled, deadline).await?;
        is_current &= unsettled.is_empty();
        let hours = self.cells::<Bucket>(account, HOURS).await?.into_iter();
        Ok((hours.filter_map(|(hour, bucket)| Some((hour.parse().ok()?, bucket))).collect(), is_current))
    }

    /// The events that a quota would have counted.
    pub(crate) async fn routed_since(&self, account: &AccountId, since: Time) -> Result<u64> {
        let uncounted = [
            Status::Duplicate,
            Status::Split,
            Status::Paused,
            Status::UnpaidHold,
            Status::QuotaHold,
            Status::Discarded,
            Status::Expired,
        ];
        let hours = self.current_hours(account).await?.0;
        Ok(hours
            .iter()
            .filter(|(hour, _)| *hour >= since)
            .map(|(_, bucket)| bucket.accepted() - bucket.of(&uncounted))
            .sum())
    }

    pub async fn stats(&self, caller: &Caller) -> Result<Stats> {
        let (head, (hours, is_current)) =
            futures::try_join!(self.current_head(&caller.account), self.current_hours(&caller.account))?;
        let now = self.now();
        let between = |from: Time, to: Time| {
            hours
                .iter()
                .filter(|(hour, _)| (from..to).contains(hour))
                .fold(Bucket::default(), |sum, (_, bucket)| sum.merge(bucket))
        };
        let periods = |unit, count: u32| {
            let period = |start: Time| {
                let bucket = between(start, start + unit);
                Period {
                    start,
                    events: bucket.accepted(),
                    delivered: bucket.of(&[Status::Delivered]),
                    failing: bucket.of(&FAILING),
                    rejected: bucket.of(&[Status::Rejected]),
                }
            };
            (0..count).rev().map(|back| period(now.floor(unit) - unit * back)).collect()
        };
        let all = between(now.floor(DAY) - DAY * 29, Time::MAX);
        let destinations = all.destinations.iter().map(|(id, [delivered, failed, open, attempts])| DestinationStats {
            connection: id.clone(),
            destination: head.label(id),
            delivered: *delivered,
            failed: *failed,
            open: *open,
            attempts: *attempts,
            success_rate: (delivered + failed > 0).then(|| *delivered as f64 / (delivered + failed) as f64),
        });
        Ok(Stats {
            events: all.accepted(),
            by_status: all.statuses.iter().map(|(status, count)| (status.to_string(), *count)).collect(),
            active_failures: between((now - self.settings.row_retention).floor(HOUR), Time::MAX).of(&FAILING),
            ack_p50_ms: all.latency_ms(0.5),
            ack_p99_ms: all.latency_ms(0.99),
            destinations: destinations.collect(),
            hours: periods(HOUR, 24),
            days: periods(DAY, 30),
            partial: !is_current,
        })
    }
}
