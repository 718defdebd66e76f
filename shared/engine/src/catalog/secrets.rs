//! Taking secrets out of a config for its version, and putting the stored ones back where a config says `kept`.

use std::collections::HashMap;

use hookweir_core::{
    config::{Config, Connection, Many, Place, Problems, Reference, Secret, Source},
    destination::mask_url,
};

use super::{Head, Version};
use crate::{Engine, Result};

fn kept(hint: impl Into<String>) -> Secret {
    Reference::Kept(hint.into()).into()
}

/// A whole list of secrets is one `kept`, so that a copy made before a rotation still means "today's".
fn hide_list(list: &mut Option<Many<Secret>>) {
    if let Some(list) = list.as_mut().filter(|list| !list.iter().all(Secret::is_remote)) {
        list.0 = vec![kept("***")];
    }
}

fn fill_list(list: &mut Option<Many<Secret>>, stored: Option<&Many<Secret>>) {
    if let (Some(list), Some(stored)) = (list, stored) {
        list.0 = list
            .iter()
            .flat_map(|secret| if secret.is_kept() { stored.to_vec() } else { vec![secret.clone()] })
            .collect();
    }
}

/// References to SSM and Secrets Manager are not secret, and stay.
pub(super) fn hide(mut config: Config) -> Config {
    config.connections.values_mut().for_each(|connection| hide_list(&mut connection.secret));
    config.routes.values_mut().for_each(|route| hide_list(&mut route.source.secrets));
    for (place, secret) in config.secrets_mut() {
        if let Some(text) = secret.text() {
            *secret = kept(if place.0.last().is_some_and(|key| key.ends_with("url")) {
                mask_url(text)
            } else {
                "***".into()
            });
        }
    }
    config
}

fn origin(url: Option<&Secret>) -> Option<String> {
    url.map(|url| url.text().map_or_else(|| format!("{:?}", url.reference()), mask_url))
}

fn fill_connection(connection: &mut Connection, mut stored: Connection, place: &Place, problems: &mut Problems) {
    let addresses = |connection: &mut Connection| {
        let slots = connection
            .secrets_mut()
            .into_iter()
            .filter(|(slot, _)| slot.0.last().is_some_and(|key| key.ends_with("url")));
        slots.filter(|(_, url)| !url.is_kept()).map(|(slot, url)| (slot, origin(Some(url)))).collect::<Vec<_>>()
    };
    let known = addresses(&mut stored);
    // Otherwise whoever may edit a connection could have its credentials sent to a server of their own.
    if addresses(connection).iter().any(|address| !known.contains(address)) {
        for (slot, _) in
            connection.secrets_mut().into_iter().filter(|(slot, secret)| secret.is_kept() && *slot != Place::of("url"))
        {
            problems.add(
                place.join(&slot),
                "the connection now goes to another host, which clears its credentials; give this one again",
            );
        }
    }
    fill_list(&mut connection.secret, stored.secret.as_ref());
    fill_slots(connection.secrets_mut(), stored.secrets_mut());
}

fn fill_source(source: &mut Source, mut stored: Source) {
    // As with a connection: a stored token is never sent to another server.
    stored.telegram.take_if(|bot| source.telegram.as_ref().is_none_or(|new| new.api_url != bot.api_url));
    fill_list(&mut source.secrets, stored.secrets.as_ref());
    fill_slots(source.secrets_mut(), stored.secrets_mut());
}

fn fill_slots(slots: Vec<(Place, &mut Secret)>, stored: Vec<(Place, &mut Secret)>) {
    let stored: HashMap<_, _> = stored.into_iter().collect();
    for (slot, secret) in slots.into_iter().filter(|(_, secret)| secret.is_kept()) {
        stored.get(&slot).into_iter().for_each(|value| secret.clone_from(value));
    }
}

impl Engine {
    /// Replaces each `kept` with the stored secret. `ids` gives the stored route that a name stands for.
    pub(super) fn fill_secrets(
        &self,
        head: &Head,
        config: &mut Config,
        ids: &HashMap<String, hookweir_core::id::RouteId>,
        problems: &mut Problems,
    ) -> Result<()> {
        for (name, connection) in config.connections.iter_mut().filter(|(name, _)| head.connections.contains_key(*name))
        {
            fill_connection(connection, self.connection(head, name)?, &Place::of("connections").key(name), problems);
        }
        for (name, route) in &mut config.routes {
            if let Some((id, entry)) = ids.get(name).and_then(|id| head.routes.get_key_value(id)) {
                fill_source(&mut route.source, self.source(head, *id, entry)?);
            }
            for to in route.branches.iter_mut().flat_map(|branch| &mut branch.to.0).map(|to| &mut to.0) {
                if let Some(id) = to.id.as_ref().filter(|id| {
                    to.url.as_ref().is_some_and(Secret::is_kept)
                        && id.starts_with(super::UNNAMED)
                        && head.connections.contains_key(*id)
                }) {
                    to.url = self.connection(head, id)?.url;
                }
            }
        }
        for (place, secret) in config.secrets_mut() {
            match secret.reference() {
                Some(Reference::Kept(_)) => {
                    problems.add(place, "this deployment has no stored value to keep here; give the value")
                }
                Some(Reference::Env(_) | Reference::File(_)) => {
                    problems.add(
                        place,
                        "the API takes no `env` or `file` references; `hookweir apply` resolves them before it sends",
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A version's config with today's secrets in it.
    pub(super) fn revealed(&self, head: &Head, version: &Version) -> Result<Config> {
        let (mut config, ids) =
            (version.config.clone(), version.names.iter().map(|(id, name)| (name.clone(), *id)).collect());
        self.fill_secrets(head, &mut config, &ids, &mut Problems::default()).map(|()| config)
    }
}
