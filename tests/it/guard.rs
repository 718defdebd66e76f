//! The outbound guard: as a pure function, and with a stub resolver in front of a listener on loopback.

use std::{
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use axum::{Router, response::Redirect, routing::post};
use hookweir_core::{config::Kind, destination::Outgoing, provider::AddressRange};
use hookweir_engine::ports::{Reply, SendError, Sender};
use hookweir_outbound::{Guard, HttpSender, Resolver};

fn guard(allowed: &str) -> Guard {
    Guard::new(AddressRange::list(allowed).unwrap(), "--allow-private")
}

#[test]
fn only_public_addresses_pass() {
    let special = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.169.254 172.31.255.255 192.0.0.8 192.168.1.1 198.19.0.1 203.0.113.9 224.0.0.1
        255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:10.0.0.1 64:ff9b::169.254.169.254 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1 fc00::1
        fd00:ec2::254 fe80::1 ff02::1";
    let public = "1.1.1.1 100.63.255.255 172.32.0.1 223.255.255.255 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::8.8.8.8 2002:808:808::";
    for (addresses, passes) in [(special, false), (public, true)] {
        addresses
            .split_whitespace()
            .for_each(|address| assert_eq!(guard("").check(address.parse().unwrap()).is_ok(), passes, "{address}"));
    }
}

#[test]
fn every_spelling_of_an_address_in_a_url_is_checked() {
    for host in [
        "127.0.0.1",
        "2130706433",
        "0x7f000001",
        "0x7f.1",
        "0177.0.0.1",
        "127.1",
        "[::1]",
        "[::ffff:7f00:1]",
        "example.com@127.0.0.1",
        "127.0.0.1.",
    ] {
        let refusal = guard("").check_literal(&format!("http://{host}/").parse::<url::Url>().unwrap()).expect_err(host);
        assert!(refusal.to_string().ends_with("allow its range with --allow-private"));
    }
}

#[test]
fn an_allowed_range_lets_only_itself_through() {
    let passes = |address: &str| guard("10.1.0.0/16").check(address.parse().unwrap()).is_ok();
    assert_eq!(["10.1.2.3", "::ffff:10.1.2.3", "10.2.0.1", "127.0.0.1"].map(passes), [true, true, false, false]);
}

struct AlwaysLoopback;

#[async_trait]
impl Resolver for AlwaysLoopback {
    async fn resolve(&self, _: &str) -> std::io::Result<Vec<IpAddr>> {
        Ok(vec![[127, 0, 0, 1].into()])
    }
}

/// Sends one request by name to a listener of its own, and returns the outcome with how many reached `/hook`.
async fn send(allowed: &str, path: &str) -> (Result<Reply, SendError>, usize) {
    let (listener, hits) = (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicUsize::new(0)));
    let (url, counter) =
        (format!("http://receiver.test:{}{path}", listener.local_addr().unwrap().port()), hits.clone());
    let app = Router::new()
        .route("/hook", post(async move || "x".repeat(counter.fetch_add(1, Ordering::SeqCst) + 1_000_000)))
        .route("/moved", post(async || Redirect::temporary("/hook")))
        .route("/stalls", post(std::future::pending::<()>));
    let server = tokio::spawn(axum::serve(listener, app).into_future());
    let request = Outgoing { method: "POST".into(), url, headers: <_>::default(), body: "{}".into() };
    let timeout = Duration::from_millis(if path == "/stalls" { 50 } else { 60_000 });
    let outcome = HttpSender::with_resolver(guard(allowed), Arc::new(AlwaysLoopback))
        .unwrap()
        .send(Kind::Http, request, timeout, 100)
        .await;
    server.abort();
    (outcome, hits.load(Ordering::SeqCst))
}

#[tokio::test]
async fn a_name_that_resolves_to_a_private_address_is_refused_unless_allowed() {
    assert!(
        matches!(send("", "/hook").await, (Err(SendError::Refused(reason)), 0) if reason.contains("--allow-private"))
    );
    assert!(
        matches!(send("127.0.0.0/8", "/hook").await, (Ok(Reply { status: 200, body, .. }), 1) if body.len() == 100)
    );
}

#[tokio::test]
async fn a_redirect_is_not_followed_and_a_stall_ends() {
    assert!(matches!(send("127.0.0.0/8", "/moved").await, (Ok(Reply { status: 307, .. }), 0)));
    assert!(matches!(send("127.0.0.0/8", "/stalls").await, (Err(SendError::NoAnswer(_)), 0)));
}
