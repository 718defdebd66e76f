//! Writing the head, and then the cards that ingest reads. A head lists the cards still to write, so a crash between
//! the two is mended by the next apply or by the reconciler.

use futures::{StreamExt, TryStreamExt, stream};
use hookweir_core::{
    desk::DeskSettings,
    id::{AccountId, RouteId},
};

use super::Head;
use crate::{
    Engine, Error, Result,
    base::MOST_CONFLICTS,
    ingest::{Card, CardSecrets},
    message::Message,
    ports::Expect,
    row::Line,
};

impl Engine {
    pub(super) async fn write_head(&self, mut head: Head, expect: Expect) -> Result<bool> {
        head.revision += 1;
        head.unpublished.sort();
        head.unpublished.dedup();
        if head.url_secret.is_none() {
            head.url_secret = Some(self.seal(&head.place("url", "secret"), &self.random_token()));
        }
        let written = self.put_document(&Head::key(&head.account), &head, expect).await?;
        if written {
            self.remember(head, self.now());
        }
        Ok(written)
    }

    pub(crate) async fn change_head(&self, account: &AccountId, mut change: impl FnMut(&mut Head)) -> Result<()> {
        for conflicts in 0..MOST_CONFLICTS {
            let (before, expect) = self.read_head(account).await?;
            let mut head = before.clone();
            change(&mut head);
            if head == before || self.write_head(head, expect).await? {
                return Ok(());
            }
            self.back_off(conflicts).await;
        }
        Err(Error::Conflict("the account kept changing; try again".into()))
    }

    pub(crate) async fn publish(&self, account: &AccountId) -> Result<()> {
        let head = self.current_head(account).await?;
        if head.unpublished.is_empty() {
            return Ok(());
        }
        // Read once, before the cards would each read it.
        self.version(&head, head.version).await?;
        stream::iter(head.unpublished.clone())
            .map(|route| self.publish_card(&head, route))
            .buffer_unordered(64)
            .try_collect::<()>()
            .await?;
        let at = self.now();
        let lines = self
            .ports
            .store
            .lines(account)
            .await?
            .into_iter()
            .filter(|line| matches!(line, Line::Paused(_) | Line::Quota | Line::Unpaid));
        self.ports
            .queue
            .send(lines.map(|line| Message::Drain { account: account.clone(), line, at }).collect())
            .await?;
        let clear = |latest: &mut Head| latest.unpublished.retain(|_| latest.revision != head.revision);
        self.change_head(account, clear).await
    }

    pub(crate) async fn publish_card(&self, head: &Head, route: RouteId) -> Result<()> {
        let Some(entry) = head.routes.get(&route) else { return Ok(()) };
        let key = Card::key(route);
        let secrets =
            CardSecrets { signature: self.url_signature(head, route)?, source: self.source(head, route, entry)? };
        let version = self.version(head, head.version).await?;
        let definition = version.config.routes.get(&entry.name).filter(|_| entry.deleted_at.is_none());
        let card = Card {
            desk: definition.and_then(|route| DeskSettings::of(&entry.name, route, &version.config.schemas)),
            account: head.account.clone(),
            revision: head.revision,
            version: entry.version,
            inactive: entry.pause().is_some(),
            deleted: entry.deleted_at.is_some(),
            is_sequenced: entry.is_sequenced,
            rate: head.plan.as_ref().and_then(|(_, plan)| plan.rate),
            secrets: self.seal(&key, &secrets),
        };
        loop {
            let expect = match self.document::<Card>(&key).await? {
                Some((old, _)) if old.account != card.account => {
                    return Err(Error::Conflict(format!("route id {route} is taken")));
                }
                Some((old, _)) if old.revision >= card.revision => break,
                found => found.map_or(Expect::Absent, |(_, expect)| expect),
            };
            if self.put_document(&key, &card, expect).await? {
                break;
            }
        }
        if self.settings.alone() {
            return self.ingest.load_door(route).await.map(drop);
        }
        let newer = |copy: &mut Option<Card>| {
            *copy = copy.take().filter(|old| old.revision >= card.revision).or(Some(card.clone()))
        };
        self.update_cell(&AccountId::default(), &key, None, newer).await.map(drop)
    }
}
