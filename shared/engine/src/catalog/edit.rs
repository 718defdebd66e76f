//! Reading the config back, and the edits that are made by name: delete, restore, activate, roll back.

use hookweir_core::config::{Config, Connection, Many, Reference, Route, RouteStatus};

use super::{Applied, Apply, Caller, Head, VersionSummary};
use crate::{Engine, Error, Result};

impl Engine {
    /// A version of the config, the current one unless given, with `kept` in place of each secret.
    pub async fn config(&self, caller: &Caller, version: Option<u64>) -> Result<(u64, Config)> {
        let head = self.current_head(&caller.account).await?;
        let number = version.map_or(Ok(head.version), |number| known_version(&head, number))?;
        Ok((number, self.version(&head, number).await?.config.clone()))
    }

    /// Newest first.
    pub async fn history(&self, caller: &Caller) -> Result<Vec<VersionSummary>> {
        Ok(self.current_head(&caller.account).await?.history.iter().rev().cloned().collect())
    }

    async fn edit(
        &self,
        caller: &Caller,
        head: &Head,
        dry_run: bool,
        change: impl FnOnce(&mut Config) -> Result<()>,
    ) -> Result<Applied> {
        caller.require_write()?;
        let mut config = self.version(head, head.version).await?.config.clone();
        change(&mut config)?;
        self.apply(caller, config, &Apply { prune: true, dry_run, base_version: Some(head.version), force: false })
            .await
    }

    pub async fn delete_route(&self, caller: &Caller, name: &str) -> Result<Applied> {
        let head = self.current_head(&caller.account).await?;
        let name = head.route(name)?.1.name.clone();
        self.edit(caller, &head, false, |config| {
            config.routes.shift_remove(&name).map(drop).ok_or_else(|| deleted(&name))
        })
        .await
    }

    pub async fn set_route_status(&self, caller: &Caller, name: &str, status: RouteStatus) -> Result<Applied> {
        let head = self.current_head(&caller.account).await?;
        let name = head.route(name)?.1.name.clone();
        self.edit(caller, &head, false, |config| {
            config.routes.get_mut(&name).map(|route| route.status = status).ok_or_else(|| deleted(&name))
        })
        .await
    }

    /// Brings a deleted route back with its URL, and with the connections that it used.
    pub async fn restore_route(&self, caller: &Caller, name: &str) -> Result<Applied> {
        let head = self.current_head(&caller.account).await?;
        let (id, entry) = head.route(name)?;
        let (rules, old) = (self.rules(&head, id, entry.version).await?, self.version(&head, entry.version).await?);
        let restore = |config: &mut Config| {
            if config.routes.insert(entry.name.clone(), rules.route.clone()).is_some() {
                return Err(Error::Conflict(format!("a route named `{}` is not deleted", entry.name)));
            }
            for (name, connection) in used_connections(&rules.route, &old.config) {
                config.connections.entry(name.clone()).or_insert_with(|| connection.clone());
            }
            for (name, schema) in &rules.desk.settings.schemas {
                config.schemas.entry(name.clone()).or_insert_with(|| schema.clone());
            }
            Ok(())
        };
        self.edit(caller, &head, false, restore).await
    }

    /// Makes a new version with an old one's routes and schemas. Connections and secrets stay as they are today.
    pub async fn roll_back(&self, caller: &Caller, number: u64, dry_run: bool) -> Result<Applied> {
        let head = self.current_head(&caller.account).await?;
        let old = self.version(&head, known_version(&head, number)?).await?;
        let mut routes = old.config.routes.clone();
        for (id, name) in &old.names {
            let (Some(route), Some(entry)) = (routes.get_mut(name), head.routes.get(id)) else { continue };
            let today = self.source(&head, *id, entry)?;
            route.renamed_from = Some(entry.name.clone()).filter(|current| !old.config.routes.contains_key(current));
            route.source.secrets = today.secrets.map(|_| Many(vec![Reference::Kept("***".into()).into()]));
            route.source.verify_token = today.verify_token;
        }
        let roll_back = |config: &mut Config| {
            for (name, connection) in routes.values().flat_map(|route| used_connections(route, &old.config)) {
                let has_credentials = connection.clone().secrets_mut().len() > usize::from(connection.url.is_some());
                if has_credentials && !config.connections.contains_key(name) {
                    return Err(Error::Conflict(format!(
                        "that version sends to `{name}`, which has been deleted; a rollback revives no credentials, so add it again first"
                    )));
                }
                config.connections.entry(name.clone()).or_insert_with(|| connection.clone());
            }
            (config.routes, config.schemas) = (routes, old.config.schemas.clone());
            Ok(())
        };
        self.edit(caller, &head, dry_run, roll_back).await
    }
}

pub(super) fn used_connections<'a>(
    route: &'a Route,
    config: &'a Config,
) -> impl Iterator<Item = (&'a String, &'a Connection)> {
    let names = route.branches.iter().flat_map(|branch| branch.to.iter()).filter_map(|to| to.0.connection.as_ref());
    names.filter_map(|name| config.connections.get_key_value(name))
}

fn deleted(name: &str) -> Error {
    Error::Conflict(format!("route `{name}` is deleted"))
}

fn known_version(head: &Head, number: u64) -> Result<u64> {
    let known = head.history.iter().any(|summary| summary.version == number);
    if known {
        Ok(number)
    } else {
        Err(Error::NotFound(format!("there is no config version {number} among the latest 500")))
    }
}
