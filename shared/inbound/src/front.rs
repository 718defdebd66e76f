//! Who a request came from, and the URL by which it came.

use std::net::{IpAddr, SocketAddr};

use axum::http::{header, request::Parts};
use hookweir_core::provider::AddressRange;

/// The TCP peer, as a request extension.
#[derive(Clone, Copy)]
pub struct Peer(pub IpAddr);

/// What stood before the path that the routers see, such as a gateway's stage, as a request extension.
#[derive(Clone)]
pub struct Prefix(pub String);

#[derive(Clone, Default)]
pub struct Front {
    /// Otherwise it is taken from each request.
    pub public_url: Option<String>,
    /// Peers whose `X-Forwarded-For` and `X-Forwarded-Proto` are believed.
    pub trusted_proxies: Vec<AddressRange>,
    /// Requests come through a gateway that ends TLS.
    pub is_https: bool,
}

impl Peer {
    /// Gateways and proxies write an address with or without its port.
    pub fn parse(text: &str) -> Option<Peer> {
        text.trim().parse().or_else(|_| text.trim().parse::<SocketAddr>().map(|address| address.ip())).ok().map(Peer)
    }
}

impl Front {
    fn trusts(&self, address: IpAddr) -> bool {
        AddressRange::any_holds(&self.trusted_proxies, address)
    }

    /// The nearest address that is not a trusted proxy. Entries further left are the caller's own claims.
    pub fn client(&self, request: &Parts) -> Option<IpAddr> {
        let mut client = request.extensions.get::<Peer>()?.0;
        let forwarded = request
            .headers
            .get_all("x-forwarded-for")
            .iter()
            .rev()
            .flat_map(|value| value.to_str().unwrap_or_default().rsplit(','));
        for entry in forwarded {
            if !self.trusts(client) {
                break;
            }
            client = Peer::parse(entry)?.0;
        }
        Some(client)
    }

    /// Without a final slash.
    pub fn base_url(&self, request: &Parts) -> String {
        if let Some(url) = &self.public_url {
            return url.trim_end_matches('/').into();
        }
        let header = |name| request.headers.get(name).and_then(|value| value.to_str().ok());
        let via_proxy = request.extensions.get::<Peer>().is_some_and(|peer| self.trusts(peer.0));
        let is_https = self.is_https || (via_proxy && header("x-forwarded-proto") == Some("https"));
        let is_host = |host: &&str| {
            host.len() <= 260 && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-:[]_".contains(&byte))
        };
        let prefix = request.extensions.get::<Prefix>().map_or("", |prefix| &prefix.0);
        [
            if is_https { "https://" } else { "http://" },
            header(header::HOST.as_str()).filter(is_host).unwrap_or("localhost"),
            prefix,
        ]
        .concat()
    }
}
