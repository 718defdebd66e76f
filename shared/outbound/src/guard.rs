//! Requests go only to public addresses, unless the operator allows a range. Names are checked as they resolve, so
//! the address that is checked is the address that is used.

use std::{
    error::Error,
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::{Arc, LazyLock},
    task::{Context, Poll},
};

use async_trait::async_trait;
use futures::future::BoxFuture;
use hookweir_core::provider::AddressRange;
use hyper_util::client::legacy::connect::dns::Name;
use url::{Host, Url};

/// From IANA's special-purpose address registries, with multicast. Of IPv6 only 2000::/3 is public at all.
static SPECIAL: LazyLock<Vec<AddressRange>> = LazyLock::new(|| {
    AddressRange::list(
        "0.0.0.0/8, 10.0.0.0/8, 100.64.0.0/10, 127.0.0.0/8, 169.254.0.0/16, 172.16.0.0/12, 192.0.0.0/24, 192.0.2.0/24,
         192.88.99.0/24, 192.168.0.0/16, 198.18.0.0/15, 198.51.100.0/24, 203.0.113.0/24, 224.0.0.0/3,
         ::/3, 4000::/2, 8000::/1, 2001::/23, 2001:db8::/32, 3fff::/20",
    )
    .expect("the ranges are valid")
});

#[derive(Clone, Debug, thiserror::Error)]
#[error("{address} is not a public address; to deliver there, allow its range with {option}")]
pub struct Blocked {
    address: IpAddr,
    option: &'static str,
}

#[derive(Clone, Debug)]
pub struct Guard {
    allowed: Arc<[AddressRange]>,
    /// What the operator sets to allow a range.
    option: &'static str,
}

impl Guard {
    pub fn new(allowed: Vec<AddressRange>, option: &'static str) -> Guard {
        Guard { allowed: allowed.into(), option }
    }

    pub fn check(&self, address: IpAddr) -> Result<(), Blocked> {
        let inner = carried_ipv4(address).map_or(address, IpAddr::V4);
        let passes = !AddressRange::any_holds(&SPECIAL, inner) || AddressRange::any_holds(&self.allowed, inner);
        if passes { Ok(()) } else { Err(Blocked { address, option: self.option }) }
    }

    /// An address in a URL never reaches the resolver. The URL's parser has already read its decimal and hex forms.
    pub fn check_literal(&self, url: &Url) -> Result<(), Blocked> {
        match url.host() {
            Some(Host::Ipv4(address)) => self.check(address.into()),
            Some(Host::Ipv6(address)) => self.check(address.into()),
            Some(Host::Domain(_)) | None => Ok(()),
        }
    }

    pub(crate) fn in_front_of(&self, resolver: Arc<dyn Resolver>) -> Guarded {
        Guarded { guard: self.clone(), resolver }
    }
}

/// The IPv4 address that an IPv4-mapped, NAT64 or 6to4 address leads to.
fn carried_ipv4(address: IpAddr) -> Option<Ipv4Addr> {
    let IpAddr::V6(address) = address else { return None };
    match address.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            Some(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)))
        }
        _ => None,
    }
}

#[async_trait]
pub trait Resolver: Send + Sync {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>>;
}

pub struct SystemResolver;

#[async_trait]
impl Resolver for SystemResolver {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        Ok(tokio::net::lookup_host((name, 0)).await?.map(|address| address.ip()).collect())
    }
}

#[derive(Clone)]
pub(crate) struct Guarded {
    guard: Guard,
    resolver: Arc<dyn Resolver>,
}

impl Guarded {
    /// Those of a host's addresses that pass, or the reason why the first does not.
    pub(crate) async fn addresses(
        &self,
        host: &str,
        port: u16,
    ) -> Result<Vec<SocketAddr>, Box<dyn Error + Send + Sync>> {
        let found = if let Ok(address) = host.parse() { vec![address] } else { self.resolver.resolve(host).await? };
        let passing = found.iter().filter(|address| self.guard.check(**address).is_ok());
        let passing: Vec<_> = passing.map(|address| SocketAddr::new(*address, port)).collect();
        if passing.is_empty() {
            found.iter().try_for_each(|address| self.guard.check(*address))?;
        }
        Ok(passing)
    }
}

impl tower::Service<Name> for Guarded {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = Box<dyn Error + Send + Sync>;
    type Future = BoxFuture<'static, Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let own = self.clone();
        Box::pin(async move { own.addresses(name.as_str(), 0).await.map(Vec::into_iter) })
    }
}
