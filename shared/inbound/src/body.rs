//! Reading a request's body within its limits.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use hookweir_engine::ingest::BodyError;
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout, timeout_at};

/// A sender may pause for this long, and take `BODY_TIME` in all.
const STALL_TIME: Duration = Duration::from_secs(10);
const BODY_TIME: Duration = Duration::from_secs(60);
const DISCARDED_BYTES: usize = 32 << 20;

pub(crate) async fn read(body: &mut Body, most: usize) -> Result<Bytes, BodyError> {
    // No more than this is set aside on a sender's word alone.
    let expected = body.size_hint().lower().min(256 << 10) as usize;
    let (deadline, mut bytes) = (Instant::now() + BODY_TIME, Vec::with_capacity(expected));
    while !body.is_end_stream() {
        let frame = timeout_at(deadline.min(Instant::now() + STALL_TIME), body.frame()).await;
        let Some(frame) = frame.map_err(|_| BodyError::TooSlow)?.transpose().map_err(|_| BodyError::Broken)? else {
            break;
        };
        let chunk = frame.data_ref().map_or(&[][..], |chunk| chunk);
        if bytes.len() + chunk.len() > most {
            return Err(BodyError::TooLarge);
        }
        bytes.extend_from_slice(chunk);
    }
    Ok(bytes.into())
}

/// Closing a connection on a sender that is still writing resets it, and the sender never sees the refusal.
pub(crate) fn discard(body: Body) {
    if !body.is_end_stream() {
        let mut rest = http_body_util::Limited::new(body, DISCARDED_BYTES);
        tokio::spawn(timeout(STALL_TIME, async move { while let Some(Ok(_)) = rest.frame().await {} }));
    }
}
