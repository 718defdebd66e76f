//! One run: senders, consumers, the reconciler and an operator, for half an hour of faults and then until all is quiet.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures::future::{Either, join_all, select};
use hookweir_core::{
    config::{ConfigFile, RouteStatus, Target},
    headers::Headers,
    id::EventId,
    time::{HOUR, MINUTE, SECOND, Time},
};
use hookweir_engine::{
    Base, Engine, Settings,
    catalog::{Apply, Caller},
    ingest::{Accepted, Arrival},
    message::Message,
    ports::Clock,
};
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{
    World,
    faults::{Faults, Service},
    world::START,
};

const CONFIG: &str = "
connections:
  steady: { url: https://example.com/steady }
  flaky: { url: https://example.com/flaky, retry: { attempts: 50, delays: [10s, 1m, 20m] } }
  limited: { url: https://example.com/limited, retry: { attempts: 50, delays: 20s }, rate: 20/m, concurrency: 2 }
routes:
  fan: { source: { dedupe: n }, branches: [{ to: [steady, flaky, limited] }] }
  keyed: { branches: [{ to: [steady] }] }
  ordered: { order: { key: key }, branches: [{ to: [steady, flaky] }] }
  latest: { coalesce: { key: key, window: 30s }, branches: [{ to: [steady] }] }
  batch: { source: { split: items }, branches: [{ to: [{ route: relay }] }] }
  relay: { branches: [{ to: [steady] }] }
  asleep: { status: inactive, branches: [{ to: [steady] }] }
";
const SENT_TO: [&str; 8] = ["fan", "fan", "keyed", "ordered", "ordered", "latest", "batch", "asleep"];
const TRAFFIC: Duration = MINUTE.saturating_mul(12);
const FAULTY: Duration = MINUTE.saturating_mul(30);
const INVOCATION: Duration = MINUTE.saturating_mul(2);

/// What goes wrong besides the destinations' own failures. Each level allows fewer promises to be checked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Weather {
    /// Messages are reordered and repeated.
    Fair,
    /// Calls fail too.
    Errors,
    /// The store is lost too, and nothing else.
    Loss,
    /// Errors, lost replies, crashes and outages.
    Storm,
    /// All of it.
    Hurricane,
}

/// One thing that a sender wants delivered, and the ids with which it was acknowledged.
#[derive(Clone, Debug)]
pub(crate) struct Sent {
    pub(crate) route: &'static str,
    pub(crate) key: u8,
    pub(crate) body: Bytes,
    /// What the destinations get: the body, or a batch's items.
    pub(crate) parts: Vec<Bytes>,
    pub(crate) ids: Vec<EventId>,
}

pub(crate) struct History {
    pub(crate) world: Arc<World>,
    pub(crate) weather: Weather,
    pub(crate) sent: Vec<Sent>,
    /// When the last complete run of the reconciler before the store's loss began.
    pub(crate) saved_before_loss: Option<Time>,
}

/// A process that may die in any invocation, and then starts cold.
struct Process {
    world: Arc<World>,
    engine: Mutex<Arc<Engine>>,
}

impl Process {
    fn new(world: &Arc<World>) -> Process {
        let settings = Settings { seed: Some(world.random.lock().random()), ..Settings::new(Target::Aws) };
        Process {
            world: world.clone(),
            engine: Mutex::new(Engine::new(Base::new(world.ports(), "key", settings), world.clone())),
        }
    }

    async fn invoke<T>(&self, limit: Duration, work: impl AsyncFnOnce(Arc<Engine>, Time) -> T) -> Option<T> {
        let world = &self.world;
        let life = if world.chance(|faults| faults.crashes) { world.up_to(world.up_to(SECOND * 2)) } else { limit };
        let engine = self.engine.lock().clone();
        let outcome = tokio::time::timeout(life, work(engine, world.now() + limit)).await.ok();
        if outcome.is_none() {
            *self.engine.lock() = Process::new(world).engine.into_inner();
        }
        outcome
    }

    async fn consume(&self) {
        loop {
            let (receipts, bodies): (Vec<_>, Vec<_>) = self.world.receive().await.into_iter().unzip();
            let messages = bodies.iter().map(|body| Message::decode(body).expect("a message reads back")).collect();
            let results =
                self.invoke(INVOCATION, async |engine, deadline| engine.consume(messages, deadline).await).await;
            receipts
                .into_iter()
                .zip(results.into_iter().flatten())
                .filter(|(_, result)| result.is_ok())
                .for_each(|(receipt, _)| self.world.delete_message(receipt));
        }
    }

    /// As a provider does: again and again, until it is acknowledged.
    async fn post(&self, url: &str, sent: &Sent, number: usize) -> EventId {
        loop {
            let headers = Headers::from_iter((sent.route == "keyed").then(|| ("idempotency-key", number.to_string())));
            let arrival = Arrival::new("POST", url.trim_start_matches("/in/"), headers);
            let answer = self
                .invoke(SECOND * 10, async |engine, _| {
                    engine.ingest.receive(arrival, async |_| Ok(sent.body.clone())).await
                })
                .await;
            if let Some(Ok(Accepted::Event { id, .. })) = answer {
                return id;
            }
            tokio::time::sleep(self.world.up_to(MINUTE)).await;
        }
    }
}

fn forecast(random: &mut StdRng) -> (Weather, Faults) {
    let weather = [
        Weather::Fair,
        Weather::Errors,
        Weather::Loss,
        Weather::Storm,
        Weather::Storm,
        Weather::Hurricane,
        Weather::Hurricane,
    ][random.random_range(0..7)];
    let (start, is_stormy) = (Time::from_seconds(START), matches!(weather, Weather::Storm | Weather::Hurricane));
    let mut rate = |applies: bool, most: f64| if applies { random.random_range(0.0..most) } else { 0.0 };
    let (errors, lost_replies, crashes) =
        (rate(is_stormy || weather == Weather::Errors, 0.05), rate(is_stormy, 0.03), rate(is_stormy, 0.2));
    let mut outages = Vec::new();
    for service in [Service::Bucket, Service::Queue, Service::Table] {
        let from = start + SECOND * random.random_range(10..900);
        outages.extend(
            (is_stormy && random.random_bool(0.4))
                .then(|| (service, from..from + SECOND * random.random_range(5..800))),
        );
    }
    (weather, Faults { errors, lost_replies, crashes, repeats: 0.1, outages, until: start + FAULTY })
}

pub(crate) async fn play(seed: u64) -> Result<History, String> {
    let (mut random, start) = (StdRng::seed_from_u64(seed), Time::from_seconds(START));
    let (weather, faults) = forecast(&mut random);
    let dead_from = start + SECOND * random.random_range(0..600);
    let world = World::new(
        random.random(),
        faults,
        Duration::from_millis(15),
        dead_from..dead_from + SECOND * random.random_range(0..900),
    );
    let [ingest, other_ingest, consumer, other_consumer, third_consumer, admin] =
        [(); 6].map(|()| Process::new(&world));
    let (root, config) = (Caller::admin("simulation"), ConfigFile::read(CONFIG).config);
    let routes = loop {
        let apply = async |engine: Arc<Engine>, _| {
            engine
                .apply(&root, config.clone(), &Apply::default())
                .await
                .and(engine.routes(&root, "", None, false).await)
        };
        match admin.invoke(MINUTE, apply).await {
            Some(Ok(routes)) => break routes,
            Some(Err(hookweir_engine::Error::Config(problems))) => return Err(problems.to_string()),
            _ => tokio::time::sleep(SECOND).await,
        }
    };
    // Requests come in a few bursts, so that they race and share keys and windows.
    let bursts = [(); 4].map(|()| world.up_to(TRAFFIC));
    let senders = (0..random.random_range(10..25)).map(|number| {
        let (route, key) = (SENT_TO[random.random_range(0..SENT_TO.len())], random.random_range(0..2));
        // Some are too large to travel in a message.
        let padding = "x".repeat(if random.random_ratio(1, 25) { 50_000 } else { 0 });
        let parts: Vec<_> = (0..if route == "batch" { 2 } else { 1 })
            .map(|part| format!(r#"{{"n":{number},"part":{part},"key":{key},"pad":"{padding}"}}"#))
            .collect();
        let body = if route == "batch" { format!(r#"{{"items":[{}]}}"#, parts.join(",")) } else { parts[0].clone() };
        let sent = Sent {
            route,
            key,
            body: body.into(),
            parts: parts.into_iter().map(Bytes::from).collect(),
            ids: Vec::new(),
        };
        let (delay, copies) = (
            bursts[random.random_range(0..4)] + world.up_to(SECOND * 20),
            if ["fan", "keyed"].contains(&route) { random.random_range(1..4) } else { 1 },
        );
        let (url, doors) = (
            routes.iter().find(|view| view.name == route).and_then(|view| view.url.as_deref()).unwrap_or_default(),
            [&ingest, &other_ingest],
        );
        async move {
            tokio::time::sleep(delay).await;
            Sent {
                ids: join_all((0..copies).map(|copy| doors[(number + copy) % 2].post(url, &sent, number))).await,
                ..sent.clone()
            }
        }
    });
    let senders: Vec<_> = senders.collect();
    let saved = Mutex::new(None);
    let reconciler = async {
        loop {
            tokio::time::sleep(MINUTE * 5).await;
            let began = world.now();
            let report = admin
                .invoke(MINUTE * 5, async |engine, deadline| engine.resurrect(false, deadline - MINUTE).await)
                .await;
            if report.is_some_and(|report| report.is_ok_and(|report| report.complete)) {
                *saved.lock() = Some(began);
            }
        }
    };
    let operator = async {
        tokio::time::sleep(world.up_to(TRAFFIC)).await;
        while !matches!(
            admin
                .invoke(MINUTE, async |engine, _| engine.set_route_status(&root, "asleep", RouteStatus::Active).await)
                .await,
            Some(Ok(_))
        ) {
            tokio::time::sleep(SECOND * 30).await;
        }
    };
    let is_turned_back = random.random_bool(0.3);
    let disaster = async {
        tokio::time::sleep(world.up_to(TRAFFIC)).await;
        let backup = if is_turned_back { world.table.lock().clone() } else { <_>::default() };
        // A store is noticed to have been turned back once a checkpoint lies between.
        let backed_up = world.now();
        tokio::time::sleep(world.up_to(TRAFFIC)).await;
        let last_saved = *saved.lock();
        let strikes = matches!(weather, Weather::Loss | Weather::Hurricane)
            && (!is_turned_back || last_saved.is_some_and(|saved| saved > backed_up));
        strikes.then(|| *world.table.lock() = backup).and(last_saved)
    };
    let story = async {
        let (sent, (), saved_before_loss) = futures::join!(join_all(senders), operator, disaster);
        world.sleep_until(start + FAULTY + MINUTE * 11).await;
        let is_quiet = || world.queue.lock().is_empty() && !world.table.lock().rows.values().any(|row| row.is_open());
        while !is_quiet() && world.now() < start + HOUR * 4 {
            tokio::time::sleep(MINUTE * 2).await;
        }
        History { world: world.clone(), weather, sent, saved_before_loss }
    };
    let machinery =
        async { futures::join!(consumer.consume(), other_consumer.consume(), third_consumer.consume(), reconciler) };
    match select(Box::pin(story), Box::pin(machinery)).await {
        Either::Left((history, _)) => Ok(history),
        Either::Right(_) => Err("the consumers stopped".into()),
    }
}
