//! Named deployments, kept in a file that only its owner can read.

use std::{collections::BTreeMap, io::IsTerminal, path::PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use crate::{
    files::write_private,
    output::{Ui, table},
};

const FORMAT: u32 = 1;

#[derive(clap::Subcommand)]
pub(crate) enum Profiles {
    /// List them, without their tokens
    List,
    /// Save a deployment. Its token is read from standard input
    Add { name: String, url: String },
    /// Use this one when neither --profile nor HOOKWEIR_URL is given
    Use { name: String },
    /// Forget one
    Remove { name: String },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Profile {
    pub(crate) url: String,
    pub(crate) token: String,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Saved {
    format: u32,
    current: Option<String>,
    profiles: BTreeMap<String, Profile>,
}

fn folder() -> Option<PathBuf> {
    let base = std::env::var_os("XDG_CONFIG_HOME").filter(|base| !base.is_empty()).map(PathBuf::from);
    Some(base.or_else(|| Some(std::env::home_dir()?.join(".config")))?.join("hookweir"))
}

impl Saved {
    pub(crate) fn read() -> Result<Saved> {
        let Some(path) = folder().map(|folder| folder.join("profiles.json")).filter(|path| path.exists()) else {
            return Ok(Saved::default());
        };
        let saved: Saved = serde_json::from_slice(&std::fs::read(&path)?)
            .with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(saved.format <= FORMAT, "{} was written by a later release of Hookweir", path.display());
        Ok(saved)
    }

    fn write(mut self) -> Result<()> {
        let folder = folder().context("there is no home folder to keep profiles in")?;
        std::fs::create_dir_all(&folder)?;
        self.format = FORMAT;
        write_private(&folder.join("profiles.json"), &serde_json::to_string_pretty(&self)?)
    }

    pub(crate) fn get(&self, name: &str) -> Result<Profile> {
        let missing = || {
            anyhow!(
                "there is no profile named `{name}`; {}",
                hookweir_core::text::suggestion(name, self.profiles.keys().map(String::as_str))
            )
        };
        self.profiles.get(name).cloned().ok_or_else(missing)
    }

    pub(crate) fn current(&self) -> Option<Profile> {
        self.profiles.get(self.current.as_ref()?).cloned()
    }
}

impl Profiles {
    pub(crate) fn run(self, ui: Ui) -> Result<()> {
        let mut saved = Saved::read()?;
        let (verb, name) = match self {
            Profiles::List => {
                let rows = || {
                    saved
                        .profiles
                        .iter()
                        .map(|(name, profile)| (name, &profile.url, saved.current.as_ref() == Some(name)))
                };
                let data: Vec<_> = rows()
                    .map(|(name, url, current)| serde_json::json!({ "name": name, "url": url, "current": current }))
                    .collect();
                let cells = rows()
                    .map(|(name, url, current)| [name.clone(), url.clone(), if current { "yes" } else { "" }.into()]);
                return ui.show(&serde_json::json!({ "data": data }), |_| table(["NAME", "URL", "CURRENT"], cells));
            }
            Profiles::Add { name, url } => {
                ensure!(
                    reqwest::Url::parse(&url).is_ok_and(|url| url.has_host()),
                    "`{url}` is not a URL; write it like https://hooks.example.com"
                );
                if saved.profiles.contains_key(&name) {
                    ui.confirm(&format!("This replaces profile {name}. Go ahead?"))?;
                }
                let token = read_token()?;
                ensure!(!token.trim().is_empty(), "give the token on standard input");
                saved.current.get_or_insert_with(|| name.clone());
                saved.profiles.insert(name.clone(), Profile { url, token: token.trim().into() });
                ("Saved", name)
            }
            Profiles::Use { name } => {
                saved.current = saved.get(&name).map(|_| Some(name.clone()))?;
                ("Now using", name)
            }
            Profiles::Remove { name } => {
                saved.get(&name)?;
                ui.confirm(&format!("This forgets the token of profile {name}. Go ahead?"))?;
                saved.profiles.remove(&name);
                saved.current.take_if(|current| *current == name);
                ("Removed", name)
            }
        };
        saved.write()?;
        ui.done(&serde_json::json!({ "name": name }), format!("{verb} profile {name}."))
    }
}

fn read_token() -> std::io::Result<String> {
    if !std::io::stdin().is_terminal() {
        return std::io::read_to_string(std::io::stdin());
    }
    eprint!("Token: ");
    console::Term::stderr().read_secure_line()
}
