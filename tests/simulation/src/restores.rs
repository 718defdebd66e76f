//! Restores in the rare orders of events that a random run is unlikely to reach.

use std::sync::Arc;

use hookweir_core::{
    config::{ConfigFile, Target},
    id::{AccountId, EventId},
    record::Record,
    time::{DAY, HOUR, MINUTE, Time},
};
use hookweir_engine::{
    Base, Engine, Settings,
    catalog::{Apply, Caller},
    message::Message,
    ports::{Change, Clock, Need},
};

use crate::World;

const CONFIG: &str = "routes: { r: { source: { dedupe: n }, branches: [{ to: [https://example.com/steady] }] } }";

struct Deployment {
    world: Arc<World>,
    engine: Arc<Engine>,
}

impl Deployment {
    async fn new(world: Arc<World>, row_days: u32) -> Deployment {
        let settings = Settings::new(Target::Aws).with_retention(row_days, 30).unwrap();
        let engine = Engine::new(Base::new(world.ports(), "key", settings), world.clone());
        let config = ConfigFile::read(CONFIG).config;
        engine.apply(&Caller::admin("test"), config, &Apply::default()).await.unwrap();
        Deployment { world, engine }
    }

    async fn record(&self) -> Arc<Record> {
        let route = self.engine.routes(&Caller::admin("test"), "", None, false).await.unwrap()[0].id;
        Arc::new(Record::new(
            EventId::new(self.world.now(), 0, 0, route),
            AccountId::default(),
            1,
            <_>::default(),
            "{}".into(),
        ))
    }

    /// Consumes until the queue has been quiet for two minutes.
    async fn consume(&self) {
        while let Ok(batch) = tokio::time::timeout(MINUTE * 2, self.world.receive()).await {
            for (receipt, body) in batch {
                self.engine
                    .consume(vec![Message::decode(&body).unwrap()], self.world.now() + MINUTE)
                    .await
                    .remove(0)
                    .unwrap();
                self.world.delete_message(receipt);
            }
        }
    }

    async fn reconcile(&self) {
        self.consume().await;
        assert!(self.engine.resurrect(false, self.world.now() + HOUR).await.unwrap().complete);
        self.consume().await;
    }

    async fn deliver_one(&self) -> Arc<Record> {
        let record = self.record().await;
        self.engine.ports.intake.accept(vec![record.clone()], Need::Durable).await.unwrap();
        self.reconcile().await;
        record
    }

    fn lose_store(&self) {
        *self.world.table.lock() = <_>::default();
    }

    fn deliveries(&self) -> usize {
        self.world.received.lock().len()
    }
}

#[tokio::test(start_paused = true)]
async fn a_restore_goes_on_where_the_last_invocation_stopped() {
    let deployment = Deployment::new(World::calm(), 14).await;
    for _ in 0..5 {
        deployment.deliver_one().await;
    }
    deployment.lose_store();
    let mut restored = Vec::new();
    while deployment.engine.status(&Caller::admin("test")).await.store_needs_restore {
        restored.push(deployment.engine.resurrect(false, Time::ZERO).await.unwrap().restored);
        assert!(restored.len() < 50);
    }
    deployment.reconcile().await;
    assert_eq!((restored.iter().sum::<u64>(), restored.iter().max(), deployment.deliveries()), (5, Some(&1), 5));
}

#[tokio::test(start_paused = true)]
async fn an_event_that_was_logged_late_is_not_sent_again() {
    let deployment = Deployment::new(World::calm(), 14).await;
    let record = deployment.record().await;
    for is_logged in [true, false] {
        deployment.engine.ports.queue.send(vec![Message::Event { record: record.clone(), is_logged }]).await.unwrap();
        deployment.consume().await;
        deployment.deliver_one().await;
    }
    deployment.lose_store();
    deployment.reconcile().await;
    assert_eq!(deployment.deliveries(), 3);
}

#[tokio::test(start_paused = true)]
async fn raising_the_retention_brings_no_pruned_event_back() {
    let deployment = Deployment::new(World::calm(), 14).await;
    deployment.deliver_one().await;
    tokio::time::sleep(DAY * 15).await;
    deployment.reconcile().await;
    deployment.engine.prune(Time::MAX).await.unwrap();
    let deployment = Deployment::new(deployment.world, 30).await;
    deployment.lose_store();
    deployment.reconcile().await;
    assert_eq!(deployment.deliveries(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_erase_that_did_not_reach_the_log_is_finished() {
    let deployment = Deployment::new(World::calm(), 14).await;
    let record = deployment.deliver_one().await;
    deployment.engine.erase(&Caller::admin("test"), &[record.id]).await.unwrap();
    deployment.engine.ports.log.append(&[record]).await.unwrap();
    deployment.reconcile().await;
    assert!(deployment.world.log.lock().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_message_that_comes_again_waits_for_the_restore() {
    let deployment = Deployment::new(World::calm(), 14).await;
    let message = Message::Event { record: deployment.deliver_one().await, is_logged: true };
    deployment.lose_store();
    let consume =
        async || deployment.engine.consume(vec![message.clone()], deployment.world.now() + MINUTE).await.remove(0);
    assert!(consume().await.is_err());
    deployment.reconcile().await;
    assert!(consume().await.is_ok());
    assert_eq!(deployment.deliveries(), 1);
}

#[tokio::test(start_paused = true)]
async fn two_copies_never_both_end_as_duplicates() {
    let deployment = Deployment::new(World::calm(), 14).await;
    let Deployment { world, engine } = &deployment;
    let route = deployment.record().await.id.route();
    let [first, second] = [0, 1].map(|number| {
        let id = EventId::new(world.now(), number, 0, route);
        Arc::new(Record::new(id, AccountId::default(), 1, <_>::default(), r#"{"n":1}"#.into()))
    });
    let consume = async |record: &Arc<Record>| {
        let message = Message::Event { record: record.clone(), is_logged: true };
        engine.consume(vec![message], world.now() + MINUTE).await.remove(0).unwrap();
    };
    consume(&first).await;
    consume(&second).await;
    assert_eq!(deployment.deliveries(), 1);

    // The verdict was reached before the loss, and is written after it.
    let row = engine.ports.store.rows(&second.account, &[second.id]).await.unwrap().remove(0).unwrap();
    deployment.lose_store();
    let change = Change { before: None, row, attempts: Vec::new(), words: None, is_late: false };
    engine.ports.store.write(vec![change]).await.remove(0).unwrap();
    consume(&second).await;
    consume(&first).await;
    assert_eq!(deployment.deliveries(), 2);
}
