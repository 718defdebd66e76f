//! Refusing a request. Every refusal is counted, and a sample that strangers cannot inflate is kept as events.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bytes::Bytes;
use hookweir_core::{
    config::Miss,
    desk::{Desk, Reception, Violation},
    headers::{Headers, safe_query},
    id::{AccountId, RouteId},
    record::{Record, Rejection},
    text::shorten,
    time::{DAY, HOUR, Rate, Time},
};
use parking_lot::Mutex;

use super::{Arrival, Door, Ingest, limiter::Limiter};
use crate::{Error, ports::Need};

/// For each route, without bodies.
const SAMPLES: Rate = Rate { count: 20, per: HOUR };
/// For each route, of requests that knew its URL and failed verification. They are kept whole, for recovery.
const RECOVERABLE: Rate = Rate { count: 1_000, per: HOUR };
/// A body counts as one more request for each this many bytes, which bounds a route at 32 MB an hour.
const BYTES_PER_REQUEST: usize = 32 << 10;
const COUNT_EVERY: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Code {
    BadRequest,
    InvalidBody,
    EndpointNotFound,
    InvalidSignature,
    IpNotAllowed,
    InvalidUrlSignature,
    MethodNotAllowed,
    RequestTimeout,
    LoopDetected,
    PayloadTooLarge,
    UnsupportedMediaType,
    RateLimited,
    Unavailable,
}

const MISSES: [(Miss, Code); 4] = [
    (Miss::NotFound, Code::EndpointNotFound),
    (Miss::MethodNotAllowed, Code::MethodNotAllowed),
    (Miss::Unauthorized, Code::InvalidSignature),
    (Miss::Invalid, Code::InvalidBody),
];

impl Code {
    pub fn miss(self) -> Option<Miss> {
        MISSES.into_iter().find_map(|(miss, code)| (code == self).then_some(miss))
    }

    /// The HTTP status and the code that callers see.
    pub fn parts(self) -> (u16, &'static str) {
        match self {
            Code::BadRequest => (400, "bad_request"),
            Code::InvalidBody => (400, "invalid_body"),
            Code::EndpointNotFound => (404, "endpoint_not_found"),
            Code::InvalidSignature => (401, "invalid_signature"),
            Code::IpNotAllowed => (403, "ip_not_allowed"),
            Code::InvalidUrlSignature => (404, "invalid_url_signature"),
            Code::MethodNotAllowed => (405, "method_not_allowed"),
            Code::RequestTimeout => (408, "request_timeout"),
            Code::LoopDetected => (409, "loop_detected"),
            Code::PayloadTooLarge => (413, "payload_too_large"),
            Code::UnsupportedMediaType => (415, "unsupported_media_type"),
            Code::RateLimited => (429, "rate_limited"),
            Code::Unavailable => (503, "unavailable"),
        }
    }
}

#[derive(Clone)]
pub struct Refusal {
    pub code: Code,
    pub(super) reason: String,
    pub retry_after: Option<Duration>,
    pub allow: Option<String>,
    /// The provider wants no body in the answer.
    pub is_bodiless: bool,
    pub errors: Vec<Violation>,
    /// Known once the URL has been found right.
    pub desk: Option<Arc<Desk>>,
}

impl Refusal {
    pub(super) fn new(code: Code, reason: impl Into<String>) -> Refusal {
        let (retry_after, allow, errors, desk) = Default::default();
        Refusal { code, reason: reason.into(), retry_after, allow, is_bodiless: false, errors, desk }
    }

    pub(super) fn of_miss(miss: Miss, reception: Reception) -> Refusal {
        let allow = (miss == Miss::MethodNotAllowed).then(|| reception.allow.join(", "));
        let reason = allow.as_ref().map(|methods| format!("this URL takes {methods}")).or(reception.reason());
        Refusal { allow, errors: reception.errors, ..Refusal::new(MISSES[miss as usize].1, reason.unwrap_or_default()) }
    }

    pub fn unknown_url() -> Refusal {
        Refusal::new(Code::InvalidUrlSignature, "no route has the id in this URL")
    }

    pub(super) fn retry_after(self, wait: Duration) -> Refusal {
        Refusal { retry_after: Some(wait), ..self }
    }

