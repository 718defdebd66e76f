//! `hookweir.yaml`: its types, its reader and its checks. Doc comments here become the JSON Schema's descriptions.

mod api;
mod branch;
mod check;
mod connection;
mod export;
mod feed;
mod forms;
mod operator;
mod problem;
mod reader;
mod route;
mod sample;
mod secret;
mod source;
mod yaml;

pub use api::{EndpointFields, EndpointRow, FixedReply, Form, Miss, Refusals, Respond};
pub use branch::{Base, Branch, Condition, Destination, DestinationFields, Match, Redact, Transform};
pub use check::Target;
pub use connection::{ApiKey, Auth, Basic, Connection, Email, Kind, OAuth2, Retry};
pub use export::to_yaml;
pub use feed::{Schedule, SourceKind, SystemEvent, Telegram};
pub use forms::{Either, Many, Size};
use indexmap::IndexMap;
pub use operator::{Op, Test};
pub use problem::{Place, Problem, Problems};
pub use reader::ConfigFile;
pub use route::{Coalesce, CoalesceMode, Order, Route, RouteStatus};
pub use sample::{Expected, ExpectedDelivery, Sample};
use schemars::JsonSchema;
pub use secret::{Reference, Secret};
use serde::{Deserialize, Serialize};
pub use source::Source;

use crate::{json::Json, text::is_default};

/// The route that `alerts` stands for.
const ALERTS: &str = "alerts";

/// Hookweir's routes and connections.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Named destinations.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub connections: IndexMap<String, Connection>,
    /// Named JSON Schemas.
    #[serde(skip_serializing_if = "is_default")]
    pub schemas: IndexMap<String, Json>,
    /// Connections that hear of whatever calls for a person. Short for a route named `alerts`.
    #[serde(skip_serializing_if = "is_default")]
    pub alerts: Many<String>,
    /// Each route has its own inbound URL.
    pub routes: IndexMap<String, Route>,
}

impl Config {
    /// Writes `alerts` out as the route that it stands for. If that name is taken, the check reports it.
    pub fn expand(&mut self) {
        if !self.alerts.is_empty() && !self.routes.contains_key(ALERTS) {
            let to = Many(self.alerts.0.drain(..).map(|name| Either::Short(name).into()).collect());
            let source = Source { system: Some(Many(SystemEvent::ALERTS.into())), ..Source::default() };
            let branches = vec![Branch { to, ..Branch::default() }];
            self.routes.insert(ALERTS.into(), Route { source, branches, ..Route::default() });
        }
    }

    /// Every secret, with its place in the file.
    pub fn secrets_mut(&mut self) -> Vec<(Place, &mut Secret)> {
        let mut all = Vec::new();
        for (name, connection) in &mut self.connections {
            let place = Place::of("connections").key(name);
            all.extend(connection.secrets_mut().into_iter().map(|(slot, secret)| (place.join(&slot), secret)));
        }
        for (name, route) in &mut self.routes {
            let place = Place::of("routes").key(name);
            let source = route.source.secrets_mut().into_iter();
            all.extend(source.map(|(slot, secret)| (place.key("source").join(&slot), secret)));
            for (b, branch) in route.branches.iter_mut().enumerate() {
                let to = place.key("branches").index(b).key("to");
                let urls = branch.to.0.iter_mut().enumerate().filter_map(|(d, to)| Some((d, to.0.url.as_mut()?)));
                all.extend(urls.map(|(d, url)| (to.index(d).key("url"), url)));
            }
        }
        all
    }

    pub fn json_schema() -> String {
        let generator = schemars::generate::SchemaSettings::draft07().into_generator();
        serde_json::to_string_pretty(&generator.into_root_schema_for::<Config>()).expect("a schema serialises") + "\n"
    }
}

/// Reads a document that is part of the program, such as the provider presets.
pub(crate) fn read_built_in<T: serde::de::DeserializeOwned>(text: &str) -> T {
    let tree = yaml::Node::parse(text).expect("a built-in document is valid YAML");
    T::deserialize(&tree).expect("a built-in document has the right form")
}
