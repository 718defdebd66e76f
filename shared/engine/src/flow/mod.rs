//! Flow control: each connection's gate and limits, order, coalescing, a route's own pause, and quotas.

mod alert;
mod gate;
mod lane;
mod limits;
mod quota;
mod sequence;
mod surge;

pub use alert::Alert;
pub(crate) use gate::{BREAKER_HOLD, Gate, Health};
pub(crate) use lane::{Lane, Lanes};
pub(crate) use limits::{Passage, Permit};
pub use quota::Usage;
pub(crate) use quota::{Meters, UNPAID_HOLD};
