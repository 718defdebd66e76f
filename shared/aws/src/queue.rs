//! The intake queue, the retry queue and their dead-letter queue, on SQS.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use aws_sdk_sqs::{
    Client,
    types::{
        BatchResultErrorEntry, ChangeMessageVisibilityBatchRequestEntry, DeleteMessageBatchRequestEntry,
        QueueAttributeName, SendMessageBatchRequestEntry,
    },
};
use aws_types::SdkConfig;
use futures::{StreamExt, TryStreamExt, stream};
use hookweir_core::time::Time;
use hookweir_engine::{
    Error, Result,
    message::Message,
    ports::{Clock, DeadLetter, Depth, Queue},
};

use crate::Environment;

const BATCH_MESSAGES: usize = 10;
/// SQS takes 1 MiB in a batch.
const BATCH_BYTES: usize = 1_000_000;
/// SQS's most. The engine sends a wake-up that comes early round again.
const LONGEST_DELAY_SECONDS: u64 = 900;

pub(crate) struct Queues {
    client: Client,
    intake: String,
    retry: String,
    dead_letters: String,
    clock: Arc<dyn Clock>,
}

fn failed(error: impl std::error::Error) -> Error {
    Error::unavailable("SQS", &error)
}

/// A batch can answer 200 with some of its entries failed.
fn all_succeeded(failures: &[BatchResultErrorEntry]) -> Result<()> {
    failures
        .first()
        .map_or(Ok(()), |failure| Err(Error::Unavailable(format!("SQS refused a message: {}", failure.code()))))
}

fn delay_seconds(at: Time, now: Time) -> i32 {
    (at.since(now).as_secs_f64().ceil() as u64).min(LONGEST_DELAY_SECONDS) as i32
}

impl Queues {
    pub(crate) fn new(config: &SdkConfig, environment: &Environment, clock: Arc<dyn Clock>) -> Queues {
        let Environment { intake_queue, retry_queue, dead_letter_queue, .. } = environment.clone();
        Queues {
            client: Client::new(config),
            intake: intake_queue,
            retry: retry_queue,
            dead_letters: dead_letter_queue,
            clock,
        }
    }

    /// A batch can answer 200 with entries that failed, which the SDK does not send again.
    async fn send_batch(&self, is_wake: bool, mut entries: Vec<SendMessageBatchRequestEntry>) -> Result<()> {
        let mut pauses = [50, 200].into_iter().map(std::time::Duration::from_millis);
        loop {
            let send = self.client.send_message_batch().queue_url(if is_wake { &self.retry } else { &self.intake });
            let sent = send.set_entries(Some(entries.clone())).send().await.map_err(failed)?;
            entries.retain(|entry| sent.failed().iter().any(|failure| failure.id == entry.id));
            match pauses
                .next()
                .filter(|_| !entries.is_empty() && sent.failed().iter().all(|failure| !failure.sender_fault))
            {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return all_succeeded(sent.failed()),
            }
        }
    }

    async fn count(&self, url: &str, names: &[QueueAttributeName]) -> Result<u64> {
        let attributes = self
            .client
            .get_queue_attributes()
            .queue_url(url)
            .set_attribute_names(Some(names.to_vec()))
            .send()
            .await
            .map_err(failed)?
            .attributes;
        Ok(names.iter().filter_map(|name| attributes.as_ref()?.get(name)?.parse::<u64>().ok()).sum())
    }
}

