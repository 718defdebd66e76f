//! All that ingest knows of a route, in one small document, and the cache of them.

use std::{sync::Arc, time::Duration};

use futures::future::BoxFuture;
use hookweir_core::{
    config::{Place, Problems, Source},
    crypto::{Sealed, fingerprint},
    desk::{Desk, DeskSettings},
    headers::Headers,
    id::{AccountId, RouteId},
    provider::Gate,
    time::{MINUTE, Rate, SECOND, Time},
};
use serde::{Deserialize, Serialize};

use super::Ingest;
use crate::{Error, Result};

/// A sandbox that was frozen for longer than this reads its card before it accepts, not while.
const STALEST: Duration = MINUTE.saturating_mul(5);
/// A slow read must not hold up an acknowledgement whose writes are done.
const READ_TIME: Duration = Duration::from_millis(700);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Card {
    pub(crate) account: AccountId,
    /// Of the account's head, so that an older card never replaces a newer.
    pub(crate) revision: u64,
    pub(crate) version: u64,
    pub(crate) inactive: bool,
    pub(crate) deleted: bool,
    /// It orders or coalesces.
    pub(crate) is_sequenced: bool,
    /// The plan's.
    pub(crate) rate: Option<Rate>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) desk: Option<DeskSettings>,
    pub(crate) secrets: Sealed,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct CardSecrets {
    pub(crate) signature: String,
    pub(crate) source: Source,
}

impl Card {
    pub(crate) fn key(route: RouteId) -> String {
        format!("routes/{route}")
    }
}

/// Written by consumers, which see the account's whole rate, for ingest processes, which each see only their own.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Throttle {
    pub(crate) until: Time,
}

impl Throttle {
    pub(crate) fn key(account: &AccountId) -> String {
        format!("routes/throttle/{account}")
    }
}

/// A card, opened.
pub(crate) struct Door {
    pub(crate) id: RouteId,
    pub(crate) card: Card,
    pub(crate) signature: String,
    pub(crate) gate: Gate,
    pub(crate) desk: Option<Arc<Desk>>,
    pub(crate) throttled_until: Time,
    has_remote_secrets: bool,
}

impl Door {
    pub(crate) fn public_url(&self, base_url: &str, path: &str, query: &str) -> String {
        let url = self.gate.source.inbound_url(base_url, self.id, &self.signature);
        format!("{url}{path}{}{query}", if query.is_empty() { "" } else { "?" })
    }

    pub(crate) fn idempotency_hash(&self, headers: &Headers, method: &str, path: &str) -> Option<String> {
        let key = self.idempotency_key(headers)?;
        // One order's id may be the key both to charge it and to refund it.
        let call = if self.desk.as_ref().is_some_and(|desk| desk.has_endpoints()) { [method, path] } else { ["", ""] };
        Some(fingerprint(&[b"idempotency", &self.id.0, key.as_bytes(), call[0].as_bytes(), call[1].as_bytes()]))
    }

    /// GitLab's header of this name is a delivery id, which the consumer handles.
    pub(super) fn idempotency_key<'a>(&self, headers: &'a Headers) -> Option<&'a str> {
        let key = headers.get("idempotency-key").map(str::trim).filter(|key| !key.is_empty())?;
        let is_delivery_id =
            self.gate.provider.delivery_id.iter().any(|key| key.to_string().contains("headers.idempotency-key"));
        (!is_delivery_id).then_some(key)
    }
}

impl Ingest {
    pub(crate) async fn door(&self, route: RouteId) -> Result<Option<Arc<Door>>> {
        match self.doors.get(&route) {
            Some((at, door)) if self.base.settings.alone() || self.base.now().since(at) < STALEST => Ok(door),
            Some((_, Some(stale))) => Ok(self.load_door(route).await.unwrap_or(Some(stale))),
            _ => self.load_door(route).await,
        }
    }

