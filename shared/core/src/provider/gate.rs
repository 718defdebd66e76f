//! A route's source, compiled: its guards, its provider and its keys.

use std::{fmt, net::IpAddr, str::FromStr, sync::Arc};

use compact_str::CompactString;
use ipnet::IpNet;

use super::{Algorithm, Answer, Denial, Provider, Request, Scheme};
use crate::{
    config::{Place, Problems, Secret, Source},
    crypto::Vault,
    headers::{self, Headers},
    limits,
    text::text_type,
    time::Time,
};

/// An address, or a range in CIDR notation.
#[derive(Clone, Copy, PartialEq)]
pub struct AddressRange(pub IpNet);
text_type!(AddressRange, "an IP address or a range such as 192.0.2.0/24");

impl AddressRange {
    pub fn any_holds(ranges: &[AddressRange], address: IpAddr) -> bool {
        ranges.iter().any(|range| range.0.contains(&address.to_canonical()))
    }

    /// Reads a comma-separated list.
    pub fn list(text: &str) -> Result<Vec<AddressRange>, String> {
        text.split(',').map(str::trim).filter(|range| !range.is_empty()).map(str::parse).collect()
    }
}

impl FromStr for AddressRange {
    type Err = String;
    fn from_str(text: &str) -> Result<AddressRange, String> {
        let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        range.map(AddressRange).map_err(|_| format!("`{text}` is not an IP address or a range such as 192.0.2.0/24"))
    }
}

impl fmt::Display for AddressRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

pub struct Gate {
    pub source: Source,
    pub provider: Arc<Provider>,
    /// For each of the provider's schemes, the key of each secret that suits it.
    keys: Vec<Vec<Vec<u8>>>,
}

impl Gate {
    /// `source` must hold its secrets as text.
    pub fn new(source: Source) -> Result<Gate, String> {
        let provider = Provider::of(&source)?;
        let secrets =
            source.secrets.iter().flat_map(|all| all.iter()).map(Secret::expose).collect::<Result<Vec<_>, _>>()?;
        source.verify_token.as_ref().map(Secret::expose).transpose()?;
        let keys =
            provider.signature.iter().map(|scheme| secrets.iter().filter_map(|secret| scheme.key_of(secret)).collect());
        Ok(Gate { keys: keys.collect(), provider, source })
    }

    pub fn verifies(&self) -> bool {
        self.source.secrets.is_some()
    }

    pub fn max_body(&self) -> usize {
        self.source.max_body.or(self.provider.max_body).map_or(limits::BODY_BYTES, |size| size.0)
    }

    /// An unknown address passes no list.
    pub fn allows_address(&self, address: Option<IpAddr>) -> bool {
        self.source
            .allow_ips
            .as_ref()
            .is_none_or(|ranges| address.is_some_and(|ip| AddressRange::any_holds(ranges, ip)))
    }

    pub fn methods(&self) -> Vec<String> {
        match &self.source.methods[..] {
            [] => ["POST", "PUT", "PATCH"].map(String::from).into(),
            methods => methods.iter().map(|method| method.trim().to_uppercase()).collect(),
        }
    }

    pub fn allows_method(&self, method: &str) -> bool {
        (method == "POST" && self.source.methods.is_empty()) || self.methods().iter().any(|allowed| allowed == method)
    }

    pub fn allows_content_type(&self, headers: &Headers) -> bool {
        let matches = |allowed: &String| {
            let (allowed, found) = (headers::media_type(allowed), headers.media_type());
            allowed.strip_suffix('*').map_or(allowed == found, |family| family == "*/" || found.starts_with(family))
        };
        self.source.content_types.is_empty() || self.source.content_types.iter().any(matches)
    }