#[async_trait]
impl Queue for Queues {
    async fn send(&self, messages: Vec<Message>) -> Result<()> {
        let now = self.clock.now();
        let mut batches = Vec::<(bool, usize, Vec<_>)>::new();
        for message in &messages {
            let (body, wake) = (message.encode(), message.wake());
            if !batches.last().is_some_and(|(is_wake, bytes, batch)| {
                *is_wake == wake.is_some() && batch.len() < BATCH_MESSAGES && bytes + body.len() <= BATCH_BYTES
            }) {
                batches.push((wake.is_some(), 0, Vec::new()));
            }
            if let Some((_, bytes, batch)) = batches.last_mut() {
                *bytes += body.len();
                // On a standard queue a group is a tenant of SQS's fair queues, so a noisy route yields to the others.
                let group = message.event().filter(|_| wake.is_none()).map(|id| id.route().to_string());
                let entry = SendMessageBatchRequestEntry::builder()
                    .id(batch.len().to_string())
                    .message_body(body)
                    .set_message_group_id(group);
                batch.push(
                    entry.delay_seconds(wake.map_or(0, |(_, at)| delay_seconds(at, now))).build().map_err(failed)?,
                );
            }
        }
        stream::iter(batches)
            .map(|(is_wake, _, batch)| self.send_batch(is_wake, batch))
            .buffer_unordered(16)
            .try_collect()
            .await
    }

    async fn depth(&self) -> Result<Depth> {
        use QueueAttributeName::{
            ApproximateNumberOfMessages as Visible, ApproximateNumberOfMessagesNotVisible as Hidden,
        };
        let (intake, dead_letters) = futures::try_join!(
            self.count(&self.intake, &[Visible]),
            self.count(&self.dead_letters, &[Visible, Hidden])
        )?;
        Ok(Depth { intake, oldest: None, dead_letters })
    }

    /// SQS cannot be read without receiving, so the messages are hidden while they are gathered and then shown again.
    async fn dead_letters(&self, limit: usize) -> Result<Vec<DeadLetter>> {
        let mut letters = BTreeMap::new();
        while letters.len() < limit {
            let receive =
                self.client.receive_message().queue_url(&self.dead_letters).visibility_timeout(30).wait_time_seconds(1);
            let received = receive
                .max_number_of_messages((limit - letters.len()).min(BATCH_MESSAGES) as i32)
                .send()
                .await
                .map_err(failed)?;
            let before = letters.len();
            letters.extend(received.messages.into_iter().flatten().filter_map(|message| {
                Some((message.message_id, DeadLetter { receipt: message.receipt_handle?, body: message.body? }))
            }));
            if letters.len() == before {
                break;
            }
        }
        let letters: Vec<_> = letters.into_values().collect();
        for letters in letters.chunks(BATCH_MESSAGES) {
            let entry = |(id, letter): (usize, &DeadLetter)| {
                ChangeMessageVisibilityBatchRequestEntry::builder()
                    .id(id.to_string())
                    .receipt_handle(&letter.receipt)
                    .visibility_timeout(0)
                    .build()
            };
            let entries = letters.iter().enumerate().map(entry).collect::<Result<_, _>>().map_err(failed)?;
            self.client
                .change_message_visibility_batch()
                .queue_url(&self.dead_letters)
                .set_entries(Some(entries))
                .send()
                .await
                .map_err(failed)?;
        }
        Ok(letters)
    }

    async fn remove_dead_letters(&self, receipts: Vec<String>) -> Result<()> {
        for receipts in receipts.chunks(BATCH_MESSAGES) {
            let entry = |(id, receipt): (usize, &String)| {
                DeleteMessageBatchRequestEntry::builder().id(id.to_string()).receipt_handle(receipt).build()
            };
            let entries = receipts.iter().enumerate().map(entry).collect::<Result<_, _>>().map_err(failed)?;
            all_succeeded(
                self.client
                    .delete_message_batch()
                    .queue_url(&self.dead_letters)
                    .set_entries(Some(entries))
                    .send()
                    .await
                    .map_err(failed)?
                    .failed(),
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use hookweir_core::time::{DAY, SECOND};

    use super::*;

    /// The emulator takes delays that SQS refuses.
    #[test]
    fn a_delay_is_never_early_and_never_over_the_limit() {
        let now = Time::from_seconds(1_800_000_000);
        let delays =
            [now - DAY, now, now + SECOND / 1000, now + SECOND * 900, now + DAY * 7].map(|at| delay_seconds(at, now));
        assert_eq!(delays, [0, 0, 1, 900, 900]);
    }
}
