//! What operators do: read the flow log, replay and retry, try rules, and look after routes and connections.

mod backtest;
mod detail;
mod explain;
mod find;
mod inventory;
mod jobs;
mod redo;
mod stats;

pub use backtest::{Backtest, BacktestPage, DeliveryChange, EventChange};
pub use detail::{DeliveryView, EventDetail};
pub use explain::{CallView, Explanation, PlannedView, ReplyView, Samples, Trial, explain};
pub use find::{EventPage, EventQuery, EventSummary, SortOrder};
pub use inventory::{ConnectionView, RouteView};
pub use jobs::{Job, JobKind, JobState, NewJob};
pub use redo::Recovered;
pub(crate) use stats::HOURS;
pub use stats::{DestinationStats, Period, Stats};

/// Gives up on finding the smallest diff after a moment, so that two large bodies cannot stall a request.
pub(crate) fn unified_diff(before: &str, after: &str) -> String {
    let diff = similar::TextDiff::configure().timeout(std::time::Duration::from_millis(200)).diff_lines(before, after);
    diff.unified_diff().context_radius(2).missing_newline_hint(false).to_string()
}
