//! `hookweir serve`.

use std::{
    io::IsTerminal,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use hookweir_admin::Admin;
use hookweir_core::{config::Target, provider::AddressRange};
use hookweir_engine::{
    Base, Engine, Error, Settings,
    catalog::{Apply, Caller},
    ports::SystemClock,
};
use hookweir_inbound::{Front, Inbound};
use hookweir_local::{Local, Worker};
use hookweir_outbound::{Guard, HttpSender};
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::{
    files::{Loaded, Secrets, random_token, write_private},
    output::{say, table},
    server,
};

const DEFAULT_CONFIG: &str = "hookweir.yaml";
/// For what is due, and as long again for the attempts then in flight.
const DRAIN_TIME: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub(crate) struct Serve {
    /// Applied if it has changed [default: hookweir.yaml, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where the log, the database and the key are kept
    #[arg(long, value_name = "DIR", default_value = "data")]
    data: PathBuf,
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8787")]
    listen: String,
    /// Let deliveries go to this range, which is not public
    #[arg(long, value_name = "CIDR", value_delimiter = ',')]
    allow_private: Vec<AddressRange>,
    /// Believe X-Forwarded-For and X-Forwarded-Proto from this range
    #[arg(long, value_name = "CIDR", value_delimiter = ',')]
    trusted_proxy: Vec<AddressRange>,
    /// Let only this range use the admin API and the console
    #[arg(long, value_name = "CIDR", value_delimiter = ',')]
    admin_allow: Vec<AddressRange>,
    #[arg(long, value_enum, default_value = "text")]
    log_format: LogFormat,
    /// Also log each event's steps, by its id and without its payload
    #[arg(long)]
    log_events: bool,
    /// The address by which senders reach this server [default: from each request]
    #[arg(long, value_name = "URL")]
    public_url: Option<reqwest::Url>,
    /// How long an event's outcome is kept
    #[arg(long, value_name = "DAYS", default_value_t = 14)]
    row_days: u32,
    /// How long an event's payload is kept
    #[arg(long, value_name = "DAYS", default_value_t = 30)]
    log_days: u32,
    /// Overwrite edits made in the console or through the API
    #[arg(long)]
    force: bool,
    /// Delete the routes, connections and schemas that the file leaves out
    #[arg(long)]
    prune: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

/// From the environment, or from a file that is made on the first start. Also returns whether it was made now.
fn own_secret(variable: &str, file: &Path) -> Result<(String, bool)> {
    let (text, source) = match std::env::var(variable) {
        Ok(text) => (text, variable.to_owned()),
        Err(_) if file.exists() => (
            std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?,
            file.display().to_string(),
        ),
        Err(_) => {
            return Ok(random_token())
                .and_then(|text| write_private(file, &format!("{text}\n")).map(|()| (text, true)));
        }
    };
    if text.trim().is_empty() { bail!("{source} is empty") } else { Ok((text.trim().into(), false)) }
}

impl Serve {
    pub(crate) async fn run(self) -> Result<()> {
        self.start_logging();
        let file = self.config.clone().or_else(|| Some(PathBuf::from(DEFAULT_CONFIG)).filter(|path| path.exists()));
        let config = file.map(|path| Loaded::read(&path, Target::OneMachine, Secrets::Required)).transpose()?;
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        // The usual limit of 1,024 files is less than the connections that a burst brings.
        rlimit::increase_nofile_limit(65_536)?;
        let local = Local::open(&self.data, Arc::new(SystemClock))
            .with_context(|| format!("cannot open {}", self.data.display()))?;
        let engine = self.engine(&local).await?;
        if let Some(config) = config {
            self.apply(&engine, config).await?;
        }
        let listener = bind(&self.listen).await.with_context(|| format!("cannot listen on {}", self.listen))?;
        let (root_token, is_new) = own_secret("HOOKWEIR_TOKEN", &self.data.join("token"))?;
        let front = Front {
            public_url: self.public_url.as_ref().map(|url| url.as_str().trim_end_matches('/').into()),
            trusted_proxies: self.trusted_proxy.clone(),
            is_https: false,
        };
        let address = format!("http://{}", listener.local_addr()?);
        // Nobody may be reading, and that must not stop the server.
        let _ =
            greet(&engine, &address, front.public_url.as_deref(), is_new.then_some((&root_token, &self.data))).await;
        let inbound = Arc::new(Inbound { ingest: engine.ingest.clone(), front: front.clone() });
        let rest = hookweir_admin::router(Arc::new(Admin {
            engine: engine.clone(),
            root_token,
            front,
            allowed: self.admin_allow,
        }))
        .merge(hookweir_inbound::router(inbound.clone()));
        let (ingest, worker) = (engine.ingest.clone(), Worker::start(local, engine).await?);
        worker.start_chores();
        let stop = async move {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
            ingest.stop_waiting();
        };
        tokio::spawn(server::serve(listener, inbound, rest, stop)).await?;
        tracing::info!("stopping: delivering what is due");
        Ok(worker.stop(DRAIN_TIME).await?)
    }

    fn start_logging(&self) {
        let ours = Targets::new().with_default(Level::WARN).with_target("hookweir", Level::INFO);
        let ours = ours.with_targets(self.log_events.then_some((hookweir_engine::FLOW, Level::DEBUG)));
        let lines =
            tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
        let lines = match self.log_format {
            LogFormat::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(lines).with(ours).init();
    }

    async fn engine(&self, local: &Local) -> Result<Arc<Engine>> {
        let settings = Settings::new(Target::OneMachine).with_retention(self.row_days, self.log_days)?;
        let key_file = self.data.join("key");
        let (key, is_new) = own_secret("HOOKWEIR_KEY", &key_file)?;
        let sender = HttpSender::new(Guard::new(self.allow_private.clone(), "--allow-private"))?;
        let engine = Engine::new(Base::new(local.ports(), &key, settings), Arc::new(sender));
        if let Err(error) = engine.check_key().await {
            if is_new {
                std::fs::remove_file(&key_file)?;
            }
            bail!("{error}, as {} or HOOKWEIR_KEY", key_file.display());
        }
        Ok(engine)
    }

    async fn apply(&self, engine: &Engine, file: Loaded) -> Result<()> {
        let options = Apply { force: self.force, prune: self.prune, ..Apply::default() };
        match engine.apply_if_changed(&Caller::admin("serve"), file.config.clone(), &options).await {
            Ok(None) => {}
            Ok(Some(applied)) => {
                tracing::info!(version = applied.version, changes = applied.changes.len(), "applied the config");
                if !applied.unlisted.is_empty() {
                    tracing::warn!(
                        "not in the file and still in use (--prune deletes them): {}",
                        applied.unlisted.join(", ")
                    );
                }
            }
            // Webhooks keep coming, so the server starts with the config that it has.
            Err(Error::Conflict(difference)) => eprintln!("The config file was not applied: {difference}"),
            Err(Error::Config(problems)) => return Err(file.locate(problems)),
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

async fn bind(address: &str) -> Result<tokio::net::TcpListener> {
    let address: SocketAddr = tokio::net::lookup_host(address).await?.next().context("it names no address")?;
    let socket = if address.is_ipv4() { tokio::net::TcpSocket::new_v4() } else { tokio::net::TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(socket.listen(4_096)?)
}

async fn greet(
    engine: &Engine,
    address: &str,
    public_url: Option<&str>,
    new_token: Option<(&String, &PathBuf)>,
) -> Result<()> {
    say!("Hookweir is listening on {address}");
    if let Some((token, data)) = new_token {
        say!("Admin token: {token} (shown once, and kept in {})", data.join("token").display());
    }
    // Inbound URLs are secrets, so they go to a person and not to a log.
    if std::io::stdout().is_terminal() {
        let routes = engine.routes(&Caller::admin("serve"), public_url.unwrap_or(address), None, false).await?;
        table(["ROUTE", "URL"], routes.into_iter().take(20).map(|route| [route.name, route.url.unwrap_or_default()]))?;
    }
    Ok(())
}
