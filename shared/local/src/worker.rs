//! What SQS and the schedules do on AWS: feeding the engine from the log and the timers, and the periodic chores.

use std::{collections::HashMap, sync::Arc, time::Duration};

use hookweir_core::time::{DAY, HOUR, MINUTE, SECOND, Time};
use hookweir_engine::{Engine, Error, Result, dispatch::Begun, message::Message};
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};

use crate::{Local, blocking};

/// Leases end with the process, so this only bounds how long a task that panicked holds its delivery.
const LEASE: Duration = HOUR;
/// Also the most that `kill -9` can make the server send twice.
const FLUSH_EVERY: Duration = Duration::from_millis(100);
/// Above this many events a second, or attempts at once, indexing words waits.
const IDLE_RATE: u64 = 500;
const IDLE_FLIGHTS: usize = 200;
const POLL_WAIT: Duration = Duration::from_secs(25);

#[derive(Clone)]
pub struct Worker {
    local: Local,
    engine: Arc<Engine>,
    stopping: CancellationToken,
    loops: TaskTracker,
    flights: TaskTracker,
}

impl Worker {
    pub async fn start(local: Local, engine: Arc<Engine>) -> Result<Worker> {
        engine.wake_everything().await?;
        let worker = Worker { local, engine, stopping: <_>::default(), loops: <_>::default(), flights: <_>::default() };
        worker.run(Worker::intake);
        worker.run(Worker::timers);
        worker.run(Worker::flushes);
        Ok(worker)
    }

    /// Adds the reconciler, retention, the search index, schedules and polling.
    pub fn start_chores(&self) {
        self.run(Worker::reconciling);
        self.run(Worker::indexing);
        self.run(Worker::scheduling);
        self.run(Worker::polling);
    }

