//! Rows of a method and a path template.

use std::{borrow::Cow, collections::HashSet};

use percent_encoding::percent_decode_str;

use super::Schema;
use crate::config::{Either, EndpointFields, EndpointRow};

const METHODS: [&str; 8] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "ANY"];

pub(super) struct Endpoint {
    pub(super) name: String,
    /// `None` for ANY.
    pub(super) method: Option<String>,
    pub(super) path: String,
    pub(super) segments: Vec<Segment>,
    pub(super) schema: Option<Schema>,
}

pub(super) enum Segment {
    Fixed(String),
    Parameter(String),
}

pub(super) fn fields(row: &EndpointRow) -> EndpointFields {
    match row {
        Either::Long(fields) => fields.clone(),
        Either::Short(text) => {
            let (method, path) = text.trim().split_once(char::is_whitespace).unzip();
            EndpointFields { method: method.map(Into::into), path: path.unwrap_or(text).into(), ..<_>::default() }
        }
    }
}

/// Split before they are decoded, so that an encoded slash stays within its segment. A final slash changes nothing.
pub(super) fn segments(path: &str) -> Vec<Cow<'_, str>> {
    let path = path.strip_prefix('/').unwrap_or(path);
    path.split_terminator('/').map(|segment| percent_decode_str(segment).decode_utf8_lossy()).collect()
}

impl Endpoint {
    pub(super) fn compile(row: &EndpointFields, schema: Option<Schema>) -> Result<Endpoint, String> {
        let (method, path) = (row.method.as_deref().unwrap_or("ANY").trim().to_uppercase(), row.path.trim());
        if !METHODS.contains(&&*method) {
            return Err(format!("`{method}` is not a method; choose from: {}", METHODS.join(", ")));
        }
        if !path.starts_with('/') || path.contains(['?', '#', ' ']) || path.contains("//") {
            return Err("write it like `GET /orders/{orderId}`, without a query".into());
        }
        let (mut compiled, mut names) = (Vec::new(), HashSet::new());
        for segment in segments(path) {
            let name = segment.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
            let is_word =
                |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
            compiled.push(match name {
                Some(name) if is_word(name) && names.insert(name.to_owned()) => Segment::Parameter(name.into()),
                Some(name) if is_word(name) => return Err(format!("two parameters are named `{name}`")),
                _ if segment.contains(['{', '}', '*']) || segment.starts_with(':') => {
                    return Err(format!("`{segment}` is not a parameter; write a whole segment like {{orderId}}"));
                }
                _ => Segment::Fixed(segment.into()),
            });
        }
        let (name, method) = (row.name.as_deref().unwrap_or_default().trim(), Some(method).filter(|own| own != "ANY"));
        Ok(Endpoint { name: name.into(), method, path: path.into(), segments: compiled, schema })
    }

    /// The parameters, if the path fits.
    pub(super) fn capture(&self, path: &[Cow<'_, str>]) -> Option<Vec<(String, String)>> {
        let pairs = || self.segments.iter().zip(path);
        let fits = |(segment, given): (&Segment, &Cow<'_, str>)| match segment {
            Segment::Fixed(text) => text == given,
            Segment::Parameter(_) => !given.is_empty(),
        };
        let parameter = |(segment, given): (&Segment, &Cow<'_, str>)| match segment {
            Segment::Parameter(name) => Some((name.clone(), given.to_string())),
            Segment::Fixed(_) => None,
        };
        (self.segments.len() == path.len() && pairs().all(fits)).then(|| pairs().filter_map(parameter).collect())
    }

    fn derived_name(&self) -> String {
        let words = self.path.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let words = self.method.as_deref().into_iter().chain(words).chain(self.segments.is_empty().then_some("root"));
        words.collect::<Vec<_>>().join("_").to_lowercase()
    }
}

/// A derived name that is taken gets `_2`, `_3` and so on. Given names are taken first, wherever they stand.
pub(super) fn name_the_rest(endpoints: &mut [Endpoint]) {
    let mut taken: HashSet<_> = endpoints.iter().map(|endpoint| endpoint.name.clone()).collect();
    for endpoint in endpoints.iter_mut().filter(|endpoint| endpoint.name.is_empty()) {
        endpoint.name = unique(endpoint.derived_name(), &mut taken);
    }
}

pub(super) fn unique(name: String, taken: &mut HashSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{name}_{number}"));
    [name.clone()].into_iter().chain(numbered).find(|name| taken.insert(name.clone())).unwrap_or_default()
}
