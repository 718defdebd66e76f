//! Intake on a log and a queue that can fail apart: the table under "Acknowledging" in `docs/architecture.md`.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use hookweir_core::record::Record;

use super::{Intake, Log, Need, Queue};
use crate::{Error, Result, message::Message};

/// Keeps a message within the 64 KB that SQS bills as one request.
pub const INLINE_BYTES: usize = 45_000;
/// In base64 this stays under SQS's 1 MiB.
const UNLOGGED_BYTES: usize = 760_000;
/// Half of the 3 s that the strictest providers wait, which leaves time for the other way.
const WRITE_TIME: Duration = Duration::from_millis(1_500);

pub struct Relay {
    pub log: Arc<dyn Log>,
    pub queue: Arc<dyn Queue>,
}

async fn within(limit: Duration, write: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::time::timeout(limit, write).await.unwrap_or_else(|_| Err(Error::Unavailable("a write timed out".into())))
}

impl Relay {
    async fn accept_one(&self, record: Arc<Record>, need: Need) -> Result<()> {
        let size = record.body.len()
            + record.query.len()
            + record.headers.iter().map(|(name, value)| name.len() + value.len() + 8).sum::<usize>();
        let has_other_way = need == Need::Durable && size <= UNLOGGED_BYTES;
        let log = within(
            if has_other_way { WRITE_TIME } else { WRITE_TIME * 4 },
            self.log.append(std::slice::from_ref(&record)),
        );
        let queue = |message| {
            within(if need == Need::Durable { WRITE_TIME } else { WRITE_TIME * 2 }, self.queue.send(vec![message]))
        };
        // Requests that share an id may differ in body, and only the log knows whose won.
        let (logged, queued) = if size <= INLINE_BYTES && need == Need::Durable {
            futures::join!(log, queue(Message::Event { record: record.clone(), is_logged: true }))
        } else {
            match log.await {
                Ok(()) => (Ok(()), queue(Message::Pointer { account: record.account.clone(), id: record.id }).await),
                failed => (failed, Ok(())),
            }
        };
        match (logged, queued) {
            (Ok(()), Err(error)) if need == Need::Durable => {
                tracing::warn!(event = %record.id, %error, "logged but not queued; the reconciler will queue it");
                Ok(())
            }
            (Err(error), _) if has_other_way => {
                tracing::warn!(event = %record.id, %error, "not logged; the consumer will log it");
                queue(Message::Event { record, is_logged: false }).await
            }
            (logged, queued) => logged.and(queued),
        }
    }
}

#[async_trait]
impl Intake for Relay {
    async fn accept(&self, records: Vec<Arc<Record>>, need: Need) -> Result<()> {
        stream::iter(records).map(|record| self.accept_one(record, need)).buffer_unordered(32).try_collect().await
    }
}
