//! One attempt. A destination's failure is a result to record, never an error of ours.

use std::{sync::Arc, time::Duration};

use hookweir_core::{
    config::{Auth, Kind, OAuth2},
    crypto::hex,
    headers::VIA,
    id::RouteId,
    json::Json,
    limits,
    record::{Origin, Record, is_loop},
    retry::retry_after,
    rules::Content,
    time::{MINUTE, SECOND, Time},
};

use super::claim::Claim;
use crate::{
    Engine,
    catalog::{Head, TO_ROUTE},
    flow::{Gate, Health, Lane},
    message::Message,
    ports::{Need, Reply, SendError},
    row::Attempt,
};

const SLOW: Duration = Duration::from_secs(2);

pub(super) struct Outcome {
    pub(super) index: usize,
    pub(super) number: u32,
    pub(super) lane: Arc<Lane>,
    /// Absent if nothing was sent.
    pub(super) attempt: Option<Attempt>,
    /// For the caller.
    pub(super) reply: Option<Box<Reply>>,
    pub(super) next: Next,
    pub(super) wakes: Vec<Message>,
}

pub(super) enum Next {
    Delivered,
    Retry {
        reason: String,
        asked: Option<Duration>,
    },
    /// Trying again would change nothing.
    Fail(String),
    /// This and `Wait` use up no attempt.
    Hold(Gate, String),
    Wait(Time, Option<String>),
}

impl Engine {
    pub(super) async fn attempt(
        &self,
        head: &Head,
        claim: Claim,
        content: Result<Arc<Content>, Next>,
        webhook_id: String,
        deadline: Time,
    ) -> Outcome {
        let lane = claim.permit.lane.clone();
        let mut outcome = Outcome {
            index: claim.index,
            number: claim.number,
            lane,
            attempt: None,
            reply: None,
            next: Next::Delivered,
            wakes: Vec::new(),
        };
        outcome.next = match content {
            Ok(content) => self.try_once(head, &claim, &content, &webhook_id, deadline, &mut outcome).await,
            Err(next) => next,
        };
        outcome.wakes.extend(self.release(claim.permit).await);
        outcome
    }

    async fn try_once(
        &self,
        head: &Head,
        claim: &Claim,
        content: &Content,
        webhook_id: &str,
        deadline: Time,
        outcome: &mut Outcome,
    ) -> Next {
        let lane = &claim.permit.lane;
        if claim.permit.starts > Time::ZERO {
            self.ports.clock.sleep_until(claim.permit.starts).await;
        }
        let _slot = lane.slots.acquire().await;
        // The gate may have shut while this waited for its turn.
        if let Ok(gate) = self.gate(lane).await
            && let Some(reason) = gate.hold().filter(|_| !claim.is_probe)
        {
            return Next::Hold(gate, reason);
        }
        let (at, began) = (self.now(), tokio::time::Instant::now());
        // The rest of the lease is for writing the result.
        let timeout = lane.connection.timeout().min(deadline.since(at).saturating_sub(SECOND * 3));
        if self.is_closing() || timeout < lane.connection.timeout().min(SECOND * 10) {
            return Next::Wait(at, None);
        }
        let sent = match lane.id.strip_prefix(TO_ROUTE).and_then(|route| route.parse().ok()) {
            Some(route) => match Box::pin(self.hand_over(head, route, content, webhook_id)).await {
                Err(SendError::NoAnswer(reason)) => return Next::Wait(at + MINUTE, Some(reason)),
                handed => handed,
            },
            None => {
                let reply_bytes = if claim.passes_on { limits::RESPONSE_BYTES } else { limits::FAILURE_REPLY_BYTES };
                self.send(lane, content, webhook_id, timeout, reply_bytes).await
            }
        };
        outcome.attempt = Some(Attempt {
            delivery: claim.index as u16,
            number: claim.number,
            ..record_attempt(at, began, content, &sent)
        });
        lane.traffic.is_slow.store(began.elapsed() > SLOW, std::sync::atomic::Ordering::Relaxed);
        // A redirect names an address that is no business of the caller's, and is a failure here as anywhere.
        let is_for_caller = |reply: &&Reply| claim.passes_on && !(300..400).contains(&reply.status);
        outcome.reply = sent.as_ref().ok().filter(is_for_caller).map(|reply| reply.clone().into());
        let (health, next) = match sent {
            Err(SendError::Refused(reason)) => return Next::Fail(reason),
            Err(SendError::NoAnswer(reason)) => (Health::Down, Next::Retry { reason, asked: None }),
            Ok(Reply { status: 200..300, .. }) => (Health::Answered, Next::Delivered),
            // A 404 or a 409 is the answer that the caller came for.
            Ok(Reply { status: status @ 400..500, .. }) if claim.passes_on && ![408, 429].contains(&status) => {
                (Health::Answered, Next::Delivered)
            }
            Ok(Reply { status, retry_after: asked, .. }) => {
                // Discord blocks addresses that keep calling a webhook which has been deleted.
                let is_gone = status == 410 || (status == 404 && lane.connection.kind == Kind::Discord);
                let health = if is_gone {
                    Health::Gone(status)
                } else if status >= 500 || (status == 421 && lane.connection.kind == Kind::Email) {
                    Health::Down
                } else {
                    Health::Answered
                };
                (
                    health,
                    Next::Retry {
                        reason: format!("the destination answered {status}"),
                        asked: asked.and_then(|value| retry_after(&value, self.now())),
                    },
                )
            }
        };
        if let Next::Retry { reason, .. } = &next {
            self.counts.failed_attempts.add(1);
            tracing::debug!(target: crate::FLOW, event = %content.event.record.id, to = lane.label, reason, "an attempt failed");
        }
        let (excuse, wake) =
            self.note_health(head, lane, &content.event.record, health, claim.is_probe).await.unwrap_or_else(|error| {
                tracing::warn!(%error, "could not update a connection's breaker");
                (claim.is_probe.then(|| "the breaker is open".into()).filter(|_| health == Health::Down), None)
            });
        outcome.wakes.extend(wake);
        match excuse {
            Some(reason) => Next::Hold(self.gate(lane).await.unwrap_or_default(), reason),
            None => next,
        }
    }

