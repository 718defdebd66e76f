//! What is wrong with a config, and where.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The keys and indexes that lead to a value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Place(pub Vec<String>);

impl Place {
    pub fn of(key: &str) -> Place {
        Place(vec![key.to_owned()])
    }

    pub fn key(&self, key: &str) -> Place {
        self.join(&Place::of(key))
    }

    pub fn index(&self, index: usize) -> Place {
        self.key(&index.to_string())
    }

    pub fn join(&self, inner: &Place) -> Place {
        Place([&self.0[..], &inner.0].concat())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Problem {
    pub place: Place,
    /// Known when the config came as text.
    pub line: Option<u64>,
    /// The cause and the likely fix.
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.place.0.is_empty() { f.write_str(&self.message) } else { write!(f, "{}: {}", self.place, self.message) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, thiserror::Error)]
#[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    pub fn add(&mut self, place: Place, message: impl Into<String>) {
        self.0.push(Problem { place, line: None, message: message.into() });
    }

    /// The value, or `None` with the error noted.
    pub fn note<T>(&mut self, place: &Place, result: Result<T, String>) -> Option<T> {
        result.map_err(|message| self.add(place.clone(), message)).ok()
    }

    pub fn or<T>(self, value: T) -> Result<T, Problems> {
        if self.0.is_empty() { Ok(value) } else { Err(self) }
    }
}
