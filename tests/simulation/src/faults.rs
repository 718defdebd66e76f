//! What can go wrong with a call to a port.

use std::{ops::Range, time::Duration};

use hookweir_core::time::{SECOND, Time};
use hookweir_engine::{Error, Result, ports::Clock};
use rand::RngExt;

use crate::World;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Service {
    Bucket,
    Queue,
    Table,
}

/// Chances are for each call, or for each invocation.
#[derive(Clone, Debug, Default)]
pub(crate) struct Faults {
    /// The call fails and does nothing.
    pub(crate) errors: f64,
    /// The call takes effect and then times out.
    pub(crate) lost_replies: f64,
    /// The process dies at some moment of an invocation.
    pub(crate) crashes: f64,
    /// A message is delivered twice.
    pub(crate) repeats: f64,
    pub(crate) outages: Vec<(Service, Range<Time>)>,
    /// After this, nothing fails.
    pub(crate) until: Time,
}

impl World {
    pub(crate) fn chance(&self, of: impl FnOnce(&Faults) -> f64) -> bool {
        self.now() < self.faults.until && self.random.lock().random_bool(of(&self.faults))
    }

    pub(crate) fn up_to(&self, most: Duration) -> Duration {
        Duration::from_millis(self.random.lock().random_range(0..=most.as_millis() as u64))
    }

    /// Time passes before and after the effect, so other processes run, and a crash can fall, on either side of it.
    pub(crate) async fn call<T>(&self, service: Service, effect: impl FnOnce() -> T) -> Result<T> {
        tokio::time::sleep(self.up_to(self.latency)).await;
        let is_down = self.faults.outages.iter().any(|(down, during)| *down == service && during.contains(&self.now()));
        if is_down || self.chance(|faults| faults.errors) {
            return Err(Error::Unavailable(format!("{service:?} failed")));
        }
        let outcome = effect();
        if self.chance(|faults| faults.lost_replies) {
            tokio::time::sleep(self.up_to(SECOND * 9)).await;
            return Err(Error::Unavailable(format!("{service:?} timed out")));
        }
        tokio::time::sleep(self.up_to(self.latency)).await;
        Ok(outcome)
    }
}
