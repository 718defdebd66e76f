//! Applying a config: what would change, whether it may, and the new version.

use std::collections::HashSet;

use hookweir_core::{
    config::{Config, RouteStatus, Secret},
    destination::mask_url,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Caller, ConfigChange, ConnectionEntry, Head, RouteEntry, UNNAMED, Version, VersionSummary, changes::changes,
    draft::Draft, secrets::hide,
};
use crate::{Engine, Error, Result, base::MOST_CONFLICTS, ports::Expect};

const MOST_HISTORY: usize = 500;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Apply {
    /// Report the changes and make none.
    pub dry_run: bool,
    /// Delete the routes, connections and schemas that the config leaves out.
    pub prune: bool,
    /// Overwrite edits made in the console or through the API.
    pub force: bool,
    /// Marks an edit, as opposed to a file, made from this version. It conflicts if the config has moved on.
    pub base_version: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Applied {
    /// The current version, which a dry run leaves as it was.
    pub version: u64,
    pub changes: Vec<ConfigChange>,
    /// What the deployment has and the config leaves out.
    pub unlisted: Vec<String>,
}

impl Engine {
    pub async fn apply(&self, caller: &Caller, mut config: Config, options: &Apply) -> Result<Applied> {
        caller.require_write()?;
        config.expand();
        for conflicts in 0..MOST_CONFLICTS {
            let (head, expect) = self.read_head(&caller.account).await?;
            if let Some(base) = options.base_version.filter(|base| *base != head.version) {
                return Err(Error::Conflict(format!(
                    "this edit was made on version {base}, and the config is now at {}; reload it",
                    head.version
                )));
            }
            if let Some(applied) = self.try_apply(caller, head, expect, config.clone(), options).await? {
                return Ok(applied);
            }
            self.back_off(conflicts).await;
        }
        Err(Error::Conflict("the config kept changing; try again".into()))
    }

    /// Applies the file that `serve` was started with, unless it is the one that it applied last.
    pub async fn apply_if_changed(&self, caller: &Caller, config: Config, options: &Apply) -> Result<Option<Applied>> {
        let hash = Some(self.vault.keyed_hash(crate::stored::encode(&config).as_bytes()));
        if !options.force && !options.prune && self.current_head(&caller.account).await?.file_hash == hash {
            self.publish(&caller.account).await?;
            return Ok(None);
        }
        let applied = self.apply(caller, config, options).await?;
        self.change_head(&caller.account, |head| head.file_hash.clone_from(&hash)).await?;
        Ok(Some(applied))
    }

    /// `None` if someone else wrote the head first.
    async fn try_apply(
        &self,
        caller: &Caller,
        head: Head,
        expect: Expect,
        config: Config,
        options: &Apply,
    ) -> Result<Option<Applied>> {
        let version = self.version(&head, head.version).await?;
        let current = self.revealed(&head, &version)?;
        let listed: HashSet<_> = config
            .routes
            .keys()
            .map(|name| ("route", name.clone()))
            .chain(config.connections.keys().map(|name| ("connection", name.clone())))
            .chain(config.schemas.keys().map(|name| ("schema", name.clone())))
            .collect();
        let (draft, unlisted) = self.draft(&head, &current, config, options.prune)?;
        self.check_rights(caller, &head, &current, &draft.config)?;
        let mut changes = changes(&head, &current, &draft);
        let is_file = options.base_version.is_none();
        changes.iter_mut().for_each(|change| change.overwrites_edit &= is_file);
        let undone: Vec<_> = changes
            .iter()
            .filter(|change| change.overwrites_edit)
            .map(|change| format!("{change}\n{}", change.diff))
            .collect();
        if !(undone.is_empty() || options.force || options.dry_run) {
            return Err(Error::Conflict(format!(
                "this would undo later edits made in the console or the API; use --force to overwrite them\n{}",
                undone.join("\n")
            )));
        }
        let mut applied = Applied { version: head.version, changes, unlisted };
        if options.dry_run {
            return Ok(Some(applied));
        }
        let mut next = head.clone();
        if !applied.changes.is_empty() {
            self.record_version(&mut next, &current, &draft, &applied.changes, caller, is_file).await?;
        }
        // What a file agrees with is the file's again.
        let from_file = |kind, name: &String| is_file && listed.contains(&(kind, name.clone()));
        next.routes.values_mut().for_each(|entry| entry.edited &= !from_file("route", &entry.name));
        next.connections.iter_mut().for_each(|(name, entry)| entry.edited &= !from_file("connection", name));
        let schemas = applied.changes.iter().filter(|change| change.kind == "schema");
        next.edited_schemas.extend(schemas.map(|change| change.name.clone()));
        next.edited_schemas.retain(|name| !from_file("schema", name) && draft.config.schemas.contains_key(name));
        applied.version = next.version;
        if next != head && !self.write_head(next, expect).await? {
            return Ok(None);
        }
        self.publish(&caller.account).await?;
        Ok(Some(applied))
    }

    async fn record_version(
        &self,
        head: &mut Head,
        current: &Config,
        draft: &Draft,
        changes: &[ConfigChange],
        caller: &Caller,
        is_file: bool,
    ) -> Result<()> {
        let names = draft.ids.iter().map(|(name, id)| (*id, name.clone())).collect();
        let version = Version { config: hide(draft.config.clone()), names };
        // A number that is taken belongs to a writer who then lost the head, or died.
        head.version += 1;
        while !self.put_document(&head.version_key(head.version), &version, Expect::Absent).await? {
            head.version += 1;
        }
        let now = self.now();
        let changed: HashSet<_> = changes.iter().map(|change| (change.kind.as_str(), change.name.as_str())).collect();
        let kinds_changed = draft
            .config
            .connections
            .iter()
            .any(|(name, new)| current.connections.get(name).is_some_and(|old| old.kind != new.kind));
        for (id, entry) in
            head.routes.iter_mut().filter(|(id, entry)| entry.deleted_at.is_none() && !version.names.contains_key(id))
        {
            (entry.deleted_at, entry.edited) = (Some(now), !is_file);
            head.unpublished.push(*id);
        }
        // A connection's kind shapes the bodies sent to it, and a schema what is taken, so both are pinned with the rules.
        let is_all_new = kinds_changed || changes.iter().any(|change| change.kind == "schema");
        for (name, route) in
            draft.config.routes.iter().filter(|(name, _)| is_all_new || changed.contains(&("route", name)))
        {
            let id = draft.ids[name];
            let same_schedule = head.routes.get(&id).filter(|old| {
                old.deleted_at.is_none()
                    && current.routes.get(&old.name).is_some_and(|old| old.source.schedule == route.source.schedule)
            });
            let entry = RouteEntry {
                kind: route.source.kind(),
                fed_since: same_schedule.map_or(now, |old| old.fed_since),
                name: name.clone(),
                version: head.version,
                changed_at: now,
                inactive: route.status == RouteStatus::Inactive,
                is_sequenced: route.order.is_some() || route.coalesce.is_some(),
                paused: head.routes.get(&id).and_then(|old| old.paused.clone()),
                deleted_at: None,
                edited: (!is_file && changed.contains(&("route", name)))
                    || head.routes.get(&id).is_some_and(|old| old.edited),
                source: self.seal(&head.place("source", id), &route.source),
            };
            head.routes.insert(id, entry);
            head.unpublished.push(id);
        }
        for (id, entry) in &mut head.connections {
            let is_changed = changed.contains(&("connection", id));
            (entry.retired, entry.edited) = (true, if is_changed { !is_file } else { entry.edited });
        }
        for (id, connection) in draft.config.connections.iter().chain(&draft.unnamed) {
            let label = if id.starts_with(UNNAMED) {
                mask_url(connection.url.as_ref().and_then(Secret::text).unwrap_or_default())
            } else {
                id.clone()
            };
            let edited = head.connections.get(id).map_or(!is_file, |old| old.edited);
            let connection = self.seal(&head.place("connection", id), connection);
            head.connections.insert(id.clone(), ConnectionEntry { label, retired: false, edited, connection });
        }
        let listed = changes.iter().take(5).map(ConfigChange::to_string).collect::<Vec<_>>().join(", ");
        let summary = if changes.len() > 5 { format!("{listed} and {} more", changes.len() - 5) } else { listed };
        head.history.push(VersionSummary { version: head.version, at: now, by: caller.name.clone(), summary });
        head.history.drain(..head.history.len().saturating_sub(MOST_HISTORY));
        Ok(())
    }
}
