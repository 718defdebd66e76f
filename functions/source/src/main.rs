mod read;

use hookweir_aws::Aws;
use hookweir_engine::Engine;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde_json::{Value, json, value::RawValue};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    hookweir_aws::log_to_stdout();
    let engine = Aws::from_process()?.engine(None).await?;
    lambda_runtime::run(service_fn(async |event: LambdaEvent<Box<RawValue>>| take(&engine, event.payload.get()).await))
        .await
}

/// Reports each item of a batch that must come again. EventBridge's events come alone, and fail the invocation.
async fn take(engine: &Engine, payload: &str) -> Result<Value, Error> {
    let (items, events): (Vec<_>, Vec<_>) = read::events(payload)?.into_iter().unzip();
    let mut failures = Vec::new();
    for (item, outcome) in items.into_iter().zip(engine.take_from_aws(events).await?) {
        match (item, outcome) {
            (_, Ok(())) => {}
            (None, Err(error)) => return Err(error.into()),
            (Some(item), Err(error)) => {
                tracing::warn!(item, %error, "leaving an event with its source");
                failures.push(json!({ "itemIdentifier": item }));
            }
        }
    }
    Ok(json!({ "batchItemFailures": failures }))
}
