//! Serving a router behind an HTTP API, a REST API or a Function URL.
//!
//! `lambda_http` unwraps as it builds a request's URI and decodes its body, and a stranger chooses both. So those parts
//! are taken out of the event first, and put back here.

use std::collections::BTreeMap;

use axum::{Router, body::Body, http::StatusCode, response::Response};
use base64::{Engine as _, engine::general_purpose::STANDARD as BASE64};
use hookweir_engine::Base;
use hookweir_inbound::{Peer, Prefix, error};
use http_body_util::BodyExt;
use lambda_http::{LambdaEvent, lambda_runtime, request::LambdaRequest, service_fn, tower::ServiceExt};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::Serialize;

const NOT_IN_QUERY: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>');
const NOT_IN_PATH: &AsciiSet = &NOT_IN_QUERY.add(b'?').add(b'`');

/// Lambda takes an answer of 6 MB, headers included.
const ANSWER_BYTES: usize = 6_000_000;

/// The form that all three front doors take.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    pub status_code: u16,
    pub headers: BTreeMap<String, String>,
    pub body: String,
    pub is_base64_encoded: bool,
}

pub async fn serve(router: Router, base: &Base) -> Result<(), lambda_http::Error> {
    lambda_runtime::run(service_fn(async |event: LambdaEvent<LambdaRequest>| {
        let answer = handle(&router, event.payload).await;
        crate::metrics::print_failures(base);
        Ok::<_, lambda_http::Error>(answer)
    }))
    .await
}

pub async fn handle(router: &Router, event: LambdaRequest) -> Answer {
    let response = match to_request(event) {
        Some(request) => router.clone().oneshot(request).await.unwrap_or_else(|never| match never {}),
        None => error(StatusCode::BAD_REQUEST, "bad_request", "the request's URL or body encoding is not valid"),
    };
    to_answer(response).await
}

fn to_request(mut event: LambdaRequest) -> Option<http::Request<Body>> {
    let (headers, path, query, body, is_base64, source, prefix);
    match &mut event {
        LambdaRequest::ApiGatewayV2(event) => {
            let raw_path = event.raw_path.take().unwrap_or_default();
            let stage =
                event.request_context.stage.take().filter(|stage| stage != "$default").map(|stage| format!("/{stage}"));
            prefix = stage
                .filter(|stage| raw_path.strip_prefix(stage).is_some_and(|rest| rest.starts_with('/')))
                .unwrap_or_default();
            (path, query) = (raw_path[prefix.len()..].to_owned(), event.raw_query_string.take().unwrap_or_default());
            (headers, body, is_base64) =
                (std::mem::take(&mut event.headers), event.body.take(), event.is_base64_encoded);
            (source, event.request_context.domain_name) = (event.request_context.http.source_ip.take(), None);
        }
        LambdaRequest::ApiGatewayV1(event) => {
            path = event.path.take().unwrap_or_default();
            prefix = event
                .request_context
                .path
                .as_deref()
                .and_then(|whole| whole.strip_suffix(&path))
                .unwrap_or_default()
                .to_owned();
            let (all, last) = (
                std::mem::take(&mut event.multi_value_query_string_parameters),
                std::mem::take(&mut event.query_string_parameters),
            );
            // The event has lost the parameters' order. By name, it is at least one that a signed URL can be written in.
            let parameters = if all.is_empty() { last } else { all };
            let mut pairs: Vec<_> = parameters.iter().collect();
            pairs.sort_by_key(|(name, _)| *name);
            query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
            let (all, last) = (std::mem::take(&mut event.multi_value_headers), std::mem::take(&mut event.headers));
            (headers, body, is_base64) =
                (if all.is_empty() { last } else { all }, event.body.take(), event.is_base64_encoded);
            (source, event.request_context.domain_name, event.request_context.stage) =
                (event.request_context.identity.source_ip.take(), None, None);
        }
        _ => return None,
    }
    let body = body.unwrap_or_default();
    let body = if is_base64 { BASE64.decode(body).ok()? } else { body.into_bytes() };
    let mut request = lambda_http::Request::from(event).map(|_| Body::from(body));
    let joint = if query.is_empty() { "" } else { "?" };
    *request.uri_mut() =
        format!("{}{joint}{}", utf8_percent_encode(&path, NOT_IN_PATH), utf8_percent_encode(&query, NOT_IN_QUERY))
            .parse()
            .ok()?;
    *request.headers_mut() = headers;
    request.extensions_mut().insert(Prefix(prefix));
    if let Some(peer) = source.as_deref().and_then(Peer::parse) {
        request.extensions_mut().insert(peer);
    }
    Some(request)
}

async fn to_answer(response: Response) -> Answer {
    let (parts, body) = response.into_parts();
    let bytes = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    let headers: BTreeMap<_, _> = parts
        .headers
        .iter()
        .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())))
        .collect();
    // A download in base64 has a known size, where escaping could take it past Lambda's limit.
    let is_download = headers.get("content-type").is_some_and(|kind| kind == "application/octet-stream");
    let (body, is_base64_encoded) = match std::str::from_utf8(&bytes) {
        Ok(text) if !is_download && escaped_length(text) < ANSWER_BYTES => (text.to_owned(), false),
        _ => (BASE64.encode(&bytes), true),
    };
    Answer { status_code: parts.status.as_u16(), headers, body, is_base64_encoded }
}

fn escaped_length(text: &str) -> usize {
    text.bytes().map(|byte| if byte < b' ' { 6 } else { 1 + usize::from(matches!(byte, b'"' | b'\\')) }).sum()
}
