//! The admin API's client. It is the same for both kinds of deployment.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use hookweir_core::config::Problems;
use hookweir_inbound::ErrorBody;
use reqwest::{Method, RequestBuilder, StatusCode, Url};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    output::{Exit, Ui},
    profiles::{Profile, Saved},
};

const LOCAL_URL: &str = "http://127.0.0.1:8787";
const LOCAL_TOKEN_FILE: &str = "data/token";

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Connection {
    /// A saved deployment, instead of HOOKWEIR_URL and HOOKWEIR_TOKEN
    #[arg(long, global = true, env = "HOOKWEIR_PROFILE")]
    profile: Option<String>,
    /// Act in this account (admins only)
    #[arg(long, global = true, env = "HOOKWEIR_ACCOUNT")]
    account: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Client {
    pub(crate) ui: Ui,
    pub(crate) http: reqwest::Client,
    /// Without a final slash.
    pub(crate) url: String,
    token: String,
    account: Option<String>,
}

impl Connection {
    /// A token only ever goes to the address that it was given with.
    fn profile(&self) -> Result<Profile> {
        let variable =
            |name| std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let no_token =
            || Exit::NotAllowed("set HOOKWEIR_TOKEN, or save the deployment with `hookweir profiles add`".into());
        match (&self.profile, variable("HOOKWEIR_URL"), variable("HOOKWEIR_TOKEN")) {
            (Some(name), ..) => Saved::read()?.get(name),
            (None, url, Some(token)) => Ok(Profile { url: url.unwrap_or_else(|| LOCAL_URL.into()), token }),
            (None, Some(_), None) => Err(no_token().into()),
            (None, None, None) => {
                let beside = || {
                    Some(Profile {
                        url: LOCAL_URL.into(),
                        token: std::fs::read_to_string(LOCAL_TOKEN_FILE).ok()?.trim().into(),
                    })
                };
                Ok(Saved::read()?.current().or_else(beside).ok_or_else(no_token)?)
            }
        }
    }
}

impl Client {
    pub(crate) fn new(connection: &Connection, ui: Ui) -> Result<Client> {
        let Profile { url, token } = connection.profile()?;
        let parsed = Url::parse(&url)
            .ok()
            .filter(Url::has_host)
            .with_context(|| format!("`{url}` is not a URL; write it like {LOCAL_URL}"))?;
        let mut http = reqwest::Client::builder()
            .timeout(Duration::from_secs(120))
            .connect_timeout(Duration::from_secs(10))
            .redirect(reqwest::redirect::Policy::none());
        if parsed.scheme() == "http" {
            // Loading the system's roots takes longer than a local request does, and a proxy would see the token.
            http = http.tls_certs_only([]).no_proxy();
        }
        Ok(Client {
            ui,
            http: http.build()?,
            url: url.trim_end_matches('/').into(),
            token,
            account: connection.account.clone(),
        })
    }

    pub(crate) fn in_account(&self, account: &str) -> Client {
        Client { account: Some(account.into()), ..self.clone() }
    }

    /// Where to post to an inbound URL from here. A deployment that is reached over plain HTTP is on this machine or
    /// behind a tunnel, and its public address may not lead to it.
    pub(crate) fn reachable(&self, inbound_url: &str) -> String {
        let path = inbound_url.rfind("/in/").map(|at| &inbound_url[at..]).filter(|_| self.url.starts_with("http:"));
        path.map_or_else(|| inbound_url.into(), |path| format!("{}{path}", self.url))
    }

    /// Each part of `path` is one segment, whatever it holds.
    pub(crate) fn request(&self, method: Method, path: &[&str]) -> Result<RequestBuilder> {
        anyhow::ensure!(path.iter().all(|part| !["", ".", ".."].contains(part)), "that is not a name");
        let mut url = Url::parse(&format!("{}/api/v1", self.url))?;
        url.path_segments_mut().map_err(|()| anyhow!("the deployment's URL is not valid"))?.extend(path);
        let request = self.http.request(method, url).bearer_auth(&self.token);
        Ok(self.account.iter().fold(request, |request, account| request.header("hookweir-account", account)))
    }

    pub(crate) async fn bytes(&self, request: RequestBuilder) -> Result<Bytes> {
        let unreachable = |error: reqwest::Error| {
            Exit::Unreachable(format!(
                "cannot reach {}: {}",
                self.url,
                anyhow::Error::from(error.without_url()).root_cause()
            ))
        };
        let response = request.send().await.map_err(unreachable)?;
        let (status, body) = (response.status(), response.bytes().await.map_err(unreachable)?);
        if status.is_success() {
            return Ok(body);
        }
        let error = serde_json::from_slice::<ErrorBody>(&body).ok().map(|body| body.error);
        let message =
            error.as_ref().map_or_else(|| format!("{} answered {status}", self.url), |error| error.message.clone());
        Err(match (status, error) {
            (StatusCode::UNAUTHORIZED, _) => Exit::NotAllowed(format!("{} does not know this token", self.url)).into(),
            (StatusCode::FORBIDDEN, _) => Exit::NotAllowed(message).into(),
            _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                Exit::Unreachable(message).into()
            }
            (_, Some(error)) if !error.problems.is_empty() => Problems(error.problems).into(),
            _ => anyhow!(message),
        })
    }

    pub(crate) async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let body = self.bytes(request).await?;
        serde_json::from_slice(if body.is_empty() { b"null" } else { &body })
            .with_context(|| format!("the answer of {} is not one that this release knows", self.url))
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T> {
        self.json(self.request(Method::GET, path)?).await
    }

    pub(crate) async fn query<T: DeserializeOwned>(&self, path: &[&str], query: &impl Serialize) -> Result<T> {
        self.json(self.request(Method::GET, path)?.query(query)).await
    }

    pub(crate) async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        body: &impl Serialize,
    ) -> Result<T> {
        self.json(self.request(method, path)?.json(body)).await
    }

    pub(crate) async fn post<T: DeserializeOwned>(&self, path: &[&str], body: &impl Serialize) -> Result<T> {
        self.call(Method::POST, path, body).await
    }

    pub(crate) async fn act<T: DeserializeOwned>(&self, method: Method, path: &[&str]) -> Result<T> {
        self.json(self.request(method, path)?).await
    }
}