    fn run<F: Future<Output = ()> + Send + 'static>(&self, task: fn(Worker) -> F) {
        self.loops.spawn(self.stopping.clone().run_until_cancelled_owned(task(self.clone())));
    }

    fn launch(&self, begun: Begun) -> Result<()> {
        for flight in begun.flights {
            let engine = self.engine.clone();
            self.flights.spawn(async move {
                if let Err(error) = engine.fly(flight).await {
                    tracing::error!(%error, "could not record an attempt");
                }
            });
        }
        // The worker that holds a lease here is this process, which will see it through.
        begun.result.or_else(|error| if matches!(error, Error::Busy) { Ok(()) } else { Err(error) })
    }

    /// Returns the messages that must be tried again.
    async fn admit(&self, messages: Vec<Message>) -> Vec<Message> {
        let begun = self.engine.begin_events(messages.clone(), self.engine.now() + LEASE).await;
        let failed: Vec<_> = messages
            .into_iter()
            .zip(begun)
            .filter_map(|(message, begun)| Some((message, self.launch(begun).err()?)))
            .collect();
        if let Some((_, error)) = failed.first() {
            tracing::error!(%error, events = failed.len(), "could not route events; trying again");
        }
        failed.into_iter().map(|(message, _)| message).collect()
    }

    async fn intake(self) {
        let (log, store) = (&self.local.log, &self.local.store);
        let mut cursor = store.positions().cursor;
        loop {
            let (records, next) = match log.batch_from(cursor) {
                Ok((_, next)) if next == cursor => {
                    log.arrival().await;
                    continue;
                }
                Ok(batch) => batch,
                Err(error) => {
                    tracing::error!(error = %Error::from(error), "could not read the log; trying again");
                    tokio::time::sleep(SECOND).await;
                    continue;
                }
            };
            let mut messages: Vec<_> =
                records.into_iter().map(|record| Message::Event { record, is_logged: true }).collect();
            // The cursor passes an event only once it has a row. What fails here is storage, which fails for all.
            while !messages.is_empty() {
                messages = self.admit(messages).await;
                if !messages.is_empty() {
                    tokio::time::sleep(SECOND).await;
                }
            }
            cursor = next;
            store.set_cursor(cursor);
            tokio::task::yield_now().await;
        }
    }

    async fn timers(self) {
        let queue = &self.local.queue;
        loop {
            let now = self.engine.now();
            let (due, next) = queue.take_due(now);
            for key in due {
                let worker = self.clone();
                self.flights.spawn(async move {
                    let message = Message::Drain { account: key.0.clone(), line: key.1.clone(), at: now };
                    let outcome = worker.launch(worker.engine.begin_wake(message, now + LEASE).await);
                    let failed = outcome
                        .inspect_err(|error| tracing::error!(%error, "could not look at waiting work; trying again"));
                    worker.local.queue.finish(key, failed.err().map(|_| worker.engine.now() + SECOND));
                });
            }
            let guard = self.flights.token();
            let events = queue.take_events();
            if !events.is_empty() {
                self.admit(events).await;
                continue;
            }
            drop(guard);
            // The wall clock can jump, so no sleep is long.
            tokio::select! {
                () = queue.changed.notified() => {}
                () = self.local.clock.sleep_until(next.unwrap_or(now + MINUTE).min(now + MINUTE)) => {}
            }
        }
    }

    async fn flush(&self) -> Result<()> {
        let store = self.local.store.clone();
        blocking(move || store.flush()).await
    }

    async fn flushes(self) {
        loop {
            tokio::time::sleep(FLUSH_EVERY).await;
            if self.local.store.is_dirty()
                && let Err(error) = self.flush().await
            {
                tracing::error!(%error, "could not save state; trying again");
                tokio::time::sleep(SECOND).await;
            }
        }
    }

    async fn reconciling(self) {
        let mut pruned_at = None;
        loop {
            tokio::time::sleep(MINUTE).await;
            let now = self.engine.now();
            self.engine.ingest.count_refusals().await;
            if let Err(error) = self.engine.resurrect(false, now + MINUTE / 2).await {
                tracing::error!(%error, "the reconciler failed");
            }
            if pruned_at.is_none_or(|at| now.since(at) >= DAY) {
                match self.engine.prune(now + HOUR).await {
                    Ok(_) => pruned_at = Some(now),
                    Err(error) => tracing::error!(%error, "retention failed"),
                }
            }
        }
    }

    async fn scheduling(self) {
        loop {
            let next = self.engine.now().floor(MINUTE) + MINUTE;
            if let Err(error) = self.engine.tick().await {
                tracing::error!(%error, "the scheduler failed");
            }
            self.local.clock.sleep_until(next).await;
        }
    }

    /// Keeps one poll going for each route that has a bot.
    async fn polling(self) {
        let mut polls = HashMap::<_, AbortOnDropHandle<()>>::new();
        loop {
            let routes = self.engine.polled_routes().await.unwrap_or_default();
            polls.retain(|route, poll| routes.contains(route) && !poll.is_finished());
            for (account, route) in routes {
                let engine = self.engine.clone();
                polls.entry((account.clone(), route)).or_insert_with(|| {
                    AbortOnDropHandle::new(tokio::spawn(async move {
                        if engine.poll(&account, route, POLL_WAIT, Time::MAX).await.is_err() {
                            tokio::time::sleep(SECOND * 5).await;
                        }
                    }))
                });
            }
            tokio::time::sleep(if polls.is_empty() { SECOND } else { SECOND / 4 }).await;
        }
    }

    async fn indexing(self) {
        let log = &self.local.log;
        loop {
            let (before, began) = (log.appended(), tokio::time::Instant::now());
            tokio::time::sleep(SECOND / 2).await;
            let is_idle = || {
                self.flights.len() < IDLE_FLIGHTS
                    && (log.appended() - before) as f64 <= IDLE_RATE as f64 * began.elapsed().as_secs_f64().min(2.0)
            };
            while is_idle()
                && log
                    .index_words()
                    .await
                    .inspect_err(|error| tracing::warn!(%error, "could not index for search"))
                    .unwrap_or(false)
            {}
        }
    }

    /// Returns once everything that is due has been done.
    pub async fn quiet(&self) {
        let is_quiet = || {
            let caught_up = self.local.store.positions().cursor >= self.local.log.end();
            caught_up && self.local.queue.is_quiet(self.engine.now()) && self.flights.is_empty()
        };
        // Twice, because work moves from one of these to another while they are being read.
        while !(is_quiet() && is_quiet()) {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// Delivers what is due for up to `patience`, lets the attempts in flight end for as long again, and saves.
    pub async fn stop(self, patience: Duration) -> Result<()> {
        let _ = tokio::time::timeout(patience, self.quiet()).await;
        self.engine.close();
        self.stopping.cancel();
        self.loops.close();
        self.flights.close();
        self.loops.wait().await;
        let _ = tokio::time::timeout(patience, self.flights.wait()).await;
        self.engine.ingest.count_refusals().await;
        self.flush().await
    }
}
