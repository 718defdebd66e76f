//! Events from EventBridge, SQS and DynamoDB streams. AWS may bring one twice, so its id is its delivery key.

use hookweir_core::{
    config::{Source, SourceKind},
    crypto::fingerprint,
    headers::Headers,
    record::{Origin, Record},
};

use crate::{Engine, Error, Result};

#[derive(Debug)]
pub enum AwsSource {
    /// With the event's `source`.
    EventBridge(String),
    /// With the ARN of the queue, or of the table.
    Queue(String),
    Table(String),
}

pub struct AwsEvent {
    pub source: AwsSource,
    pub id: String,
    pub headers: Headers,
    pub body: String,
}

impl AwsSource {
    fn kind(&self) -> SourceKind {
        match self {
            AwsSource::EventBridge(_) => SourceKind::Eventbridge,
            AwsSource::Queue(_) => SourceKind::Sqs,
            AwsSource::Table(_) => SourceKind::Dynamodb,
        }
    }

    fn feeds(&self, source: &Source) -> bool {
        let is = |own: &Option<String>, arn: &str| {
            own.as_deref().is_some_and(|own| own.trim().split("/stream/").next() == Some(arn))
        };
        match self {
            AwsSource::EventBridge(name) => {
                source.eventbridge.iter().flat_map(|names| names.iter()).any(|own| ["*", name].contains(&own.trim()))
            }
            AwsSource::Queue(arn) => is(&source.sqs, arn),
            AwsSource::Table(arn) => is(&source.dynamodb, arn),
        }
    }
}

impl Engine {
    /// An event that no route takes is an error, so that it stays with AWS and is not dropped.
    pub async fn take_from_aws(&self, events: Vec<AwsEvent>) -> Result<Vec<Result<()>>> {
        let (heads, mut batches) = (self.heads().await?, Vec::new());
        // Ids are given out first and in order, which is the order that an ordered route keeps.
        for event in &events {
            let mut records = Vec::new();
            for head in &heads {
                let sources = self.sources(head, event.source.kind())?.into_iter();
                records.extend(sources.filter(|(_, source)| event.source.feeds(source)).map(|(route, _)| Record {
                    headers: event.headers.clone(),
                    delivery_key: Some(fingerprint(&[b"aws", &route.0, event.id.as_bytes()])),
                    ..head.record(self.new_id(route), Origin::Aws, event.body.clone().into())
                }));
            }
            batches.push(records);
        }
        let take = async |(event, records): (&AwsEvent, Vec<Record>)| match records.is_empty() {
            true => Err(Error::NotFound(format!("no route has the source {:?}", event.source))),
            false => self.feed(records).await,
        };
        Ok(futures::future::join_all(events.iter().zip(batches).map(take)).await)
    }
}
