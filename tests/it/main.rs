//! The tests that need Rust: the ports' contract, what is parsed, and what takes days on a real clock.
//! The tests that drive the real binaries are in `tests/e2e`.

#![allow(clippy::unwrap_used, reason = "in a test, a panic is the report")]

mod app;
mod conformance;
mod desk;
mod generated;
mod guard;
mod holds;
mod properties;
mod retention;
mod sources;
mod stored_formats;
mod vectors;
