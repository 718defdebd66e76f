//! Signature cases whose verdicts come from the providers' own SDKs.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine as _, engine::general_purpose::STANDARD as BASE64};
use hookweir_core::{
    config::{ConfigFile, Target},
    provider::{Gate, Request},
    time::Time,
};
use serde_json::{Value, json};

#[derive(serde::Deserialize)]
pub(crate) struct Vector {
    provider: String,
    case: String,
    secret: String,
    now: i64,
    method: String,
    url: String,
    headers: BTreeMap<String, String>,
    body_base64: String,
    pub(crate) valid: bool,
    expected_reply: Option<Value>,
}

pub(crate) fn vectors() -> Vec<Vector> {
    include_str!("../fixtures/vectors.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

impl Vector {
    fn gate_with(&self, secrets: &[&str]) -> Gate {
        let mut file = ConfigFile::read(
            &json!({ "routes": { "r": { "source": { "provider": self.provider, "secrets": secrets } } } }).to_string(),
        );
        file.verdict(file.config.check(Target::OneMachine)).unwrap();
        Gate::new(file.config.routes.swap_remove("r").unwrap().source).unwrap()
    }

    pub(crate) fn gate(&self) -> Gate {
        self.gate_with(&[&self.secret])
    }

    pub(crate) fn request(&self) -> Request {
        Request::new(
            &self.method,
            self.url.clone(),
            self.headers.iter().collect(),
            BASE64.decode(&self.body_base64).unwrap().into(),
        )
    }

    pub(crate) fn time(&self) -> Time {
        Time::from_seconds(self.now)
    }
}

#[test]
fn every_vector_gets_its_sdks_verdict() {
    let all = vectors();
    let wrong: Vec<_> = all
        .iter()
        .filter(|vector| vector.gate().judge(&vector.request(), vector.time()).is_ok() != vector.valid)
        .map(|vector| (&vector.provider, &vector.case))
        .collect();
    assert_eq!(wrong, []);
    assert_eq!((all.len(), all.iter().map(|vector| &vector.provider).collect::<BTreeSet<_>>().len()), (365, 26));
}

#[test]
fn only_handshakes_are_answered() {
    for vector in vectors().iter().filter(|vector| vector.valid) {
        let answer = vector.gate().judge(&vector.request(), vector.time()).unwrap();
        assert_eq!(answer.is_some(), vector.case.contains("handshake"), "{} {}", vector.provider, vector.case);
        if let Some(expected) = &vector.expected_reply {
            assert_eq!(&serde_json::from_str::<Value>(&answer.unwrap().body).unwrap(), expected);
        }
    }
}

#[test]
fn the_second_secret_serves_as_well_as_the_first() {
    let all = vectors();
    for vector in all.iter().filter(|vector| vector.valid) {
        let other = all
            .iter()
            .find(|other| other.provider == vector.provider && other.secret != vector.secret)
            .unwrap_or(vector);
        assert!(
            vector.gate_with(&[&other.secret, &vector.secret]).judge(&vector.request(), vector.time()).is_ok(),
            "{} {}",
            vector.provider,
            vector.case
        );
    }
}

#[test]
fn the_signer_gives_the_standard_webhooks_signatures() {
    let chosen: Vec<_> = vectors()
        .into_iter()
        .filter(|vector| {
            vector.provider == "standard_webhooks"
                && ["valid", "valid_non_ascii", "published_example"].contains(&&*vector.case)
        })
        .collect();
    assert_eq!(chosen.len(), 3);
    for vector in chosen {
        let mut request = vector.request();
        let signed_at = Time::from_seconds(vector.headers["webhook-timestamp"].parse().unwrap());
        vector.gate().provider.sign(&mut request, &[&vector.secret], signed_at, "unused").unwrap();
        assert_eq!(request.headers.get("webhook-signature"), Some(&*vector.headers["webhook-signature"]));
    }
}
