//! Builds the console when npm is there. Without it the router still works, and its front page says what is missing.

use std::{fs, path::Path, process::Command, time::SystemTime};

const INPUTS: [&str; 4] = ["src", "index.html", "package-lock.json", "vite.config.ts"];

fn last_change(path: &Path) -> Option<SystemTime> {
    let inside = fs::read_dir(path).into_iter().flatten().flatten().filter_map(|entry| last_change(&entry.path()));
    inside.chain(fs::metadata(path).and_then(|metadata| metadata.modified())).max()
}

fn npm(console: &Path, arguments: &[&str]) -> Result<(), String> {
    let output = Command::new("npm").args(arguments).current_dir(console).output().map_err(|_| "npm was not found")?;
    let cause = || String::from_utf8_lossy(&output.stderr).lines().take(5).collect::<Vec<_>>().join(" ");
    if output.status.success() { Ok(()) } else { Err(format!("`npm {}` failed: {}", arguments.join(" "), cause())) }
}

fn build(console: &Path) -> Result<(), String> {
    let changed = |name: &str| last_change(&console.join(name));
    if changed("dist/index.html") >= INPUTS.into_iter().filter_map(changed).max() {
        return Ok(());
    }
    if changed("node_modules/.package-lock.json") < changed("package-lock.json") {
        npm(console, &["ci", "--no-audit", "--no-fund"])?;
    }
    npm(console, &["run", "build"])
}

fn main() {
    let console = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../console");
    for input in INPUTS {
        println!("cargo::rerun-if-changed={}", console.join(input).display());
    }
    if let Err(cause) = build(&console) {
        // A file that does not exist makes the next build try again.
        println!("cargo::rerun-if-changed={}", console.join("dist/never").display());
        println!("cargo::warning=building without the web console: {cause}");
    }
}
