//! An account's config: immutable versions that pin rules, and a head that holds what is read live.

mod accounts;
mod apply;
mod changes;
mod draft;
mod edit;
mod publish;
mod secrets;
mod tokens;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

pub use accounts::{AccountChange, AccountView, Plan, PlanView};
pub use apply::{Applied, Apply};
pub use changes::{Action, ConfigChange};
use hookweir_core::{
    config::{Config, Connection, SourceKind},
    crypto::{Sealed, hex, hmac_sha256},
    id::{AccountId, RouteId},
    rules::Rules,
    time::Time,
};
use serde::{Deserialize, Serialize};
pub use tokens::{Access, Caller, TokenView};

use crate::{Engine, Error, Result, base::Shared, ports::Expect};

#[derive(Default)]
pub(crate) struct Caches {
    heads: Shared<AccountId, Head>,
    versions: Shared<(AccountId, u64), Version, 16>,
    rules: Shared<(RouteId, u64), Rules>,
    directory: Shared<(), accounts::Directory>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Head {
    pub(crate) account: AccountId,
    /// Rises with each write.
    pub(crate) revision: u64,
    /// The current config version. Zero before the first.
    pub(crate) version: u64,
    pub(crate) name: String,
    /// A copy of the plan, so that a consumer needs only this document.
    pub(crate) plan: Option<(String, Plan)>,
    pub(crate) unpaid: bool,
    pub(crate) url_secret: Option<Sealed>,
    pub(crate) routes: BTreeMap<RouteId, RouteEntry>,
    pub(crate) connections: BTreeMap<String, ConnectionEntry>,
    /// Named schemas that were last changed through the API, and not from a file.
    #[serde(default)]
    pub(crate) edited_schemas: BTreeSet<String>,
    /// The latest versions, oldest first.
    pub(crate) history: Vec<VersionSummary>,
    /// Routes whose cards may be behind this head.
    pub(crate) unpublished: Vec<RouteId>,
    /// The keyed hash of the file that `serve` last applied.
    pub(crate) file_hash: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RouteEntry {
    pub(crate) name: String,
    /// The version in which its rules last changed, and when.
    pub(crate) version: u64,
    pub(crate) changed_at: Time,
    pub(crate) inactive: bool,
    /// By an operator, with the reason. It is state, which no `apply` undoes.
    pub(crate) paused: Option<String>,
    pub(crate) is_sequenced: bool,
    #[serde(default)]
    pub(crate) kind: SourceKind,
    /// Since when it has had this schedule. No earlier tick fires.
    #[serde(default)]
    pub(crate) fed_since: Time,
    pub(crate) deleted_at: Option<Time>,
    /// Last changed through the API, and not from a file.
    pub(crate) edited: bool,
    /// Its source, secrets included.
    pub(crate) source: Sealed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ConnectionEntry {
    /// The name, or for a plain URL its masked form.
    pub(crate) label: String,
    /// No route sends to it any more. It stays for the deliveries that were under way.
    pub(crate) retired: bool,
    pub(crate) edited: bool,
    pub(crate) connection: Sealed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct VersionSummary {
    pub version: u64,
    pub at: Time,
    /// The name of the token.
    pub by: String,
    pub summary: String,
}

/// Holds no secret, so a rollback revives none.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Version {
    pub(crate) config: Config,
    pub(crate) names: BTreeMap<RouteId, String>,
}

/// Connection ids that no name can clash with.
pub(crate) const UNNAMED: &str = "~";
pub(crate) const TO_ROUTE: &str = "route:";

impl RouteEntry {
    /// Why the route's events are stored and not sent.
    pub(crate) fn pause(&self) -> Option<String> {
        self.paused.clone().or_else(|| self.inactive.then(|| "the route is inactive".into()))
    }
}

impl Head {
    pub(crate) fn key(account: &AccountId) -> String {
        format!("config/accounts/{account}/head")
    }

    fn version_key(&self, version: u64) -> String {
        format!("config/accounts/{}/versions/{version:010}", self.account)
    }

    fn place(&self, kind: &str, name: impl std::fmt::Display) -> String {
        format!("{}/{kind}/{name}", self.account)
    }

    /// By name or id. A live route wins over a deleted one of the same name.
    pub(crate) fn route(&self, name: &str) -> Result<(RouteId, &RouteEntry)> {
        let named = self
            .routes
            .iter()
            .filter(|(_, entry)| entry.name == name)
            .max_by_key(|(_, entry)| entry.deleted_at.unwrap_or(Time::MAX));
        let found = named.or_else(|| self.routes.get_key_value(&name.parse().ok()?)).map(|(id, entry)| (*id, entry));
        found.ok_or_else(|| {
            let near = hookweir_core::text::nearest(name, self.routes.values().map(|entry| entry.name.as_str()));
            Error::NotFound(format!(
                "there is no route named `{name}`{}",
                near.map_or_else(String::new, |near| format!("; did you mean `{near}`?"))
            ))
        })
    }

    pub(crate) fn route_name(&self, id: RouteId) -> &str {
        self.routes.get(&id).map_or("", |entry| &entry.name)
    }

    pub(crate) fn label(&self, connection: &str) -> String {
        match connection.strip_prefix(TO_ROUTE).and_then(|id| id.parse().ok()) {
            Some(route) => format!("route {}", self.route_name(route)),
            None => self.connections.get(connection).map_or(connection, |entry| &entry.label).to_owned(),
        }
    }

    /// A connection's id, from its name, its id, or `route NAME`.
    pub(crate) fn connection_id(&self, name: &str) -> Result<String> {
        match name
            .strip_prefix("route ")
            .or(name.strip_prefix(TO_ROUTE))
            .filter(|_| !self.connections.contains_key(name))
        {
            Some(route) => Ok(format!("{TO_ROUTE}{}", self.route(route)?.0)),
            None if self.connections.contains_key(name) => Ok(name.into()),
            None => Err(Error::NotFound(format!(
                "there is no connection named `{name}`; a plain URL goes by its id in `connections list`"
            ))),
        }
    }
}

impl Engine {
    /// The account's head, no staler than the cache allows and no older than `version`.
    pub(crate) async fn head_since(&self, account: &AccountId, version: u64) -> Result<Arc<Head>> {
        let known = self.catalog.heads.get(account).filter(|(_, head)| head.version >= version);
        match known {
            Some((at, head)) if self.is_fresh(at) => Ok(head),
            // Deliveries go on under the config in memory while the documents are out of reach.
            Some((_, stale)) => Ok(self.current_head(account).await.unwrap_or(stale)),
            None => Some(self.current_head(account).await?)
                .filter(|head| head.version >= version)
                .ok_or_else(|| Error::Unavailable(format!("config version {version} of account {account} is missing"))),
        }
    }

    pub(crate) async fn current_head(&self, account: &AccountId) -> Result<Arc<Head>> {
        if let Some((_, head)) = self.catalog.heads.get(account).filter(|_| self.settings.alone()) {
            return Ok(head);
        }
        let began = self.now();
        Ok(self.remember(self.read_head(account).await?.0, began))
    }

    async fn read_head(&self, account: &AccountId) -> Result<(Head, Expect)> {
        let blank =
            || (Head { account: account.clone(), name: account.to_string(), ..Head::default() }, Expect::Absent);
        Ok(self.document(&Head::key(account)).await?.unwrap_or_else(blank))
    }

    fn remember(&self, head: Head, at: Time) -> Arc<Head> {
        self.catalog.heads.put_unless(head.account.clone(), at, Arc::new(head), |old, new| old.revision > new.revision)
    }

    pub(crate) async fn version(&self, head: &Head, number: u64) -> Result<Arc<Version>> {
        let key = (head.account.clone(), number);
        if let Some((_, version)) = self.catalog.versions.get(&key) {
            return Ok(version);
        }
        let missing = || Error::Unavailable(format!("config version {number} is missing"));
        let version = if number == 0 {
            Version::default()
        } else {
            self.document(&head.version_key(number)).await?.ok_or_else(missing)?.0
        };
        Ok(self.catalog.versions.put(key, self.now(), Arc::new(version)))
    }

    /// A route's rules in one version, compiled once.
    pub(crate) async fn rules(&self, head: &Head, route: RouteId, number: u64) -> Result<Arc<Rules>> {
        if let Some((_, rules)) = self.catalog.rules.get(&(route, number)) {
            return Ok(rules);
        }
        let version = self.version(head, number).await?;
        let found = version.names.get(&route).and_then(|name| version.config.routes.get_key_value(name));
        let (name, definition) =
            found.ok_or_else(|| Error::Unavailable(format!("config version {number} lacks route {route}")))?;
        let rules = Rules::compile(name, definition, &version.config);
        let rules = rules.map_err(|problems| Error::unavailable("a stored route does not compile", &problems))?;
        Ok(self.catalog.rules.put((route, number), self.now(), Arc::new(rules)))
    }

    pub(crate) fn connection(&self, head: &Head, id: &str) -> Result<Connection> {
        match head.connections.get(id) {
            Some(entry) => Ok(self.vault.open(&head.place("connection", id), &entry.connection)?),
            None if id.starts_with(TO_ROUTE) => Ok(Connection { breaker: Some(false), ..Connection::default() }),
            None => Err(Error::Unavailable(format!("the config lacks connection {id}"))),
        }
    }

    pub(crate) fn source(
        &self,
        head: &Head,
        route: RouteId,
        entry: &RouteEntry,
    ) -> Result<hookweir_core::config::Source> {
        Ok(self.vault.open(&head.place("source", route), &entry.source)?)
    }

    pub(crate) fn url_signature(&self, head: &Head, route: RouteId) -> Result<String> {
        let sealed =
            head.url_secret.as_ref().ok_or_else(|| Error::Unavailable("the account has no URL secret".into()))?;
        let secret: String = self.vault.open(&head.place("url", "secret"), sealed)?;
        Ok(hex(&hmac_sha256(secret.as_bytes(), format!("route_{route}").as_bytes())))
    }

    /// Fails if the stored config was encrypted under another key.
    pub async fn check_key(&self) -> Result<()> {
        let head = self.current_head(&AccountId::default()).await?;
        head.url_secret.as_ref().map_or(Ok(()), |_| self.url_signature(&head, RouteId::default()).map(drop))
    }
}
