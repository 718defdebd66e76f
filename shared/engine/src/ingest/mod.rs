//! Taking a request in: guards, the URL's signature, the provider's signature, the log, and only then the answer.

mod card;
mod limiter;
mod refusal;

use std::{
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use bytes::Bytes;
pub(crate) use card::{Card, CardSecrets, Door, Throttle};
use hookweir_core::{
    crypto::same_bytes,
    headers::{Headers, safe_query},
    id::{AccountId, EventId, RouteId},
    limits,
    payload::{InflateError, inflate},
    provider::{Answer, Reply, Request},
    record::{Record, is_loop},
    time::{DAY, Time},
};
use limiter::Limiter;
pub use refusal::{Code, Refusal};

use crate::{
    Base, Result,
    base::Cache,
    ports::{KeyClaim, Need},
    row::{Row, Status},
};

pub(crate) const IDEMPOTENCY_LIFE: std::time::Duration = DAY;

pub struct Ingest {
    pub base: Base,
    doors: Cache<RouteId, Option<Arc<Door>>>,
    clients: Limiter<(RouteId, Option<IpAddr>)>,
    accounts: Limiter<AccountId>,
    refusals: refusal::Ledger,
    last_ack_micros: AtomicU32,
}

/// A request, before its body is read.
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

pub enum BodyError {
    TooLarge,
    TooSlow,
    Broken,
}

pub enum Accepted {
    Event { id: EventId, status: Status, reply: Reply },
    Handshake(Answer),
}

impl Ingest {
    pub fn new(base: Base) -> Arc<Ingest> {
        let (doors, clients, accounts, refusals, last_ack_micros) = Default::default();
        Arc::new(Ingest { base, doors, clients, accounts, refusals, last_ack_micros })
    }

    /// `read_body` is given the most bytes that it may read, and is called only if the guards pass.
    pub async fn receive(
        &self,
        arrival: Arrival,
        read_body: impl AsyncFnOnce(usize) -> Result<Bytes, BodyError>,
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
        let mut door = match pass_door(door.as_deref(), &arrival).and_then(|door| self.check_rates(door, &arrival)) {
            Ok(()) => door.ok_or_else(Refusal::unknown_url)?,
            Err(refusal) => return Err(Box::pin(self.reject(door.as_deref(), arrival, None, refusal)).await),
        };
        let body = match read_within(&door, &arrival, read_body).await {
            Ok(body) => body,
            Err(refusal) => return Err(Box::pin(self.reject(Some(&door), arrival, None, refusal)).await),
        };
        let (began, now) = (tokio::time::Instant::now(), self.base.now());
        let mut arrival = arrival;
        let mut request = Request::new(&arrival.method, String::new(), std::mem::take(&mut arrival.headers), body);
        let mut verdict = judge(&door, &arrival, &mut request, now);
        if verdict.is_err()
            && let Ok(Some(newer)) = self.reload_door(door.id).await
            && !Arc::ptr_eq(&newer, &door)
        {
            door = newer;
            verdict = pass_door(Some(&door), &arrival).and_then(|door| judge(door, &arrival, &mut request, now));
        }
        arrival.headers = request.headers;
        let not_before = match verdict
            .and_then(|answer| Ok((if answer.is_none() { self.pace(&door, now)? } else { None }, answer)))
        {
            Ok((_, Some(answer))) => return Ok(Accepted::Handshake(answer)),
            Ok((not_before, None)) => not_before,
            Err(refusal) => return Err(Box::pin(self.reject(Some(&door), arrival, Some(request.body), refusal)).await),
        };
        // The refresh runs beside the writes, so that it adds no round trip.
        let (id, ()) = futures::join!(self.log(&door, arrival, request.body, not_before), self.refresh_door(door.id));
        self.last_ack_micros.store(u32::try_from(began.elapsed().as_micros()).unwrap_or(u32::MAX), Ordering::Relaxed);
        let status = if door.card.inactive { Status::Paused } else { Status::Queued };
        Ok(Accepted::Event { id: id?, status, reply: door.gate.provider.reply })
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

    /// Holds the account to its plan's rate. An event that a 429 would lose is taken, and given a later time to go out.
    fn pace(&self, door: &Door, now: Time) -> Result<Option<Time>, Refusal> {
        let Some(rate) = door.card.rate else { return Ok(None) };
        let account = door.card.account.clone();
        if door.gate.provider.drops_when_throttled() {
            return Ok(Some(self.accounts.reserve(account, rate, now).max(door.throttled_until)).filter(|at| *at > now));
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

    async fn log(&self, door: &Door, arrival: Arrival, body: Bytes, not_before: Option<Time>) -> Result<EventId> {
        let idempotency_key = door.idempotency_hash(&arrival.headers);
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
            verified: door.gate.verifies(),
            idempotency_key,
            not_before,
            ack_micros: Some(self.last_ack_micros.swap(0, Ordering::Relaxed)).filter(|micros| *micros > 0),
            ..Record::new(id, door.card.account.clone(), door.card.version, headers, body)
        };
        self.base.ports.intake.accept(vec![Arc::new(record)], need).await.map(|()| id)
    }

    pub fn status_path(&self, id: EventId) -> String {
        format!("/status/{id}/{}", self.status_mac(id))
    }

    fn status_mac(&self, id: EventId) -> String {
        let mut mac = self.base.vault.keyed_hash(&[b"status", &id.0[..]].concat());
        mac.truncate(32);
        mac
    }

    /// The row behind a status URL. A valid URL whose row is not there yet reads as queued.
    pub async fn outcome(&self, id: &str, mac: &str) -> Result<Option<Row>> {
        let Some(id) = id.parse().ok().filter(|id| same_bytes(self.status_mac(*id).as_bytes(), mac.as_bytes())) else {
            return Ok(None);
        };
        let Some(door) = self.door(id.route()).await? else { return Ok(None) };
        let row = self.base.ports.store.rows(&door.card.account, &[id]).await?.pop().flatten();
        let is_recent = self.base.now().since(id.time()) < self.base.settings.row_retention;
        Ok(row.or_else(|| is_recent.then(|| Row::blank(door.card.account.clone(), id))))
    }
}

fn pass_door<'a>(door: Option<&'a Door>, arrival: &Arrival) -> Result<&'a Door, Refusal> {
    let door = door.ok_or_else(Refusal::unknown_url)?;
    if !same_bytes(door.signature.as_bytes(), arrival.signature.as_bytes()) {
        return Err(Refusal::new(
            Code::InvalidUrlSignature,
            "the URL's signature is wrong; copy the route's URL again",
        ));
    }
    if door.card.deleted {
        return Err(Refusal::new(Code::InvalidUrlSignature, "the route is deleted"));
    }
    if !door.gate.allows_address(arrival.client) {
        let client = arrival.client.map_or_else(|| "an unknown address".into(), |address| address.to_string());
        return Err(Refusal::new(Code::IpNotAllowed, format!("{client} is not in `allow_ips`")));
    }
    Ok(door)
}

async fn read_within(
    door: &Door,
    arrival: &Arrival,
    read_body: impl AsyncFnOnce(usize) -> Result<Bytes, BodyError>,
) -> Result<Bytes, Refusal> {
    let most = door.gate.max_body();
    let too_large = || Refusal::new(Code::PayloadTooLarge, format!("the body is over {most} bytes"));
    if arrival
        .headers
        .get("content-length")
        .and_then(|length| length.parse::<u64>().ok())
        .is_some_and(|length| length > most as u64)
    {
        return Err(too_large());
    }
    let body = read_body(most).await.map_err(|error| match error {
        BodyError::TooLarge => too_large(),
        BodyError::TooSlow => Refusal::new(Code::RequestTimeout, "the body did not arrive in time"),
        BodyError::Broken => Refusal::new(Code::BadRequest, "the body was cut short"),
    })?;
    match inflate(&arrival.headers, &body, most) {
        Err(error @ InflateError::TooLarge(_)) => Err(Refusal::new(Code::PayloadTooLarge, error.to_string())),
        _ => Ok(body),
    }
}

fn judge(door: &Door, arrival: &Arrival, request: &mut Request, now: Time) -> Result<Option<Answer>, Refusal> {
    let gate = &door.gate;
    if gate.provider.reads_url() {
        request.url = door.public_url(&arrival.base_url, &arrival.path, &arrival.query);
    }
    let unverified = |reason| Refusal {
        is_bodiless: gate.provider.reply == Reply::Empty,
        ..Refusal::new(Code::InvalidSignature, reason)
    };
    if let Some(answer) = gate.unsigned_handshake(request) {
        return answer.map(Some).map_err(unverified);
    }
    if !gate.allows_method(&request.method) {
        let allowed = gate.methods().join(", ");
        return Err(Refusal {
            allow: Some(allowed.clone()),
            ..Refusal::new(Code::MethodNotAllowed, format!("this route takes {allowed}"))
        });
    }
    if !gate.allows_content_type(&request.headers) {
        return Err(Refusal::new(
            Code::UnsupportedMediaType,
            format!("this route takes {}", gate.source.content_types.join(", ")),
        ));
    }
    let answer = gate.judge(request, now).map_err(unverified)?;
    if door.idempotency_key(&request.headers).is_some_and(|key| key.len() > limits::IDEMPOTENCY_KEY_BYTES) {
        return Err(Refusal::new(Code::BadRequest, "Idempotency-Key is over 255 bytes"));
    }
    if is_loop(&request.headers, door.id) {
        return Err(Refusal::new(
            Code::LoopDetected,
            "the event has been through this route already, or through 8 routes",
        ));
    }
    Ok(answer)
}
