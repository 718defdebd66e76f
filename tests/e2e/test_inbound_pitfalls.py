"""Inputs that have broken other webhook routers, through `serve` and each Lambda front door."""

import gzip
import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlencode

import pytest

from harness import signatures
from harness.doors import GATEWAYS, Door
from harness.inbound_route import apply_routes, equals, error_of, event_id
from harness.receiver import Receiver
from harness.signatures import FORM, JSON, SECRET, github, stripe

GITHUB = {"provider": "github", "secrets": [SECRET]}
LIMIT = 2048
OPERATORS = {
    "equals": "open",
    "contains": "h",
    "exists": None,
    "greater_than": 0,
    "less_than": 0,
    "in_list": ["click", True],
    "regex": "^h",
}


def every_operator(name):
    """One branch for each operator on each path, none of which sends."""
    return [
        {
            "name": f"{prefix}{op} {index}",
            "when": [
                {"path": path, "op": prefix + op} | ({} if value is None else {"value": value}),
                {"path": "_event.id", "op": "not_exists"},
            ],
            "to": [name],
        }
        for index, path in enumerate(["_body", "*.e", "f.*"])
        for op, value in OPERATORS.items()
        for prefix in ("", "not_")
    ]


@pytest.fixture(scope="module", params=["local", *(f"aws-{gateway}" for gateway in GATEWAYS)])
def door(request):
    kind, _, gateway = request.param.partition("-")
    return Door(request.getfixturevalue(kind), gateway)


@pytest.fixture(scope="module")
def routes(door):
    prefix = f"t{secrets.token_hex(5)}"
    any_a = [equals("a", 1), equals("t.1", "b")]
    digits = [equals("id", 9007199254740993), equals("id", 9007199254740992)]
    mapped = {"base": "none", "map": {"n": "id", "price": "p"}}
    settings = {
        "raw": {"source": GITHUB},
        "reads": {"source": GITHUB, "branch": {"match": "any", "when": any_a}},
        "digits": {
            "branches": [
                {"when": [each], "transform": mapped, "to": [f"{prefix}-digits"]} for each in digits
            ]
        },
        "redacts": {"branch": {"transform": {"redact": {"card": "mask"}}}},
        "operators": {"branches": every_operator(f"{prefix}-operators")},
        "small": {"source": {"max_body": "2KB"}},
        "stripe": {"source": {"provider": "stripe", "secrets": ["whsec_first", SECRET]}},
        "query": {"branch": {"transform": {"base": "none", "map": {"q": "_request.query.q"}}}},
    }
    with closing(Receiver()) as receiver:
        yield apply_routes(door.deployment, receiver, prefix, settings)


def delivered(route, answer):
    """The requests that reached the destination for one event."""
    [delivery] = route.outcome(answer)["deliveries"]
    return [
        each for each in route.arrived() if each.headers["webhook-id"] == delivery["webhook_id"]
    ]


def test_every_digit_survives_a_filter_and_a_map(door, routes):
    route, body = routes["digits"], b'{"id":9007199254740993,"p":1.10}'
    answer = door.send(route.url, body, JSON)
    assert [sent.body for sent in delivered(route, answer)] == [
        b'{"n":9007199254740993,"price":1.10}'
    ]
    assert route.outcome(answer)["body"] == body.decode()


def test_the_same_bytes_go_out_on_delivery_retry_and_replay(door, routes):
    route, body = routes["raw"], b'{ "u": "a\\/b", "z":1, "a":2 }\n'
    route.receiver.script(route.path, 500, 200)
    answer = door.send(route.url, body, JSON | github(body))
    first = delivered(route, answer)

    replay = door.deployment.api("POST", f"/events/{event_id(answer)}/replay", {})
    door.deployment.wait_for(replay.json()["id"], "delivered")

    assert [sent.body for sent in (*first, route.arrived()[-1])] == [body] * 3
    assert route.arrived()[-1].headers["webhook-id"] != first[0].headers["webhook-id"]


