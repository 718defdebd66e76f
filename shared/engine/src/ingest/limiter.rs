//! Rate limits within one process, on the injected clock: the generic cell rate algorithm, with a burst of one period.

use std::{collections::HashMap, hash::Hash, time::Duration};

use hookweir_core::time::{Rate, Time};
use parking_lot::Mutex;

const MOST_KEYS: usize = 100_000;

/// For each key, the time since 1970 by which all that it took would have trickled through.
pub(super) struct Limiter<K>(Mutex<HashMap<K, Duration>>);

impl<K> Default for Limiter<K> {
    fn default() -> Self {
        Limiter(Mutex::default())
    }
}

impl<K: Hash + Eq> Limiter<K> {
    /// The error is how long to wait.
    pub(super) fn take(&self, key: K, rate: Rate, cost: u32, now: Time) -> Result<(), Duration> {
        let wait = self.charge(key, rate, cost, now, false);
        if wait.is_zero() { Ok(()) } else { Err(wait) }
    }

    /// Always takes one, and returns the time at which it is within the rate.
    pub(super) fn reserve(&self, key: K, rate: Rate, now: Time) -> Time {
        now + self.charge(key, rate, 1, now, true)
    }

    fn charge(&self, key: K, rate: Rate, cost: u32, now: Time, always: bool) -> Duration {
        let (mut keys, now) = (self.0.lock(), now.since(Time::ZERO));
        if keys.len() >= MOST_KEYS {
            keys.retain(|_, clear_at| *clear_at > now);
            if keys.len() >= MOST_KEYS / 2 {
                keys.clear();
            }
        }
        let clear_at = keys.entry(key).or_default();
        let after = (*clear_at).max(now) + rate.interval() * cost;
        let wait = after.saturating_sub(now + rate.per);
        if always || wait.is_zero() {
            *clear_at = after;
        }
        wait
    }
}
