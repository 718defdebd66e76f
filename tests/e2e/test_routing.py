"""A signed webhook goes in, and the right body arrives at its destination."""

import json
import re
import time
from email.utils import formatdate

import pytest

from harness import signatures
from harness.inbound_route import Route, equals, error_of, event_id
from harness.server import Reply
from harness.signatures import JSON, SECRET

BODY = b'{ "id": "evt_1", "type": "order.paid", "action": "opened", "total": 1.10 }\n'


@pytest.fixture
def route(deployment, receiver, name):
    return Route(deployment, receiver, name)


@pytest.mark.parametrize(
    ("provider", "sign", "event_type"),
    [
        ("stripe", signatures.stripe, "order.paid"),
        ("shopify", signatures.shopify, "orders/create"),
        ("github", signatures.github, "issues.opened"),
        ("generic", lambda _, secret: {"X-NT-Secret": secret}, "order.paid"),
        ("generic", lambda _, secret: {"X-Webhook-Secret": secret}, "order.paid"),
    ],
    ids=["stripe", "shopify", "github", "nt-secret", "webhook-secret"],
)
def test_a_signed_request_is_delivered_and_a_forged_one_is_rejected(
    route, provider, sign, event_type
):
    route.apply({"provider": provider, "secrets": ["an-older-secret", SECRET]})

    assert error_of(route.post(BODY, JSON | sign(BODY, "wrong"))) == (401, "invalid_signature")
    event = route.outcome(route.post(BODY, JSON | sign(BODY, SECRET)))

    assert (event["type"], event["verified"], event["body"]) == (event_type, True, BODY.decode())
    assert [request.body for request in route.arrived()] == [BODY]
    [rejected] = route.events("rejected", 1)
    assert "no secret matches" in rejected["reason"]


def test_the_receipt_leads_to_the_outcome_without_a_token(route):
    route.apply(branch={"when": [equals("type", "order.paid")]})

    receipt = route.post({"type": "order.made"}).json()

    assert receipt.keys() == {"id", "status", "status_url"}
    assert receipt["status"] == "queued"
    event = route.deployment.wait_for(receipt["id"], "filtered")
    assert (event["verified"], event["deliveries"], route.arrived()) == (False, [], [])
    assert route.deployment.fetch("GET", receipt["status_url"]).json()["status"] == "filtered"
    assert route.deployment.fetch("GET", receipt["status_url"][:-1] + "x").status == 404


def test_a_wrong_url_reads_like_an_unknown_route_and_is_shown_as_rejected(route):
    route.apply()
    assert re.search("/in/[0-9a-f]+/[0-9a-f]{64}$", route.url)

    wrong = route.deployment.post(route.url[:-64] + "0" * 64, BODY)
    unknown = route.deployment.post(f"/in/{'1' * 14}/{route.url[-64:]}", BODY)

    assert error_of(wrong) == (404, "invalid_url_signature")
    assert (unknown.status, unknown.body) == (wrong.status, wrong.body)
    [rejected] = route.events("rejected", 1)
    assert "URL" in rejected["reason"]


def test_a_route_without_branches_stores_its_events(route):
    route.apply(branches=[])
    assert route.outcome(route.post(BODY, JSON), "filtered")["body"] == BODY.decode()


def test_a_destination_that_recovers_gets_the_same_delivery_and_delays_no_other(route, receiver):
    receiver.script(route.path, Reply(500, body=b"out of order"), Reply(hang_up=True), 200)
    route.apply(branch={"to": [route.name, receiver.url("/steady")]})

    shaky, steady = route.outcome(route.post(BODY, JSON))["deliveries"]

    assert [attempt.get("status") for attempt in shaky["attempts"]] == [500, None, 200]
    assert shaky["attempts"][0]["reply"] == "out of order"
    assert shaky["attempts"][1]["error"]
    assert all({"at", "duration_ms"} <= attempt.keys() for attempt in shaky["attempts"])
    sent = [(request.headers["webhook-id"], request.body) for request in route.arrived()]
    assert sent == [(shaky["webhook_id"], BODY)] * 3
    [once] = receiver.requests("/steady")
    assert once.headers["webhook-id"] == steady["webhook_id"] != shaky["webhook_id"]
    assert once.at < route.arrived()[-1].at


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after_wins_over_a_shorter_backoff(route, receiver, form):
    route.apply()
    began = time.monotonic()
    asked = "2" if form == "seconds" else formatdate(time.time() + 3, usegmt=True)
    receiver.script(route.path, Reply(429, {"Retry-After": asked}), 200)

    route.outcome(route.post(BODY))

    first, second = route.arrived()
    assert second.at - (first.at if form == "seconds" else began) > 1.95


