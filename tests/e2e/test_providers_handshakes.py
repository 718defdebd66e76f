"""Handshakes are answered at ingest, on a paused route too, and never become events."""

import json
import secrets
from contextlib import closing
from urllib.parse import quote

import pytest

from harness import signatures
from harness.doors import GATEWAYS, Door
from harness.inbound_route import apply_routes
from harness.receiver import Receiver
from harness.signatures import FORM, JSON, SECRET, mac_base64, mac_hex

GRAPH_TOKEN = "Validation: Testing client application reachability Request-Id: 25a3-4f"
MARKUP = "<script>alert(1)</script>"


def signed(payload, sign):
    body = json.dumps(payload).encode()
    return "POST", "", body, JSON | sign(body)


def slack(token, secret=SECRET):
    payload = {"type": "url_verification", "challenge": token}
    return signed(payload, lambda body: signatures.slack(body, secret))


def zoom(token, secret=SECRET):
    payload = {"event": "endpoint.url_validation", "payload": {"plainToken": token}}
    return signed(payload, lambda body: signatures.zoom(body, secret))


def twitch(token, secret=SECRET):
    kind = "webhook_callback_verification"
    return signed({"challenge": token}, lambda body: signatures.twitch(body, secret, kind))


def meta(token, secret="agreed"):
    query = f"?hub.mode=subscribe&hub.verify_token={secret}&hub.challenge={quote(token)}"
    return "GET", query, b"", {}


def empty_batch(header):
    return lambda _: signed({"events": []}, lambda body: {header: mac_base64(body)})


# Preset: the request for a challenge, a challenge, and the answer to it.
HANDSHAKES = {
    "slack": (slack, "abc", "abc"),
    "meta": (meta, "1158201444", "1158201444"),
    "whatsapp": (meta, "1158201444", "1158201444"),
    "zoom": (zoom, "q-_8", f'{{"plainToken":"q-_8","encryptedToken":"{mac_hex(b"q-_8")}"}}'),
    "twitch": (twitch, "abc", "abc"),
    "dropbox": (lambda token: ("GET", f"?challenge={quote(token)}", b"", {}), "abc", "abc"),
    "microsoft_graph": (
        lambda token: ("POST", f"?validationToken={quote(token)}", b"", {}),
        GRAPH_TOKEN,
        GRAPH_TOKEN,
    ),
    "okta": (
        lambda token: ("GET", "", b"", {"X-Okta-Verification-Challenge": token}),
        "abc",
        '{"verification":"abc"}',
    ),
    "woocommerce": (lambda _: ("POST", "", b"webhook_id=12", FORM), None, ""),
    "xero": (empty_batch("x-xero-signature"), None, ""),
    "line": (empty_batch("X-Line-Signature"), None, ""),
    "intercom": (lambda _: ("HEAD", "", b"", {}), None, ""),
}


@pytest.fixture(scope="module", params=["local", *(f"aws-{gateway}" for gateway in GATEWAYS)])
def door(request):
    kind, _, gateway = request.param.partition("-")
    return Door(request.getfixturevalue(kind), gateway)


@pytest.fixture(scope="module")
def routes(door):
    sources = {preset: {"provider": preset, "secrets": [SECRET]} for preset in HANDSHAKES}
    for preset in ("meta", "whatsapp"):
        sources[preset]["verify_token"] = "agreed"
    sources["zoom-unverified"] = {"provider": "zoom"}
    settings = {key: {"source": source, "status": "inactive"} for key, source in sources.items()}
    with closing(Receiver()) as receiver:
        yield apply_routes(door.deployment, receiver, f"t{secrets.token_hex(5)}", settings)


@pytest.fixture
def greet(door, routes):
    def greet(key, request):
        method, query, body, headers = request
        return door.send(routes[key].url + query, body, headers, method)

    return greet


@pytest.mark.parametrize("preset", HANDSHAKES)
def test_a_paused_route_answers_its_providers_handshake(greet, preset):
    request, token, expected = HANDSHAKES[preset]

    answer = greet(preset, request(token))

    assert (answer.status, answer.body.decode()) == (200, expected)
    kind = "application/json" if expected.startswith("{") else "text/plain"
    assert answer.headers.get_content_type() == kind
    assert answer.headers["X-Content-Type-Options"] == "nosniff"


def test_a_handshake_is_not_stored(greet, routes):
    assert greet("slack", slack("abc")).status == 200
    assert greet("slack", ("POST", "", b"ssl_check=1&token=abc", FORM)).status == 200

    later = routes["slack"].outcome(greet("slack", signed({}, signatures.slack)), "paused")

    kept = [event["id"] for event in routes["slack"].events() if event["status"] != "rejected"]
    assert kept == [later["id"]]


def test_no_handshake_reflects_markup(greet):
    for preset, (request, token, _) in HANDSHAKES.items():
        if token:
            answer = greet(preset, request(MARKUP))
            assert (preset, answer.status, b"script" in answer.body) == (preset, 401, False)


def test_a_handshake_that_can_prove_itself_must(greet):
    for preset in ("slack", "meta", "zoom", "twitch"):
        assert greet(preset, HANDSHAKES[preset][0]("abc", "wrong")).status == 401


def test_zooms_answer_cannot_be_made_to_sign_an_event(greet):
    assert greet("zoom", zoom("v0:1700000000:{}")).status == 401
    assert greet("zoom-unverified", zoom("abc")).status == 401


def test_an_account_over_its_quota_and_rate_still_answers(door, name):
    deployment = door.deployment
    deployment.cli("plans", "set", name, "--quota", "1", "--rate", "1/h")
    deployment.cli("accounts", "create", name, "--plan", name)
    deployment.settle()
    config = {"routes": {"slack": {"source": {"provider": "slack", "secrets": [SECRET]}}}}
    deployment.apply(json.dumps(config), "--account", name)
    shown = deployment.cli("routes", "show", "slack", "--json", "--account", name)
    url = deployment.loopback(json.loads(shown.stdout)["url"])

    def send(request):
        return door.send(url, *request[2:])

    assert any(send(signed({}, signatures.slack)).status == 429 for _ in range(50))
    assert send(slack("abc")).body == b"abc"
