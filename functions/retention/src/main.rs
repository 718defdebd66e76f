use hookweir_aws::scheduled;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    scheduled(async |engine, deadline| engine.prune(deadline).await).await
}