    /// What the sender is told. The reasons that would help a stranger go only to the flow log.
    pub fn message(&self) -> &str {
        match self.code {
            Code::InvalidSignature => "the request could not be verified",
            Code::InvalidUrlSignature => "there is no route at this URL",
            Code::IpNotAllowed => "this address may not send to this route",
            Code::Unavailable => "the event could not be stored; send it again",
            _ => &self.reason,
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        tracing::error!(%error, "answering 503");
        Refusal::new(Code::Unavailable, "").retry_after(Duration::from_secs(5))
    }
}

type Counts = BTreeMap<(AccountId, Code), i64>;

#[derive(Default)]
pub(super) struct Ledger {
    kept: Limiter<(RouteId, bool)>,
    handled: Limiter<RouteId>,
    /// With when the last were moved to the store.
    uncounted: Mutex<(Time, Counts)>,
}

fn cost(body: &Bytes) -> u32 {
    1 + (body.len() / BYTES_PER_REQUEST) as u32
}

impl Ingest {
    /// Whether an unverified request may become an event. Strangers make them, so they are bounded as rejections are.
    pub(super) fn has_room_for_unverified(&self, route: RouteId, body: &Bytes) -> bool {
        self.refusals.handled.take(route, RECOVERABLE, cost(body), self.base.now()).is_ok()
    }

    pub(super) async fn reject(
        &self,
        door: Option<&Door>,
        arrival: Arrival,
        body: Option<Bytes>,
        refusal: Refusal,
    ) -> Refusal {
        let now = self.base.now();
        let (route, account) = door.map(|door| (door.id, door.card.account.clone())).unwrap_or_default();
        let is_due = {
            let (counted_at, counts) = &mut *self.refusals.uncounted.lock();
            *counts.entry((account.clone(), refusal.code)).or_default() += 1;
            now.since(*counted_at) >= COUNT_EVERY
        };
        // Going over a rate is to be cheap to refuse, so it writes nothing. Its count leaves with a later refusal's.
        if refusal.code == Code::RateLimited
            && (door.is_some_and(|door| door.gate.source.rate_limit.is_none()) || !is_due)
        {
            return refusal;
        }
        let whole = body.filter(|body| {
            refusal.code == Code::InvalidSignature
                && self.refusals.kept.take((route, true), RECOVERABLE, cost(body), now).is_ok()
        });
        let keep = async {
            if whole.is_none() && self.refusals.kept.take((route, false), SAMPLES, 1, now).is_err() {
                return;
            }
            let record = self.rejected_record(door, arrival, whole, &refusal);
            if let Err(error) = self.base.ports.intake.accept(vec![Arc::new(record)], Need::Durable).await {
                tracing::warn!(%error, "could not keep a rejected request");
            }
        };
        let count = async {
            if is_due {
                self.count_refusals().await;
            }
        };
        futures::join!(keep, count);
        refusal
    }

    fn rejected_record(
        &self,
        door: Option<&Door>,
        arrival: Arrival,
        whole: Option<Bytes>,
        refusal: &Refusal,
    ) -> Record {
        let (route, account, version) =
            door.map(|door| (door.id, door.card.account.clone(), door.card.version)).unwrap_or_default();
        let (code, reason) = (refusal.code.parts().1.into(), refusal.reason.clone());
        let blank = Record::new(self.base.new_id(route), account, version, Headers::default(), Bytes::new());
        let blank = Record { method: shorten(&arrival.method, 16).into(), ..blank };
        match door.zip(whole) {
            Some((door, body)) => Record {
                headers: door.gate.safe_headers(arrival.headers, &door.signature, Some(&self.base.vault)),
                path: arrival.path,
                query: safe_query(&arrival.query),
                rejection: Some(Rejection { code, reason, base_url: Some(arrival.base_url) }),
                body,
                ..blank
            },
            None => {
                let shown = ["user-agent", "content-type", "content-length"].into_iter();
                let headers = shown.filter_map(|name| Some((name, shorten(arrival.headers.get(name)?, 200)))).collect();
                Record { headers, rejection: Some(Rejection { code, reason, base_url: None }), ..blank }
            }
        }
    }

    /// Moves the counts from memory to the store.
    pub async fn count_refusals(&self) {
        let now = self.base.now();
        let (_, counts) = std::mem::replace(&mut *self.refusals.uncounted.lock(), (now, BTreeMap::new()));
        for ((account, code), count) in counts {
            let counter = format!("refused/{}/{}", now.floor(DAY), code.parts().1);
            let added =
                tokio::time::timeout(Duration::from_millis(700), self.base.ports.store.add(&account, &counter, count))
                    .await;
            if !matches!(added, Ok(Ok(_))) {
                *self.refusals.uncounted.lock().1.entry((account, code)).or_default() += count;
            }
        }
    }
}
