//! From a message to settled deliveries.
//!
//! Every message leads to the same three steps: draft the row's next value, write it on condition that nobody else
//! has, and fly the attempts that the write leased. Each step may be repeated, so any message may be.

mod admit;
mod attempt;
mod claim;
mod commit;
mod drain;
mod flight;
mod place;
mod tell;
mod wake;

use std::sync::Arc;

pub(crate) use attempt::{body_hash, record_attempt};
pub(crate) use commit::Draft;
pub use flight::Flight;
use futures::future::join_all;
use hookweir_core::{record::Record, time::Time};
pub(crate) use wake::Drains;

use crate::{Engine, Result, message::Message};

/// What one message has set going. Its flights hold leases, so they must fly even if `result` is an error.
pub struct Begun {
    pub flights: Vec<Flight>,
    /// An error means that the message must come again.
    pub result: Result<()>,
    /// The event waits for something that will read it from the log.
    is_waiting: bool,
}

impl From<Result<()>> for Begun {
    fn from(result: Result<()>) -> Begun {
        Begun { flights: Vec::new(), result, is_waiting: false }
    }
}

impl Engine {
    /// Handles a batch from the queue to the end. Attempts are leased until `deadline`, and none runs past it.
    pub async fn consume(&self, messages: Vec<Message>, deadline: Time) -> Vec<Result<()>> {
        let (wakes, events): (Vec<_>, Vec<_>) =
            messages.into_iter().enumerate().partition(|(_, message)| message.wake().is_some());
        let (places, events): (Vec<_>, Vec<_>) = events.into_iter().unzip();
        let hoped_logged: Vec<_> = events
            .iter()
            .map(
                |message| {
                    if let Message::Event { record, is_logged: true } = message { Some(record.clone()) } else { None }
                },
            )
            .collect();
        let of_events = async {
            let begun = self.begin_events(events, deadline).await.into_iter().zip(hoped_logged);
            places.into_iter().zip(join_all(begun.map(|(begun, record)| self.finish(begun, record))).await)
        };
        let of_wakes = join_all(
            wakes
                .into_iter()
                .map(async |(place, wake)| (place, self.finish(self.begin_wake(wake, deadline).await, None).await)),
        );
        let (of_events, of_wakes) = futures::join!(of_events, of_wakes);
        let mut results: Vec<_> = of_events.chain(of_wakes).collect();
        results.sort_by_key(|(place, _)| *place);
        results.into_iter().map(|(_, result)| result).collect()
    }

    async fn finish(&self, begun: Begun, hoped_logged: Option<Arc<Record>>) -> Result<()> {
        let landed = join_all(begun.flights.into_iter().map(|flight| self.fly(flight))).await;
        let is_waiting = landed.into_iter().collect::<Result<Vec<_>>>()?.contains(&true) || begun.is_waiting;
        // Ingest sent the message beside its log write, which may have failed. This may be the only copy.
        if let Some(record) = hoped_logged.filter(|_| is_waiting)
            && self.ports.log.read(&record.account, &[record.id]).await?[0].is_none()
        {
            self.ports.log.append(&[record]).await?;
        }
        begun.result
    }
}
