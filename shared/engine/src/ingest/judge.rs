//! The checks on a request, in their order. None of them writes.

use std::cell::OnceCell;

use bytes::Bytes;
use hookweir_core::{
    config::{Miss, SourceKind},
    crypto::same_bytes,
    desk::Reception,
    limits,
    payload::{InflateError, Payload, inflate},
    provider::{Answer, Reply, Request},
    record::is_loop,
    time::Time,
};

use super::{Arrival, BodyError, Code, Door, Refusal};

/// What a route serves besides taking events. Knowing its URL is enough.
pub enum Page {
    Preflight,
    Form,
    OpenApi(serde_json::Value),
}

pub(super) enum Judged {
    Event,
    Handshake(Answer),
    /// It would be refused, but a branch handles its kind of miss.
    Handled(Box<Refusal>),
}

pub(super) fn pass_door<'a>(door: Option<&'a Door>, arrival: &Arrival) -> Result<&'a Door, Refusal> {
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
    if door.gate.source.kind() != SourceKind::Webhook {
        return Err(Refusal::new(Code::InvalidUrlSignature, "the route has another source, and takes no requests"));
    }
    if !door.gate.allows_address(arrival.client) {
        let client = arrival.client.map_or_else(|| "an unknown address".into(), |address| address.to_string());
        return Err(Refusal::new(Code::IpNotAllowed, format!("{client} is not in `allow_ips`")));
    }
    Ok(door)
}

pub(super) async fn read_within(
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

pub(super) fn page(door: &Door, arrival: &Arrival) -> Option<Page> {
    let (desk, gate) = (door.desk.as_ref()?, &door.gate);
    let is_preflight = || arrival.headers.get("access-control-request-method").is_some();
    match (arrival.method.as_str(), arrival.path.as_str()) {
        ("OPTIONS", _) if !desk.settings.cors.is_empty() && is_preflight() => Some(Page::Preflight),
        ("GET", "" | "/") if desk.settings.form.hosted => Some(Page::Form),
        ("GET", "/openapi.json") if desk.settings.openapi => {
            let proof = gate.verifies().then_some(&*gate.provider);
            Some(Page::OpenApi(desk.openapi(&door.public_url(&arrival.base_url, "", ""), proof)))
        }
        _ => None,
    }
}

pub(super) fn judge(door: &Door, arrival: &Arrival, request: &mut Request, now: Time) -> Result<Judged, Refusal> {
    let (gate, desk) = (&door.gate, door.desk.as_deref());
    if gate.provider.reads_url() {
        request.url = door.public_url(&arrival.base_url, &arrival.path, &arrival.query);
    }
    let unverified = |reason| Refusal {
        is_bodiless: gate.provider.reply == Reply::Empty,
        ..Refusal::new(Code::InvalidSignature, reason)
    };
    if let Some(answer) = gate.unsigned_handshake(request) {
        return answer.map(Judged::Handshake).map_err(unverified);
    }
    if !desk.is_some_and(|desk| desk.has_endpoints()) && !gate.allows_method(&request.method) {
        let reception = Reception::wrong_method(gate.methods());
        return Err(Refusal::of_miss(Miss::MethodNotAllowed, reception));
    }
    let mut reception = desk.map(|desk| desk.find(&request.method, &arrival.path)).unwrap_or_default();
    let is_bodiless = reception.miss.is_some() || (reception.endpoint.is_some() && request.body.is_empty());
    if !is_bodiless && !gate.allows_content_type(&request.headers) {
        let reason = format!("this route takes {}", gate.source.content_types.join(", "));
        return Err(Refusal::new(Code::UnsupportedMediaType, reason));
    }
    let (answer, mut refusal) = match (gate.judge(request, now), reception.miss) {
        (Ok(answer), _) => (answer, None),
        // A branch that handles misses must not become a way round verification.
        (Err(_), Some(miss)) => return Err(Refusal::of_miss(miss, reception)),
        (Err(reason), None) => (None, Some(unverified(reason))),
    };
    if let Some(desk) = desk.filter(|_| refusal.is_none() && answer.is_none()) {
        let payload = OnceCell::new();
        desk.validate(&mut reception, &request.method, || {
            payload.get_or_init(|| Payload::parse(&request.headers, &request.body))
        });
        refusal = reception.miss.map(|miss| Refusal::of_miss(miss, reception));
    }
    let is_handled = |miss| desk.is_some_and(|desk| desk.settings.handles.contains(&miss));
    let judged = match refusal {
        Some(refusal) if refusal.code.miss().is_some_and(is_handled) => Judged::Handled(refusal.into()),
        Some(refusal) => return Err(refusal),
        None => answer.map_or(Judged::Event, Judged::Handshake),
    };
    if door.idempotency_key(&request.headers).is_some_and(|key| key.len() > limits::IDEMPOTENCY_KEY_BYTES) {
        return Err(Refusal::new(Code::BadRequest, "Idempotency-Key is over 255 bytes"));
    }
    if is_loop(&request.headers, door.id) {
        let reason = "the event has been through this route already, or through 8 routes";
        return Err(Refusal::new(Code::LoopDetected, reason));
    }
    Ok(judged)
}
