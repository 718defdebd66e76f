//! The queue on one machine. Waiting work is in the store, so each line needs only the time of its next look.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use async_trait::async_trait;
use hookweir_core::{id::AccountId, time::Time};
use hookweir_engine::{
    Result,
    message::Message,
    ports::{DeadLetter, Depth, Queue},
    row::Line,
};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::event_log::EventLog;

pub(crate) type LineKey = (AccountId, Line);

const MOST_RUNNING: usize = 32;

pub(crate) struct LocalQueue {
    log: Arc<EventLog>,
    state: Mutex<State>,
    pub(crate) changed: Notify,
}

#[derive(Default)]
struct State {
    times: HashMap<LineKey, Time>,
    /// The lines that are not being drained, by time.
    timers: BTreeSet<(Time, LineKey)>,
    running: HashSet<LineKey>,
    /// From the reconciler, which finds them again if the process ends first.
    events: Vec<Message>,
}

impl State {
    fn arm(&mut self, key: LineKey, at: Time) {
        if let Some(old) = self.times.get(&key).copied() {
            if old <= at {
                return;
            }
            self.timers.remove(&(old, key.clone()));
        }
        if !self.running.contains(&key) {
            self.timers.insert((at, key.clone()));
        }
        self.times.insert(key, at);
    }
}

impl LocalQueue {
    pub(crate) fn new(log: Arc<EventLog>) -> LocalQueue {
        LocalQueue { log, state: Mutex::default(), changed: Notify::new() }
    }

    /// The lines whose time has come, which are not offered again until [`LocalQueue::finish`], and the next time.
    pub(crate) fn take_due(&self, now: Time) -> (Vec<LineKey>, Option<Time>) {
        let (mut state, mut due) = (self.state.lock(), Vec::new());
        while state.running.len() < MOST_RUNNING
            && state.timers.first().is_some_and(|(at, _)| *at <= now)
            && let Some((_, key)) = state.timers.pop_first()
        {
            state.times.remove(&key);
            state.running.insert(key.clone());
            due.push(key);
        }
        (due, state.timers.first().map(|(at, _)| *at).filter(|_| state.running.len() < MOST_RUNNING))
    }

    pub(crate) fn finish(&self, key: LineKey, again: Option<Time>) {
        let mut state = self.state.lock();
        state.running.remove(&key);
        if let Some(at) = state.times.remove(&key).into_iter().chain(again).min() {
            state.arm(key, at);
        }
        self.changed.notify_one();
    }

    pub(crate) fn take_events(&self) -> Vec<Message> {
        let mut state = self.state.lock();
        let count = state.events.len().min(64);
        state.events.drain(..count).collect()
    }

    pub(crate) fn is_quiet(&self, now: Time) -> bool {
        let state = self.state.lock();
        state.running.is_empty() && state.events.is_empty() && state.timers.first().is_none_or(|(at, _)| *at > now)
    }
}

#[async_trait]
impl Queue for LocalQueue {
    async fn send(&self, messages: Vec<Message>) -> Result<()> {
        let mut state = self.state.lock();
        for message in messages {
            match message.wake() {
                Some((line, at)) => state.arm((message.account().clone(), line.clone()), at),
                None => state.events.push(message),
            }
        }
        self.changed.notify_one();
        Ok(())
    }

    async fn depth(&self) -> Result<Depth> {
        let (unread, oldest) = self.log.unread().await?;
        Ok(Depth { intake: unread + self.state.lock().events.len() as u64, oldest, dead_letters: 0 })
    }

    /// Work that fails here is tried again, and never set aside.
    async fn dead_letters(&self, _: usize) -> Result<Vec<DeadLetter>> {
        Ok(Vec::new())
    }

    async fn remove_dead_letters(&self, _: Vec<String>) -> Result<()> {
        Ok(())
    }
}
