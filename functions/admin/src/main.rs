use std::sync::Arc;

use hookweir_admin::Admin;
use hookweir_aws::{Aws, gateway};
use hookweir_outbound::{Guard, HttpSender};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_http::Error> {
    hookweir_aws::log_to_stdout();
    let aws = Aws::from_process()?;
    let sender = HttpSender::new(Guard::new(aws.environment.allow_private.clone(), hookweir_aws::ALLOW_PRIVATE))?;
    let token_secret = aws.environment.token_secret.as_deref().ok_or("HOOKWEIR_TOKEN_SECRET_ARN is not set")?;
    let (engine, root_token) = tokio::try_join!(aws.engine(Some(Arc::new(sender))), aws.secret(token_secret))?;
    let (front, allowed) = (aws.environment.front(), aws.environment.admin_allow.clone());
    gateway::serve(
        hookweir_admin::router(Arc::new(Admin { engine: engine.clone(), root_token, front, allowed })),
        &engine,
    )
    .await
}
