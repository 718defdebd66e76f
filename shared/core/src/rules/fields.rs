//! The fields that a route's payloads have been seen to hold.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{json::Json, path, text::shorten};

const MOST_FIELDS: usize = 2_000;
const MOST_ITEMS: usize = 20;
const MOST_LEVELS: usize = 12;
const MOST_EXAMPLES: usize = 3;

#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Field {
    pub path: String,
    pub types: Vec<String>,
    /// As JSON text.
    pub examples: Vec<String>,
    /// How many of the samples have it.
    pub seen_in: usize,
    #[serde(skip)]
    last_sample: Option<usize>,
}

pub fn fields<'a>(payloads: impl IntoIterator<Item = &'a Json>) -> Vec<Field> {
    let mut found = IndexMap::new();
    for (sample, payload) in payloads.into_iter().enumerate() {
        visit(payload, String::new(), 0, sample, &mut found);
    }
    found.into_values().collect()
}

fn visit(value: &Json, path: String, level: usize, sample: usize, found: &mut IndexMap<String, Field>) {
    if level > MOST_LEVELS || (found.len() >= MOST_FIELDS && level > 0 && !found.contains_key(&path)) {
        return;
    }
    if level > 0 || value.scalar().is_some() {
        let path = if level == 0 { "_body" } else { &path };
        let field = found.entry(path.to_owned()).or_insert_with(|| Field { path: path.to_owned(), ..Field::default() });
        field.seen_in += usize::from(field.last_sample.replace(sample) != Some(sample));
        if !field.types.iter().any(|known| known == value.type_name()) {
            field.types.push(value.type_name().into());
        }
        if field.examples.len() < MOST_EXAMPLES && value.scalar().is_some() {
            let example = shorten(&value.to_json(), 80).into_owned();
            field.examples.extend((!field.examples.contains(&example)).then_some(example));
        }
    }
    for (key, member) in value.members().into_iter().flatten().take(MOST_FIELDS) {
        visit(member, path::join(&path, key), level + 1, sample, found);
    }
    for item in value.items().into_iter().flatten().take(MOST_ITEMS) {
        visit(item, if level == 0 { "*".into() } else { format!("{path}.*") }, level + 1, sample, found);
    }
}
