"""The flow log says why a request was refused, keeps a bounded sample, and can recover it."""

import base64
import json
import re
import time

import pytest

from harness.inbound_route import Route, event_id
from harness.signatures import JSON, SECRET, github, stripe
from harness.wait import wait_until

BODY = b'{"id": "evt_1"}'


@pytest.fixture
def route(deployment, receiver, name):
    return Route(deployment, receiver, name)


def recover(route, *flags):
    report = json.loads(
        route.deployment.cli("routes", "recover", route.name, "--json", *flags).stdout
    )
    return report["recovered"], report["still_rejected"]


def test_the_flow_log_gets_the_cause_and_the_sender_does_not(route):
    route.apply({"provider": "stripe", "secrets": [SECRET]})
    causes = {
        "stripe-signature is missing$": {},
        r"timestamp is 4\d\d seconds old": stripe(BODY, age=400),
        "no secret matches": stripe(BODY, "wrong"),
        "looks like it came from github": github(BODY),
        "no signature in the provider's form": {"Stripe-Signature": "nonsense"},
    }

    answers = [route.post(BODY, headers) for headers in causes.values()]

    assert len({(answer.status, answer.body) for answer in answers}) == 1
    reasons = [event["reason"] for event in route.events("rejected", len(causes))]
    assert [cause for cause in causes if not any(re.search(cause, r) for r in reasons)] == []


def basic(_, secret):
    return {"Authorization": f"Basic {base64.b64encode(secret.encode()).decode()}"}


@pytest.mark.parametrize(
    ("provider", "sign"),
    [
        ("github", github),
        ("generic", lambda _, secret: {"X-Webhook-Secret": secret}),
        ("basic", basic),
    ],
    ids=["github", "generic", "basic"],
)
def test_mending_the_secret_recovers_the_genuine_requests_once(route, provider, sign):
    route.apply({"provider": provider, "secrets": ["user:mistyped"]})
    assert route.post(BODY, JSON | sign(BODY, "user:right")).status == 401
    assert route.post(b"forged", sign(b"forged", "user:guess")).status == 401
    rejected = next(event for event in route.events("rejected", 2) if event["size"] == len(BODY))
    assert route.deployment.api("POST", f"/events/{rejected['id']}/replay", {}).status == 409

    route.apply({"provider": provider, "secrets": ["user:right"]})

    assert [recover(route, "--dry-run"), recover(route), recover(route)] == [(1, 1), (1, 1), (0, 1)]
    [event] = route.events("delivered", 1)
    assert (event["parent"], event["verified"]) == (rejected["id"], True)
    assert [request.body for request in route.arrived()] == [BODY]


def test_recovery_judges_a_timestamp_as_of_arrival_and_skips_what_came_again(route):
    source, retried = {"provider": "stripe", "window": "1m"}, b'{"id": "evt_2"}'
    route.apply(source | {"secrets": ["whsec_mistyped"]})
    sent = time.time()
    route.post(BODY, stripe(BODY, age=55))
    route.post(retried, stripe(retried))
    route.post(b"stale", stripe(b"stale", age=600))
    route.events("rejected", 3)
    route.apply(source | {"secrets": [SECRET]})
    route.outcome(route.post(retried, stripe(retried)))
    wait_until(lambda: time.time() > sent + 7, "the first request's window to close")

    assert recover(route) == (2, 1)

    route.events("duplicate", 1)
    assert [request.body for request in route.arrived(2)] == [retried, BODY]


def test_strangers_are_all_counted_and_only_sampled(own_local, receiver, name):
    route = Route(own_local, receiver, name).apply({"secrets": [SECRET]})
    large = bytes(4 << 20)

    for _ in range(60):
        assert own_local.post(route.url[:-1], b"from a stranger").status == 404
    for _ in range(12):
        assert route.post(large).status == 401
    own_local.wait_for(event_id(route.post({}, {"X-NT-Secret": SECRET})), "delivered")

    sizes = [event["size"] for event in route.events("rejected")]
    assert (sizes.count(0), sizes.count(len(large)), len(sizes)) == (20, 7, 27)
    refused = own_local.api("GET", "/status").json()["refused"]
    assert refused == {"invalid_url_signature": 60, "invalid_signature": 12}
