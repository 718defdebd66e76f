"""Every file in events/ through its real handler, and what only a Lambda event can hold."""

import base64
import json
import secrets
import time
from decimal import Decimal

import pytest

from harness import signatures
from harness.doors import EVENTS, GATEWAYS, gateway_event, invoke_ingest, sample
from harness.inbound_route import Route, error_of
from harness.signatures import FORM, SECRET
from harness.sources import configure_as_admin, fed_by, passing_account

BODY = b'{"type":"order.paid","order":{"id":1042,"total":"199.00"}}'
ID_ALPHABET = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", "0123456789abcdefghjkmnpqrstvwxyz")


@pytest.fixture
def route(aws, receiver, name):
    return Route(aws, receiver, name)


def target(route):
    return route.url.removeprefix(route.deployment.url)


def run_request(route, event):
    route.apply({"secrets": ["a-long-random-token"]})
    filled = json.dumps(event).replace("ROUTE_ID/SIGNATURE", target(route).removeprefix("/in/"))

    answer = invoke_ingest(route.deployment, json.loads(filled))

    assert route.outcome(answer)["query"] == "source=shop"
    assert [request.body for request in route.arrived()] == [BODY]
    context = event["requestContext"]
    stage = "" if context["stage"] == "$default" else f"/{context['stage']}"
    assert answer.json()["status_url"].startswith(f"https://{context['domainName']}{stage}/status/")


def run_messages(route, event):
    """The sample holds an event and a pointer to it. Here it moves to today and to this route."""
    route_id = bytes.fromhex(route.apply().view()["id"])
    raw = int(time.time() * 1000).to_bytes(6) + secrets.token_bytes(7) + route_id
    new_id = "evt_" + base64.b32encode(raw).decode().translate(ID_ALPHABET)
    version = max(each["version"] for each in route.deployment.items("/config/versions"))
    whole, pointer = (json.loads(record["body"]) for record in event["Records"])
    record = base64.b64decode(whole[1]["event"]["record"]).decode()
    record = record.replace(pointer[1]["pointer"]["id"], new_id)
    record = record.replace('"version":1', f'"version":{version}')
    whole[1]["event"]["record"] = base64.b64encode(record.encode()).decode()
    pointer[1]["pointer"]["id"] = new_id
    for message, body in zip(event["Records"], (whole, pointer), strict=True):
        message["body"] = json.dumps(body)

    # Both name one event, so the one that finds it leased goes back to the queue and comes again.
    failures = route.deployment.invoke("consumer", event)["batchItemFailures"]
    assert len(failures) <= 1
    route.deployment.wait_for(new_id, "delivered")
    assert route.deployment.invoke("consumer", event) == {"batchItemFailures": []}

    assert route.deployment.wait_for(new_id, "delivered")["body"] == BODY.decode()
    assert [request.body for request in route.arrived()] == [BODY]


def run_schedule(route, event):
    for function in ("resurrect", "retention", "quota-reset", "scheduler"):
        assert route.deployment.invoke(function, event) is not None


def take_twice(route, source, event):
    """AWS may bring an event again. Returns the one that was delivered."""
    with passing_account(route.deployment) as account:
        config = {"routes": {"r": fed_by(source, route.receiver.url(route.path))}}
        configure_as_admin(account, config)
        for counts in ({"delivered": 1}, {"delivered": 1, "duplicate": 1}):
            assert route.deployment.invoke("source", event) == {"batchItemFailures": []}
            account.wait_for_statuses(**counts)
        [delivered] = account.ids("status=delivered")
        found = account.event(delivered)
    assert [request.body.decode() for request in route.arrived()] == [found["body"]]
    assert found["origin"] == "aws"
    return found


def run_eventbridge(route, event):
    taken = take_twice(route, {"eventbridge": "aws.s3"}, event)
    assert (taken["type"], json.loads(taken["body"])) == ("Object Created", event)


