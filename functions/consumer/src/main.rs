use std::sync::Arc;

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use hookweir_aws::Aws;
use hookweir_engine::{Engine, Error, message::Message};
use hookweir_outbound::{Guard, HttpSender};
use lambda_runtime::{LambdaEvent, service_fn};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    hookweir_aws::log_to_stdout();
    let aws = Aws::from_process()?;
    let sender = HttpSender::new(Guard::new(aws.environment.allow_private.clone(), hookweir_aws::ALLOW_PRIVATE))?;
    let engine = aws.engine(Some(Arc::new(sender))).await?;
    lambda_runtime::run(service_fn(async |event| Ok::<_, lambda_runtime::Error>(consume(&engine, event).await))).await
}

/// Reports each message that must come again. One that cannot be read ends in the dead-letter queue that way.
async fn consume(engine: &Engine, event: LambdaEvent<SqsEvent>) -> SqsBatchResponse {
    let (mut response, mut readable) = (SqsBatchResponse::default(), Vec::new());
    let mut fail = |id: String, error: Error| {
        tracing::warn!(message_id = id, %error, "returning a message to its queue");
        response.add_failure(id);
    };
    for record in event.payload.records {
        let id = record.message_id.unwrap_or_default();
        match Message::decode(&record.body.unwrap_or_default()) {
            Ok(message) => readable.push((id, message)),
            Err(error) => fail(id, error.into()),
        }
    }
    let (ids, messages): (Vec<_>, _) = readable.into_iter().unzip();
    for (id, result) in ids.into_iter().zip(engine.consume(messages, hookweir_aws::deadline(&event.context)).await) {
        result.unwrap_or_else(|error| fail(id, error));
    }
    hookweir_aws::metrics::print_failures(engine);
    response
}
