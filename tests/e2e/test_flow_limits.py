"""A connection's rate, concurrency, delay and pause, and its distance from other connections."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.traffic import act, add_route, connection_state, numbers, send, wait_for_all
from harness.wait import wait_until


@pytest.fixture
def release(judge):
    """Keeps the judge's requests in flight until it is set."""
    event = threading.Event()
    judge.decide = lambda _: 200 if event.wait(120) else 500
    yield event
    event.set()


def test_a_rate_spreads_a_burst(deployment, receiver, name):
    url = add_route(deployment, name, receiver.url(), {"rate": "3/s"})
    began = time.monotonic()
    with ThreadPoolExecutor(4) as pool:
        ids = list(pool.map(lambda n: send(deployment, url, {"n": n}), range(12)))

    wait_for_all(deployment, name, ids, "delivered")
    assert sorted(numbers(receiver.requests())) == list(range(12))
    # A slow machine can only make each of them later.
    for place, request in enumerate(receiver.requests()):
        assert request.at - began >= place / 3 - 0.01


def test_concurrency_bounds_the_attempts_in_flight(deployment, judge, release, name):
    url = add_route(deployment, name, judge.url(), {"concurrency": 2})
    ids = [send(deployment, url, {"n": n}) for n in range(6)]
    wait_for_all(deployment, name, ids, "queued")
    assert len(judge.wait_for(count=2)) == 2

    release.set()
    wait_for_all(deployment, name, ids, "delivered")
    assert sorted(numbers(judge.requests())) == list(range(6))


def test_a_delay_counts_from_arrival(deployment, receiver, name):
    url = add_route(deployment, name, receiver.url(), {"delay": "2s"})
    began = time.monotonic()
    send(deployment, url, {"n": 0})
    [request] = receiver.wait_for()
    assert request.at - began >= 1.99


def test_a_paused_connection_holds_through_an_apply_until_it_is_resumed(deployment, receiver, name):
    url = add_route(deployment, name, receiver.url("/old"))
    deployment.cli("connections", "pause", name)
    add_route(deployment, name, receiver.url("/new"))
    ids = [send(deployment, url, {"n": n}) for n in range(3)]
    wait_for_all(deployment, name, ids, "held")
    state = connection_state(deployment, name)
    assert (state["state"], state["waiting"], receiver.requests()) == ("paused", 3, [])

    deployment.cli("connections", "resume", name)
    wait_for_all(deployment, name, ids, "delivered")
    assert sorted(numbers(receiver.requests("/new"))) == [0, 1, 2]


@pytest.mark.parametrize(
    ("retry", "problem"),
    [
        ({"attempts": 50, "delays": ["3h"]}, None),
        ({"attempts": 2, "delays": ["7d"]}, None),
        ({"attempts": 51, "delays": ["1s"]}, "from 1 to 50"),
        ({"attempts": 9, "delays": ["1d"]}, "more than 7d"),
    ],
)
def test_retry_policies_go_up_to_50_attempts_over_7_days(deployment, name, retry, problem):
    config = {"connections": {name: {"url": "http://127.0.0.1:9/", "retry": retry}}}
    done = deployment.apply(json.dumps(config), "--dry-run", check=False)
    assert "retry" not in done.stderr if problem is None else problem in done.stderr


def test_a_stalled_or_dead_destination_delays_no_other_of_the_same_event(
    deployment, receiver, judge, release, name
):
    receiver.script("/dead", 503)
    to = [judge.url(), receiver.url("/dead"), receiver.url("/well")]
    deployment.apply(json.dumps({"routes": {name: {"branches": [{"to": to}]}}}))
    event = send(deployment, name, {"n": 0})

    def fates():
        return [delivery["status"] for delivery in deployment.event(event)["deliveries"]]

    wait_until(lambda: fates() == ["queued", "retrying", "delivered"], "two results of three")
    release.set()
    wait_until(lambda: fates()[0] == "delivered", "the stalled delivery")
    assert len(receiver.requests("/well")) == len(judge.requests()) == 1


def test_a_stalled_destination_with_a_backlog_delays_no_other_route(
    deployment, receiver, judge, release, name
):
    # On AWS an attempt occupies a consumer, and only `concurrency` keeps some of them free.
    limit, backlog = ({"concurrency": 1}, 8) if deployment.kind == "aws" else ({}, 300)
    stalled = add_route(deployment, name, judge.url(), {"timeout": "60s", **limit})
    well = add_route(deployment, f"{name}-well", receiver.url())
    ids = [send(deployment, stalled, {"n": n}) for n in range(backlog)]
    judge.wait_for()

    deployment.wait_for(send(deployment, well, {"n": 0}), "delivered")
    assert judge.accepted == []
    release.set()
    wait_for_all(deployment, name, ids, "delivered")


def test_a_paused_route_stores_its_events_and_releases_them(deployment, receiver, name):
    url = add_route(deployment, name, receiver.url())
    act(deployment, f"/routes/{name}/pause")
    event = send(deployment, url, {"n": 0})
    deployment.wait_for(event, "paused")
    assert receiver.requests() == []
    act(deployment, f"/routes/{name}/resume")
    deployment.wait_for(event, "delivered")
