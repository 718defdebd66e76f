use std::{sync::Arc, time::Duration};

use hookweir_aws::{Aws, metrics, scheduled_with};
use hookweir_core::time::{MINUTE, Time};
use hookweir_engine::{Engine, Result, sources::Ticked};
use hookweir_outbound::{Guard, HttpSender};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    hookweir_aws::log_to_stdout();
    let aws = Aws::from_process()?;
    let sender = HttpSender::new(Guard::new(aws.environment.allow_private.clone(), hookweir_aws::ALLOW_PRIVATE))?;
    scheduled_with(aws.engine(Some(Arc::new(sender))).await?, every_minute).await
}

async fn every_minute(engine: &Engine, deadline: Time) -> Result<Ticked> {
    let is_fifth = engine.now().floor(MINUTE) == engine.now().floor(MINUTE * 5);
    let measure = async {
        if is_fifth {
            metrics::print_readings(engine, engine.readings().await?);
        }
        Ok(())
    };
    let poll = async {
        // Waiting for updates would be billed for the whole minute. A failure is logged and raised where it happens.
        let routes = engine.polled_routes().await?;
        let polls = routes.iter().map(|(account, route)| engine.poll(account, *route, Duration::ZERO, deadline));
        futures::future::join_all(polls).await;
        Ok(())
    };
    let (ticked, measured, polled): (_, Result<()>, Result<()>) = futures::join!(engine.tick(), measure, poll);
    measured.and(polled).and(ticked)
}
