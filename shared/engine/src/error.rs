//! Errors, named by what the caller does next.

use hookweir_core::{config::Problems, crypto::VaultError, record::FormatError};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Try again later. Never to be read as "there is none".
    #[error("{0}")]
    Unavailable(String),
    /// Another worker holds the event. Keep the message, which may be the only copy.
    #[error("another worker holds this event")]
    Busy,
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Config(#[from] Problems),
}

impl Error {
    /// `what` failed, with every cause under it.
    pub fn unavailable(what: &str, error: &dyn std::error::Error) -> Error {
        let causes = std::iter::successors(Some(error), |error| error.source());
        Error::Unavailable(causes.fold(what.to_owned(), |text, cause| format!("{text}: {cause}")))
    }
}

impl From<VaultError> for Error {
    fn from(error: VaultError) -> Error {
        Error::Unavailable(error.to_string())
    }
}

impl From<FormatError> for Error {
    fn from(error: FormatError) -> Error {
        Error::unavailable("stored data cannot be read", &error)
    }
}