    /// The verdict on a request: an error with the reason, an answer to a handshake, or `None` for an event.
    pub fn judge(&self, request: &Request, now: Time) -> Result<Option<Answer>, String> {
        if let Some(answer) = self.unsigned_handshake(request) {
            return answer.map(Some);
        }
        self.verify(request, now, &self.keys)?;
        let Some(handshake) = self.provider.handshake else { return Ok(None) };
        let mut secrets = self.source.secrets.iter().flat_map(|all| all.iter()).filter_map(Secret::text);
        let signed_with = |secret: &&str| {
            let keys: Vec<_> =
                self.provider.signature.iter().map(|scheme| Vec::from_iter(scheme.key_of(secret))).collect();
            self.verify(request, now, &keys).is_ok()
        };
        // Finding the secret that matched costs a second verification, so only a handshake pays for it.
        handshake.signed(request, None).and_then(|_| handshake.signed(request, secrets.find(signed_with))).transpose()
    }

    pub fn is_handshake(&self, request: &Request) -> bool {
        let signed = self.provider.handshake.and_then(|handshake| handshake.signed(request, None));
        signed.or_else(|| self.unsigned_handshake(request)).is_some()
    }

    /// These come with methods and content types that events do not.
    pub fn unsigned_handshake(&self, request: &Request) -> Option<Result<Answer, String>> {
        self.provider.handshake?.unsigned(request, self.source.verify_token.as_ref().and_then(Secret::text))
    }

    fn verify(&self, request: &Request, now: Time, keys: &[Vec<Vec<u8>>]) -> Result<(), String> {
        if !self.verifies() {
            return Ok(());
        }
        let window = self.source.window.map(|span| span.0);
        let mut furthest: Option<Denial> = None;
        for (scheme, keys) in self.provider.signature.iter().zip(keys) {
            match scheme.verify(request, keys, now, window) {
                Ok(()) => return Ok(()),
                Err(Denial::Missing(_)) if furthest.is_some() => {}
                Err(denial) => furthest = furthest.max(Some(denial)),
            }
        }
        Err(self.explain(furthest.unwrap_or(Denial::NoMatch), request))
    }

    fn explain(&self, denial: Denial, request: &Request) -> String {
        match denial {
            Denial::Missing(_) | Denial::Malformed(_) => match self.provider.lookalikes(request)[..] {
                [] => denial.to_string(),
                ref others => format!("{denial}; the request looks like it came from {}", others.join(" or ")),
            },
            Denial::NoMatch if self.provider.signature.iter().any(Scheme::signs_url) => {
                format!("{denial}; this provider signs the URL, so behind a proxy check `public_url` too")
            }
            _ => denial.to_string(),
        }
    }

    fn token_schemes(&self) -> impl Iterator<Item = &Scheme> {
        self.provider.signature.iter().filter(|scheme| scheme.algorithm == Algorithm::Token)
    }

    /// The headers that may be stored. With `vault`, for a rejected request that may be verified again, signatures stay
    /// and a presented token becomes its keyed hash.
    pub fn safe_headers(&self, all: Headers, url_signature: &str, vault: Option<&Vault>) -> Headers {
        let keep = |(name, value): (CompactString, CompactString)| {
            if self.provider.proves_with(&name) {
                let vault = vault?;
                let Some(scheme) =
                    self.token_schemes().find(|s| s.header.iter().any(|h| h.eq_ignore_ascii_case(&name)))
                else {
                    return Some((name, value));
                };
                let hash = vault.keyed_hash(&scheme.decode(value.trim())?);
                return Some((name, (scheme.prefix.clone() + &scheme.encoding().encode(hash.as_bytes())).into()));
            }
            let echoes_url = !url_signature.is_empty() && value.contains(url_signature);
            (!(headers::is_credential(&name) || headers::is_transport(&name) || echoes_url)).then_some((name, value))
        };
        Headers(all.0.into_iter().filter_map(keep).collect())
    }

    /// Verifies a request that was stored through [`Gate::safe_headers`], as of the time of its arrival.
    pub fn verify_stored(&self, request: &Request, arrived: Time, vault: &Vault) -> Result<(), String> {
        let hashed = self.provider.signature.iter().zip(&self.keys).map(|(scheme, keys)| {
            let was_hashed = scheme.algorithm == Algorithm::Token && scheme.field.is_none();
            keys.iter().map(|key| if was_hashed { vault.keyed_hash(key).into_bytes() } else { key.clone() }).collect()
        });
        self.verify(request, arrived, &hashed.collect::<Vec<_>>())
    }

