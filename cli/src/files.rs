//! Reading users' files. `{ env: }` and `{ file: }` are resolved here, where the config is read, and nowhere else.

use std::{
    fs,
    io::{Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use hookweir_core::config::{Config, ConfigFile, Problems, Reference, Target};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Secrets<'a> {
    Required,
    /// Those that are not at hand stay references.
    Optional,
    /// Only this route's source must have its own.
    OfRoute(&'a str),
}

pub(crate) struct Loaded {
    path: PathBuf,
    file: ConfigFile,
    pub(crate) config: Config,
}

fn read_text(path: &Path) -> Result<String> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.ok_or_else(|| anyhow!("{} is not UTF-8 text; save it as UTF-8", path.display()))
}

fn resolve(reference: &Reference, folder: &Path) -> Option<Result<String, String>> {
    let (value, what) = match reference {
        Reference::Env(name) => {
            // What does not look like a name may be the secret itself.
            let is_name =
                name.trim().bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
            let what = format!("the environment variable {}", if is_name { name } else { "named here" });
            (std::env::var(name.trim()).map_err(|_| format!("{what} is not set")), what)
        }
        Reference::File(path) => {
            (read_text(&folder.join(path)).map_err(|error| format!("{error:#}")), format!("the file {path}"))
        }
        _ => return None,
    };
    // Editors add a final line break, and some a byte-order mark.
    let value = value.map(|text| text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned());
    Some(value.and_then(|text| if text.is_empty() { Err(format!("{what} is empty")) } else { Ok(text) }))
}

impl Loaded {
    /// The config, or every problem that it has.
    pub(crate) fn check(path: &Path, target: Target, secrets: Secrets<'_>) -> Result<(Loaded, Problems)> {
        let (mut file, mut problems) = (ConfigFile::read(&read_text(path)?), Problems::default());
        let mut config = std::mem::take(&mut file.config);
        for (place, secret) in config.secrets_mut() {
            let is_required = secrets == Secrets::Required
                || matches!(&place.0[..], [_, route, source, ..] if secrets == Secrets::OfRoute(route) && source == "source");
            match secret.reference().and_then(|reference| resolve(reference, path.parent().unwrap_or(Path::new(".")))) {
                Some(Ok(text)) => *secret = text.into(),
                Some(Err(cause)) if is_required => problems.add(place, cause),
                _ => {}
            }
        }
        problems.0.extend(config.check(target).0);
        let problems = file.verdict(problems).err().unwrap_or_default();
        Ok((Loaded { path: path.into(), file, config }, problems))
    }

    pub(crate) fn read(path: &Path, target: Target, secrets: Secrets<'_>) -> Result<Loaded> {
        let (loaded, problems) = Loaded::check(path, target, secrets)?;
        if problems.0.is_empty() { Ok(loaded) } else { Err(loaded.describe(&problems)) }
    }

    /// Problems that a deployment found, with this file's lines.
    pub(crate) fn locate(&self, problems: Problems) -> anyhow::Error {
        self.describe(&self.file.verdict(problems.clone()).err().unwrap_or(problems))
    }

    pub(crate) fn describe(&self, problems: &Problems) -> anyhow::Error {
        let lines = problems
            .0
            .iter()
            .map(|problem| format!("{}:{}: {problem}", self.path.display(), problem.line.unwrap_or(1)));
        let count = problems.0.len();
        anyhow!(
            "the config has {count} problem{}\n{}",
            if count == 1 { "" } else { "s" },
            lines.collect::<Vec<_>>().join("\n")
        )
    }
}

/// `-` is standard input.
pub(crate) fn read_body(path: &Path) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    let read =
        if path == Path::new("-") { std::io::stdin().read_to_end(&mut body).map(|_| body) } else { fs::read(path) };
    read.with_context(|| format!("cannot read {}", path.display()))
}

/// Readable by its owner alone, and either whole or absent after a crash.
pub(crate) fn write_private(path: &Path, text: &str) -> Result<()> {
    let draft = path.with_extension("new");
    let written =
        fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft).and_then(|mut file| {
            file.write_all(text.as_bytes())?;
            file.sync_all()?;
            fs::rename(&draft, path)?;
            fs::File::open(path.parent().unwrap_or(Path::new(".")))?.sync_all()
        });
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// `Name: value`, where the value may be empty.
pub(crate) fn parse_header(text: &str) -> Result<(String, String), String> {
    let (name, value) = text
        .split_once(':')
        .filter(|(name, _)| hookweir_core::headers::is_valid_name(name.trim()))
        .ok_or("write it like 'Name: value'")?;
    Ok((name.trim().to_lowercase(), value.trim().into()))
}

pub(crate) fn random_token() -> String {
    hookweir_core::crypto::hex(&rand::random::<[u8; 32]>())
}
