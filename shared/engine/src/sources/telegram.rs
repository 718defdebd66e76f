//! Telegram's long polling. Telegram forgets an update once a later offset is asked for, which is done only after the
//! update is in the log. One that is fetched twice is a duplicate, so no offset needs storing.

use std::time::Duration;

use hookweir_core::{
    config::{Kind, SourceKind, SystemEvent},
    destination::Outgoing,
    headers::Headers,
    id::{AccountId, RouteId},
    json::Json,
    record::Origin,
    text::shorten,
    time::{HOUR, SECOND, Time},
};
use serde_json::json;

use super::Notice;
use crate::{Engine, Error, Result, catalog::Head};

const API: &str = "https://api.telegram.org";
/// For the 100 updates of one answer.
const ANSWER_BYTES: usize = 16 << 20;

impl Engine {
    pub async fn polled_routes(&self) -> Result<Vec<(AccountId, RouteId)>> {
        let heads = self.heads().await?;
        let of_head =
            |head: &Head| Vec::from_iter(head.fed_by(SourceKind::Telegram).map(|id| (head.account.clone(), id)));
        Ok(heads.iter().flat_map(|head| of_head(head)).collect())
    }

    /// Waits up to `wait` for updates, and takes them until there are no more or `deadline` has passed.
    pub async fn poll(&self, account: &AccountId, route: RouteId, wait: Duration, deadline: Time) -> Result<()> {
        let head = self.head_since(account, 0).await?;
        let polled = self.take_updates(&head, route, wait, deadline).await;
        if let Err(error) = &polled {
            let name = head.route_name(route);
            let message = format!("{name} cannot fetch from Telegram: {error}");
            tracing::warn!(%account, "{message}");
            if self.is_first_in(account, &format!("poll/{route}"), self.now().floor(HOUR)).await? {
                self.alert(account, Notice::new(SystemEvent::SourceFailing, name, message)).await;
            }
        }
        polled
    }

    async fn take_updates(&self, head: &Head, route: RouteId, wait: Duration, deadline: Time) -> Result<()> {
        let source = head.routes.get(&route).map(|entry| self.source(head, route, entry)).transpose()?;
        let Some(mut bot) = source.and_then(|source| source.telegram) else { return Ok(()) };
        self.resolve(&mut bot.token).await?;
        let api = bot.api_url.as_deref().unwrap_or(API).trim_end_matches('/');
        let url = format!("{api}/bot{}/getUpdates", bot.token.expose().map_err(Error::Invalid)?);
        let mut query = json!({ "timeout": wait.as_secs() });
        loop {
            let answer = self.get_updates(&url, query.to_string(), wait + SECOND * 10).await?;
            let updates = answer.items().unwrap_or_default();
            let number = |update: &Json| update.get("update_id")?.scalar()?.parse::<i64>().ok();
            let Some(last) = updates.iter().filter_map(number).max() else { return Ok(()) };
            // The rules may have changed during the wait.
            let head = self.head_since(&head.account, 0).await?;
            if head.fed_by(SourceKind::Telegram).all(|live| live != route) || self.now() >= deadline {
                return Ok(());
            }
            let record = |update: &Json| head.record(self.new_id(route), Origin::Poll, update.to_json().into());
            self.feed(updates.iter().map(record).collect::<Vec<_>>()).await?;
            query = json!({ "timeout": 0, "offset": last.saturating_add(1) });
        }
    }

    async fn get_updates(&self, url: &str, query: String, timeout: Duration) -> Result<Json> {
        let headers = Headers::from_iter([("content-type", "application/json")]);
        let request = Outgoing { method: "POST".into(), url: url.into(), headers, body: query.into() };
        let reply = self.sender.send(Kind::Http, request, timeout, ANSWER_BYTES).await;
        let reply = reply.map_err(|error| Error::Unavailable(error.to_string()))?;
        let answer = Json::parse(reply.body).unwrap_or_default();
        answer.get("result").filter(|_| reply.status == 200).cloned().ok_or_else(|| {
            let cause = answer.get("description").and_then(Json::as_str).unwrap_or("no list of updates");
            Error::Unavailable(format!("it answered {}: {}", reply.status, shorten(cause, 200)))
        })
    }
}
