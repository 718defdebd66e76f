//! The envelope of everything that the engine stores as JSON: `[FORMAT, value]`.

use hookweir_core::record::FormatError;
use serde::{Serialize, de::DeserializeOwned};

const FORMAT: u64 = 1;

pub fn encode(value: &impl Serialize) -> String {
    serde_json::to_string(&(FORMAT, value)).expect("stored values serialise")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, FormatError> {
    match serde_json::from_slice::<(u64, T)>(bytes) {
        Ok((FORMAT, value)) => Ok(value),
        Ok((other, _)) => Err(FormatError::Later(other)),
        Err(error) => match serde_json::from_slice::<(u64, serde::de::IgnoredAny)>(bytes) {
            Ok((other, _)) if other != FORMAT => Err(FormatError::Later(other)),
            _ => Err(error.into()),
        },
    }
}
