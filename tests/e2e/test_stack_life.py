"""No event is lost when a stack is updated, or deleted and adopted by another."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from harness.fragile import FragileAws
from harness.stacks import add_signed_route, check_main_job, delete_stack
from harness.traffic import add_route, numbers, send, wait_for_all
from harness.wait import wait_until


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with closing(FragileAws(tmp_path_factory.mktemp("aws"))) as deployment:
        yield deployment


def test_an_update_with_events_in_flight_loses_none(stack, name, judge):
    # As deployed: a killed consumer's retry message must not come back before its lease has ended.
    visibility = {"VisibilityTimeout": stack.parameters["VisibilitySeconds"]}
    stack.sqs.set_queue_attributes(QueueUrl=stack.queue_url("Retry"), Attributes=visibility)
    updated = threading.Event()

    def decide(request):
        """Of the first events, one is mid-attempt and one awaits a retry throughout the update."""
        if request.json()["n"] == 1:
            updated.wait(60)
        return 500 if request.json()["n"] == 0 and not updated.is_set() else 200

    judge.decide = decide
    retry = {"attempts": 50, "delays": "3s"}
    url = add_route(stack, name, judge.url(), {"retry": retry, "breaker": False, "timeout": "10s"})
    acknowledged = {}
    for n in (0, 1):
        acknowledged[n] = send(stack, url, {"n": n})
        wait_until(lambda n=n: n in numbers(judge.requests()), f"an attempt at event {n}")

    def keep_sending():
        for n in itertools.count(2):
            reply = stack.post(url, {"n": n})
            # The emulator kills a sandbox in mid-request, where Lambda lets it finish.
            if reply.status == 200:
                acknowledged[n] = reply.json()["id"]
            if updated.wait(0.3):
                return

    before = stack.client("lambda").get_function(FunctionName=stack.function_name("consumer"))
    for bootstrap in stack.folder.glob("target/lambda/*/bootstrap"):
        bootstrap.write_text(bootstrap.read_text() + "# the next release\n")
    with ThreadPoolExecutor(1) as pool:
        sender = pool.submit(keep_sending)
        try:
            stack.update(RowDays="15")
        finally:
            updated.set()
        sender.result()
    after = stack.client("lambda").get_function(FunctionName=stack.function_name("consumer"))
    assert after["Configuration"]["CodeSha256"] != before["Configuration"]["CodeSha256"]

    wait_for_all(stack, name, acknowledged.values(), "delivered", timeout=120)
    assert len(acknowledged) > 2
    assert set(numbers(judge.accepted)) >= set(acknowledged)


@pytest.mark.parametrize("kept", ["everything", "only the bucket and key"])
def test_a_new_stack_carries_on_from_a_deleted_one(stack, kept, name, receiver):
    add_signed_route(stack, name, receiver)
    url = add_route(stack, f"{name}-plain", receiver.url("/plain"))
    finished = send(stack, url, {"n": 0})
    stack.wait_for(finished, "delivered")
    stack.reconcile()
    functions = stack.client("lambda")
    for mapping in ("IntakeMapping", "RetryMapping"):
        functions.update_event_source_mapping(UUID=stack.resources[mapping], Enabled=False)
    queued = send(stack, url, {"n": 1})
    old, token = stack.outputs, stack.token

    delete_stack(stack)
    assert numbers(receiver.requests("/plain")) == [0]
    everything = kept == "everything"
    stack.stack = name
    stack.update(
        AdoptBucketName=old["BucketName"],
        AdoptKeySecretArn=old["EncryptionKeySecretArn"],
        AdoptTableName=old["TableName"] if everything else "",
        AdoptTokenSecretArn=old["AdminTokenSecretArn"] if everything else "",
    )
    assert stack.bucket == old["BucketName"]
    assert (stack.table == old["TableName"], stack.token == token) == (everything, everything)

    stack.reconcile()
    stack.wait_for(queued, "delivered")
    assert stack.event(finished)["status"] == "delivered"
    assert numbers(receiver.requests("/plain")) == [0, 1]
    assert urlsplit(stack.route_url(f"{name}-plain")).path == urlsplit(url).path
    check_main_job(stack, name, receiver)
