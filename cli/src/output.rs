//! Tables for people, JSON for scripts, progress and questions on stderr. A payload's text never moves the terminal.

use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use anyhow::{Result, bail};
use comfy_table::{Table, presets};
use hookweir_core::time::{Span, Time};
use hookweir_engine::ports::{Clock, SystemClock};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

/// Prints a line to stdout, and returns early if the reader has gone.
macro_rules! say {
    ($($text:tt)*) => { $crate::output::write(($crate::output::harmless(&format!($($text)*)) + "\n").as_bytes())? };
}
pub(crate) use say;

#[derive(Clone, Copy)]
pub(crate) struct Ui {
    pub(crate) json: bool,
    pub(crate) yes: bool,
}

/// An ending with its own exit code.
#[derive(Debug)]
pub(crate) enum Exit {
    /// The command worked and its answer, already printed, is no.
    No,
    Usage(String),
    NotAllowed(String),
    Unreachable(String),
}

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Exit::No => Ok(()),
            Exit::Usage(message) | Exit::NotAllowed(message) | Exit::Unreachable(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for Exit {}

pub(crate) fn verdict(is_yes: bool) -> Result<()> {
    if is_yes { Ok(()) } else { Err(Exit::No.into()) }
}

pub(crate) fn report(error: &anyhow::Error) -> ExitCode {
    let code = match error.downcast_ref() {
        _ if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) => {
            return ExitCode::SUCCESS;
        }
        Some(Exit::No) => return ExitCode::from(3),
        Some(Exit::Usage(_)) => 2,
        Some(Exit::NotAllowed(_)) => 4,
        Some(Exit::Unreachable(_)) => 5,
        None => 1,
    };
    eprintln!("error: {}", harmless(&format!("{error:#}")));
    ExitCode::from(code)
}

pub(crate) fn write(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    Ok(stdout.write_all(bytes).and_then(|()| stdout.flush())?)
}

/// Control characters, apart from line breaks and tabs, as visible escapes.
pub(crate) fn harmless(text: &str) -> String {
    text.replace("\r\n", "\n")
        .chars()
        .map(|c| if c.is_control() && c != '\n' && c != '\t' { c.escape_unicode().to_string() } else { c.into() })
        .collect()
}

pub(crate) fn indented(text: &str, by: usize) -> String {
    text.trim_end().lines().map(|line| format!("{:by$}{line}", "")).collect::<Vec<_>>().join("\n")
}

pub(crate) fn json_line(value: &impl Serialize) -> Result<()> {
    write((serde_json::to_string(value)? + "\n").as_bytes())
}

pub(crate) fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| harmless(&cell).replace(['\n', '\t'], " "))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    write((table.trim_fmt() + "\n").as_bytes())
}

/// A time to the second.
pub(crate) fn when(time: Time) -> String {
    time.to_string()[..19].replace('T', " ")
}

pub(crate) fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

pub(crate) fn events(count: u64) -> String {
    format!("{count} event{}", if count == 1 { "" } else { "s" })
}

pub(crate) fn now() -> Time {
    SystemClock.now()
}

/// `7d` for seven days ago, a date, or a time.
pub(crate) fn parse_moment(text: &str) -> Result<Time, String> {
    let ago = text.parse::<Span>().map(|span| now() - span.0);
    ago.or_else(|_| text.parse())
        .or_else(|_| format!("{text}T00:00:00Z").parse())
        .map_err(|_| "write it like 7d, 2h, 2027-01-31 or 2027-01-31T09:00:00Z".into())
}

/// Hidden unless stderr is a terminal.
pub(crate) fn progress(total: Option<u64>) -> ProgressBar {
    let template = if total.is_some() { "{bar:30} {percent}% {msg}" } else { "{spinner} {pos} {msg}" };
    total
        .map_or_else(ProgressBar::new_spinner, ProgressBar::new)
        .with_style(ProgressStyle::with_template(template).expect("the template is valid"))
}

impl Ui {
    pub(crate) fn show<T: Serialize>(self, value: &T, for_people: impl FnOnce(&T) -> Result<()>) -> Result<()> {
        if self.json { write((serde_json::to_string_pretty(value)? + "\n").as_bytes()) } else { for_people(value) }
    }

    pub(crate) fn done(self, value: &impl Serialize, sentence: impl std::fmt::Display) -> Result<()> {
        self.show(value, |_| Ok(say!("{sentence}")))
    }

    pub(crate) fn confirm(self, question: &str) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() {
            bail!("{question} Add --yes to go ahead without a terminal.");
        }
        eprint!("{} [y/N] ", harmless(question));
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
            Ok(())
        } else {
            bail!("nothing was changed")
        }
    }
}
