//! The documents that are generated from the source. `UPDATE=1 cargo test --workspace generated` rewrites them.

use std::{fs, path::Path};

fn assert_current(name: &str, generate: impl FnOnce(&str) -> String) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(name);
    let written = fs::read_to_string(&path).unwrap_or_default();
    let generated = generate(&written);
    if std::env::var_os("UPDATE").is_some() {
        fs::write(&path, &generated).unwrap();
    }
    assert!(
        fs::read_to_string(&path).unwrap() == generated,
        "docs/{name} has drifted; run `UPDATE=1 cargo test --workspace generated`"
    );
}

#[test]
fn the_openapi_document() {
    assert_current("openapi.json", |_| hookweir_admin::openapi().into());
}

#[test]
fn the_config_schema() {
    assert_current("hookweir.schema.json", |_| hookweir_core::config::Config::json_schema());
}

#[test]
fn the_table_of_providers() {
    assert_current("providers.md", |page| {
        let ((before, _), (_, after)) =
            page.split_once("<!-- presets -->").zip(page.split_once("<!-- /presets -->")).unwrap();
        format!("{before}<!-- presets -->\n\n{}\n<!-- /presets -->{after}", hookweir_core::provider::markdown_table())
    });
}