def test_a_delivery_fails_after_five_attempts(route, receiver):
    receiver.script(route.path, 403)
    route.apply(connection={"retry": {"delays": ["50ms"]}})

    [delivery] = route.outcome(route.post(BODY), "failed")["deliveries"]

    assert [attempt["status"] for attempt in delivery["attempts"]] == [403] * 5
    assert len(route.arrived()) == 5


def test_only_safe_headers_are_forwarded_or_stored(route, receiver):
    route.apply({"provider": "github", "secrets": [SECRET], "forward_headers": ["X-Tenant"]})
    private = {"Authorization": "Bearer private", "Cookie": "a=private", "X-Api-Key": "private"}
    signed = signatures.github(BODY, delivery="d-1")
    headers = JSON | signed | private | {"X-Tenant": "7", "X-Other": "1"}

    event = route.outcome(route.deployment.post(f"{route.url}?token=private&a=1", BODY, headers))

    [sent] = route.arrived()
    kept = ("Content-Type", "X-GitHub-Event", "X-GitHub-Delivery", "X-Tenant")
    assert [sent.headers[name] for name in kept] == [headers[name] for name in kept]
    assert not [n for n in (*private, "X-Other", "X-Hub-Signature-256") if n in sent.headers]
    assert receiver.url(sent.target) == f"http://{sent.headers['Host']}{route.path}"
    assert (event["query"], event["headers"]["x-other"]) == ("a=1", "1")
    assert "private" not in json.dumps(event)
    assert signed["X-Hub-Signature-256"] not in json.dumps(event)


def test_an_inactive_route_keeps_its_events_until_it_is_active(route):
    answer = route.apply(status="inactive").post(BODY)
    assert answer.json()["status"] == "paused"
    route.outcome(answer, "paused")
    assert route.arrived() == []

    route.apply(status="active")

    route.outcome(answer)
    assert [request.body for request in route.arrived()] == [BODY]


def test_a_deleted_route_takes_nothing_and_comes_back_at_its_url(route):
    deployment = route.apply().deployment

    deployment.cli("routes", "delete", route.name, "--yes")
    deployment.settle()
    assert error_of(route.post(b"while deleted")) == (404, "invalid_url_signature")
    assert route.name not in deployment.cli("routes", "list").stdout

    deployment.cli("routes", "restore", route.name)
    deployment.settle()
    route.outcome(route.post(BODY))
    assert [request.body for request in route.arrived()] == [BODY]


def test_applying_the_same_file_twice_changes_nothing(route, receiver):
    settings = {"source": {"secrets": [SECRET]}, "branch": {"to": [route.name, receiver.url()]}}
    before = route.apply(**settings).view(), route.deployment.items("/config/versions")
    assert (route.apply(**settings).view(), route.deployment.items("/config/versions")) == before


def test_a_renamed_route_keeps_its_url_and_its_events(route, receiver):
    before = route.apply().view()
    first = route.outcome(route.post(BODY))

    renamed = Route(route.deployment, receiver, f"{route.name}-new").apply(renamed_from=route.name)

    assert (renamed.view()["id"], renamed.url) == (before["id"], route.url)
    second = route.outcome(route.post(BODY))
    assert [event["id"] for event in renamed.events()] == [first["id"], second["id"]]
    assert route.deployment.api("GET", f"/routes/{route.name}").status == 404


def test_a_route_that_delivers_to_its_own_url_does_not_feed_itself(route):
    route.apply()
    route.apply(connection={"url": route.url, "retry": {"attempts": 1}})

    first = event_id(route.post(BODY))

    [delivery] = route.deployment.wait_for(first, "failed")["deliveries"]
    assert delivery["attempts"][0]["status"] == 409
