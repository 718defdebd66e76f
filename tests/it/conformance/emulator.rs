//! ministack, started once for all cases, with a bucket, a table and queues of its own for each.

use std::{
    net::TcpListener,
    path::Path,
    process::{Child, Command, Stdio},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use hookweir_aws::{Aws, Environment};
use hookweir_core::id::AccountId;
use hookweir_engine::{message::Message, ports::SystemClock};
use serde_json::{Value, json};

use super::Backend;

const CREDENTIALS: [(&str, &str); 4] = [
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("AWS_ACCESS_KEY_ID", "test"),
    ("AWS_SECRET_ACCESS_KEY", "test"),
    ("AWS_REGION", "us-east-1"),
];

/// The shell ends the emulator when its input closes, which it does however this process ends.
static EMULATOR: LazyLock<(String, Child)> = LazyLock::new(|| {
    let program = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/tools/ministack/bin/ministack");
    assert!(program.exists(), "the AWS emulator is not installed; run `make tools`");
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let url = format!("http://127.0.0.1:{port}");
    let settings = [
        ("BIND_HOST", "127.0.0.1"),
        ("GATEWAY_PORT", &port),
        ("AWS_ENDPOINT_URL", &url),
        ("IOT_MTLS_ENABLED", "0"),
        ("SFTP_ENABLED", "0"),
        ("DOCKER_HOST", "unix:///no-docker"),
    ];
    let mut shell = Command::new("sh");
    shell.args(["-c", r#""$0" & read _; kill $!"#]).arg(program).envs(CREDENTIALS).envs(settings);
    (url.clone(), shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
});

fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

async fn call(target: &str, body: Value) -> Value {
    let request =
        client().post(&EMULATOR.0).header("x-amz-target", target).header("content-type", "application/x-amz-json-1.0");
    request.body(body.to_string()).send().await.unwrap().error_for_status().unwrap().json().await.unwrap()
}

async fn receive(queues: Vec<String>) -> Vec<Message> {
    let mut messages = Vec::new();
    for url in queues {
        let received = call(
            "AmazonSQS.ReceiveMessage",
            json!({ "QueueUrl": url, "MaxNumberOfMessages": 10, "VisibilityTimeout": 600 }),
        )
        .await;
        messages.extend(
            received["Messages"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|message| Message::decode(message["Body"].as_str().unwrap()).unwrap()),
        );
    }
    messages
}

pub(super) async fn backend() -> Backend {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let (url, name) = (&EMULATOR.0, format!("case-{}", NEXT.fetch_add(1, Ordering::Relaxed)));
    for tries in 0.. {
        match client().put(format!("{url}/{name}")).send().await {
            Ok(response) if response.status().is_success() => break,
            Ok(response) => panic!("the bucket was refused: {}", response.status()),
            Err(error) => assert!(tries < 1_200, "the AWS emulator did not start: {error}"),
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let keys = json!([{ "AttributeName": "pk", "KeyType": "HASH" }, { "AttributeName": "sk", "KeyType": "RANGE" }]);
    let types =
        json!([{ "AttributeName": "pk", "AttributeType": "S" }, { "AttributeName": "sk", "AttributeType": "S" }]);
    call("DynamoDB_20120810.CreateTable", json!({ "TableName": name, "KeySchema": keys, "AttributeDefinitions": types, "BillingMode": "PAY_PER_REQUEST" })).await;
    let mut queues = Vec::new();
    for queue in ["intake", "retry", "dead"] {
        queues.push(
            call("AmazonSQS.CreateQueue", json!({ "QueueName": format!("{name}-{queue}") })).await["QueueUrl"]
                .as_str()
                .unwrap()
                .to_owned(),
        );
    }
    let own = [
        ("AWS_ENDPOINT_URL", &**url),
        ("HOOKWEIR_BUCKET", &name),
        ("HOOKWEIR_TABLE", &name),
        ("HOOKWEIR_INTAKE_QUEUE_URL", &queues[0]),
        ("HOOKWEIR_RETRY_QUEUE_URL", &queues[1]),
        ("HOOKWEIR_DEAD_LETTER_QUEUE_URL", &queues[2]),
        ("HOOKWEIR_KEY_SECRET_ARN", "unused"),
    ];
    let environment = Environment::read(|wanted| {
        own.iter().chain(&CREDENTIALS).find(|(name, _)| *name == wanted).map(|(_, value)| (*value).into())
    })
    .unwrap();
    let ports = Aws::new(environment, Arc::new(SystemClock)).ports;
    Backend {
        ports,
        account: AccountId::default(),
        receive: Box::new(move || Box::pin(receive(queues[..2].to_vec()))),
        _keep: Box::new(()),
    }
}
