"""A lost table, a dead consumer, dead letters and retention, on the emulator."""

import base64
import json
import threading
import time

import pytest

from harness.history import History
from harness.traffic import act, add_route, health, numbers, send
from harness.wait import wait_until


def resurrect(aws, *flags):
    return json.loads(aws.cli("resurrect", "--json", *flags).stdout)


@pytest.mark.parametrize("loss", ["emptied", "replaced", "turned back"])
def test_everything_comes_back_and_nothing_is_sent_again(own_aws, receiver, name, loss):
    old = own_aws.table_items()
    history = History(own_aws, receiver, name)
    own_aws.reconcile()
    if loss == "emptied":
        own_aws.empty_table()
    else:
        own_aws.replace_table(old if loss == "turned back" else [])

    status = own_aws.cli("status", check=False)
    assert (status.returncode, "LOST" in status.stdout) == (3, True)
    assert health(own_aws)["integrity"]["missing"] >= len(history.ids)
    report = own_aws.invoke("resurrect") if loss == "replaced" else resurrect(own_aws)
    assert (report["store_was_lost"], report["complete"]) == (True, True)
    assert report["restored"] >= len(history.ids)

    history.check_it_is_back()
    assert health(own_aws)["healthy"]


def test_ingest_goes_on_while_the_table_is_empty_and_deliveries_wait_for_the_restore(
    own_aws, receiver, name
):
    url = add_route(own_aws, name, receiver.url())
    own_aws.wait_for(send(own_aws, url, {"n": 0}), "delivered")
    own_aws.reconcile()
    own_aws.empty_table()
    own_aws.end_sandboxes("ingest")
    since = time.time()
    event = send(own_aws, url, {"n": 1})
    # An empty table cannot say whether a key has been seen.
    assert own_aws.post(url, {"n": -1}, {"Idempotency-Key": "k"}).status == 503
    wait_until(lambda: "to be restored" in own_aws.function_log("consumer", since), "a refusal")

    dry = resurrect(own_aws, "--dry-run")
    assert (dry["store_was_lost"], dry["restored"], dry["missing"] > 0) == (True, 0, True)
    assert own_aws.table_items() == []
    with pytest.raises(AssertionError, match="to be restored"):
        own_aws.invoke("retention")
    assert numbers(receiver.requests()) == [0]

    resurrect(own_aws)
    own_aws.wait_for(event, "delivered")
    own_aws.wait_for_empty_intake()
    assert numbers(receiver.requests()) == [0, 1]


def test_a_lost_table_is_not_read_as_having_no_events(own_aws, receiver, name):
    url = add_route(own_aws, name, receiver.url())
    own_aws.wait_for(send(own_aws, url, {"who": name}), "delivered")
    own_aws.reconcile()
    own_aws.empty_table()
    listed = own_aws.api("GET", f"/events?route={name}")
    assert listed.status == 503 or len(listed.json()["data"]) == 1
    erased = own_aws.cli("events", "erase", "-q", name, "--yes", "--json", check=False)
    assert erased.returncode != 0 or json.loads(erased.stdout) == {"erased": 1}


def test_what_went_out_after_the_last_checkpoint_is_repeated_under_its_id(own_aws, receiver, name):
    event = send(own_aws, add_route(own_aws, name, receiver.url()), {"n": 0})
    own_aws.wait_for(event, "delivered")
    own_aws.empty_table()
    assert own_aws.reconcile()["missing"] >= 1

    own_aws.wait_for(event, "delivered")
    first, second = receiver.requests()
    assert first.headers["webhook-id"] == second.headers["webhook-id"]


def test_a_pending_retry_goes_out_by_itself_after_a_restore(own_aws, judge, name):
    judge.decide = lambda _: 403
    url = add_route(own_aws, name, judge.url(), {"retry": {"attempts": 50, "delays": ["4s"]}})
    event = send(own_aws, url, {"n": 0})
    own_aws.wait_for(event, "retrying")
    with own_aws.consumers_stopped():
        own_aws.reconcile()
        own_aws.empty_table()
        own_aws.sqs.purge_queue(QueueUrl=own_aws.queue_url("Retry"))
        judge.decide = lambda _: 200
    own_aws.invoke("resurrect")

    [delivery] = own_aws.wait_for(event, "delivered")["deliveries"]
    assert delivery["attempts"][0]["status"] == 403


