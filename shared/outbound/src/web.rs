//! HTTP, on hyper's own pool. It has no redirects or proxies to turn off, and spares each delivery reqwest's layers.

use std::{collections::HashMap, sync::Arc, time::Duration};

use base64::{Engine as _, engine::general_purpose::STANDARD as BASE64};
use bytes::Bytes;
use hookweir_core::destination::Outgoing;
use hookweir_engine::ports::{Reply, SendError};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri, header};
use http_body_util::{BodyExt, Full};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{self, Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::time::{Instant, timeout_at};
use url::{Position, Url};

use crate::{Blocked, Guard, guard::Guarded, too_late};

/// A longer reply is cut off with its connection. A shorter one is read to its end, so that the connection is kept.
const DRAINED_BYTES: usize = 64 << 10;
const MOST_ADDRESSES: usize = 1_000;

pub(crate) struct Web {
    client: Client<HttpsConnector<HttpConnector<Guarded>>, Full<Bytes>>,
    guard: Guard,
    /// The URLs that have been parsed and have passed the guard. When it is full it starts again.
    addresses: Mutex<HashMap<String, Address>>,
}

#[derive(Clone)]
struct Address {
    uri: Uri,
    host: HeaderValue,
    /// The URL's credentials, as Basic authentication.
    login: Option<HeaderValue>,
}

impl Web {
    pub(crate) fn new(guard: Guard, resolver: Guarded) -> Result<Web, rustls::Error> {
        let tls = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
        let tls = tls.with_safe_default_protocol_versions()?.with_platform_verifier()?.with_no_client_auth();
        let mut tcp = HttpConnector::new_with_resolver(resolver);
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        // A connection that its request has stopped waiting for must not try for ever.
        tcp.set_connect_timeout(Some(hookweir_core::limits::TIMEOUT));
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().wrap_connector(tcp);
        let client = Client::builder(TokioExecutor::new())
            // Under the five seconds after which Node and Apache close an idle connection.
            .pool_idle_timeout(Duration::from_secs(4))
            .pool_timer(TokioTimer::new())
            .build(connector);
        Ok(Web { client, guard, addresses: Mutex::default() })
    }

    fn address(&self, text: String) -> Result<Address, String> {
        if let Some(known) = self.addresses.lock().get(&text) {
            return Ok(known.clone());
        }
        let url = Url::parse(&text).map_err(|error| format!("the URL is not valid: {error}"))?;
        self.guard.check_literal(&url).map_err(|blocked| blocked.to_string())?;
        let invalid = || "the URL is not valid".to_owned();
        let login = (!url.username().is_empty() || url.password().is_some()).then(|| {
            let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            HeaderValue::try_from(format!("Basic {}", BASE64.encode(percent_decode_str(&pair).collect::<Vec<_>>())))
        });
        // From the parsed URL, so that the host which is called is the one that was checked.
        let uri = format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterQuery]);
        let address = Address {
            uri: uri.parse().map_err(|_| invalid())?,
            host: url[Position::BeforeHost..Position::AfterPort].parse().map_err(|_| invalid())?,
            login: login.transpose().map_err(|_| invalid())?,
        };
        let mut known = self.addresses.lock();
        if known.len() >= MOST_ADDRESSES {
            known.clear();
        }
        Ok(known.entry(text).or_insert(address).clone())
    }

    fn request(&self, outgoing: Outgoing) -> Result<Request<Full<Bytes>>, String> {
        let Address { uri, host, login } = self.address(outgoing.url)?;
        let method = Method::from_bytes(outgoing.method.as_bytes()).map_err(|_| "the method is not valid")?;
        let mut headers = HeaderMap::with_capacity(outgoing.headers.0.len() + 4);
        headers.insert(header::HOST, host);
        headers.insert(header::ACCEPT, HeaderValue::from_static("*/*"));
        headers.extend(login.map(|login| (header::AUTHORIZATION, login)));
        for (name, value) in outgoing.headers.iter() {
            let value = HeaderValue::from_bytes(value.as_bytes());
            let value = value.map_err(|_| format!("the value of the header {name} is not valid"))?;
            headers.insert(HeaderName::try_from(name).map_err(|_| "a header's name is not valid")?, value);
        }
        if outgoing.body.is_empty() && method != Method::GET {
            headers.insert(header::CONTENT_LENGTH, 0.into());
        }
        let mut request = Request::new(Full::new(outgoing.body));
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) = (method, uri, headers);
        Ok(request)
    }

    pub(crate) async fn send(
        &self,
        outgoing: Outgoing,
        timeout: Duration,
        reply_bytes: usize,
    ) -> Result<Reply, SendError> {
        let (request, deadline) = (self.request(outgoing).map_err(SendError::Refused)?, Instant::now() + timeout);
        let answered = timeout_at(deadline, self.client.request(request)).await;
        let mut response = answered.map_err(|_| too_late(timeout))?.map_err(describe)?;
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok()).map(str::to_owned);
        let (retry_after, content_type) = (header(header::RETRY_AFTER), header(header::CONTENT_TYPE));
        let (status, mut body, mut has_ended) = (response.status().as_u16(), Vec::new(), false);
        // The status decides. A body that breaks off or never ends changes nothing.
        while !has_ended
            && body.len() <= DRAINED_BYTES.max(reply_bytes)
            && let Ok(Ok(frame)) = timeout_at(deadline, response.body_mut().frame()).await.map(Option::transpose)
        {
            has_ended = frame.is_none();
            body.extend_from_slice(frame.as_ref().and_then(|frame| frame.data_ref()).map_or(&[], |chunk| chunk));
        }
        let is_cut = !has_ended || body.len() > reply_bytes;
        body.truncate(reply_bytes);
        Ok(Reply { status, retry_after, content_type, body: body.into(), is_cut })
    }
}

/// The innermost cause, which never holds the URL. That may be a credential.
fn describe(error: legacy::Error) -> SendError {
    let causes = || std::iter::successors(Some::<&dyn std::error::Error>(&error), |error| error.source());
    if let Some(blocked) = causes().find_map(|cause| cause.downcast_ref::<Blocked>()) {
        return SendError::Refused(blocked.to_string());
    }
    let what = if error.is_connect() { "could not connect" } else { "the request broke off" };
    SendError::NoAnswer(format!("{what}: {}", causes().last().unwrap_or(&error)))
}
