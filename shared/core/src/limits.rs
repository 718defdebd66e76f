//! Every bound on what users and senders bring. `docs/limits.md` states them.

use std::time::Duration;

use crate::time::{DAY, MINUTE};

pub const BODY_BYTES: usize = 4 << 20;
pub const CONFIG_BYTES: usize = 16 << 20;
/// The body of one delivery, after its transform.
pub const OUTPUT_BYTES: usize = 8 << 20;
/// All the transformed bodies of one event, which are in memory together.
pub const EVENT_OUTPUT_BYTES: usize = 64 << 20;
pub const NESTING_LEVELS: usize = 128;
pub const PATH_STEPS: usize = 64;
pub const BRANCHES: usize = 500;
pub const DESTINATIONS_PER_ROUTE: usize = 500;
pub const SECRETS_PER_SOURCE: usize = 10;
pub const SPLIT_ITEMS: usize = 20_000;
pub const REGEX_BYTES: usize = 1 << 20;
pub const TEMPLATE_FUEL: u64 = 2_000_000;
pub const HEADER_VALUE_BYTES: usize = 8 << 10;
pub const URL_BYTES: usize = 8 << 10;
pub const IDEMPOTENCY_KEY_BYTES: usize = 255;
/// Routes that one event may pass through.
pub const HOPS: usize = 8;
pub const ATTEMPTS: u32 = 50;
pub const RETRY_SPAN: Duration = DAY.saturating_mul(7);
pub const RETRY_AFTER: Duration = MINUTE.saturating_mul(240);
pub const TIMEOUT: Duration = MINUTE;
pub const CONCURRENCY: u32 = 2_000;
pub const SUCCESS_REPLY_BYTES: usize = 120;
pub const FAILURE_REPLY_BYTES: usize = 4 << 10;
pub const SAMPLES: usize = 50;

pub const ENDPOINTS: usize = 500;
/// The errors reported of one body.
pub const VIOLATIONS: usize = 50;
/// A reply to a caller, which is kept in the event's row.
pub const RESPONSE_BYTES: usize = 128 << 10;