def run_source_queue(route, event):
    taken = take_twice(route, {"sqs": event["Records"][0]["eventSourceARN"]}, event)
    assert (taken["type"], taken["body"]) == ("order.paid", BODY.decode())


def run_source_stream(route, event):
    taken = take_twice(route, {"dynamodb": event["Records"][0]["eventSourceARN"]}, event)
    assert json.loads(taken["body"], parse_float=Decimal) == {
        "type": "MODIFY",
        "table": "orders",
        "keys": {"id": 1042},
        "new": {
            "id": 1042,
            "paid": True,
            "total": Decimal("12345678901234567890.12"),
            "lines": [{"sku": "A-1", "note": None}],
            "tags": ["gift"],
            "sizes": [38, Decimal("40.5")],
            "seal": "/9g=",
        },
        "old": {"id": 1042, "paid": False},
    }


RUNNERS = dict.fromkeys(GATEWAYS, run_request) | {
    "sqs": run_messages,
    "schedule": run_schedule,
    "eventbridge": run_eventbridge,
    "source-queue": run_source_queue,
    "source-stream": run_source_stream,
}


@pytest.mark.parametrize("file", sorted(path.name for path in EVENTS.iterdir()))
def test_each_sample_runs_on_aws(request, receiver, name, file):
    kind = file.removesuffix(".json")
    assert kind in RUNNERS, f"no test runs events/{file}"
    # The scheduled functions visit every account, and the shared stack gathers many.
    stack = request.getfixturevalue("own_aws" if kind == "schedule" else "aws")
    RUNNERS[kind](Route(stack, receiver, name), sample(kind))


def test_an_unreadable_message_alone_goes_back_to_its_aws_queue(aws):
    event = sample("sqs")
    event["Records"][0]["body"] = "not a message"
    failures = aws.invoke("consumer", event)["batchItemFailures"]
    assert failures == [{"itemIdentifier": event["Records"][0]["messageId"]}]


@pytest.mark.parametrize("gateway", GATEWAYS)
def test_odd_aws_events_get_a_normal_answer(aws, route, gateway):
    route.apply(branches=[])

    def send(rest="", headers=(), **changes):
        event = gateway_event(gateway, "POST", target(route) + rest, b"{}", headers)
        return invoke_ingest(aws, event | changes)

    odd = ["?q=a+b", "?q=a b", '?q="a"', "?q=%zz&=&{|}^`", "?q=é", "/a b/é/../{x}"]
    assert {rest: send(rest).status for rest in odd} == dict.fromkeys(odd, 200)
    assert send(headers={"X-Name": "Zoë", "X-Empty": ""}).status == 200
    assert send(body=None).status == 200
    assert error_of(send(body="not base64!")) == (400, "bad_request")


@pytest.mark.parametrize("gateway", GATEWAYS)
def test_the_sender_on_aws_is_the_gateways_peer(aws, route, gateway):
    route.apply({"allow_ips": ["192.0.2.0/24"]}, branches=[])

    def status_from(peer):
        event = gateway_event(gateway, "POST", target(route), b"", {"X-Forwarded-For": "192.0.2.1"})
        return invoke_ingest(aws, json.loads(json.dumps(event).replace("192.0.2.10", peer))).status

    peers = ["192.0.2.7", "192.0.2.7:4711", "198.51.100.7", ""]
    assert [status_from(peer) for peer in peers] == [200, 200, 403, 403]


@pytest.mark.parametrize("gateway", GATEWAYS)
def test_a_signed_url_verifies_behind_each_aws_front_door(aws, route, gateway):
    route.apply({"provider": "twilio", "secrets": [SECRET]}, branches=[])
    host = sample(gateway)["requestContext"]["domainName"]
    rest = target(route) + "/sms?a=1&b=2&c=3&d=4"
    public = f"https://{host}{'/prod' if gateway == 'rest-api' else ''}{rest}"
    headers = FORM | signatures.twilio(public, {"Body": "hi"})

    assert (
        invoke_ingest(aws, gateway_event(gateway, "POST", rest, b"Body=hi", headers)).status == 200
    )
