//! Monthly quotas, and the mark that carries an account's true rate from the consumers to ingest.

use std::{collections::HashMap, time::Duration};

use hookweir_core::{
    config::SystemEvent,
    id::AccountId,
    time::{DAY, MINUTE, Rate, SECOND, Time},
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{
    Engine, Result,
    catalog::{Caller, Head},
    ingest::Throttle,
    ports::Expect,
};

pub(crate) const UNPAID_HOLD: Duration = DAY.saturating_mul(30);
const MEASURE_OVER: Duration = SECOND.saturating_mul(10);

/// For each account, a reading of its counter: the arrival time of the newest event counted, and the total.
#[derive(Default)]
pub(crate) struct Meters(Mutex<HashMap<AccountId, (Time, i64)>>);

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Usage {
    pub account: AccountId,
    pub plan: Option<String>,
    /// Events routed this month.
    pub used: u64,
    pub quota: Option<u32>,
    pub rate: Option<Rate>,
    pub resets_at: Time,
    /// Waiting for quota or for payment, counted up to 100,000.
    pub held: u64,
    pub unpaid: bool,
}

fn counter(now: Time) -> String {
    format!("usage/{}", now.month().0)
}

impl Engine {
    /// Counts up to `wanted` events against the quota in one write, and returns how many fit.
    pub(crate) async fn take_quota(&self, head: &Head, wanted: usize, newest: Option<Time>) -> Result<usize> {
        let (Some((_, plan)), 1..) = (&head.plan, wanted) else { return Ok(wanted) };
        let now = self.now();
        let total = self.ports.store.add(&head.account, &counter(now), wanted as i64).await?;
        let over = plan.monthly_quota.map_or(0, |quota| (total - i64::from(quota)).clamp(0, wanted as i64));
        let is_near = |used: i64| plan.monthly_quota.is_some_and(|quota| used * 5 >= i64::from(quota) * 4);
        if is_near(total) && !is_near(total - wanted as i64) {
            let message = format!("80% of the monthly quota is used; past it, events are held until {}", now.month().1);
            self.alert_once(&head.account, SystemEvent::QuotaNear, now.month().0, message).await?;
        }
        if over > 0 {
            self.refund_quota(head, over).await?;
            let message =
                format!("the monthly quota is used up; events are held until {} or a larger plan", now.month().1);
            self.alert_once(&head.account, SystemEvent::QuotaReached, now.month().0, message).await?;
        }
        if let (Some(rate), Some(newest), false) = (plan.rate, newest, self.settings.alone()) {
            self.meter(&head.account, rate, newest, total).await?;
        }
        Ok(wanted - over as usize)
    }

    pub(crate) async fn refund_quota(&self, head: &Head, events: i64) -> Result<()> {
        self.ports.store.add(&head.account, &counter(self.now()), -events).await.map(drop)
    }

    async fn used(&self, head: &Head) -> Result<u64> {
        let counters = self.ports.store.counters(&head.account, &counter(self.now())).await?;
        Ok(counters.first().map_or(0, |counter| counter.value.max(0) as u64))
    }

    pub(crate) async fn quota_left(&self, head: &Head) -> Result<u64> {
        let Some(quota) = head.plan.as_ref().and_then(|(_, plan)| plan.monthly_quota) else { return Ok(u64::MAX) };
        Ok(u64::from(quota).saturating_sub(self.used(head).await?))
    }

    /// If the account has been well over its rate, has ingest refuse it for as long as evens that out.
    async fn meter(&self, account: &AccountId, rate: Rate, newest: Time, total: i64) -> Result<()> {
        let (since, before) = *self.meters.0.lock().entry(account.clone()).or_insert((newest, total));
        let elapsed = newest.since(since);
        if elapsed < MEASURE_OVER {
            return Ok(());
        }
        self.meters.0.lock().insert(account.clone(), (newest, total));
        let deserved = rate.interval() * (total - before).clamp(0, i64::from(u32::MAX)) as u32;
        if deserved > (elapsed + rate.per).mul_f64(1.25) {
            let until = newest + (deserved - elapsed).min(MINUTE);
            self.put_document(&Throttle::key(account), &Throttle { until }, Expect::Anything).await?;
        }
        Ok(())
    }

    pub async fn usage(&self, caller: &Caller) -> Result<Usage> {
        let (head, (starts, resets_at)) = (self.current_head(&caller.account).await?, self.now().month());
        let mut held = 0;
        for line in [crate::row::Line::Quota, crate::row::Line::Unpaid] {
            held += self.ports.store.count_waiting(&head.account, &line, 100_000).await?;
        }
        // Counting costs a write, which only accounts with a plan pay. The statistics know the others' figure.
        let used = if head.plan.is_some() {
            self.used(&head).await?
        } else {
            self.routed_since(&head.account, starts).await?
        };
        let (plan, limits) = head.plan.clone().unzip();
        let limits = limits.unwrap_or_default();
        Ok(Usage {
            account: head.account.clone(),
            plan,
            used,
            quota: limits.monthly_quota,
            rate: limits.rate,
            resets_at,
            held,
            unpaid: head.unpaid,
        })
    }
}
