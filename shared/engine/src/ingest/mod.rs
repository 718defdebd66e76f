//! Taking a request in: guards, the URL's signature, the provider's signature, the log, and only then the answer.

mod card;
mod judge;
mod limiter;
mod outcome;
mod refusal;

use std::{
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
};

use bytes::Bytes;
pub(crate) use card::{Card, CardSecrets, Door, Throttle};
use hookweir_core::{
    desk::Desk,
    headers::{Headers, safe_query},
    id::{AccountId, EventId, RouteId},
    provider::{Answer, Reply, Request},
    record::Record,
    time::{DAY, Rate, Time},
};
pub use judge::Page;
use judge::{Judged, judge, page, pass_door, read_within};
use limiter::Limiter;
pub use outcome::Outcome;
pub use refusal::{Code, Refusal};

use crate::{
    Base, Result,
    base::Cache,
    ports::{KeyClaim, Need},
    row::Status,
};

pub(crate) const IDEMPOTENCY_LIFE: std::time::Duration = DAY;

pub struct Ingest {
    pub base: Base,
    doors: Cache<RouteId, Option<Arc<Door>>>,
    clients: Limiter<(RouteId, Option<IpAddr>)>,
    accounts: Limiter<AccountId>,
    refusals: refusal::Ledger,
    last_ack_micros: AtomicU32,
    is_stopping: AtomicBool,
}

/// A request, before its body is read.
#[derive(Clone)]
pub struct Arrival {
    pub route: String,
    pub signature: String,
    /// What follows the signature in the path.
    pub path: String,
    pub query: String,
    pub method: String,
    pub headers: Headers,
    pub client: Option<IpAddr>,
    /// The URL up to `/in/`.
    pub base_url: String,
}

impl Arrival {
    /// For the part of a URL's path that follows `/in/`.
    pub fn new(method: &str, rest: &str, headers: Headers) -> Arrival {
        let (route, rest) = rest.split_once('/').unwrap_or((rest, ""));
        let (signature, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (query, client, base_url) = Default::default();
        let (route, signature, path, method) = (route.into(), signature.into(), path.into(), method.into());
        Arrival { route, signature, path, query, method, headers, client, base_url }
    }
}

pub enum BodyError {
    TooLarge,
    TooSlow,
    Broken,
}

pub enum Accepted {
    Event {
        id: EventId,
        status: Status,
        reply: Reply,
        desk: Option<Arc<Desk>>,
        /// What it would have been refused as, had no branch handled that.
        miss: Option<Box<Refusal>>,
    },
    Handshake(Answer),
    Page(Page, Arc<Desk>),
}

impl Ingest {
    pub fn new(base: Base) -> Arc<Ingest> {
        let (doors, clients, accounts, refusals, last_ack_micros, is_stopping) = Default::default();
        Arc::new(Ingest { base, doors, clients, accounts, refusals, last_ack_micros, is_stopping })
    }

    /// `read_body` is given the most bytes that it may read, and is called only if the guards pass.
    pub async fn receive(
        &self,
        arrival: Arrival,
        read_body: impl AsyncFnOnce(usize) -> Result<Bytes, BodyError>,
    ) -> Result<Accepted, Refusal> {
        let mut desk = None;
        let received = self.take(arrival, read_body, &mut desk).await;
        received.map_err(|refusal| {
            let counts = &self.base.counts;
            if refusal.code == Code::Unavailable { &counts.unavailable } else { &counts.refused }.add(1);
            Refusal { desk, ..refusal }
        })
    }

