//! A queue like SQS: unordered, at least once, with a longest delay, a visibility timeout and dead letters.

use std::{sync::atomic::Ordering, time::Duration};

use async_trait::async_trait;
use hookweir_core::time::{MINUTE, SECOND, Time};
use hookweir_engine::{
    Result,
    message::Message,
    ports::{Clock, DeadLetter, Depth, Queue},
};
use rand::RngExt;

use crate::{World, faults::Service};

const VISIBILITY: Duration = MINUTE.saturating_mul(3);
const LONGEST_DELAY: Duration = MINUTE.saturating_mul(15);
/// Fewer than the real queues allow, so that dead letters happen.
const MOST_RECEIVES: u32 = 3;
/// Less than the engine's order delay.
const REORDERING: Duration = SECOND.saturating_mul(2);

pub(crate) struct Queued {
    receipt: u64,
    body: String,
    visible: Time,
    receives: u32,
    pub(crate) is_dead: bool,
    is_wake: bool,
}

impl World {
    /// Waits for up to ten messages.
    pub async fn receive(&self) -> Vec<(u64, String)> {
        loop {
            let (now, mut batch, mut next) = (self.now(), Vec::new(), Time::MAX);
            let sent = self.queued.notified();
            for queued in self.queue.lock().iter_mut().filter(|queued| !queued.is_dead) {
                if queued.visible <= now && batch.len() < 10 {
                    queued.is_dead = queued.receives == MOST_RECEIVES;
                    (queued.receives, queued.visible) = (queued.receives + 1, now + VISIBILITY);
                    batch.extend((!queued.is_dead).then(|| (queued.receipt, queued.body.clone())));
                }
                next = next.min(queued.visible);
            }
            if !batch.is_empty() {
                return batch;
            }
            let _ = tokio::time::timeout(next.since(now).min(MINUTE * 30), sent).await;
        }
    }

    pub(crate) fn delete_message(&self, receipt: u64) {
        self.queue.lock().retain(|queued| queued.receipt != receipt);
    }

    fn enqueue(&self, message: &Message) {
        self.messages_sent.fetch_add(1, Ordering::Relaxed);
        let delay = message
            .wake()
            .map_or(Duration::ZERO, |(_, at)| SECOND * at.since(self.now()).as_secs_f64().ceil() as u32)
            .min(LONGEST_DELAY);
        for _ in 0..=u8::from(self.chance(|faults| faults.repeats)) {
            let (visible, receipt) = (self.now() + delay + self.up_to(REORDERING), self.random.lock().random());
            self.queue.lock().push(Queued {
                receipt,
                body: message.encode(),
                visible,
                receives: 0,
                is_dead: false,
                is_wake: message.wake().is_some(),
            });
        }
        self.queued.notify_waiters();
    }
}

#[async_trait]
impl Queue for World {
    async fn send(&self, messages: Vec<Message>) -> Result<()> {
        for message in &messages {
            self.call(Service::Queue, || self.enqueue(message)).await?;
        }
        Ok(())
    }

    async fn depth(&self) -> Result<Depth> {
        let count = |test: fn(&&Queued) -> bool| self.queue.lock().iter().filter(test).count() as u64;
        self.call(Service::Queue, || Depth {
            intake: count(|queued| !queued.is_dead && !queued.is_wake),
            oldest: None,
            dead_letters: count(|queued| queued.is_dead),
        })
        .await
    }

    async fn dead_letters(&self, limit: usize) -> Result<Vec<DeadLetter>> {
        let letter = |queued: &Queued| DeadLetter { receipt: queued.receipt.to_string(), body: queued.body.clone() };
        self.call(Service::Queue, || {
            self.queue.lock().iter().filter(|queued| queued.is_dead).take(limit).map(letter).collect()
        })
        .await
    }

    async fn remove_dead_letters(&self, receipts: Vec<String>) -> Result<()> {
        self.call(Service::Queue, || {
            receipts.iter().filter_map(|receipt| receipt.parse().ok()).for_each(|receipt| self.delete_message(receipt))
        })
        .await
    }
}
