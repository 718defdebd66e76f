//! Applying a config: what would change, whether it may, and the new version.

use std::collections::{BTreeMap, HashMap, HashSet};

use hookweir_core::{
    config::{Config, Connection, Place, Problems, Route, RouteStatus, Secret},
    destination::mask_url,
    id::RouteId,
};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Caller, ConnectionEntry, Head, RouteEntry, TO_ROUTE, UNNAMED, Version, VersionSummary, edit::used_connections,
    secrets::hide,
};
use crate::{Engine, Error, Result, base::MOST_CONFLICTS, ports::Expect};

const MOST_HISTORY: usize = 500;
const MOST_ROUTES: usize = 20_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Apply {
    /// Report the changes and make none.
    pub dry_run: bool,
    /// Delete the routes and connections that the config leaves out.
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

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ConfigChange {
    /// `route` or `connection`.
    pub kind: String,
    pub name: String,
    pub action: Action,
    /// A unified diff, without secrets.
    pub diff: String,
    /// It undoes an edit made in the console or through the API.
    pub overwrites_edit: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Add,
    Change,
    Rename,
    Restore,
    Delete,
}

impl std::fmt::Display for ConfigChange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} {}", format!("{:?}", self.action).to_lowercase(), self.kind, self.name)
    }
}

/// A config on its way in, with its secrets.
struct Draft {
    config: Config,
    ids: HashMap<String, RouteId>,
    /// The plain URLs, by id.
    unnamed: BTreeMap<String, Connection>,
}

impl Engine {
    pub async fn apply(&self, caller: &Caller, config: Config, options: &Apply) -> Result<Applied> {
        caller.require_write()?;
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
        applied.version = next.version;
        if next != head && !self.write_head(next, expect).await? {
            return Ok(None);
        }
        self.publish(&caller.account).await?;
        Ok(Some(applied))
    }

    /// Joins the config with what stays of the current one, gives out ids, and checks the whole.
    fn draft(&self, head: &Head, current: &Config, mut config: Config, prune: bool) -> Result<(Draft, Vec<String>)> {
        let mut by_age: Vec<_> = head.routes.iter().collect();
        by_age.sort_by_key(|(_, entry)| entry.deleted_at.unwrap_or(hookweir_core::time::Time::MAX));
        let stored: HashMap<_, _> = by_age.into_iter().map(|(id, entry)| (entry.name.as_str(), *id)).collect();
        let (mut ids, mut renamed) = (HashMap::new(), HashMap::new());
        for (name, route) in &config.routes {
            let old = route
                .renamed_from
                .as_ref()
                .filter(|old| !current.routes.contains_key(name) && stored.contains_key(old.as_str()));
            renamed.extend(old.map(|old| (old.clone(), name.clone())));
            ids.insert(
                name.clone(),
                stored.get(old.unwrap_or(name).as_str()).copied().unwrap_or_else(|| RouteId(self.random())),
            );
        }
        let mut unlisted = Vec::new();
        for (name, route) in current.routes.iter().filter(|(name, _)| !prune && !renamed.contains_key(*name)) {
            if !config.routes.contains_key(name) {
                let mut route = route.clone();
                let targets =
                    route.branches.iter_mut().flat_map(|branch| &mut branch.to.0).filter_map(|to| to.0.route.as_mut());
                targets.for_each(|target| *target = renamed.get(target).unwrap_or(target).clone());
                config.routes.insert(name.clone(), route);
                ids.extend(stored.get(name.as_str()).map(|id| (name.clone(), *id)));
                unlisted.push(format!("route {name}"));
            }
        }
        for (name, connection) in current.connections.iter().filter(|_| !prune) {
            if !config.connections.contains_key(name) {
                config.connections.insert(name.clone(), connection.clone());
                unlisted.push(format!("connection {name}"));
            }
        }
        let mut problems = Problems::default();
        self.fill_secrets(head, &mut config, &ids, &mut problems)?;
        problems.0.extend(config.check(self.settings.target).0);
        let most_routes =
            head.plan.as_ref().and_then(|(_, plan)| plan.max_routes).map_or(MOST_ROUTES, |most| most as usize);
        if config.routes.len() > most_routes.max(current.routes.len()) {
            problems.add(Place::of("routes"), format!("this account may have {most_routes} routes"));
        }
        problems.or(())?;
        config.routes.values_mut().for_each(|route| route.renamed_from = None);
        let mut draft = Draft { config, ids, unnamed: BTreeMap::new() };
        self.name_destinations(head, current, &mut draft)?;
        Ok((draft, unlisted))
    }

