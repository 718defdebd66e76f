//! Secrets Manager and SSM.

use std::time::Duration;

use async_trait::async_trait;
use hookweir_core::config::Reference;
use hookweir_engine::{Error, Result, ports::Secrets};
use serde_json::{Value, json};

use crate::signed::{Call, Signer};

const TRIES: u32 = 3;

pub(crate) struct AwsSecrets {
    pub(crate) signer: Signer,
    pub(crate) own_key: String,
}

async fn fetch(signer: &Signer, service: &str, name: &str, target: &str, request: Value) -> Result<Value> {
    let mut tries = 1;
    loop {
        let response = signer.call(Call::json(service, name, "1.1", target, &request), Duration::from_secs(2)).await;
        // Both services throttle with a 400.
        let is_final = |response: &http::Response<bytes::Bytes>| {
            !response.status().is_server_error()
                && (response.status().is_success() || !String::from_utf8_lossy(response.body()).contains("Throttl"))
        };
        if tries < TRIES && !response.as_ref().is_ok_and(is_final) {
            tokio::time::sleep(Duration::from_millis(50) * tries * tries).await;
            tries += 1;
            continue;
        }
        let (parts, body) = response?.into_parts();
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let refusal = || {
            Error::Unavailable(format!(
                "{service} answered {} for {name}",
                answer["__type"].as_str().unwrap_or(parts.status.as_str())
            ))
        };
        return if parts.status.is_success() { Ok(answer) } else { Err(refusal()) };
    }
}

fn text(value: &Value, name: &str) -> Result<String> {
    value
        .as_str()
        .filter(|text| !text.trim().is_empty())
        .map(str::to_owned)
        .ok_or_else(|| Error::Unavailable(format!("{name} holds no text")))
}

/// The secret's ARN and its text.
pub(crate) async fn secret_value(signer: &Signer, name: &str) -> Result<(String, String)> {
    let answer =
        fetch(signer, "secretsmanager", name, "secretsmanager.GetSecretValue", json!({ "SecretId": name })).await?;
    Ok((answer["ARN"].as_str().unwrap_or(name).into(), text(&answer["SecretString"], name)?))
}

#[async_trait]
impl Secrets for AwsSecrets {
    async fn resolve(&self, reference: &Reference) -> Result<String> {
        match reference {
            Reference::Ssm(name) => {
                let answer = fetch(
                    &self.signer,
                    "ssm",
                    name,
                    "AmazonSSM.GetParameter",
                    json!({ "Name": name, "WithDecryption": true }),
                )
                .await?;
                text(&answer["Parameter"]["Value"], name)
            }
            Reference::SecretsManager(whole) => {
                let (name, field) = whole.split_once('#').map_or((&**whole, None), |(name, field)| (name, Some(field)));
                match (secret_value(&self.signer, name).await?, field) {
                    ((arn, _), _) if arn == self.own_key => {
                        Err(Error::Unavailable("the deployment's own key cannot be used as a secret".into()))
                    }
                    ((_, value), Some(field)) => {
                        text(&serde_json::from_str::<Value>(&value).unwrap_or_default()[field], whole)
                    }
                    ((_, value), None) => Ok(value),
                }
            }
            Reference::Env(_) | Reference::File(_) | Reference::Kept(_) => {
                Err(Error::Unavailable("a secret was stored unresolved".into()))
            }
        }
    }
}
