//! The engine on a real data folder, with a clock that tests move and destinations that they script.

use std::{collections::HashMap, path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use hookweir_core::{
    config::{ConfigFile, Kind, Problems, Target},
    destination::Outgoing,
    headers::Headers,
    id::EventId,
    time::{HOUR, Time},
};
use hookweir_engine::{
    Base, Engine, Settings,
    catalog::{Apply, Caller},
    ingest::{Accepted, Arrival},
    operate::EventDetail,
    ports::{Clock, Reply, SendError, Sender},
    row::Status,
};
use hookweir_local::{Local, Worker};
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::sync::watch;

pub(crate) struct ManualClock(watch::Sender<Time>);

impl ManualClock {
    pub(crate) fn new() -> Arc<ManualClock> {
        Arc::new(ManualClock(watch::Sender::new("2027-03-10T12:00:00Z".parse().unwrap())))
    }
}

#[async_trait]
impl Clock for ManualClock {
    fn now(&self) -> Time {
        *self.0.borrow()
    }

    async fn sleep_until(&self, time: Time) {
        self.0.subscribe().wait_for(|now| *now >= time).await.unwrap();
    }
}

/// Each URL answers 200 unless it has been given another reply.
#[derive(Default)]
pub(crate) struct Destinations {
    replies: Mutex<HashMap<String, Reply>>,
    delivered: Mutex<Vec<String>>,
}

#[async_trait]
impl Sender for Destinations {
    async fn send(&self, _: Kind, request: Outgoing, _: Duration, _: usize) -> Result<Reply, SendError> {
        let reply = self.replies.lock().get(&request.url).cloned().unwrap_or(Reply { status: 200, ..Reply::default() });
        self.delivered.lock().extend((reply.status == 200).then(|| String::from_utf8_lossy(&request.body).into()));
        Ok(reply)
    }
}

pub(crate) struct App {
    pub(crate) engine: Arc<Engine>,
    pub(crate) caller: Caller,
    worker: Worker,
    clock: Arc<ManualClock>,
    destinations: Arc<Destinations>,
    pub(crate) folder: TempDir,
}

impl App {
    pub(crate) async fn new(config: &str) -> App {
        let app = App::open(TempDir::new().unwrap(), ManualClock::new(), Arc::default()).await;
        app.apply(config).await;
        app
    }

    pub(crate) async fn open(folder: TempDir, clock: Arc<ManualClock>, destinations: Arc<Destinations>) -> App {
        let local = Local::open(folder.path(), clock.clone()).unwrap();
        let engine =
            Engine::new(Base::new(local.ports(), "key", Settings::new(Target::OneMachine)), destinations.clone());
        let worker = Worker::start(local, engine.clone()).await.unwrap();
        App { engine, caller: Caller::admin("test"), worker, clock, destinations, folder }
    }

    /// Stops, lets `meddle` at the folder, and starts again.
    pub(crate) async fn restart(self, meddle: impl FnOnce(&Path)) -> App {
        let App { engine, worker, clock, destinations, folder, caller } = self;
        worker.stop(Duration::from_secs(60)).await.unwrap();
        drop(engine);
        meddle(folder.path());
        App { caller, ..App::open(folder, clock, destinations).await }
    }

    pub(crate) async fn apply(&self, config: &str) {
        let file = ConfigFile::read(config);
        file.verdict(Problems::default()).unwrap();
        self.engine.apply(&self.caller, file.config, &Apply::default()).await.unwrap();
        self.worker.quiet().await;
    }

    pub(crate) fn answer(&self, url: &str, status: u16, retry_after: Option<&str>) {
        self.destinations.replies.lock().insert(
            url.into(),
            Reply { status, retry_after: retry_after.map(str::to_owned), body: "reply".into(), ..Reply::default() },
        );
    }

    pub(crate) fn delivered(&self) -> Vec<String> {
        self.destinations.delivered.lock().clone()
    }

    pub(crate) async fn post_with(&self, route: &str, headers: &[(&str, &str)], body: &str) -> EventId {
        let url = self.engine.routes(&self.caller, "", Some(route), false).await.unwrap().remove(0).url.unwrap();
        let arrival = Arrival::new("POST", url.trim_start_matches("/in/"), Headers::from_iter(headers.iter().copied()));
        let Ok(Accepted::Event { id, .. }) =
            self.engine.ingest.receive(arrival, async |_| Ok(body.to_owned().into())).await
        else {
            panic!("refused")
        };
        self.worker.quiet().await;
        id
    }

    pub(crate) async fn post(&self, route: &str, body: &str) -> EventId {
        self.post_with(route, &[], body).await
    }

    /// In one jump. Whatever falls due in between is done at its end.
    pub(crate) async fn pass(&self, span: Duration) {
        self.clock.0.send_modify(|now| *now = *now + span);
        self.worker.quiet().await;
    }

    pub(crate) async fn pass_in_steps(&self, step: Duration, steps: u32) {
        for _ in 0..steps {
            self.pass(step).await;
        }
    }

    /// What the server does by itself every minute and every day.
    pub(crate) async fn chores(&self) {
        self.engine.resurrect(false, self.engine.now() + HOUR).await.unwrap();
        self.worker.quiet().await;
        self.engine.prune(self.engine.now() + HOUR).await.unwrap();
    }

    pub(crate) async fn event(&self, id: EventId) -> EventDetail {
        self.engine.event(&self.caller, id).await.unwrap()
    }

    pub(crate) async fn status(&self, id: EventId) -> Status {
        self.event(id).await.event.status
    }
}
