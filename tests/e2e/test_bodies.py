"""Every kind of body is stored and forwarded byte for byte, and rules read those that they can."""

import base64
import gzip
import random
import secrets
from contextlib import closing

import pytest

from harness.inbound_route import Route, apply_routes, equals, error_of, event_id
from harness.receiver import Receiver
from harness.signatures import FORM, JSON, SECRET, github

MEGABYTE = 1 << 20
BINARY = bytes(range(256))
MULTIPART = (
    b'--edge\r\nContent-Disposition: form-data; name="kind"\r\n\r\norder\r\n'
    b'--edge\r\nContent-Disposition: form-data; name="scan"; filename="a.png"\r\n'
    b"Content-Type: image/png\r\n\r\n" + BINARY + b"\r\n--edge--\r\n"
)
XML = (
    b'<?xml version="1.0"?>\r\n'
    b'<s:order xmlns:s="urn:shop" id="7">'
    b"<item>a &amp; b</item><item><![CDATA[<c>]]></item></s:order>"
)
# Not application/json: the gateway takes that for text, and damages bytes that are not UTF-8.
GZIP = {"Content-Type": "application/cloudevents+json", "Content-Encoding": "gzip"}

# Kind: headers, body, and what rules see as `_body`.
READABLE = {
    "object": (JSON, b'{"a": {"b": [1]}}', {"a": {"b": [1]}}),
    "list": ({"Content-Type": "application/vnd.api+json"}, b"[1, 2]", [1, 2]),
    "number": (JSON, b"42", 42),
    "form": (FORM, b"a=1+%C3%A9&t=x&t=y", {"a": "1 é", "t": ["x", "y"]}),
    "multipart": (
        {"Content-Type": "multipart/form-data; boundary=edge"},
        MULTIPART,
        {"kind": "order", "scan": {"filename": "a.png", "content_type": "image/png", "size": 256}},
    ),
    "xml": ({"Content-Type": "text/xml"}, XML, {"order": {"@id": "7", "item": ["a & b", "<c>"]}}),
    "text": ({"Content-Type": "text/plain"}, "[ok] déjà\r\n".encode(), "[ok] déjà\r\n"),
    "gzip": (GZIP, gzip.compress(b'{"a": 1}'), {"a": 1}),
}
UNREADABLE = {
    "binary": ({"Content-Type": "application/octet-stream"}, BINARY),
    "latin-1": ({"Content-Type": "application/x-thing; charset=latin1"}, b"d\xe9j\xe0"),
    "damaged-gzip": (GZIP, b"not gzip"),
    "xml-entity": ({"Content-Type": "text/xml"}, b'<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>'),
}


@pytest.fixture(scope="module")
def route(deployment):
    """Sends each body twice: as it came, and as rules see it."""
    with closing(Receiver()) as receiver:
        route = Route(deployment, receiver, f"t{secrets.token_hex(5)}")
        seen = {"url": receiver.url("/seen"), "transform": {"base": "none", "map": {"v": "_body"}}}
        source = {"provider": "github", "secrets": [SECRET]}
        yield route.apply(source, branch={"to": [route.name, seen]})


def assert_kept_and_forwarded(route, event, headers, body):
    sent = route.arrived()[-1]
    assert sent.body == body
    assert {name: sent.headers[name] for name in headers} == headers
    assert route.deployment.api("GET", f"/events/{event['id']}/body").body == body


@pytest.mark.parametrize("kind", READABLE)
def test_a_readable_body_goes_out_whole_and_can_be_mapped(route, kind):
    headers, body, seen = READABLE[kind]

    event = route.outcome(route.post(body, headers | github(body)))

    assert_kept_and_forwarded(route, event, headers, body)
    mapped = route.receiver.requests("/seen")[-1]
    assert mapped.json() == {"v": seen}
    assert mapped.headers.get_content_type() == "application/json"
    assert "Content-Encoding" not in mapped.headers


@pytest.mark.parametrize("kind", UNREADABLE)
def test_an_unreadable_body_goes_out_whole_and_fails_only_its_transform(route, kind):
    headers, body = UNREADABLE[kind]

    event = route.outcome(route.post(body, headers | github(body)), "failed")

    assert_kept_and_forwarded(route, event, headers, body)
    assert [delivery["status"] for delivery in event["deliveries"]] == ["delivered", "failed"]
    assert event["deliveries"][1]["reason"]


def test_json_nested_far_past_the_limit_can_still_be_copied(route):
    body = b"[" * 100_000 + b"]" * 100_000

    event = route.outcome(route.post(body, JSON | github(body)))

    assert_kept_and_forwarded(route, event, JSON, body)
    assert route.receiver.requests("/seen")[-1].body == b'{"v":%b}' % body


def test_a_binary_body_can_be_viewed_and_is_downloaded_as_nothing_a_browser_runs(route):
    body = b"<html>" + BINARY
    headers = {"Content-Type": "application/xhtml+xml"} | github(body)
    event = route.outcome(route.post(body, headers), "failed")

    download = route.deployment.api("GET", f"/events/{event['id']}/body")

    assert base64.b64decode(event["body_base64"]) == download.body == body
    assert download.headers["Content-Type"] == "application/octet-stream"


def test_filters_reach_into_multipart_and_xml(deployment, receiver, name):
    when = {
        "multipart": [equals("kind", "order"), equals("scan.size", 256)],
        "xml": [equals("order.@id", 7), equals("order.item.*", "<c>")],
    }
    settings = {kind: {"branch": {"when": conditions}} for kind, conditions in when.items()}
    for kind, route in apply_routes(deployment, receiver, name, settings).items():
        headers, body, _ = READABLE[kind]
        route.outcome(route.post(body, headers))
        route.outcome(route.post(body.replace(b"order", b"other"), headers), "filtered")
        assert len(route.arrived()) == 1


@pytest.mark.parametrize(("provider", "limit"), [("generic", 4 * MEGABYTE), ("slack", MEGABYTE)])
def test_the_largest_body_arrives_whole(deployment, receiver, name, provider, limit):
    route = Route(deployment, receiver, name).apply({"provider": provider})
    body = random.Random(0).randbytes(limit)

    assert error_of(route.post(body + b"x")) == (413, "payload_too_large")
    assert error_of(route.post(gzip.compress(bytes(limit + 1)), GZIP)) == (413, "payload_too_large")
    answer = route.post(body)

    assert route.arrived(1)[0].body == body
    route.outcome(answer)
    assert deployment.api("GET", f"/events/{event_id(answer)}/body").body == body


def test_a_chunked_body_has_the_same_limit(local, receiver, name):
    route = Route(local, receiver, name).apply()
    chunks = b"%x\r\n%b\r\n" % (MEGABYTE, b"x" * MEGABYTE) * 4
    headers = {"Transfer-Encoding": "chunked"}

    assert route.post(chunks + b"1\r\nx\r\n0\r\n\r\n", headers).status == 413
    route.outcome(route.post(chunks + b"0\r\n\r\n", headers))

    assert [request.body for request in route.arrived()] == [b"x" * 4 * MEGABYTE]
