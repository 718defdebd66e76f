//! `hookweir`: the server for one machine, and the client of any deployment.

mod client;
mod commands;
mod files;
mod output;
mod profiles;
mod server;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use commands::{accounts, bulk, config, cost, doctor, events, follow, offline, routes, run, send, serve, system};

use crate::client::{Client, Connection};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXIT_CODES: &str = "Exit codes: 0 done, 1 failed, 2 bad usage, 3 the answer is no (drift, unhealthy, not delivered), 4 not allowed, 5 the deployment cannot be reached.";

/// A webhook router that never loses an acknowledged event and explains every decision.
#[derive(Parser)]
#[command(name = "hookweir", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: Connection,
    /// Print JSON, for scripts
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Do not ask before anything destructive
    #[arg(long, short, global = true, help_heading = "Global options")]
    yes: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run the router on this machine
    Serve(serve::Serve),
    /// Write a first hookweir.yaml
    Init(offline::Init),
    /// Find every problem in a config, and run its samples
    Check(offline::Check),
    /// Show what a config would do with one request, without a server
    Test(offline::Test),
    /// Estimate a month's bill on AWS
    Cost(cost::Cost),
    /// Print the config's JSON Schema, for editors
    Schema,
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Keep the address and token of several deployments
    #[command(subcommand)]
    Profiles(profiles::Profiles),
    #[command(flatten)]
    Remote(Remote),
}

#[derive(Subcommand)]
enum Remote {
    /// Send a config to the deployment
    Apply(config::Apply),
    /// Print the deployment's config, without its secrets
    Export(config::Export),
    /// Show what a draft config would have done to stored events
    Backtest(config::Backtest),
    /// List the config's versions, or roll back to one
    #[command(subcommand)]
    Config(config::Versions),
    /// Sign a body as a route's provider would, and post it
    Send(send::Send),
    /// Fire a route once and wait. Exits with 3 unless it is delivered
    Run(run::Run),
    /// List, pause, delete and restore routes
    #[command(subcommand)]
    Routes(routes::Routes),
    /// See the health of destinations, and pause or test them
    #[command(subcommand)]
    Connections(routes::Connections),
    /// Find, explain, replay, retry, export and erase events
    #[command(subcommand)]
    Events(events::Events),
    /// Follow or cancel bulk replays and retries
    #[command(subcommand)]
    Jobs(bulk::Jobs),
    /// Follow events as they arrive
    Tail(follow::Tail),
    /// Bring a route's events to a server on this machine
    Listen(follow::Listen),
    /// Check storage, integrity and backlog
    Status,
    /// Send a canary through the deployment, and say what is broken
    Doctor(doctor::Doctor),
    /// Show the last 30 days in figures
    Stats,
    /// Compare the log with the store, and queue what is missing or stuck
    Resurrect(system::Resurrect),
    /// See and redrive the messages that failed too often
    #[command(subcommand)]
    DeadLetters(system::DeadLetters),
    /// Manage accounts
    #[command(subcommand)]
    Accounts(accounts::Accounts),
    /// Manage plans
    #[command(subcommand)]
    Plans(accounts::Plans),
    /// Manage API tokens
    #[command(subcommand)]
    Tokens(accounts::Tokens),
    /// Show this month's events against the quota
    Usage,
}

async fn run(cli: Cli) -> anyhow::Result<()> {
    let ui = output::Ui { json: cli.json, yes: cli.yes };
    match cli.command {
        Command::Serve(serve) => serve.run().await,
        Command::Init(init) => init.run(),
        Command::Check(check) => check.run(ui),
        Command::Test(test) => test.run(ui),
        Command::Cost(cost) => cost.run(ui),
        Command::Schema => output::write(hookweir_core::config::Config::json_schema().as_bytes()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "hookweir", &mut script);
            output::write(&script)
        }
        Command::Profiles(profiles) => profiles.run(ui),
        Command::Remote(command) => run_remote(command, &Client::new(&cli.connection, ui)?).await,
    }
}

async fn run_remote(command: Remote, client: &Client) -> anyhow::Result<()> {
    match command {
        Remote::Apply(apply) => apply.run(client).await,
        Remote::Export(export) => export.run(client).await,
        Remote::Backtest(backtest) => backtest.run(client).await,
        Remote::Config(versions) => versions.run(client).await,
        Remote::Send(send) => send.run(client).await,
        Remote::Routes(routes) => routes.run(client).await,
        Remote::Connections(connections) => connections.run(client).await,
        Remote::Events(events) => events.run(client).await,
        Remote::Jobs(jobs) => jobs.run(client).await,
        Remote::Tail(tail) => tail.run(client).await,
        Remote::Listen(listen) => listen.run(client).await,
        Remote::Status => system::status(client).await,
        Remote::Doctor(doctor) => doctor.run(client).await,
        Remote::Run(run) => run.run(client).await,
        Remote::Stats => system::stats(client).await,
        Remote::Resurrect(resurrect) => resurrect.run(client).await,
        Remote::DeadLetters(letters) => letters.run(client).await,
        Remote::Accounts(accounts) => accounts.run(client).await,
        Remote::Plans(plans) => plans.run(client).await,
        Remote::Tokens(tokens) => tokens.run(client).await,
        Remote::Usage => accounts::usage(client).await,
    }
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let mut runtime = match cli.command {
        Command::Serve(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let outcome = runtime.enable_all().build().map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(run(cli));
        // A chore that is still running holds nothing that is not in the log.
        runtime.shutdown_background();
        outcome
    });
    outcome.map_or_else(|error| output::report(&error), |()| ExitCode::SUCCESS)
}