@pytest.mark.parametrize(
    ("route", "content_type", "body"),
    [
        pytest.param("raw", "application/json", '{"n":"🎉 \\u00e9"}'.encode(), id="emoji"),
        pytest.param("raw", "application/json", b"\xff\xd8\x00\x80", id="binary-as-json"),
        pytest.param("raw", "application/json", b"", id="empty"),
        pytest.param(
            "reads", FORM["Content-Type"], b"events=%5B%7B%22e%22%3A1%7D%5D&t=a&t=b", id="form"
        ),
        pytest.param("reads", FORM["Content-Type"], b"payload=%7B%22a%22%3A1%7D", id="github-form"),
        pytest.param("reads", "application/cloudevents+json; charset=utf-8", b'{"a":1}', id="plus"),
        pytest.param("reads", "text/plain", b'{"a":1}', id="json-as-text"),
        pytest.param("reads", FORM["Content-Type"], b'{"a":1}', id="json-as-form"),
        pytest.param("reads", None, b'{"a":1}', id="json-untyped"),
        pytest.param("reads", "application/json", b'\xef\xbb\xbf{"a":1}', id="byte-order-mark"),
    ],
)
def test_a_body_is_verified_read_and_forwarded_as_it_came(door, routes, route, content_type, body):
    headers = github(body) | ({"Content-Type": content_type} if content_type else {})
    [sent] = delivered(routes[route], door.send(routes[route].url, body, headers))
    assert (sent.body, sent.headers["Content-Type"]) == (body, content_type)


def test_a_body_that_cannot_be_redacted_is_not_sent(door, routes):
    route = routes["redacts"]
    event = route.outcome(door.send(route.url, b'{"card": "4242', JSON), "failed")
    assert "not valid JSON" in event["deliveries"][0]["reason"]
    assert route.arrived() == []


@pytest.mark.parametrize(
    "body", [b'[{"e":"open"},{"e":"click"}]', b'"hi"', b"null", b'{"f":[true,false]}']
)
def test_every_operator_answers_on_any_root(door, routes, body):
    route = routes["operators"]
    branches = route.outcome(door.send(route.url, body, JSON), "filtered")["branches"]
    answers = [branch["conditions"][0]["matched"] for branch in branches]
    assert len(answers) == 3 * 2 * len(OPERATORS)
    assert answers[0::2] == [not answer for answer in answers[1::2]]


@pytest.mark.parametrize("coding", ["identity", "gzip"])
def test_the_limit_is_taken_and_one_byte_more_is_not(door, routes, coding):
    route, headers = routes["small"], {"Content-Encoding": coding}
    fits, over = (
        gzip.compress(b"x" * size) if coding == "gzip" else b"x" * size
        for size in (LIMIT, LIMIT + 1)
    )
    assert error_of(door.send(route.url, over, headers)) == (413, "payload_too_large")
    assert [sent.body for sent in delivered(route, door.send(route.url, fits, headers))] == [fits]


def test_any_of_several_signatures_and_secrets_may_match(door, routes):
    route = routes["stripe"]
    at, right = stripe(b"{}")["Stripe-Signature"].split(",")
    answer = door.send(route.url, b"{}", {"Stripe-Signature": f"{at},v1={'0' * 64},{right},v0=00"})
    assert route.outcome(answer)["verified"]


def test_a_forgery_learns_nothing_and_does_not_use_up_its_delivery_id(door, routes, name):
    route, body = routes["raw"], name.encode()

    refused = door.send(route.url, body, github(body, "wrong", delivery=name))

    assert error_of(refused) == (401, "invalid_signature")
    assert signatures.mac_hex(body) not in f"{refused.headers}{refused.body!r}"
    answer = door.send(route.url, body, github(body, delivery=name))
    assert [sent.body for sent in delivered(route, answer)] == [body]


def test_twenty_identical_keyed_posts_make_one_event(door, routes, name):
    route, body = routes["small"], name.encode()
    with ThreadPoolExecutor(20) as pool:
        posts = [
            pool.submit(door.send, route.url, body, {"Idempotency-Key": name}) for _ in range(20)
        ]
    answers = [post.result() for post in posts]

    assert len({event_id(answer) for answer in answers}) == 1
    route.outcome(answers[0])
    assert [sent.body for sent in route.arrived()].count(body) == 1


def test_a_query_keeps_its_meaning(door, routes):
    route, text = routes["query"], 'a b+"c"&é'
    [sent] = delivered(route, door.send(f"{route.url}?{urlencode({'q': text})}", b"{}", JSON))
    assert json.loads(sent.body) == {"q": text}
