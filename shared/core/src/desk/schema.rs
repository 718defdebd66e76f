//! Holding a payload to a JSON Schema.

use std::sync::Arc;

use jsonschema::{PatternOptions, ValidationError, Validator, error::ValidationErrorKind, paths::LocationSegment};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    json::Json,
    limits, path,
    payload::{Format, Payload},
    text::shorten,
};

#[derive(Clone)]
pub struct Schema {
    pub document: Arc<Value>,
    validator: Arc<Validator>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Violation {
    /// As rules write it. `_body` is the whole payload.
    pub path: String,
    /// The schema's keyword, or `unreadable`.
    pub code: String,
    /// It never repeats a value, which a transform may have to redact.
    pub message: String,
}

impl Schema {
    pub(crate) fn compile(document: &Json) -> Result<Schema, String> {
        let document: Value = serde_json::from_str(&document.to_json()).map_err(|error| error.to_string())?;
        let options = jsonschema::options()
            .offline()
            .should_validate_formats(true)
            .should_ignore_unknown_formats(false)
            .with_pattern_options(PatternOptions::regex().size_limit(limits::REGEX_BYTES));
        let validator = options.build(&document).map_err(|error| {
            format!("this is not a JSON Schema: {} (at #{})", shorten(&error.to_string(), 300), error.instance_path())
        })?;
        Ok(Schema { document: document.into(), validator: validator.into() })
    }

    pub(super) fn violations(&self, payload: &Payload) -> Vec<Violation> {
        let read = match &payload.format {
            Format::Unreadable(reason) => Err(reason.clone()),
            _ => serde_json::from_str(&payload.value.to_json()).map_err(|error| error.to_string()),
        };
        let mut value = match read {
            Ok(value) => value,
            Err(message) => return vec![Violation { path: "_body".into(), code: "unreadable".into(), message }],
        };
        if matches!(payload.format, Format::Form | Format::Multipart) {
            read_fields_as_typed(&mut value, &self.document);
        }
        if self.validator.is_valid(&value) {
            return Vec::new();
        }
        self.validator.iter_errors(&value).take(limits::VIOLATIONS).map(|error| describe(&error)).collect()
    }
}

fn describe(error: &ValidationError<'_>) -> Violation {
    let mut at = error.instance_path().into_iter().fold(String::new(), |at, segment| match segment {
        LocationSegment::Property(key) => path::join(&at, &key),
        LocationSegment::Index(index) => path::join(&at, &index.to_string()),
    });
    if let ValidationErrorKind::Required { property } = error.kind() {
        at = path::join(&at, property.as_str().unwrap_or_default());
    }
    Violation {
        path: if at.is_empty() { "_body".into() } else { shorten(&at, 300).into() },
        code: error.kind().keyword().into(),
        message: shorten(&error.masked_with("the value").to_string(), 300).into(),
    }
}

/// A form has only text, and a browser sends the fields that were left blank too.
fn read_fields_as_typed(form: &mut Value, schema: &Value) {
    let Some(fields) = form.as_object_mut() else { return };
    fields.retain(|_, value| value != "");
    for (name, value) in fields {
        read_as_typed(value, &schema["properties"][name]);
    }
}

fn read_as_typed(value: &mut Value, schema: &Value) {
    match (schema["type"].as_str(), value.as_str()) {
        (Some("integer" | "number"), Some(text)) => {
            let fraction = || serde_json::Number::from_f64(text.trim().parse().ok()?);
            *value = text
                .trim()
                .parse::<i64>()
                .ok()
                .map(Into::into)
                .or_else(fraction)
                .map_or_else(|| text.into(), Value::Number);
        }
        (Some("boolean"), Some(text @ ("true" | "on" | "false"))) => *value = (text != "false").into(),
        (Some("array"), text) => {
            if text.is_some() {
                *value = vec![value.take()].into();
            }
            value.as_array_mut().into_iter().flatten().for_each(|item| read_as_typed(item, &schema["items"]));
        }
        // A browser counts a line break as one character, and sends two.
        (_, Some(text)) => *value = text.replace("\r\n", "\n").into(),
        _ => {}
    }
}