    pub(crate) async fn send(
        &self,
        lane: &Lane,
        content: &Content,
        webhook_id: &str,
        timeout: Duration,
        reply_bytes: usize,
    ) -> Result<Reply, SendError> {
        let endpoint = lane.endpoint.as_ref().map_err(|reason| SendError::NoAnswer(reason.clone()))?;
        let request = || endpoint.request(content, webhook_id, self.now()).map_err(SendError::Refused);
        let Some(Auth::Oauth2(grant)) = &endpoint.connection.auth else {
            return self.sender.send(lane.connection.kind, request()?, timeout, reply_bytes).await;
        };
        let authorised = async {
            let mut refused = None;
            loop {
                let (token, is_new) = self.oauth_token(lane, grant, refused.take(), timeout).await?;
                let mut request = request()?;
                request.headers.set("authorization", format!("Bearer {token}"));
                match self.sender.send(lane.connection.kind, request, timeout, reply_bytes).await? {
                    // A token may be revoked before it expires.
                    Reply { status: 401, .. } if !is_new => refused = Some(token),
                    reply => return Ok(reply),
                }
            }
        };
        Box::pin(tokio::time::timeout(timeout, authorised))
            .await
            .unwrap_or_else(|_| Err(SendError::NoAnswer(format!("no answer within {timeout:?}"))))
    }

    /// The token, and whether it is not the one from before this attempt.
    async fn oauth_token(
        &self,
        lane: &Lane,
        grant: &OAuth2,
        refused: Option<String>,
        timeout: Duration,
    ) -> Result<(String, bool), SendError> {
        let mut known = lane.oauth_token.lock().await;
        if let Some((token, _)) =
            known.as_ref().filter(|(token, until)| *until > self.now() && Some(token) != refused.as_ref())
        {
            return Ok((token.clone(), refused.is_some()));
        }
        let reply = self
            .sender
            .send(Kind::Http, grant.token_request().map_err(SendError::NoAnswer)?, timeout, 64 << 10)
            .await?;
        let answer = Json::parse(reply.body).unwrap_or_default();
        let token = answer.get("access_token").and_then(Json::as_str).filter(|_| (200..300).contains(&reply.status));
        let token = token.ok_or_else(|| {
            SendError::NoAnswer(format!("the OAuth2 token endpoint answered {} without an access token", reply.status))
        })?;
        let seconds =
            answer.get("expires_in").and_then(Json::scalar).and_then(|seconds| seconds.parse().ok()).unwrap_or(300_u32);
        *known = Some((token.into(), self.now() + (SECOND * seconds).mul_f64(0.9)));
        Ok((token.into(), true))
    }

    /// Another route takes the body as a new event, whose id follows from the delivery's, so a repeat makes no second.
    async fn hand_over(
        &self,
        head: &Head,
        route: RouteId,
        content: &Content,
        webhook_id: &str,
    ) -> Result<Reply, SendError> {
        let parent = &content.event.record;
        let entry = head.routes.get(&route).filter(|entry| entry.deleted_at.is_none());
        let entry = entry.ok_or_else(|| SendError::Refused("the route that it goes to is deleted".into()))?;
        let mut headers = content.headers.clone();
        headers.set(VIA, parent.via());
        if is_loop(&headers, route) {
            return Err(SendError::Refused(
                "the event has been through that route already, or through 8 routes".into(),
            ));
        }
        if content.body.len() > limits::BODY_BYTES {
            return Err(SendError::Refused("the body is over the 4 MB that a route takes".into()));
        }
        let id = parent.id.derive(webhook_id, 0, route);
        let record = Record::new(id, head.account.clone(), entry.version, headers, content.body.clone());
        let record = Record {
            origin: Origin::Route,
            parent: Some(parent.id),
            verified: parent.verified,
            is_system: parent.is_system,
            ..record
        };
        let accepted = self.ports.intake.accept(vec![Arc::new(record)], Need::LoggedAndQueued).await;
        accepted
            .map(|()| Reply { status: 200, body: id.to_string().into(), ..Reply::default() })
            .map_err(|error| SendError::NoAnswer(error.to_string()))
    }
}

pub(crate) fn body_hash(content: &Content) -> String {
    hex(&content.hash[..8])
}

pub(crate) fn record_attempt(
    at: Time,
    began: tokio::time::Instant,
    content: &Content,
    sent: &Result<Reply, SendError>,
) -> Attempt {
    let reply = sent.as_ref().ok();
    let kept = if reply.is_some_and(|reply| (200..300).contains(&reply.status)) {
        limits::SUCCESS_REPLY_BYTES
    } else {
        limits::FAILURE_REPLY_BYTES
    };
    let text = reply.map(|reply| String::from_utf8_lossy(&reply.body[..reply.body.len().min(kept)]).into_owned());
    Attempt {
        delivery: 0,
        number: 1,
        at,
        duration_ms: began.elapsed().as_millis() as u32,
        status: reply.map(|reply| reply.status),
        error: sent.as_ref().err().map(SendError::to_string),
        reply: text.unwrap_or_default(),
        body_hash: Some(body_hash(content)),
    }
}
