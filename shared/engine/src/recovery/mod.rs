//! Keeping the store true to the log: reconciling, checkpoints, restores, dead letters and retention.

mod checkpoint;
mod dead_letters;
mod health;
mod reconcile;
mod restore;
mod retention;

pub use dead_letters::DeadLetterView;
pub use health::{Integrity, SystemStatus};
pub use reconcile::Resurrection;
pub use retention::Pruned;
