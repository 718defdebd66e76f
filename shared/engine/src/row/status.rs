//! How an event or a delivery stands.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    // An event with several deliveries shows the first of these five that any has.
    Retrying,
    Held,
    #[default]
    Queued,
    Failed,
    Delivered,
    Filtered,
    Duplicate,
    Coalesced,
    /// A batch whose items became events of their own.
    Split,
    Paused,
    QuotaHold,
    UnpaidHold,
    Discarded,
    Expired,
    Rejected,
    /// Only in the log: its row is past its retention.
    Archived,
}

impl Status {
    pub fn is_open(self) -> bool {
        matches!(
            self,
            Status::Retrying | Status::Held | Status::Queued | Status::Paused | Status::QuotaHold | Status::UnpaidHold
        )
    }

    pub fn name(self) -> &'static str {
        const NAMES: [&str; 16] = [
            "retrying",
            "held",
            "queued",
            "failed",
            "delivered",
            "filtered",
            "duplicate",
            "coalesced",
            "split",
            "paused",
            "quota_hold",
            "unpaid_hold",
            "discarded",
            "expired",
            "rejected",
            "archived",
        ];
        NAMES[self as usize]
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
