"""S3, SQS and DynamoDB cut off in turn, on the emulator."""

import threading

import pytest

from harness.traffic import add_route, health, numbers, send, statuses, wait_for_all
from harness.wait import wait_until

SERVICES = ["s3", "sqs", "dynamodb"]
# One body travels in its queue message, and the other is too large to.
PADS = ["", "x" * 100_000]


@pytest.mark.parametrize("sandbox", ["warm", "cold"])
@pytest.mark.parametrize("service", SERVICES)
def test_ingest_goes_on_and_every_event_is_delivered_once_and_logged(
    own_aws, receiver, name, service, sandbox
):
    url = add_route(own_aws, name, receiver.url())
    ids = [send(own_aws, url, {"n": 0})]
    own_aws.wait_for(ids[0], "delivered")
    if sandbox == "cold":
        own_aws.end_sandboxes("ingest", "consumer")
    with own_aws.services.outage(service):
        ids += [send(own_aws, url, {"n": n, "pad": pad}) for n, pad in enumerate(PADS, 1)]

    if service == "sqs":
        assert own_aws.reconcile()["missing"] == 2
    wait_for_all(own_aws, name, ids, "delivered")
    own_aws.wait_for_empty_intake()
    assert sorted(numbers(receiver.requests())) == [0, 1, 2]
    assert all(own_aws.event(event)["body"] for event in ids)


@pytest.mark.parametrize("service", ["s3", "sqs"])
def test_a_service_that_hangs_is_not_waited_for(own_aws, receiver, name, service):
    url = add_route(own_aws, name, receiver.url())
    own_aws.wait_for(send(own_aws, url, {"n": 0}), "delivered")
    # Longer than the function may run.
    with own_aws.services.outage(service, delay=12):
        event = send(own_aws, url, {"n": 1})
    own_aws.reconcile()
    own_aws.wait_for(event, "delivered", timeout=60)


@pytest.mark.parametrize("service", SERVICES)
def test_a_keyed_request_gets_503_and_its_repeat_is_delivered_once(
    own_aws, receiver, name, service
):
    url, key = add_route(own_aws, name, receiver.url()), {"Idempotency-Key": "k"}
    with own_aws.services.outage(service):
        refused = own_aws.post(url, {"n": 0}, key)
    assert (refused.status, refused.json()["error"]["code"]) == (503, "unavailable")

    event = send(own_aws, url, {"n": 0}, key)
    own_aws.wait_for(event, "delivered")
    own_aws.reconcile()
    own_aws.wait_for_empty_intake()
    assert (list(statuses(own_aws, name)), numbers(receiver.requests())) == ([event], [0])


def test_what_cannot_be_stored_gets_503(own_aws, receiver, name):
    url = add_route(own_aws, name, receiver.url())
    ordered = add_route(own_aws, f"{name}-ordered", receiver.url(), order={"key": "k"})
    with own_aws.services.outage("s3"):
        assert own_aws.post(url, {"pad": "x" * 800_000}).status == 503
        assert own_aws.post(ordered, {"k": 1}).status == 503
        # Without S3 nobody can say that a route does not exist.
        assert own_aws.post(f"/in/{'1' * 14}/{'0' * 64}", {}).status == 503
        with own_aws.services.outage("sqs"):
            assert own_aws.post(url, {}).status == 503
    assert receiver.requests() == []


@pytest.mark.parametrize(
    ("service", "field"),
    [("s3", "log_writable"), ("sqs", "queue_reachable"), ("dynamodb", "store_reachable")],
)
def test_status_names_the_service_that_is_down(own_aws, service, field):
    own_aws.end_sandboxes("admin")
    with own_aws.services.outage(service):
        status = health(own_aws)
        assert own_aws.cli("status", check=False).returncode == 3
    checks = ("log_writable", "queue_reachable", "store_reachable")
    assert [check for check in checks if not status[check]] == [field]
    assert status["errors"]
    wait_until(lambda: health(own_aws)["healthy"], "health to return")


def test_integrity_counts_what_was_logged_and_never_queued(own_aws, receiver, name):
    url = add_route(own_aws, name, receiver.url())
    with own_aws.services.outage("sqs"):
        event = send(own_aws, url, {"n": 0})
    wait_until(lambda: health(own_aws)["integrity"]["missing"] == 1, "the gap to show")
    assert "Missing: 1." in own_aws.cli("resurrect", "--dry-run").stdout
    assert not health(own_aws)["healthy"]

    own_aws.cli("resurrect")
    own_aws.wait_for(event, "delivered")
    assert health(own_aws)["integrity"]["share"] == 1


def test_a_result_that_cannot_be_written_at_first_is_not_sent_again(own_aws, judge, name):
    cut = threading.Event()
    judge.decide = lambda _: 200 if cut.wait(60) else 500
    event = send(own_aws, add_route(own_aws, name, judge.url()), {"n": 0})
    judge.wait_for()
    own_aws.services.forget()
    with own_aws.services.outage("dynamodb"):
        cut.set()

        def refused_writes():
            calls = own_aws.services.calls("dynamodb")
            return sum(call.operation == "UpdateItem" and call.status == 503 for call in calls)

        # The SDK gives up after three.
        wait_until(lambda: refused_writes() >= 3, "the write to fail")
    own_aws.wait_for(event, "delivered")
    assert len(judge.requests()) == 1
