//! The table of presets in `docs/providers.md`.

use std::fmt::Write;

use super::{Key, Provider, Scheme};

pub fn markdown_table() -> String {
    let mut table = String::from(
        "| `provider` | Signature | Window | Handshake | Delivery id | `_event.type` | `split` | Retries | Checked against |\n\
         |---|---|---|---|---|---|---|---|---|\n",
    );
    for preset in Provider::presets() {
        let window = preset.signature.iter().find_map(|scheme| scheme.timestamp.as_ref()?.window);
        let cells = [
            format!("`{}`", preset.name),
            preset.signature.iter().map(signature).collect::<Vec<_>>().join("; or "),
            window.map_or_else(String::new, |window| window.to_string()),
            preset.handshake.map_or("", |_| "yes").to_owned(),
            keys(&preset.delivery_id),
            if preset.type_is_key { "the payload's first object".into() } else { keys(&preset.event_type) },
            preset.batch.as_ref().map_or_else(String::new, |path| format!("`{path}`")),
            word(&preset.retries).replace('_', " "),
            preset.checked.clone(),
        ];
        let _ = writeln!(table, "| {} |", cells.join(" | "));
    }
    table
}

fn word(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default().replace('"', "")
}

fn signature(scheme: &Scheme) -> String {
    let place =
        scheme.field.as_ref().map_or_else(|| format!("`{}`", scheme.header[0]), |field| format!("field `{field}`"));
    format!("{} in {place}", word(&scheme.algorithm))
}

fn keys(keys: &[Key]) -> String {
    let shown = keys.iter().map(|key| format!("`{}`", key.0[0]).replace("`_request.headers.", "header `"));
    shown.collect::<Vec<_>>().join(" + ")
}
