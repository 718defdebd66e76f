//! Messages that failed too often. An outage can put healthy ones here, so the reconciler sends them round again.

use hookweir_core::{
    id::{AccountId, EventId},
    time::Time,
};
use serde::{Deserialize, Serialize};

use crate::{Engine, Result, message::Message};

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct DeadLetterView {
    /// `event`, `wake_up` or `unreadable`.
    pub kind: String,
    pub account: Option<AccountId>,
    pub event: Option<EventId>,
    pub error: Option<String>,
}

impl Engine {
    pub async fn dead_letters(&self) -> Result<Vec<DeadLetterView>> {
        let view = |body: &str| match Message::decode(body) {
            Ok(message) => {
                let kind = if message.wake().is_some() { "wake_up" } else { "event" }.into();
                DeadLetterView { kind, account: Some(message.account().clone()), event: message.event(), error: None }
            }
            Err(error) => {
                DeadLetterView { kind: "unreadable".into(), account: None, event: None, error: Some(error.to_string()) }
            }
        };
        Ok(self.ports.queue.dead_letters(100).await?.iter().map(|letter| view(&letter.body)).collect())
    }

    /// Logs and queues again those that can be read, and returns how many. The others stay for a person to see.
    pub async fn redrive(&self, deadline: Time) -> Result<u64> {
        let (mut redriven, mut left) = (0, self.ports.queue.depth().await?.dead_letters);
        while left > 0 && self.now() < deadline {
            let letters = self.ports.queue.dead_letters(100).await?;
            left = if letters.is_empty() { 0 } else { left.saturating_sub(letters.len() as u64) };
            let (mut messages, mut receipts) = (Vec::new(), Vec::new());
            for (message, letter) in
                letters.into_iter().filter_map(|letter| Some((Message::decode(&letter.body).ok()?, letter)))
            {
                receipts.push(letter.receipt);
                messages.push(match message {
                    Message::Event { record, .. } => {
                        self.ports.log.append(std::slice::from_ref(&record)).await?;
                        Message::Pointer { account: record.account.clone(), id: record.id }
                    }
                    other => other,
                });
            }
            redriven += messages.len() as u64;
            self.ports.queue.send(messages).await?;
            self.ports.queue.remove_dead_letters(receipts).await?;
        }
        Ok(redriven)
    }
}
