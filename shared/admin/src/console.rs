//! The console's files, embedded at build time. A debug build reads them from `console/dist` as it runs.

use std::io::Read;

use axum::{
    http::{HeaderMap, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use flate2::{Compression, bufread::GzEncoder};
use hookweir_inbound::error;
use rust_embed::Embed;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const WITHOUT_CONSOLE: &str = "Hookweir is running, and routes webhooks as usual. This build has no web console, because \
npm was not found when it was made.\n\nTo add the console, install Node.js 20.19 or later and install Hookweir again with \
--force. The CLI and the API (api/v1/openapi.json) can do all that the console does.\n";

#[derive(Embed)]
#[folder = "../../console/dist"]
#[allow_missing = true]
struct Files;

pub(crate) async fn file(uri: Uri, request: HeaderMap) -> Response {
    let name = uri.path().trim_start_matches('/');
    let Some(file) = Files::get(if name.is_empty() { "index.html" } else { name }) else {
        return if name.is_empty() {
            WITHOUT_CONSOLE.into_response()
        } else {
            error(StatusCode::NOT_FOUND, "not_found", "there is no such file")
        };
    };
    let headers = [
        (header::CONTENT_TYPE, file.metadata.mimetype()),
        // An asset's name holds its hash.
        (header::CACHE_CONTROL, if name.is_empty() { "no-cache" } else { "public, max-age=31536000, immutable" }),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::VARY, "accept-encoding"),
    ];
    let takes_gzip = request
        .get(header::ACCEPT_ENCODING)
        .and_then(|codings| codings.to_str().ok())
        .is_some_and(|codings| codings.contains("gzip"));
    let mut packed = Vec::new();
    match takes_gzip && GzEncoder::new(&*file.data, Compression::default()).read_to_end(&mut packed).is_ok() {
        true => (headers, [(header::CONTENT_ENCODING, "gzip")], packed).into_response(),
        false => (headers, file.data.into_owned()).into_response(),
    }
}
