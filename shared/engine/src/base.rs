//! What every part of the engine stands on: the ports, the key, the settings, ids and stored state.

use std::{collections::HashMap, hash::Hash, sync::Arc, time::Duration};

use hookweir_core::{
    config::{Secret, Target},
    crypto::{Sealed, Vault, hex},
    id::{AccountId, EventId, RouteId},
    time::{DAY, MINUTE, Time},
};
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Error, Result,
    metrics::Counts,
    ports::{Cell, Expect, Ports},
    stored,
};

/// How often a conditional write is tried again before the work goes back to its queue.
pub(crate) const MOST_CONFLICTS: u32 = 20;
const REMOTE_SECRET_LIFE: Duration = MINUTE.saturating_mul(5);

#[derive(Clone, Debug)]
pub struct Settings {
    pub target: Target,
    /// How long a process may go on using config and state that another has changed. Zero on one machine.
    pub cache: Duration,
    /// How old an event must be before the reconciler expects the store to have it.
    pub settle: Duration,
    /// How long ordered and coalesced events wait for others that the queue may have put behind them.
    pub order_delay: Duration,
    /// How long a caller may be held, and how many may be at once.
    pub longest_wait: Duration,
    pub waiting_callers: u32,
    pub row_retention: Duration,
    pub log_retention: Duration,
    /// The ARNs that AWS destinations may name. A trailing `*` matches any ending.
    pub granted_arns: Vec<String>,
    /// Makes every random choice repeatable, keys included. For simulations only.
    pub seed: Option<u64>,
}

impl Settings {
    pub fn new(target: Target) -> Settings {
        let on_aws = |span: Duration| if target == Target::Aws { span } else { Duration::ZERO };
        Settings {
            target,
            cache: on_aws(Duration::from_secs(5)),
            settle: if target == Target::Aws { MINUTE } else { Duration::from_secs(10) },
            order_delay: on_aws(Duration::from_secs(5)),
            longest_wait: if target == Target::Aws { Duration::from_secs(25) } else { MINUTE },
            waiting_callers: if target == Target::Aws { 2 } else { 4_096 },
            row_retention: DAY * 14,
            log_retention: DAY * 30,
            granted_arns: Vec::new(),
            seed: None,
        }
    }

    /// Whether this is the only process, so that what it remembers is always current.
    pub fn alone(&self) -> bool {
        self.target == Target::OneMachine
    }

    pub fn with_retention(self, row_days: u32, log_days: u32) -> Result<Settings> {
        if row_days == 0 || row_days > log_days || log_days > 3_650 {
            return Err(Error::Invalid(
                "rows are kept for at least 1 day, and the log for as long or longer, up to 3650".into(),
            ));
        }
        Ok(Settings { row_retention: DAY * row_days, log_retention: DAY * log_days, ..self })
    }
}

pub struct Base {
    pub ports: Ports,
    pub settings: Settings,
    pub counts: Counts,
    pub(crate) vault: Vault,
    /// With the time and sequence number of the last id, so that one process's ids rise.
    random: Mutex<(StdRng, Time, u16)>,
    store_is_whole: Cache<(), bool>,
    remote_secrets: Cache<hookweir_core::config::Reference, String>,
}

impl Base {
    pub fn new(ports: Ports, key: &str, settings: Settings) -> Base {
        let random = settings.seed.map_or_else(rand::make_rng, StdRng::seed_from_u64);
        let (counts, store_is_whole, remote_secrets) = Default::default();
        Base {
            ports,
            settings,
            counts,
            vault: Vault::new(key),
            random: Mutex::new((random, Time::ZERO, 0)),
            store_is_whole,
            remote_secrets,
        }
    }

    pub fn now(&self) -> Time {
        self.ports.clock.now()
    }

    pub(crate) fn random<T>(&self) -> T
    where
        rand::distr::StandardUniform: rand::distr::Distribution<T>,
    {
        self.random.lock().0.random()
    }

    pub(crate) fn random_token(&self) -> String {
        hex(&self.random::<[u8; 24]>())
    }

    pub(crate) fn new_id(&self, route: RouteId) -> EventId {
        let now = self.now();
        let (random, time, sequence) = &mut *self.random.lock();
        // A small step back of the clock must not reorder events. A large one is believed.
        (*time, *sequence) =
            if now > *time || time.since(now) > MINUTE { (now, 0) } else { (*time, sequence.saturating_add(1)) };
        EventId::new(*time, *sequence, random.random(), route)
    }

    pub(crate) fn seal(&self, place: &str, value: &impl Serialize) -> Sealed {
        self.vault.seal(place, value, self.random())
    }

    pub(crate) fn is_fresh(&self, loaded: Time) -> bool {
        self.settings.alone() || self.now().since(loaded) < self.settings.cache
    }

    /// Fetches a secret that is a reference to SSM or Secrets Manager. Returns whether it was one.
    pub(crate) async fn resolve(&self, secret: &mut Secret) -> Result<bool> {
        let Some(reference) = secret.reference().cloned() else { return Ok(false) };
        let known = self.remote_secrets.get(&reference).filter(|(at, _)| self.now().since(*at) < REMOTE_SECRET_LIFE);
        let text = match known {
            Some((_, text)) => text,
            None => {
                let text = self.ports.secrets.resolve(&reference).await?;
                self.remote_secrets.put(reference, self.now(), text.trim().to_owned())
            }
        };
        *secret = text.into();
        Ok(true)
    }