    /// A plain URL keeps its id for as long as it is used. One that takes the place of a URL which is gone from the
    /// config takes over its id, so that mending a URL mends its retries.
    fn name_destinations(&self, head: &Head, current: &Config, draft: &mut Draft) -> Result<()> {
        let text = |url: &Secret| crate::stored::encode(url);
        let mut known = HashMap::new();
        let mut stored: Vec<_> = head.connections.iter().filter(|(id, _)| id.starts_with(UNNAMED)).collect();
        stored.sort_by_key(|(_, entry)| !entry.retired);
        for (id, _) in stored {
            known.extend(self.connection(head, id)?.url.map(|url| (text(&url), id.clone())));
        }
        let urls = |route: &Route| {
            route
                .branches
                .iter()
                .flat_map(|branch| branch.to.iter())
                .filter_map(|to| to.0.url.as_ref().map(text))
                .collect::<Vec<_>>()
        };
        let used: HashSet<_> = draft.config.routes.values().flat_map(urls).collect();
        let mut users = HashMap::<_, usize>::new();
        current
            .routes
            .values()
            .flat_map(|route| urls(route).into_iter().collect::<HashSet<_>>())
            .for_each(|url| *users.entry(url).or_default() += 1);
        for (name, route) in &mut draft.config.routes {
            let before = current.routes.get(head.route_name(draft.ids[name]));
            for (b, branch) in route.branches.iter_mut().enumerate() {
                let old_branch = before
                    .and_then(|before| before.branches.get(b))
                    .filter(|old| old.name == branch.name && old.to.len() == branch.to.len());
                for (d, to) in branch.to.0.iter_mut().map(|to| &mut to.0).enumerate() {
                    to.id = to.route.as_ref().map(|target| format!("{TO_ROUTE}{}", draft.ids[target]));
                    let Some(url) = &to.url else { continue };
                    let replaced = old_branch
                        .and_then(|old| old.to[d].0.url.as_ref().map(text))
                        .filter(|old| !used.contains(old) && users.get(old) == Some(&1));
                    let id = known.get(&text(url)).cloned().or_else(|| known.remove(&replaced?));
                    let id = id.unwrap_or_else(|| format!("{UNNAMED}{}", &self.random_token()[..10]));
                    known.insert(text(url), id.clone());
                    draft.unnamed.insert(id.clone(), Connection::unnamed(url.clone()));
                    to.id = Some(id);
                }
            }
        }
        Ok(())
    }

