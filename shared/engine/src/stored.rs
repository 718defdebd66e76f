//! The envelope of everything that the engine stores as JSON: `[FORMAT, value]`.

use hookweir_core::record::FormatError;
use serde::{Serialize, de::DeserializeOwned};

const FORMAT: u64 = 1;

pub fn encode(value: &impl Serialize) -> String {
    let mut text = Vec::with_capacity(768);
    serde_json::to_writer(&mut text, &(FORMAT, value)).expect("stored values serialise");
    String::from_utf8(text).expect("JSON is text")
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