    pub(crate) fn check(source: &Source, place: &Place, problems: &mut Problems) {
        let Some(provider) = problems.note(&place.key("provider"), Provider::of(source)) else { return };
        for (index, fault) in provider.signature.iter().enumerate().filter_map(|(index, s)| Some((index, s.fault()?))) {
            problems.add(place.key("provider").key("signature").index(index), fault);
        }
        let mut fault = |key: &str, is_wrong: bool, message: &str| {
            if is_wrong {
                problems.add(place.key(key), message);
            }
        };
        let count = source.secrets.as_ref().map(|secrets| secrets.len());
        fault(
            "secrets",
            count == Some(0),
            "the list is empty; add a secret, or remove the key to accept unverified requests",
        );
        fault("secrets", count > Some(limits::SECRETS_PER_SOURCE), "a source takes up to 10 secrets");
        fault(
            "provider",
            count.is_some() && provider.signature.is_empty(),
            "describe the `signature` that the secrets are for",
        );
        fault(
            "allow_ips",
            source.allow_ips.as_ref().is_some_and(|all| all.is_empty()),
            "the list is empty; add an address or remove the key",
        );
        let sizes = [source.max_body, provider.max_body];
        fault("max_body", sizes.iter().flatten().any(|size| size.0 > limits::BODY_BYTES), "the most is 4MB");
        let is_base = |url: &String| {
            url::Url::parse(url).is_ok_and(|url| url.scheme().starts_with("http") && url.query().is_none())
        };
        fault("public_url", !source.public_url.iter().all(is_base), "write it like https://hooks.example.com");
        let is_method = |method: &String| method.trim().bytes().all(|byte| byte.is_ascii_alphabetic());
        fault("methods", !source.methods.iter().all(is_method), "list methods like [POST, PUT]");
        fault(
            "content_types",
            !source.content_types.iter().all(|kind| kind.contains('/')),
            "list types like [application/json, text/*]",
        );
        let no_time = provider.signature.iter().all(|scheme| scheme.timestamp.is_none());
        fault("window", source.window.is_some() && no_time, "this provider signs no timestamp; remove the key");
        for name in source.forward_headers.iter().chain(provider.forward.iter()).map(|name| name.to_lowercase()) {
            let unsafe_to_send =
                headers::is_credential(&name) || headers::is_transport(&name) || provider.proves_with(&name);
            let message = format!("`{name}` cannot be forwarded; set it in the connection's `headers` or `auth`");
            fault("forward_headers", unsafe_to_send || !headers::is_valid_name(&name), &message);
        }
        for (index, secret) in source.secrets.iter().flat_map(|all| all.iter()).enumerate() {
            let verdict = secret.text().map_or(Ok(()), |secret| provider.check_secret(secret));
            problems.note(&place.key("secrets").index(index), verdict);
        }
    }
}

impl Provider {
    /// Catches a secret that was pasted wrongly. Stray spaces are checked for every kind of secret elsewhere.
    pub(crate) fn check_secret(&self, secret: &str) -> Result<(), String> {
        let secret = secret.trim();
        if let Some(prefix) = ["v1,", "v1=", "sha256="].into_iter().find(|prefix| secret.starts_with(prefix)) {
            return Err(format!("this starts with `{prefix}`, which belongs to a signature; paste the secret alone"));
        }
        let Some(first) = self.signature.first().filter(|_| !secret.is_empty()) else { return Ok(()) };
        match self.name.as_str() {
            "basic" if !secret.contains(':') => Err("write this as USER:PASSWORD".into()),
            "bearer" if secret.starts_with("Bearer ") => Err("paste the token without `Bearer `".into()),
            "stripe" if secret.starts_with("sk_") || secret.starts_with("rk_") => {
                Err("this is an API key; paste the endpoint's signing secret, which starts with `whsec_`".into())
            }
            _ if self.signature.iter().any(|scheme| scheme.key_of(secret).is_some()) => Ok(()),
            name if first.algorithm.uses_public_key() => {
                Err(format!("{name} needs its public key here, as {}", first.key.description()))
            }
            name => Err(format!("a secret for {name} is {}", first.key.description())),
        }
    }
}