    pub(crate) async fn document<T: DeserializeOwned>(&self, key: &str) -> Result<Option<(T, Expect)>> {
        let Some(document) = self.ports.documents.get(key).await? else { return Ok(None) };
        Ok(Some((stored::decode(&document.bytes)?, Expect::Tag(document.tag))))
    }

    pub(crate) async fn put_document(&self, key: &str, value: &impl Serialize, expect: Expect) -> Result<bool> {
        self.ports.documents.put(key, stored::encode(value).into(), expect).await
    }

    pub(crate) async fn cell<T: DeserializeOwned>(&self, account: &AccountId, name: &str) -> Result<Option<T>> {
        let cell = self.ports.store.cell(account, name).await?;
        Ok(cell.map(|cell| stored::decode(cell.value.as_bytes())).transpose()?)
    }

    pub(crate) async fn cells<T: DeserializeOwned>(
        &self,
        account: &AccountId,
        prefix: &str,
    ) -> Result<Vec<(String, T)>> {
        let cells = self.ports.store.cells(account, prefix).await?.into_iter();
        cells.map(|cell| Ok((cell.name[prefix.len()..].to_owned(), stored::decode(cell.value.as_bytes())?))).collect()
    }

    /// Changes a cell without losing a concurrent change, and returns its new value with what `change` returned.
    pub(crate) async fn update_cell<T, R>(
        &self,
        account: &AccountId,
        name: &str,
        life: Option<Duration>,
        mut change: impl FnMut(&mut T) -> R,
    ) -> Result<(T, R)>
    where
        T: Serialize + DeserializeOwned + Default,
    {
        for conflicts in 0..MOST_CONFLICTS {
            let old = self.ports.store.cell(account, name).await?;
            let mut value: T =
                old.as_ref().map(|cell| stored::decode(cell.value.as_bytes())).transpose()?.unwrap_or_default();
            let unchanged = stored::encode(&value);
            let outcome = change(&mut value);
            let (revision, expires) = (old.map_or(0, |cell| cell.revision) + 1, life.map(|life| self.now() + life));
            let cell = Cell { name: name.into(), revision, value: stored::encode(&value), expires };
            if cell.value == unchanged || self.ports.store.put_cell(account, cell).await? {
                return Ok((value, outcome));
            }
            self.back_off(conflicts).await;
        }
        Err(Error::Unavailable(format!("too many writers at once for {name}")))
    }

    pub(crate) async fn set_cell<T: Serialize>(
        &self,
        account: &AccountId,
        name: &str,
        life: Option<Duration>,
        value: &T,
    ) -> Result<()> {
        let value = serde_json::to_value(value).expect("stored values serialise");
        self.update_cell(account, name, life, |old: &mut serde_json::Value| old.clone_from(&value)).await.map(drop)
    }

    pub(crate) async fn back_off(&self, tries: u32) {
        if tries >= 2 {
            tokio::time::sleep(Duration::from_millis(2 << tries.min(8)).mul_f64(self.random())).await;
        }
    }

    /// Fails while the store has lost what the last checkpoint knew. Such a store would read "nothing was delivered".
    pub(crate) async fn require_whole_store(&self) -> Result<()> {
        let whole = match self.store_is_whole.get(&()) {
            _ if self.settings.alone() => true,
            Some((at, true)) if self.is_fresh(at) => true,
            _ => self.store_is_whole.put((), self.now(), self.missed_checkpoint().await?.is_none()),
        };
        if whole {
            Ok(())
        } else {
            Err(Error::Unavailable("the store is waiting to be restored; run `hookweir resurrect`".into()))
        }
    }
}

/// Values with the time at which each was loaded. When it is full it starts again, which only costs reloads.
pub(crate) struct Cache<K, V, const MOST: usize = 50_000>(Mutex<HashMap<K, (Time, V)>>);

impl<K, V, const MOST: usize> Default for Cache<K, V, MOST> {
    fn default() -> Self {
        Cache(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone, const MOST: usize> Cache<K, V, MOST> {
    pub(crate) fn get(&self, key: &K) -> Option<(Time, V)> {
        self.0.lock().get(key).cloned()
    }

    pub(crate) fn put(&self, key: K, at: Time, value: V) -> V {
        self.put_unless(key, at, value, |_, _| false)
    }

    /// Keeps the old value if `is_newer(old, new)`, so that a slow load cannot undo a later change.
    pub(crate) fn put_unless(&self, key: K, at: Time, value: V, is_newer: impl FnOnce(&V, &V) -> bool) -> V {
        let mut entries = self.0.lock();
        if let Some((_, old)) = entries.get(&key).filter(|(_, old)| is_newer(old, &value)) {
            return old.clone();
        }
        if entries.len() >= MOST {
            entries.clear();
        }
        entries.insert(key, (at, value.clone()));
        value
    }
}

pub(crate) type Shared<K, V, const MOST: usize = 50_000> = Cache<K, Arc<V>, MOST>;
