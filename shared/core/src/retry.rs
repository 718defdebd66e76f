//! When to try a failed delivery again.

use std::time::{Duration, UNIX_EPOCH};

use crate::{config::Retry, limits, time::Time};

impl Retry {
    fn planned_delay(&self, failed_attempts: u32) -> Duration {
        let planned = self.delays.get(failed_attempts.saturating_sub(1) as usize).or(self.delays.last());
        planned.map_or(Duration::ZERO, |delay| delay.0)
    }

    /// From the first attempt to the last, before jitter.
    pub fn span(&self) -> Duration {
        (1..self.attempts.min(limits::ATTEMPTS)).map(|failed| self.planned_delay(failed)).sum()
    }

    /// The wait before the next attempt, or `None` if there is none. `random`, from 0 to 1, adds up to a fifth, so
    /// that deliveries which failed together do not return together.
    pub fn delay(&self, failed_attempts: u32, asked: Option<Duration>, random: f64) -> Option<Duration> {
        let backoff = self.planned_delay(failed_attempts).mul_f64(1.0 + random / 5.0);
        (failed_attempts < self.attempts).then(|| backoff.max(asked.unwrap_or_default().min(limits::RETRY_AFTER)))
    }
}

/// Reads a `Retry-After` header: seconds (Discord's have a fraction) or a date.
pub fn retry_after(value: &str, now: Time) -> Option<Duration> {
    if let Ok(seconds) = value.trim().parse::<f64>() {
        return Duration::try_from_secs_f64(seconds.min(1e9)).ok().filter(|_| !seconds.is_nan());
    }
    let date = httpdate::parse_http_date(value.trim()).ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some((Time::ZERO + date).since(now))
}
