//! Everything outside the engine's processes.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Arc, atomic::AtomicUsize},
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use hookweir_core::{
    config::{Kind, Reference},
    destination::Outgoing,
    id::{AccountId, EventId},
    time::{SECOND, Time},
};
use hookweir_engine::{
    Error, Result,
    ports::{Clock, Ports, Relay, Reply, Secrets, SendError, Sender},
};
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::{sync::Notify, time::Instant};

use crate::{faults::Faults, queue::Queued, store::Table};

pub(crate) const START: i64 = 1_800_000_000;

pub struct World {
    began: Instant,
    pub(crate) random: Mutex<StdRng>,
    pub(crate) faults: Faults,
    pub(crate) latency: Duration,
    pub(crate) log: Mutex<BTreeMap<(AccountId, EventId), Bytes>>,
    /// With the number of the write.
    pub(crate) documents: Mutex<BTreeMap<String, (Bytes, u64)>>,
    pub(crate) table: Mutex<Table>,
    pub(crate) queue: Mutex<Vec<Queued>>,
    pub(crate) queued: Notify,
    pub(crate) messages_sent: AtomicUsize,
    /// When the destination `flaky` is down altogether.
    pub(crate) dead_spell: Range<Time>,
    pub(crate) received: Mutex<Vec<Received>>,
}

#[derive(Clone, Debug, Hash)]
pub(crate) struct Received {
    pub(crate) at: Time,
    pub(crate) destination: String,
    pub(crate) event: EventId,
    pub(crate) webhook_id: String,
    pub(crate) body: Bytes,
    /// The engine was told 200.
    pub(crate) acknowledged: bool,
}

impl World {
    pub(crate) fn new(seed: u64, faults: Faults, latency: Duration, dead_spell: Range<Time>) -> Arc<World> {
        let (log, documents, table, queue, queued, messages_sent, received) = Default::default();
        let random = Mutex::new(StdRng::seed_from_u64(seed));
        Arc::new(World {
            began: Instant::now(),
            random,
            faults,
            latency,
            log,
            documents,
            table,
            queue,
            queued,
            messages_sent,
            dead_spell,
            received,
        })
    }

    /// Without faults, so that the conformance suite can hold these ports to the same contract as the real ones.
    pub fn calm() -> Arc<World> {
        World::new(0, Faults::default(), Duration::ZERO, Time::ZERO..Time::ZERO)
    }

    pub fn ports(self: &Arc<World>) -> Ports {
        let intake = Arc::new(Relay { log: self.clone(), queue: self.clone() });
        Ports {
            intake,
            log: self.clone(),
            queue: self.clone(),
            store: self.clone(),
            documents: self.clone(),
            secrets: self.clone(),
            clock: self.clone(),
        }
    }
}

impl Clock for World {
    fn now(&self) -> Time {
        Time::from_seconds(START) + self.began.elapsed()
    }
}

#[async_trait]
impl Secrets for World {
    async fn resolve(&self, _: &Reference) -> Result<String> {
        Err(Error::Unavailable("the simulation has no remote secrets".into()))
    }
}

#[async_trait]
impl Sender for World {
    async fn send(&self, _: Kind, request: Outgoing, timeout: Duration, _: usize) -> Result<Reply, SendError> {
        tokio::time::sleep(self.up_to(SECOND / 5)).await;
        let destination = request.url.rsplit('/').next().unwrap_or_default().to_owned();
        let is_flaky = destination != "steady" && self.now() < self.faults.until;
        let roll = if is_flaky { self.random.lock().random_range(0..100) } else { 99 };
        let status = match roll {
            _ if is_flaky && self.dead_spell.contains(&self.now()) => {
                return Err(SendError::NoAnswer("refused".into()));
            }
            0..20 => 500,
            20..25 => 429,
            _ => 200,
        };
        let is_too_slow = (25..30).contains(&roll);
        if status == 200 {
            let header = |name| request.headers.get(name).unwrap_or_default();
            let event = header("hookweir-event-id").parse().map_err(SendError::Refused)?;
            let received = Received {
                at: self.now(),
                destination,
                event,
                webhook_id: header("webhook-id").into(),
                body: request.body.clone(),
                acknowledged: !is_too_slow,
            };
            self.received.lock().push(received);
        }
        tokio::time::sleep(if is_too_slow { timeout } else { self.up_to(SECOND / 5) }).await;
        if is_too_slow {
            Err(SendError::NoAnswer("timed out".into()))
        } else {
            Ok(Reply { status, retry_after: (status == 429).then(|| "45".into()), ..Reply::default() })
        }
    }
}
