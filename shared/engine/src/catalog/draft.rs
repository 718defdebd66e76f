//! From the config that was sent to the whole config that would be stored: merged, given its ids, and checked.

use std::collections::{BTreeMap, HashMap, HashSet};

use hookweir_core::{
    config::{Config, Connection, Place, Problems, Route, Secret},
    id::RouteId,
};

use super::{Caller, Head, TO_ROUTE, UNNAMED, edit::used_connections};
use crate::{Engine, Error, Result};

const MOST_ROUTES: usize = 20_000;

/// A config on its way in, with its secrets.
pub(super) struct Draft {
    pub(super) config: Config,
    pub(super) ids: HashMap<String, RouteId>,
    /// The plain URLs, by id.
    pub(super) unnamed: BTreeMap<String, Connection>,
}

impl Engine {
    /// Joins the config with what stays of the current one, gives out ids, and checks the whole.
    pub(super) fn draft(
        &self,
        head: &Head,
        current: &Config,
        mut config: Config,
        prune: bool,
    ) -> Result<(Draft, Vec<String>)> {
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
        for (name, schema) in current.schemas.iter().filter(|_| !prune) {
            if !config.schemas.contains_key(name) {
                config.schemas.insert(name.clone(), schema.clone());
                unlisted.push(format!("schema {name}"));
            }
        }
        // Saving one route must not move it to the top of the export.
        if unlisted.iter().any(|name| name.starts_with("route ")) {
            config.routes.sort_by_cached_key(|name, _| current.routes.get_index_of(name).unwrap_or(usize::MAX));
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

    /// References, AWS sources and AWS destinations act with the deployment's rights, so they are the admin's to set and to change.
    pub(super) fn check_rights(&self, caller: &Caller, head: &Head, current: &Config, config: &Config) -> Result<()> {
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
                route.source.kind().is_aws()
                    || used_connections(route, config).any(|(_, connection)| connection.uses_aws_rights())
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
}