    /// References and AWS destinations act with the deployment's rights, so they are the admin's to set and to change.
    fn check_rights(&self, caller: &Caller, head: &Head, current: &Config, config: &Config) -> Result<()> {
        let mut problems = Problems::default();
        for (name, arn) in
            config.connections.iter().filter_map(|(name, connection)| Some((name, connection.arn.as_ref()?)))
        {
            let covers = |grant: &String| grant.strip_suffix('*').map_or(grant == arn, |start| arn.starts_with(start));
            if !self.settings.granted_arns.iter().any(covers)
                && current.connections.get(name) != config.connections.get(name)
            {
                problems.add(
                    Place::of("connections").key(name).key("arn"),
                    "the deployment has no grant for this ARN; add it to the stack's DestinationArns",
                );
            }
        }
        problems.or(())?;
        if caller.is_admin() {
            return Ok(());
        }
        let privileged = |config: &Config| {
            let mut copy = config.clone();
            let remote = copy
                .secrets_mut()
                .into_iter()
                .filter(|(_, secret)| secret.is_remote())
                .map(|(place, _)| Place(place.0[..2].to_vec()));
            let on_aws = config
                .connections
                .iter()
                .filter(|(_, connection)| connection.uses_aws_rights())
                .map(|(name, _)| Place::of("connections").key(name));
            let senders = config.routes.iter().filter(|(_, route)| {
                used_connections(route, config).any(|(_, connection)| connection.uses_aws_rights())
            });
            remote.chain(on_aws).chain(senders.map(|(name, _)| Place::of("routes").key(name))).collect::<Vec<_>>()
        };
        let differs = |place: &Place| match place.0[0].as_str() {
            "routes" => current.routes.get(&place.0[1]) != config.routes.get(&place.0[1]),
            _ => current.connections.get(&place.0[1]) != config.connections.get(&place.0[1]),
        };
        match privileged(current).into_iter().chain(privileged(config)).find(differs) {
            Some(place) => Err(Error::Forbidden(format!(
                "{place} of account {} uses the deployment's AWS rights, so only an admin may change it",
                head.account
            ))),
            None => Ok(()),
        }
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
        // A connection's kind shapes the bodies sent to it, so it is pinned with the rules.
        for (name, route) in
            draft.config.routes.iter().filter(|(name, _)| kinds_changed || changed.contains(&("route", name)))
        {
            let id = draft.ids[name];
            let entry = RouteEntry {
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

fn changes(head: &Head, current: &Config, draft: &Draft) -> Vec<ConfigChange> {
    let (shown_before, shown_after) = (hide(current.clone()), hide(draft.config.clone()));
    let mut changes = Vec::new();
    let mut add = |kind: &str, name: &str, action, diff: String, overwrites_edit| {
        let diff =
            if diff.is_empty() && action == Action::Change { "(a secret or a URL changes)\n".into() } else { diff };
        changes.push(ConfigChange { kind: kind.into(), name: name.into(), action, diff, overwrites_edit });
    };
    let names = draft.config.connections.keys().chain(current.connections.keys()).collect::<indexmap::IndexSet<_>>();
    for name in names {
        let action = match (current.connections.get(name), draft.config.connections.get(name)) {
            (before, after) if before == after => continue,
            (None, _) => Action::Add,
            (_, None) => Action::Delete,
            _ => Action::Change,
        };
        let edited = head.connections.get(name).is_some_and(|entry| entry.edited);
        add("connection", name, action, diff(&shown_before.connections, name, &shown_after.connections, name), edited);
    }
    for (name, route) in &draft.config.routes {
        let entry = head.routes.get(&draft.ids[name]);
        let action = match entry {
            None => Action::Add,
            Some(entry) if entry.deleted_at.is_some() => Action::Restore,
            Some(entry) if entry.name != *name => Action::Rename,
            Some(_)
                if current.routes.get(name) == Some(route)
                    && same_order(&shown_before.routes[name], &shown_after.routes[name]) =>
            {
                continue;
            }
            Some(_) => Action::Change,
        };
        let old_name = entry.map_or(name, |entry| &entry.name);
        add(
            "route",
            name,
            action,
            diff(&shown_before.routes, old_name, &shown_after.routes, name),
            entry.is_some_and(|entry| entry.edited),
        );
    }
    let kept: HashSet<_> = draft.ids.values().collect();
    for (_, entry) in head.routes.iter().filter(|(id, entry)| entry.deleted_at.is_none() && !kept.contains(id)) {
        add(
            "route",
            &entry.name,
            Action::Delete,
            diff(&shown_before.routes, &entry.name, &IndexMap::new(), ""),
            entry.edited,
        );
    }
    changes
}

/// Maps compare equal in any order, but the order of `map` and `static` is the order of the body's keys.
fn same_order(before: &Route, after: &Route) -> bool {
    crate::stored::encode(before) == crate::stored::encode(after)
}

fn diff<T: Serialize>(before: &IndexMap<String, T>, old_name: &str, after: &IndexMap<String, T>, name: &str) -> String {
    let text = |item: Option<&T>| item.map_or_else(String::new, hookweir_core::config::to_yaml);
    crate::operate::unified_diff(&text(before.get(old_name)), &text(after.get(name)))
}
