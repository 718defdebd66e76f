//! Single AWS calls, signed by hand. An SDK client for each would add minutes to the build and weight to a cold start.

use std::{
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use aws_credential_types::Credentials;
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4::SigningParams,
};
use aws_smithy_runtime_api::client::http::{HttpConnector, SharedHttpConnector};
use aws_smithy_types::{body::SdkBody, byte_stream::ByteStream};
use bytes::Bytes;
use hookweir_core::time::Time;
use hookweir_engine::{Error, Result, ports::Clock};

use crate::Environment;

#[derive(Clone)]
pub(crate) struct Signer {
    connector: SharedHttpConnector,
    credentials: Credentials,
    region: String,
    endpoint: Option<String>,
    clock: Arc<dyn Clock>,
}

pub(crate) struct Call<'a> {
    pub(crate) service: &'a str,
    /// A name or an ARN. An ARN gives the region.
    pub(crate) resource: &'a str,
    pub(crate) path: String,
    pub(crate) headers: Vec<(&'static str, String)>,
    pub(crate) body: Bytes,
}

impl<'a> Call<'a> {
    /// In AWS's JSON protocol of that version.
    pub(crate) fn json(
        service: &'a str,
        resource: &'a str,
        version: &str,
        target: &str,
        body: &serde_json::Value,
    ) -> Call<'a> {
        let headers =
            vec![("content-type", format!("application/x-amz-json-{version}")), ("x-amz-target", target.into())];
        Call { service, resource, path: "/".into(), headers, body: body.to_string().into() }
    }
}

impl Signer {
    pub(crate) fn new(connector: SharedHttpConnector, environment: &Environment, clock: Arc<dyn Clock>) -> Signer {
        let Environment { credentials, region, endpoint, .. } = environment.clone();
        Signer { connector, credentials, region, endpoint, clock }
    }

    fn region_of<'a>(&'a self, resource: &'a str) -> &'a str {
        let is_region = |region: &&str| {
            !region.is_empty() && region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        resource.strip_prefix("arn:").and_then(|arn| arn.split(':').nth(2)).filter(is_region).unwrap_or(&self.region)
    }

    pub(crate) fn origin(&self, service: &str, resource: &str) -> String {
        let region = self.region_of(resource);
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        self.endpoint.as_deref().map_or_else(
            || format!("https://{}.{region}.{domain}", if service == "ses" { "email" } else { service }),
            |endpoint| endpoint.trim_end_matches('/').into(),
        )
    }

    pub(crate) async fn call(&self, call: Call<'_>, timeout: Duration) -> Result<http::Response<Bytes>> {
        let sent = tokio::time::timeout(timeout, self.try_call(&call))
            .await
            .map_err(|_| Error::Unavailable(format!("no answer from {} within {timeout:?}", call.service)))?;
        sent.map_err(|error| Error::unavailable(call.service, &*error))
    }

    async fn try_call(&self, call: &Call<'_>) -> Result<http::Response<Bytes>, lambda_http::Error> {
        let (url, identity) = (self.origin(call.service, call.resource) + &call.path, self.credentials.clone().into());
        let time = UNIX_EPOCH + self.clock.now().since(Time::ZERO);
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(self.region_of(call.resource))
            .name(call.service)
            .time(time);
        let headers = || call.headers.iter().map(|(name, value)| (*name, value.as_str()));
        let signable = SignableRequest::new("POST", &url, headers(), SignableBody::Bytes(&call.body))?;
        let (signature, _) =
            sign(signable, &parameters.settings(SigningSettings::default()).build()?.into())?.into_parts();
        let request = headers().fold(http::Request::post(&url), |request, (name, value)| request.header(name, value));
        let mut request = request.header("content-length", call.body.len()).body(SdkBody::from(call.body.clone()))?;
        signature.apply_to_request_http1x(&mut request);
        let (parts, body) = self.connector.call(request.try_into()?).await?.try_into_http1x()?.into_parts();
        Ok(http::Response::from_parts(parts, ByteStream::new(body).collect().await?.into_bytes()))
    }
}
