//! A connection as this process uses it: compiled, with its own share of the process, so that it slows no other.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use hookweir_core::{
    config::Connection,
    destination::Endpoint,
    id::AccountId,
    time::{MINUTE, SECOND, Time},
};
use parking_lot::{Mutex, RwLock};
use tokio::sync::Semaphore;

use super::Gate;
use crate::{Engine, Result, catalog::Head};

const DEFAULT_CONCURRENCY: u32 = 100;

type LaneKey = (AccountId, Arc<str>);

#[derive(Default)]
pub(crate) struct Lanes {
    all: RwLock<HashMap<LaneKey, Arc<Lane>>>,
    closing: AtomicBool,
}

pub(crate) struct Lane {
    pub(crate) account: AccountId,
    pub(crate) id: Arc<str>,
    pub(crate) label: String,
    pub(crate) connection: Connection,
    /// Or why it cannot be used, such as a secret that cannot be read.
    pub(crate) endpoint: Result<Endpoint, String>,
    pub(crate) concurrency: usize,
    pub(crate) slots: Arc<Semaphore>,
    pub(crate) traffic: Arc<Traffic>,
    /// With the time until which it may be used.
    pub(crate) oauth_token: tokio::sync::Mutex<Option<(String, Time)>>,
    revision: u64,
    valid_until: Time,
}

/// Outlives changes to the connection.
#[derive(Default)]
pub(crate) struct Traffic {
    /// Attempts in flight or waiting in memory for a slot, and the bytes that they hold.
    pub(super) tickets: AtomicUsize,
    pub(super) bytes: AtomicUsize,
    /// Its last attempt took long.
    pub(crate) is_slow: AtomicBool,
    /// With when it was read.
    pub(super) gate: Mutex<Option<(Time, Gate)>>,
}

impl Engine {
    pub(crate) async fn lane(&self, head: &Head, id: &Arc<str>) -> Result<Arc<Lane>> {
        let key = (head.account.clone(), id.clone());
        let known = self.lanes.all.read().get(&key).cloned();
        if let Some(lane) = known.filter(|lane| {
            lane.revision >= head.revision && (lane.valid_until == Time::MAX || lane.valid_until > self.now())
        }) {
            return Ok(lane);
        }
        let connection = self.connection(head, id)?;
        let (mut resolved, mut valid_until, mut unreadable) = (connection.clone(), Time::MAX, None);
        for (place, secret) in resolved.secrets_mut() {
            match self.resolve(secret).await {
                Ok(false) => {}
                Ok(true) => valid_until = valid_until.min(self.now() + MINUTE),
                Err(error) => {
                    (valid_until, unreadable) =
                        (self.now() + SECOND, Some(format!("cannot read the secret for `{place}`: {error}")))
                }
            }
        }
        let endpoint = unreadable.map_or_else(|| Endpoint::new(resolved), Err);
        let concurrency = connection.concurrency.unwrap_or(DEFAULT_CONCURRENCY) as usize;
        let mut all = self.lanes.all.write();
        let old = all.get(&key);
        let slots = old
            .filter(|old| old.concurrency == concurrency)
            .map_or_else(|| Arc::new(Semaphore::new(concurrency)), |old| old.slots.clone());
        let traffic = old.map(|old| old.traffic.clone()).unwrap_or_default();
        let (account, label, revision) = (key.0.clone(), head.label(id), head.revision);
        let lane = Lane {
            account,
            id: id.clone(),
            label,
            connection,
            endpoint,
            concurrency,
            slots,
            traffic,
            oauth_token: <_>::default(),
            revision,
            valid_until,
        };
        Ok(all.entry(key).insert_entry(Arc::new(lane)).get().clone())
    }

    /// An invocation lasts as long as its slowest attempt, so on AWS a slow connection's first attempts go by way of the
    /// retry queue, and leave the intake queue's consumers to the rest.
    pub(crate) fn is_slow(&self, lane: &Lane) -> bool {
        !self.settings.alone() && lane.traffic.is_slow.load(Ordering::Relaxed)
    }

    /// From now on no attempt starts. Those in flight finish.
    pub fn close(&self) {
        self.lanes.closing.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.lanes.closing.load(Ordering::Relaxed)
    }
}
