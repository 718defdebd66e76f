//! SQS, SNS, EventBridge, Lambda and SES as destinations.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use base64::{Engine as _, engine::general_purpose::STANDARD as BASE64};
use hookweir_core::{config::Kind, destination::Outgoing, headers::VIA, json::Json};
use hookweir_engine::ports::{Reply, SendError, Sender};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};

use crate::signed::{Call, Signer};

const IN_ARN: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
const ATTRIBUTES: [&str; 5] =
    ["webhook-id", "hookweir-event-id", "hookweir-event-type", "content-type", "content-encoding"];

pub(crate) struct AwsSender {
    pub(crate) signer: Signer,
    pub(crate) http: Option<Arc<dyn Sender>>,
}

/// The body as SQS and SNS take it, and the message's attributes. What they would refuse goes in base64.
fn message(request: &Outgoing) -> (String, Vec<(&str, &str)>) {
    let is_allowed =
        |text: &&str| text.chars().all(|c| matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..));
    let text = std::str::from_utf8(&request.body).ok().filter(is_allowed);
    let known = ATTRIBUTES.into_iter().filter_map(|name| {
        Some((name, request.headers.get(name).filter(|value| !value.is_empty() && is_allowed(value))?))
    });
    let attributes = known.chain(text.is_none().then_some(("content-transfer-encoding", "base64"))).collect();
    (text.map_or_else(|| BASE64.encode(&request.body), str::to_owned), attributes)
}

/// For a FIFO queue or topic: a route's events stay in order, and a repeated attempt is dropped.
fn fifo_fields(request: &Outgoing) -> Vec<(&'static str, &str)> {
    let route = request.headers.get(VIA).and_then(|via| via.rsplit(',').next());
    let fields = [("MessageGroupId", route), ("MessageDeduplicationId", request.headers.get("webhook-id"))];
    fields
        .into_iter()
        .filter(|_| request.url.ends_with(".fifo"))
        .filter_map(|(name, value)| Some((name, value?)))
        .collect()
}

/// EventBridge takes only an object, and Lambda only JSON. Anything else is wrapped.
fn json_body(request: &Outgoing, must_be_object: bool) -> String {
    match (Json::parse(request.body.clone()), std::str::from_utf8(&request.body)) {
        (Ok(json), Ok(text)) if json.members().is_some() || !must_be_object => text.into(),
        (Ok(json), _) => Json::object([("body", json)]).to_json(),
        (_, Ok(text)) => Json::object([("body", text.into())]).to_json(),
        (_, Err(_)) => Json::object([("body_base64", BASE64.encode(&request.body).into())]).to_json(),
    }
}

impl AwsSender {
    fn call<'a>(&self, kind: Kind, service: &'a str, request: &'a Outgoing) -> Call<'a> {
        let arn = request.url.as_str();
        match kind {
            Kind::Sqs => {
                let (body, attributes) = message(request);
                let attributes: Map<_, _> = attributes
                    .into_iter()
                    .map(|(name, value)| (name.into(), json!({ "DataType": "String", "StringValue": value })))
                    .collect();
                let url = format!(
                    "{}/{}",
                    self.signer.origin(service, arn),
                    arn.split(':').skip(4).collect::<Vec<_>>().join("/")
                );
                let mut send = json!({ "QueueUrl": url, "MessageBody": body, "MessageAttributes": attributes });
                fifo_fields(request).into_iter().for_each(|(name, value)| send[name] = value.into());
                Call::json(service, arn, "1.0", "AmazonSQS.SendMessage", &send)
            }
            Kind::Sns => {
                let ((body, attributes), mut form) =
                    (message(request), form_urlencoded::Serializer::new(String::new()));
                form.extend_pairs([
                    ("Action", "Publish"),
                    ("Version", "2010-03-31"),
                    ("TopicArn", arn),
                    ("Message", &body),
                ])
                .extend_pairs(fifo_fields(request));
                for (index, (name, value)) in attributes.into_iter().enumerate() {
                    let fields = [("Name", name), ("Value.DataType", "String"), ("Value.StringValue", value)];
                    form.extend_pairs(
                        fields.map(|(field, text)| (format!("MessageAttributes.entry.{}.{field}", index + 1), text)),
                    );
                }
                Call {
                    service,
                    resource: arn,
                    path: "/".into(),
                    headers: vec![("content-type", "application/x-www-form-urlencoded".into())],
                    body: form.finish().into(),
                }
            }
            Kind::Ses => {
                let header = |name| request.headers.get(name).unwrap_or_default();
                let part = if header("content-type").starts_with("text/html") { "Html" } else { "Text" };
                let text = |data: &str| json!({ "Data": data, "Charset": "UTF-8" });
                let body = json!({ part: text(&String::from_utf8_lossy(&request.body)) });
                let mail = json!({
                    "FromEmailAddress": header("from"),
                    "FromEmailAddressIdentityArn": arn,
                    "Destination": { "ToAddresses": request.headers.all("to").collect::<Vec<_>>() },
                    "Content": { "Simple": { "Subject": text(header("subject")), "Body": body } },
                });
                let (path, headers) =
                    ("/v2/email/outbound-emails".into(), vec![("content-type", "application/json".into())]);
                Call { service, resource: arn, path, headers, body: mail.to_string().into() }
            }
            Kind::Eventbridge => {
                let detail_type = request.headers.get("hookweir-event-type").unwrap_or("webhook");
                let entry = json!({ "EventBusName": arn, "Source": "hookweir", "DetailType": detail_type, "Detail": json_body(request, true) });
                Call::json(service, arn, "1.1", "AWSEvents.PutEvents", &json!({ "Entries": [entry] }))
            }
            _ => {
                // It waits for the result, so that a function's error is retried and shown.
                let path = format!("/2015-03-31/functions/{}/invocations", utf8_percent_encode(arn, IN_ARN));
                let custom: Map<_, _> =
                    message(request).1.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
                let context = BASE64.encode(json!({ "custom": custom }).to_string());
                let headers = vec![("content-type", "application/json".into()), ("x-amz-client-context", context)];
                Call { service, resource: arn, path, headers, body: json_body(request, false).into() }
            }
        }
    }
}

#[async_trait]
impl Sender for AwsSender {
    async fn send(
        &self,
        kind: Kind,
        request: Outgoing,
        timeout: Duration,
        reply_bytes: usize,
    ) -> Result<Reply, SendError> {
        let Some(service) = kind.aws_service() else {
            let http =
                self.http.as_ref().ok_or_else(|| SendError::NoAnswer("this function sends no requests".into()))?;
            return http.send(kind, request, timeout, reply_bytes).await;
        };
        if request.body.is_empty() && matches!(kind, Kind::Sqs | Kind::Sns) {
            return Err(SendError::Refused("SQS and SNS take no empty message; give the branch a transform".into()));
        }
        let sent = self.signer.call(self.call(kind, service, &request), timeout).await;
        let (parts, body) = sent.map_err(|error| SendError::NoAnswer(error.to_string()))?.into_parts();
        // Both report a failure inside a 200.
        let entry_failed =
            || serde_json::from_slice::<Value>(&body).is_ok_and(|answer| answer["FailedEntryCount"].as_u64() > Some(0));
        let has_failed =
            parts.headers.contains_key("x-amz-function-error") || (kind == Kind::Eventbridge && entry_failed());
        Ok(Reply {
            status: if has_failed { 502 } else { parts.status.as_u16() },
            retry_after: None,
            content_type: (kind == Kind::Lambda).then(|| "application/json".into()),
            is_cut: body.len() > reply_bytes,
            body: body.slice(..body.len().min(reply_bytes)),
        })
    }
}
