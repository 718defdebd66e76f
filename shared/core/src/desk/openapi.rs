//! The OpenAPI document of a route's endpoints.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::{
    Desk,
    endpoints::{Segment, unique},
    takes_body,
};
use crate::provider::Provider;

impl Desk {
    /// `proof` is the provider, for a route that verifies its callers.
    pub fn openapi(&self, url: &str, proof: Option<&Provider>) -> Value {
        let mut document = json!({
            "openapi": "3.1.0",
            "info": { "title": self.settings.name, "version": "1" },
            "servers": [{ "url": url }],
            "paths": {},
        });
        if let Some(scheme) = proof.and_then(security_scheme) {
            document["components"]["securitySchemes"]["caller"] = scheme;
            document["security"] = json!([{ "caller": [] }]);
        }
        let (mut ids, mut spellings) = (HashSet::new(), HashMap::new());
        for (row, endpoint) in self.endpoints.iter().enumerate() {
            // OpenAPI allows one spelling of paths that differ only in their parameters' names.
            let fixed = endpoint
                .segments
                .iter()
                .map(|segment| if let Segment::Fixed(text) = segment { Some(text) } else { None });
            let first = *spellings.entry(fixed.collect::<Vec<_>>()).or_insert(endpoint);
            let parameters = first.segments.iter().filter_map(|segment| match segment {
                Segment::Parameter(name) => {
                    Some(json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }))
                }
                Segment::Fixed(_) => None,
            });
            let parameters: Value = parameters.collect();
            let methods =
                endpoint.method.as_deref().map_or(vec!["GET", "POST", "PUT", "PATCH", "DELETE"], |own| vec![own]);
            for method in methods {
                // An earlier row has this method and path, and wins.
                if !document["paths"][&first.path][method.to_lowercase()].is_null() {
                    continue;
                }
                let mut operation = json!({
                    "operationId": unique(endpoint.name.clone(), &mut ids),
                    "parameters": parameters,
                    "responses": { "2XX": { "description": "Accepted" }, "4XX": { "description": "Refused" } },
                });
                if let Some(schema) = self.schema_of(Some(row)).filter(|_| takes_body(method)) {
                    let (mut schema, name) = (Value::clone(&schema.document), format!("body{row}"));
                    rebase(&mut schema, &format!("#/components/schemas/{name}"));
                    let body = json!({ "schema": { "$ref": format!("#/components/schemas/{name}") } });
                    document["components"]["schemas"][name] = schema;
                    operation["requestBody"] = json!({ "required": true, "content": { "application/json": body } });
                }
                document["paths"][&first.path][method.to_lowercase()] = operation;
            }
        }
        document
    }
}

fn security_scheme(provider: &Provider) -> Option<Value> {
    match provider.name.as_str() {
        scheme @ ("basic" | "bearer") => Some(json!({ "type": "http", "scheme": scheme })),
        _ => Some(json!({ "type": "apiKey", "in": "header", "name": provider.signature.first()?.header.first()? })),
    }
}

/// Within a larger document, a schema's `#/$defs/x` would point at that document's root.
fn rebase(schema: &mut Value, base: &str) {
    match schema {
        Value::Object(members) if members.get("$id").is_some_and(Value::is_string) => {}
        Value::Object(members) => {
            for (key, value) in members {
                match value.as_str().and_then(|target| target.strip_prefix('#')) {
                    Some(rest) if key == "$ref" && (rest.is_empty() || rest.starts_with('/')) => {
                        *value = format!("{base}{rest}").into();
                    }
                    _ => rebase(value, base),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| rebase(item, base)),
        _ => {}
    }
}