    /// Reads the card again before someone is refused, at most once a second.
    pub(crate) async fn reload_door(&self, route: RouteId) -> Result<Option<Arc<Door>>> {
        match self.doors.get(&route) {
            Some((at, door))
                if self.base.settings.alone() || self.base.now().since(at) < SECOND.min(self.base.settings.cache) =>
            {
                Ok(door)
            }
            _ => self.load_door(route).await,
        }
    }

    pub(super) async fn refresh_door(&self, route: RouteId) {
        if self.base.settings.alone() || self.doors.get(&route).is_some_and(|(at, _)| self.base.is_fresh(at)) {
            return;
        }
        if let Ok(Err(error)) = tokio::time::timeout(READ_TIME, self.load_door(route)).await {
            tracing::warn!(%route, %error, "could not refresh a route; using the copy in memory");
        }
    }

    /// Boxed, so that the future of every request need not have room for it.
    pub(crate) fn load_door(&self, route: RouteId) -> BoxFuture<'_, Result<Option<Arc<Door>>>> {
        Box::pin(self.read_door(route))
    }

    async fn read_door(&self, route: RouteId) -> Result<Option<Arc<Door>>> {
        let began = self.base.now();
        let known = self.doors.get(&route).and_then(|(_, door)| door);
        let door = match self.read_card(route).await? {
            None => None,
            Some(card) => {
                let throttled_until = self.read_throttle(&card).await;
                let same = known.filter(|door| {
                    door.card == card && door.throttled_until == throttled_until && !door.has_remote_secrets
                });
                Some(if let Some(door) = same {
                    door
                } else {
                    Arc::new(self.open(route, card, throttled_until).await?)
                })
            }
        };
        let revision = |door: &Option<Arc<Door>>| door.as_ref().map(|door| door.card.revision);
        Ok(self.doors.put_unless(route, began, door, |old, new| revision(old) > revision(new)))
    }

    /// The store's copy serves when the documents are out of reach. Its absence there proves nothing.
    async fn read_card(&self, route: RouteId) -> Result<Option<Card>> {
        let key = Card::key(route);
        let error = match tokio::time::timeout(READ_TIME * 2, self.base.document::<Card>(&key)).await {
            Ok(Ok(found)) => return Ok(found.map(|(card, _)| card)),
            Ok(Err(error)) => error,
            Err(_) => Error::Unavailable("reading a route timed out".into()),
        };
        self.base.cell::<Option<Card>>(&AccountId::default(), &key).await?.flatten().map(Some).ok_or(error)
    }

    async fn read_throttle(&self, card: &Card) -> Time {
        if card.rate.is_none() || self.base.settings.alone() {
            return Time::ZERO;
        }
        let read = tokio::time::timeout(READ_TIME, self.base.document::<Throttle>(&Throttle::key(&card.account))).await;
        if let Ok(Ok(Some((throttle, _)))) = read { throttle.until } else { Time::ZERO }
    }

    async fn open(&self, id: RouteId, card: Card, throttled_until: Time) -> Result<Door> {
        let CardSecrets { signature, mut source } = self.base.vault.open(&Card::key(id), &card.secrets)?;
        let mut has_remote_secrets = false;
        // A bot's token is not ingest's to read.
        source.telegram.iter_mut().for_each(|bot| bot.token = String::new().into());
        for (_, secret) in source.secrets_mut() {
            has_remote_secrets |= self.base.resolve(secret).await?;
        }
        let gate = Gate::new(source).map_err(|cause| Error::Unavailable(format!("route {id}: {cause}")))?;
        let mut problems = Problems::default();
        let desk =
            card.desk.clone().map(|settings| Arc::new(Desk::compile(settings, &Place::default(), &mut problems)));
        let desk = problems.or(desk).map_err(|problems| Error::Unavailable(format!("route {id}: {problems}")))?;
        Ok(Door { id, card, signature, gate, desk, throttled_until, has_remote_secrets })
    }
}
