//! `hookweir run`: one event, fired by hand and waited for.

use std::path::PathBuf;

use anyhow::{Context, Result};
use hookweir_admin::Fired;
use hookweir_core::time::Span;
use hookweir_engine::sources;

use super::send::wait_and_show;
use crate::{
    client::Client,
    files::{parse_header, read_body},
};

#[derive(clap::Args)]
pub(crate) struct Run {
    route: String,
    /// The body, or - for standard input [default: {}]
    file: Option<PathBuf>,
    #[arg(long, short = 'H', value_name = "NAME: VALUE", value_parser = parse_header)]
    header: Vec<(String, String)>,
    #[arg(long, default_value = "POST")]
    method: String,
    /// Under the route's URL, with any query
    #[arg(long, default_value = "", hide_default_value = true)]
    path: String,
    /// Stop waiting after this long. The event goes on
    #[arg(long, default_value = "5m")]
    timeout: Span,
}

impl Run {
    pub(crate) async fn run(self, client: &Client) -> Result<()> {
        let text = |file: &PathBuf| {
            String::from_utf8(read_body(file)?)
                .with_context(|| format!("{} is not UTF-8 text; `hookweir send` takes any bytes", file.display()))
        };
        let (path, query) = self.path.split_once('?').unwrap_or((&self.path, ""));
        let run = sources::Run {
            body: self.file.as_ref().map(text).transpose()?,
            headers: self.header.into_iter().collect(),
            method: Some(self.method),
            path: path.into(),
            query: query.into(),
        };
        let Fired { id } = client.post(&["routes", &self.route, "run"], &run).await?;
        wait_and_show(client, id, self.timeout.0, |status| !status.is_open()).await
    }
}
