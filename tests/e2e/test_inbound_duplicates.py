"""A provider's repeats are delivered once, and a batch becomes one event for each item."""

import json

import pytest

from harness import signatures
from harness.inbound_route import Route, equals, event_id
from harness.signatures import JSON, SECRET, github, mac_base64

GITHUB = {"provider": "github", "secrets": [SECRET]}


@pytest.fixture
def route(deployment, receiver, name):
    return Route(deployment, receiver, name)


def test_a_repeat_is_linked_to_the_first_and_counts_only_on_its_own_route(route, receiver):
    source, body = {"provider": "stripe", "secrets": [SECRET]}, b'{"id":"evt_1"}'
    route.apply(source)
    other = Route(route.deployment, receiver, f"{route.name}-other").apply(source)

    first = route.outcome(route.post(body, signatures.stripe(body, age=5)))
    repeat = route.outcome(route.post(body, signatures.stripe(body)), "duplicate")
    other.outcome(other.post(body, signatures.stripe(body)))

    assert repeat["link"] == first["id"]
    assert len(route.arrived()) == 1


def test_resend_restarts_only_the_deliveries_that_failed(route, receiver):
    receiver.script(route.path, 500, 200)
    to = [route.name, receiver.url("/steady")]
    route.apply(GITHUB, branch={"to": to}, connection={"retry": {"attempts": 1}})
    headers = github(b"{}")
    first = route.post(b"{}", headers)
    route.outcome(first, "failed")

    repeat = route.outcome(route.post(b"{}", headers), "duplicate")

    assert "restarted" in repeat["reason"]
    route.outcome(first)
    failed, resent = route.arrived()
    assert failed.headers["webhook-id"] == resent.headers["webhook-id"]
    assert len(receiver.requests("/steady")) == 1


def test_a_user_can_name_the_key(route):
    route.apply({"dedupe": ["order.id", "state"]})
    route.outcome(route.post({"order": {"id": 1}, "state": "paid", "try": 1}))
    route.outcome(route.post({"order": {"id": 1}, "state": "paid", "try": 2}), "duplicate")
    route.outcome(route.post({"order": {"id": 1}, "state": "sent"}))
    for _ in range(2):
        route.outcome(route.post({"state": "without an order"}))
    assert len(route.arrived()) == 4


def test_dedupe_can_be_switched_off(route):
    route.apply(GITHUB | {"dedupe": False})
    for _ in range(2):
        route.outcome(route.post(b"{}", github(b"{}", delivery="same")))
    assert len(route.arrived()) == 2


def test_woocommerce_events_that_share_a_delivery_id_are_all_delivered(route):
    # WooCommerce decodes HTML entities in its secret before it signs.
    route.apply({"provider": "woocommerce", "secrets": ["salt&amp;pepper"]})
    for body in (b'{"id":1}', b'{"id":2}'):
        signature = mac_base64(body, "salt&pepper")
        headers = {"X-WC-Webhook-Signature": signature, "X-WC-Webhook-Delivery-ID": "same"}
        route.outcome(route.post(body, JSON | headers))
    assert len(route.arrived()) == 2


def adyen_item(n):
    return {"NotificationRequestItem": {"pspReference": "P1", "eventCode": f"type{n}"}}


def hubspot_item(n):
    shared = {"eventId": 1, "subscriptionId": 2, "portalId": 3, "occurredAt": 4}
    return shared | {"objectId": n, "subscriptionType": f"type{n}"}


@pytest.mark.parametrize(
    ("provider", "path", "item"),
    [
        ("sendgrid", "_body", lambda n: {"sg_event_id": f"id{n}", "event": f"type{n}"}),
        ("hubspot", "_body", hubspot_item),
        ("adyen", "notificationItems", adyen_item),
    ],
    ids=["sendgrid", "hubspot", "adyen"],
)
def test_overlapping_batches_deliver_each_item_once(route, provider, path, item):
    route.apply({"provider": provider, "split": path})

    def post(*numbers):
        items = [item(n) for n in numbers]
        return route.post(items if path == "_body" else {path: items})

    batch = event_id(post(1, 2))
    assert [event["parent"] for event in route.events("delivered", 2)] == [batch] * 2
    route.outcome(post(2, 3), "split")

    assert [event["type"] for event in route.events("delivered", 3)] == ["type1", "type2", "type3"]
    assert [event["type"] for event in route.events("duplicate", 1)] == ["type2"]
    bodies = sorted(json.dumps(request.json()) for request in route.arrived())
    assert bodies == [json.dumps(item(n)) for n in (1, 2, 3)]


def test_items_are_filtered_one_by_one_and_what_is_no_batch_goes_whole(route):
    route.apply({"split": "items"}, branch={"when": [equals("keep", True)]})

    route.post(b'{"items": [{"keep": true, "n": 9007199254740993}, {"keep": false}, 7]}', JSON)
    route.outcome(route.post(b'{"keep": true}', JSON))
    route.outcome(route.post({"items": []}), "split")

    assert len(route.events("filtered", 2)) == 2
    bodies = {request.body for request in route.arrived(2)}
    assert bodies == {b'{"keep":true,"n":9007199254740993}', b'{"keep": true}'}


@pytest.mark.parametrize(
    "source",
    [{"provider": "github"}, {"dedupe": "_request.headers.x-github-delivery"}],
    ids=["preset", "own-key"],
)
def test_a_key_that_names_the_whole_batch_does_not_merge_its_items(route, source):
    route.apply(source | {"split": "_body"})

    route.post([1, 2], {"X-GitHub-Delivery": "same"})
    route.events("delivered", 2)
    route.post([1, 2], {"X-GitHub-Delivery": "same"})

    route.events("duplicate", 2)
    assert sorted(request.body for request in route.arrived()) == [b"1", b"2"]
