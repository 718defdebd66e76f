//! Reading a config's text, and finding all that is wrong with it in one go.

use serde::Deserialize;

use super::{Config, Place, Problem, Problems, yaml::Node};
use crate::limits;

const SECRET_KEYS: [&str; 7] = ["auth", "telegram", "secret", "secrets", "url", "headers", "verify_token"];
const MOST_MISTAKES: usize = 50;

pub struct ConfigFile {
    /// Without the parts that could not be read.
    pub config: Config,
    tree: Option<Node>,
    mistakes: Problems,
}

impl ConfigFile {
    pub fn read(text: &str) -> ConfigFile {
        let mut file = ConfigFile { config: Config::default(), tree: None, mistakes: Problems::default() };
        if text.len() > limits::CONFIG_BYTES {
            file.mistakes.add(Place::default(), "the config is over 16 MB");
            return file;
        }
        match Node::parse(text) {
            Ok(tree) if tree.is_null() => {
                file.mistakes.add(Place::default(), "the config is empty; for one without routes, write `routes: {}`")
            }
            Ok(tree) => {
                file.config = read_past_mistakes(&tree, &mut file.mistakes);
                file.config.expand();
                file.tree = Some(tree);
            }
            Err(error) => {
                let line = error.location().map(|location| location.line());
                let faulty = line.and_then(|line| text.lines().nth((line as usize).saturating_sub(1))).unwrap_or("");
                let fix = match () {
                    () if faulty.contains(": {{") => "; quote a value that starts with {{",
                    () if text.contains('\u{a0}') => {
                        "; the file holds a non-breaking space, as text from a web page can"
                    }
                    () if faulty.contains('\t') => "; indent with spaces, not tabs",
                    () => "",
                };
                let message = format!(
                    "this is not valid YAML: {}{fix}",
                    error.render_with_formatter(&serde_saphyr::UserMessageFormatter)
                );
                let is_tag = faulty.split([' ', '[', '{']).any(|word| word.starts_with('!'));
                let message =
                    if is_tag { "this is not valid YAML; quote a value that starts with !".into() } else { message };
                file.mistakes.0.push(Problem { place: Place::default(), line, message });
            }
        }
        file
    }

    /// The reader's own problems and `found`, with their lines and in the file's order. Those that only follow from a
    /// part that could not be read are left out.
    pub fn verdict(&self, found: Problems) -> Result<(), Problems> {
        let mut all = self.mistakes.clone();
        for problem in found.0 {
            let Some(tree) = &self.tree else { break };
            let is_short = problem.place.0.starts_with(&["routes".into(), super::ALERTS.into()])
                && tree.children.iter().any(|child| child.name == super::ALERTS)
                && self.config.alerts.is_empty();
            let problem = if is_short { Problem { place: Place::of(super::ALERTS), ..problem } } else { problem };
            let (line, follows) = locate(tree, &problem.place);
            if !follows && !all.0.iter().any(|known| known.place == problem.place) {
                all.0.push(Problem { line: Some(line), ..problem });
            }
        }
        all.0.sort_by_key(|problem| problem.line);
        all.or(())
    }
}

/// Notes a mistake, drops its node and starts again.
fn read_past_mistakes(tree: &Node, mistakes: &mut Problems) -> Config {
    while mistakes.0.len() < MOST_MISTAKES {
        let mistake = match Config::deserialize(tree) {
            Ok(config) => return config,
            Err(mistake) => mistake,
        };
        let step = |node: &'_ Node, name: &String| node.children.iter().position(|child| child.name == *name);
        let node =
            mistake.place.0.iter().fold(tree, |node, name| step(node, name).map_or(node, |at| &node.children[at]));
        if !has_lost_child(node) {
            // Near a secret, a word that is not understood may be the secret.
            let secret_at =
                mistake.place.0.iter().skip(2).position(|key| SECRET_KEYS.contains(&key.as_str())).map(|at| at + 3);
            let is_inside = |depth: &usize| *depth < mistake.place.0.len() || node.name == "auth";
            let (place, message) = match secret_at.filter(is_inside).zip(mistake.discreet) {
                Some((depth, discreet)) => (Place(mistake.place.0[..depth].to_vec()), discreet),
                None => (mistake.place, mistake.message),
            };
            let is_header =
                place.0.len() == 4 && place.0[2] == "headers" && !crate::headers::is_valid_name(&place.0[3]);
            mistakes.0.push(Problem {
                place: if is_header { Place(place.0[..3].to_vec()) } else { place },
                line: Some(node.line),
                message,
            });
        }
        if node.dropped.replace(true) || std::ptr::eq(node, tree) {
            break;
        }
    }
    Config::default()
}

fn has_lost_child(node: &Node) -> bool {
    node.children.iter().any(|child| child.dropped.get())
}

/// The line of a place in the config as read, or of the nearest node above it, and whether that node is incomplete.
fn locate(tree: &Node, place: &Place) -> (u64, bool) {
    let mut node = tree;
    for name in &place.0 {
        let next = match name.parse() {
            Ok(index) if node.is_list() => node.kept().nth(index),
            // One item written without the brackets of its list.
            Ok(0) if node.kept().all(|child| child.name != "0") => Some(node),
            _ => node.kept().find(|child| child.name.trim() == name),
        };
        let Some(next) = next else { break };
        node = next;
    }
    (node.line, has_lost_child(node))
}

/// Where a key belongs, for keys that people put a level too high or too low.
pub(super) fn home_of(key: &str) -> Option<String> {
    let home = match key {
        "provider" | "split" | "dedupe" | "allow_ips" | "public_url" | "verify_token" => "a route's `source`",
        "schedule" | "manual" | "system" | "eventbridge" | "sqs" | "dynamodb" | "telegram" => "a route's `source`",
        "body_path" => "an item of a branch's `to`",
        "when" | "to" | "match" | "respond" | "handles" => "an item of a route's `branches`",
        "base" | "map" | "static" | "redact" | "rename" | "template" => "`transform`",
        "attempts" | "delays" => "a connection's `retry`",
        "retry" | "timeout" | "auth" => "a named connection",
        "source" | "coalesce" | "order" | "max_waiting" | "endpoints" | "reply" | "cors" | "form" => "a route",
        _ => return None,
    };
    Some(format!("it belongs under {home}"))
}