def test_attempts_whose_consumer_died_are_made_again(own_aws, judge, name):
    killed = threading.Event()
    judge.decide = lambda _: 200 if killed.wait(60) else 500
    url = add_route(own_aws, name, judge.url())
    act(own_aws, f"/routes/{name}/pause")
    released = send(own_aws, url, {"n": 0})
    own_aws.wait_for(released, "paused")
    own_aws.reconcile()
    # One attempt comes from a hold, with no message of its own, and one from the intake queue.
    act(own_aws, f"/routes/{name}/resume")
    fresh = send(own_aws, url, {"n": 1})
    judge.wait_for(count=2)
    own_aws.end_sandboxes("consumer")
    killed.set()

    own_aws.wait_for(fresh, "delivered", timeout=60)
    own_aws.reconcile()
    own_aws.wait_for(released, "delivered")
    assert sorted(numbers(judge.requests())) == [0, 0, 1, 1]


@pytest.mark.parametrize("by", ["redrive", "resurrect"])
def test_dead_letters_are_listed_and_redriven(own_aws, receiver, name, by):
    url = add_route(own_aws, name, receiver.url())
    own_aws.wait_for_empty_intake()
    with own_aws.consumers_stopped():
        event = send(own_aws, url, {"n": 0})
        own_aws.put_message("DeadLetter", own_aws.take_message("Intake"))
    own_aws.put_message("DeadLetter", "not a message")
    # The dead letter is the only copy.
    [key] = [key for key in own_aws.objects("log/") if key.endswith(event)]
    own_aws.s3.delete_object(Bucket=own_aws.bucket, Key=key)

    status = health(own_aws)
    assert (status["dead_letters"], status["healthy"]) == (2, False)
    letters = json.loads(own_aws.cli("dead-letters", "list", "--json").stdout)["data"]
    assert {(each["kind"], each["event"]) for each in letters} == {
        ("event", event),
        ("unreadable", None),
    }
    if by == "redrive":
        assert "Redriven: 1" in own_aws.cli("dead-letters", "redrive").stdout
    else:
        assert own_aws.invoke("resurrect")["dead_letters_redriven"] == 1

    assert own_aws.wait_for(event, "delivered")["body"] == '{"n": 0}'
    assert [letter["kind"] for letter in own_aws.items("/dead-letters")] == ["unreadable"]
    assert numbers(receiver.requests()) == [0]


def id_from_days_ago(days):
    """An id starts with its time in milliseconds, in Crockford's base 32."""
    raw = int((time.time() - days * 86_400) * 1000).to_bytes(6) + bytes(14)
    alphabets = (b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", b"0123456789abcdefghjkmnpqrstvwxyz")
    return "evt_" + base64.b32encode(raw).translate(bytes.maketrans(*alphabets)).decode()


def test_retention_removes_only_what_is_past_its_time(own_aws, receiver, name):
    event = send(own_aws, add_route(own_aws, name, receiver.url()), {"n": 0})
    own_aws.wait_for(event, "delivered")
    own_aws.reconcile()
    planted = {
        f"{prefix}{id_from_days_ago(days)}": stays
        for prefix, days, stays in [
            ("log/default/0/", 31, False),
            ("log/default/0/", 29, True),
            ("checkpoints/parts/", 15, False),
        ]
    }
    before = set(own_aws.objects())
    for key in planted:
        own_aws.s3.put_object(Bucket=own_aws.bucket, Key=key, Body=b"")
    try:
        assert own_aws.invoke("retention") == {"log_records": 1, "kept_open": 0}
        after = set(own_aws.objects())
        assert before <= after
        assert {key: key in after for key in planted} == planted
        # What is past the rows' retention has no row on purpose.
        assert own_aws.invoke("resurrect")["missing"] == 0
        assert health(own_aws)["integrity"]["missing"] == 0
    finally:
        for key in planted:
            own_aws.s3.delete_object(Bucket=own_aws.bucket, Key=key)
