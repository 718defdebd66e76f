use std::sync::Arc;

use hookweir_aws::{Aws, gateway};
use hookweir_engine::ingest::Ingest;
use hookweir_inbound::Inbound;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_http::Error> {
    hookweir_aws::log_to_stdout();
    let aws = Aws::from_process()?;
    let ingest = Ingest::new(aws.base().await?);
    let inbound = Inbound { ingest: ingest.clone(), front: aws.environment.front() };
    gateway::serve(hookweir_inbound::router(Arc::new(inbound)), &ingest.base).await
}
