use hookweir_aws::scheduled;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    scheduled(async |engine, _| engine.reset_quotas().await).await
}