    async fn take(
        &self,
        mut arrival: Arrival,
        read_body: impl AsyncFnOnce(usize) -> Result<Bytes, BodyError>,
        desk: &mut Option<Arc<Desk>>,
    ) -> Result<Accepted, Refusal> {
        let route = arrival.route.parse().ok();
        let mut door = match route {
            Some(route) => self.door(route).await?,
            None => None,
        };
        // A route or a URL that this process has not heard of may be newer than its cache.
        if let Some(route) = route.filter(|_| pass_door(door.as_deref(), &arrival).is_err()) {
            door = self.reload_door(route).await?;
        }
        let passed = pass_door(door.as_deref(), &arrival).inspect(|door| desk.clone_from(&door.desk));
        let mut door = match passed.and_then(|door| self.check_rates(door, &arrival)) {
            Ok(()) => door.ok_or_else(Refusal::unknown_url)?,
            Err(refusal) => return Err(Box::pin(self.reject(door.as_deref(), arrival, None, refusal)).await),
        };
        // No write runs here for a refresh to run beside.
        if matches!(arrival.method.as_str(), "GET" | "OPTIONS") {
            door = Box::pin(self.reload_door(door.id)).await.ok().flatten().unwrap_or(door);
            if let Some((page, desk)) = page(pass_door(Some(&door), &arrival)?, &arrival).zip(door.desk.clone()) {
                return Ok(Accepted::Page(page, desk));
            }
        }
        let body = match read_within(&door, &arrival, read_body).await {
            Ok(body) => body,
            Err(refusal) => return Err(Box::pin(self.reject(Some(&door), arrival, None, refusal)).await),
        };
        let (began, now) = (tokio::time::Instant::now(), self.base.now());
        let mut request = Request::new(&arrival.method, String::new(), std::mem::take(&mut arrival.headers), body);
        let mut verdict = judge(&door, &arrival, &mut request, now);
        if matches!(verdict, Err(_) | Ok(Judged::Handled(_)))
            && let Ok(Some(newer)) = self.reload_door(door.id).await
            && !Arc::ptr_eq(&newer, &door)
        {
            door = newer;
            verdict = pass_door(Some(&door), &arrival).and_then(|door| judge(door, &arrival, &mut request, now));
        }
        (arrival.headers, *desk) = (request.headers, door.desk.clone());
        let paced = match verdict {
            Ok(Judged::Handshake(answer)) => return Ok(Accepted::Handshake(answer)),
            Ok(Judged::Handled(miss)) if miss.code == Code::InvalidSignature => {
                // It is also kept as rejected, so that it can be recovered once the secret is mended.
                let miss = Box::pin(self.reject(Some(&door), arrival.clone(), Some(request.body.clone()), *miss)).await;
                if !self.has_room_for_unverified(door.id, &request.body) {
                    return Err(miss);
                }
                Ok((None, Some(miss.into())))
            }
            Ok(Judged::Handled(miss)) => self.pace(&door, now).map(|not_before| (not_before, Some(miss))),
            Ok(Judged::Event) => self.pace(&door, now).map(|not_before| (not_before, None)),
            Err(refusal) => Err(refusal),
        };
        let (not_before, miss) = match paced {
            Ok(paced) => paced,
            Err(refusal) => return Err(Box::pin(self.reject(Some(&door), arrival, Some(request.body), refusal)).await),
        };
        let logging = self.log(&door, arrival, request.body, not_before, miss.as_ref().map(|miss| miss.code));
        // The refresh runs beside the writes, so that it adds no round trip.
        let (id, ()) = futures::join!(logging, self.refresh_door(door.id));
        let (id, micros) = (id?, u32::try_from(began.elapsed().as_micros()).unwrap_or(u32::MAX));
        self.last_ack_micros.store(micros, Ordering::Relaxed);
        self.base.counts.accepted.add(1);
        self.base.counts.ack_micros.add(micros.into());
        tracing::debug!(target: crate::FLOW, event = %id, micros, "accepted");
        let status = if door.card.inactive { Status::Paused } else { Status::Queued };
        Ok(Accepted::Event { id, status, reply: door.gate.provider.reply, desk: door.desk.clone(), miss })
    }

    fn check_rates(&self, door: &Door, arrival: &Arrival) -> Result<(), Refusal> {
        let Some(rate) = door.gate.source.rate_limit else { return Ok(()) };
        // One customer of an IPv6 network has a whole /64.
        let client = arrival.client.map(|address| match address.to_canonical() {
            IpAddr::V6(address) => IpAddr::from(std::net::Ipv6Addr::from_bits(address.to_bits() >> 64 << 64)),
            address => address,
        });
        let taken = self.clients.take((door.id, client), rate, 1, self.base.now());
        taken.map_err(|wait| {
            Refusal::new(Code::RateLimited, format!("the client sent more than {rate}")).retry_after(wait)
        })
    }

    /// When an event that cannot be refused is within its account's rate, if that is later than now.
    pub(crate) fn turn_within(&self, account: &AccountId, rate: Rate, now: Time) -> Option<Time> {
        Some(self.accounts.reserve(account.clone(), rate, now)).filter(|at| *at > now)
    }

    /// Holds the account to its plan's rate. An event that a 429 would lose is taken, and given a later time to go out.
    fn pace(&self, door: &Door, now: Time) -> Result<Option<Time>, Refusal> {
        let Some(rate) = door.card.rate else { return Ok(None) };
        let account = door.card.account.clone();
        if door.gate.provider.drops_when_throttled() {
            return Ok(self.turn_within(&account, rate, now).max(Some(door.throttled_until)).filter(|at| *at > now));
        }
        let taken = if door.throttled_until > now {
            Err(door.throttled_until.since(now))
        } else {
            self.accounts.take(account, rate, 1, now)
        };
        taken.map(|()| None).map_err(|wait| {
            Refusal::new(Code::RateLimited, format!("the account's plan allows {rate}")).retry_after(wait)
        })
    }

    async fn log(
        &self,
        door: &Door,
        arrival: Arrival,
        body: Bytes,
        not_before: Option<Time>,
        miss: Option<Code>,
    ) -> Result<EventId> {
        // A miss must not use up the key of the mended request that follows it.
        let idempotency_key =
            door.idempotency_hash(&arrival.headers, &arrival.method, &arrival.path).filter(|_| miss.is_none());
        let is_unauthorized = miss == Some(Code::InvalidSignature);
        let mut id = self.base.new_id(door.id);
        if let Some(key) = idempotency_key.clone() {
            Box::pin(self.base.require_whole_store()).await?;
            // A loser adopts the winner's id and still logs and queues, since the winner may have died after its claim.
            let claim = KeyClaim { key, event: id, expires: id.time() + IDEMPOTENCY_LIFE };
            id = self.base.ports.store.claim_keys(&[claim]).await?[0];
        }
        let need =
            if idempotency_key.is_some() || door.card.is_sequenced { Need::LoggedAndQueued } else { Need::Durable };
        let headers = door.gate.safe_headers(arrival.headers, &door.signature, None);
        let record = Record {
            method: arrival.method,
            path: arrival.path,
            query: safe_query(&arrival.query),
            verified: door.gate.verifies() && !is_unauthorized,
            is_unauthorized,
            idempotency_key,
            not_before,
            ack_micros: Some(self.last_ack_micros.swap(0, Ordering::Relaxed)).filter(|micros| *micros > 0),
            ..Record::new(id, door.card.account.clone(), door.card.version, headers, body)
        };
        self.base.ports.intake.accept(vec![Arc::new(record)], need).await.map(|()| id)
    }
}
