"""Who may send, how often, how much and how slowly."""

import socket
from contextlib import closing
from http.client import HTTPResponse
from urllib.parse import urlsplit

import pytest

from harness.client import LOOPBACK
from harness.inbound_route import Route, error_of
from harness.local import Local
from harness.signatures import JSON, SECRET

ELSEWHERE = "192.0.2.0/24"


@pytest.fixture
def route(deployment, receiver, name):
    return Route(deployment, receiver, name)


@pytest.fixture
def local_route(local, receiver, name):
    return Route(local, receiver, name)


def open_request(route, headers: str, body: bytes = b"") -> socket.socket:
    """Sends a request's head and `body`, and nothing more."""
    url = urlsplit(route.url)
    connection = socket.create_connection((LOOPBACK, url.port), timeout=60)
    connection.sendall(f"POST {url.path} HTTP/1.1\r\nHost: x\r\n{headers}\r\n\r\n".encode() + body)
    return connection


def status_of(connection: socket.socket) -> int:
    with connection, closing(HTTPResponse(connection)) as reply:
        reply.begin()
        return reply.status


def test_the_allowlist_goes_by_the_peer_and_not_by_what_it_claims(route):
    route.apply({"allow_ips": [ELSEWHERE]})
    assert error_of(route.post({}, {"X-Forwarded-For": "192.0.2.1"})) == (403, "ip_not_allowed")
    assert "allow_ips" in route.events("rejected", 1)[0]["reason"]

    route.apply({"allow_ips": [ELSEWHERE, LOOPBACK]})
    route.outcome(route.post({}))


def test_a_client_over_its_rate_is_told_when_to_return(route):
    route.apply({"rate_limit": "1/h"}, branches=[])

    # On AWS each warm instance counts for itself, so the first refusal may come later.
    answers = (route.post({}) for _ in range(50))
    assert next(answers).status == 200
    refused = next(answer for answer in answers if answer.status != 200)

    assert error_of(refused) == (429, "rate_limited")
    assert 3000 < int(refused.headers["Retry-After"]) <= 3600


def test_address_rate_and_size_are_judged_in_that_order_without_the_body(local_route):
    def status():
        return status_of(open_request(local_route, "Content-Length: 2000"))

    source = {"secrets": [SECRET], "rate_limit": "1/h", "max_body": "1KB"}
    local_route.apply(source | {"allow_ips": [ELSEWHERE]})
    assert [status(), status()] == [403, 403]
    local_route.apply(source)
    assert [status(), status()] == [413, 429]


def test_methods_and_content_types_can_be_set(route):
    def send(method, headers=JSON):
        return route.deployment.fetch(method, route.url, b"{}" * (method != "GET"), headers)

    route.apply(branches=[])
    assert [send(method).status for method in ("PUT", "PATCH", "GET")] == [200, 200, 405]

    route.apply({"methods": ["PUT", "GET"], "content_types": ["application/json", "text/*"]})
    # An instance on AWS learns of a stricter rule beside its next acknowledgement.
    send("POST")
    assert error_of(send("POST")) == (405, "method_not_allowed")
    assert send("POST").headers["Allow"] == "PUT, GET"
    assert route.outcome(send("GET"))["method"] == "GET"
    assert send("PUT", {"Content-Type": "Text/CSV; charset=utf-8"}).status == 200
    assert error_of(send("PUT", {"Content-Type": "image/png"})) == (415, "unsupported_media_type")


def test_a_local_server_believes_only_its_trusted_proxies(tmp_path, receiver, name):
    flags = ["--trusted-proxy", LOOPBACK, "--trusted-proxy", "203.0.113.0/24"]
    with closing(Local(tmp_path, *flags)) as server:
        route = Route(server, receiver, name).apply({"allow_ips": [ELSEWHERE], "rate_limit": "1/h"})
        expected = {
            "192.0.2.1": 200,
            "198.51.100.1, 192.0.2.2:4711, 203.0.113.9": 200,
            "192.0.2.9, 192.0.2.1": 429,
            "192.0.2.3, 198.51.100.1": 403,
            "192.0.2.3, nonsense": 403,
        }
        found = {chain: route.post({}, {"X-Forwarded-For": chain}).status for chain in expected}
        assert found == expected
        assert route.post({}).status == 403
        secure = route.post({}, {"X-Forwarded-For": "192.0.2.4", "X-Forwarded-Proto": "https"})
        assert secure.json()["status_url"].startswith("https://")


def test_a_stalled_sender_times_out_and_holds_up_nobody(local_route):
    route = local_route.apply()
    stalled = open_request(route, "Content-Length: 100", b"half")
    cut_short = open_request(route, "Content-Length: 100", b"half")
    cut_short.close()

    route.outcome(route.post(b"whole"))

    assert status_of(stalled) == 408
    assert len(route.events("rejected", 2)) == 2
    assert [request.body for request in route.arrived()] == [b"whole"]
