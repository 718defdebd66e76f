//! Secrets, and the ways to give one without writing it in the file.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Either;

/// Text, or a reference such as `{ env: NAME }`. Encrypted at rest and never shown.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Secret(Either<String, Reference>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reference {
    /// An environment variable of the process that reads the config file.
    Env(String),
    /// A file, relative to the config file.
    File(String),
    /// The name or ARN of an SSM parameter. AWS only.
    Ssm(String),
    /// The name or ARN of a Secrets Manager secret, with `#key` for one field of its JSON. AWS only.
    SecretsManager(String),
    /// The value that the deployment already has in this place. The text is a hint for readers.
    Kept(String),
}

impl Secret {
    pub fn text(&self) -> Option<&str> {
        if let Either::Short(text) = &self.0 { Some(text) } else { None }
    }

    pub fn reference(&self) -> Option<&Reference> {
        if let Either::Long(reference) = &self.0 { Some(reference) } else { None }
    }

    /// The text. A reference that nobody resolved is an error, never "no secret".
    pub fn expose(&self) -> Result<&str, String> {
        self.text().filter(|text| !text.is_empty()).ok_or_else(|| "a secret has no value".to_owned())
    }

    pub fn is_kept(&self) -> bool {
        matches!(self.reference(), Some(Reference::Kept(_)))
    }

    /// Whether the deployment looks the value up each time it needs it.
    pub fn is_remote(&self) -> bool {
        matches!(self.reference(), Some(Reference::Ssm(_) | Reference::SecretsManager(_)))
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Secret {
        Secret(Either::Short(text))
    }
}

impl From<Reference> for Secret {
    fn from(reference: Reference) -> Secret {
        Secret(Either::Long(reference))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}
