//! One suite for the ports, run on every back end. The macro names each case for each, so that none can be left out.

mod emulator;
mod log;
mod queue;
mod store;

use std::sync::Arc;

use hookweir_core::{
    headers::Headers,
    id::{AccountId, EventId, RouteId},
    record::Record,
    time::Time,
};
use hookweir_engine::{
    message::Message,
    ports::{Ports, SystemClock},
};

pub(crate) struct Backend {
    ports: Ports,
    account: AccountId,
    /// Gives what the queue hands to the engine next.
    receive: Box<dyn Fn() -> futures::future::BoxFuture<'static, Vec<Message>>>,
    _keep: Box<dyn std::any::Any>,
}

impl Backend {
    async fn local() -> Backend {
        let folder = tempfile::TempDir::new().unwrap();
        let local = hookweir_local::Local::open(folder.path(), Arc::new(SystemClock)).unwrap();
        let (ports, local) = (local.ports(), Arc::new(local));
        let receive = Box::new(move || Box::pin(std::future::ready(local.take_ready().unwrap())) as _);
        Backend { ports, account: AccountId::default(), receive, _keep: Box::new(folder) }
    }

    async fn simulated() -> Backend {
        let world = hookweir_simulation::World::calm();
        let ports = world.ports();
        let receive = Box::new(move || {
            let world = world.clone();
            Box::pin(
                async move { world.receive().await.iter().map(|(_, body)| Message::decode(body).unwrap()).collect() },
            ) as _
        });
        Backend { ports, account: AccountId::default(), receive, _keep: Box::new(()) }
    }

    async fn aws() -> Backend {
        emulator::backend().await
    }

    /// They sort by `number`, and fall in every shard.
    fn id(&self, number: u32) -> EventId {
        EventId::new(
            Time::from_seconds(1_790_000_000 + i64::from(number)),
            0,
            u64::from(number) * 7,
            RouteId([number as u8 % 2; 7]),
        )
    }

    fn record(&self, number: u32, body: impl Into<bytes::Bytes>) -> Arc<Record> {
        Arc::new(Record::new(
            self.id(number),
            self.account.clone(),
            1,
            Headers::from_iter([("x", "é\u{ffff}")]),
            body.into(),
        ))
    }
}

fn stranger() -> AccountId {
    "stranger".parse().unwrap()
}

macro_rules! suite {
    ($($module:ident::$case:ident,)*) => {
        suite!(@on local $($module::$case,)*);
        suite!(@on simulated $($module::$case,)*);
        suite!(@on aws $($module::$case,)*);
    };
    (@on $backend:ident $($module:ident::$case:ident,)*) => {
        mod $backend {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $case() {
                super::$module::$case(&super::Backend::$backend().await).await;
            })*
        }
    };
}

suite! {
    log::a_record_keeps_its_bytes_and_the_first_writer_wins,
    log::ids_come_in_order_across_pages,
    log::erasing_and_pruning_remove_only_what_they_should,
    log::one_of_many_writers_gets_a_document,
    queue::an_accepted_event_is_logged_and_reaches_the_engine,
    queue::every_line_of_a_large_batch_is_woken,
    store::one_of_many_claims_wins_a_key_until_it_expires,
    store::one_of_many_writers_gets_each_revision_of_a_row,
    store::a_line_follows_its_rows,
    store::listing_pages_and_filters_in_both_orders,
    store::attempts_are_kept_until_their_row_is_erased,
    store::a_late_change_is_reported_until_it_is_forgotten,
    store::cells_and_counters_lose_no_concurrent_write,
}
