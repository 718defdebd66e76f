"""Receipts, the status URL and `Prefer: wait`."""

import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness.account import ONE_ATTEMPT
from harness.aws import Aws
from harness.callers import WAIT, Gate, named, outcome_at
from harness.client import LOOPBACK
from harness.deployment import Deployment
from harness.inbound_route import Route, equals, error_of
from harness.local import Local
from harness.receiver import Receiver
from harness.server import Reply

RECEIPT = {"id", "status", "status_url"}
OUTCOME = {"id", "status", "received_at", "duration_ms", "error", "reply"}


@pytest.fixture
def route(local: Local, receiver: Receiver, name: str) -> Route:
    return Route(local, receiver, name)


@pytest.fixture
def gate() -> Iterator[Gate]:
    with closing(Gate()) as destination:
        yield destination


def test_a_caller_learns_the_outcome_and_nothing_else(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    route = Route(deployment, receiver, name).apply(connection=ONE_ATTEMPT)
    receiver.script(route.path, Reply(200, body=b"PRIVATE"), Reply(500, body=b"PRIVATE"))
    taken, refused = (route.post({"card": "PRIVATE"}, WAIT) for _ in range(2))

    assert (taken.status, refused.status) == (200, 500)
    assert taken.json()["error"] is None
    assert refused.json()["error"]["code"] == "delivery_failed"
    for answer, status in [(taken, "delivered"), (refused, "failed")]:
        outcome = outcome_at(deployment, answer, status)
        assert set(outcome) == OUTCOME
        assert answer.json() == {**outcome, "status_url": answer.json()["status_url"]}
        assert isinstance(outcome["duration_ms"], int)
        assert b"PRIVATE" not in answer.body
        assert name.encode() not in answer.body


def test_a_status_url_cannot_be_guessed(route: Route) -> None:
    route.apply()
    first, second = (route.post({}).json() for _ in range(2))
    url, mac = first["status_url"].rsplit("/", 1)
    guesses = [
        first["status_url"].replace(first["id"], second["id"]),
        f"{url}/{'0' * len(mac)}",
        f"{url}/{mac[:-1]}",
        url,
        f"/status/nonsense/{mac}",
        "/status/%ff/%ff",
    ]
    answers = [route.deployment.fetch("GET", guess) for guess in guesses]
    assert [error_of(answer) for answer in answers] == [(404, "not_found")] * len(guesses)


def test_a_status_url_survives_a_restart(own_local: Local, receiver: Receiver) -> None:
    route = Route(own_local, receiver, "r").apply(branch={"respond": {"body": "hello"}})
    own_local.cli("routes", "pause", "r")
    receipt = route.post({})
    own_local.cli("routes", "resume", "r")
    before = outcome_at(own_local, receipt, "delivered")
    own_local.stop()
    own_local.start()
    assert outcome_at(own_local, receipt, "delivered") == before
    assert before["reply"]["body"] == "hello"


def test_a_route_can_give_its_receipt_as_202(route: Route) -> None:
    answer = route.apply(reply={"status": 202}).post({})
    assert (answer.status, set(answer.json())) == (202, RECEIPT)
    assert outcome_at(route.deployment, answer, "delivered")["id"] == answer.json()["id"]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ({"body": "OK {{id}}"}, (200, "text/plain; charset=utf-8", b"OK {{id}}")),
        ({"status": 201, "body": {"ok": True}}, (201, "application/json", b'{"ok":true}')),
        ({"content_type": "text/xml", "body": "<ok/>"}, (200, "text/xml", b"<ok/>")),
        ({"status": 204}, (204, None, b"")),
    ],
)
def test_a_fixed_reply_is_sent_as_written(route: Route, reply: object, expected: object) -> None:
    answer = route.apply(reply=reply).post({"id": 1})
    assert (answer.status, answer.headers["Content-Type"], answer.body) == expected
    route.deployment.wait_for(named(answer), "delivered")


def test_only_a_positive_whole_number_asks_for_a_wait(route: Route) -> None:
    route.apply()
    waits = ["wait=55", 'WAIT = "55"', "respond-async, wait=55; x=1", "wait=" + "9" * 30]
    others = ["wait=0", "wait=-5", "wait=+5", "wait=1.5", "wait=5s", "wait=", "wait", "await=5"]
    answers = {value: route.post({}, {"Prefer": value}) for value in waits + others}

    assert {answer.status for answer in answers.values()} == {200}
    statuses = {value: answer.json()["status"] for value, answer in answers.items()}
    assert statuses == dict.fromkeys(waits, "delivered") | dict.fromkeys(others, "queued")


def test_a_wait_that_runs_out_gives_the_receipt_and_the_work_goes_on(
    deployment: Deployment, receiver: Receiver, name: str, gate: Gate
) -> None:
    route = Route(deployment, receiver, name).apply(connection={"url": gate.url})
    answer = route.post({}, {"Prefer": "wait=1"})

    assert (answer.status, set(answer.json())) == (202, RECEIPT)
    assert outcome_at(deployment, answer, "queued")["duration_ms"] is None
    gate.open()
    assert outcome_at(deployment, answer, "delivered")["duration_ms"] > 0


def test_a_wait_lasts_through_retries(route: Route) -> None:
    route.receiver.script(route.path, 500, 503, 200)
    answer = route.apply().post({}, WAIT)
    assert (answer.status, answer.json()["status"]) == (200, "delivered")
    assert len(route.arrived()) == 3


def test_an_event_that_goes_nowhere_is_no_error(route: Route) -> None:
    route.apply({"dedupe": ["id"]}, branch={"when": equals("id", 1)})
    answers = [route.post({"id": number}, WAIT) for number in (1, 1, 2)]
    outcomes = [(answer.status, answer.json()["status"]) for answer in answers]
    assert outcomes == [(200, "delivered"), (200, "duplicate"), (200, "filtered")]


def test_a_failed_transform_has_its_own_code(route: Route) -> None:
    route.apply(branch={"transform": {"static": {"total": "{{ total | money('eur') }}"}}})
    answer = route.post({"total": "PRIVATE"}, WAIT)
    assert error_of(answer) == (500, "transform_failed")
    assert b"PRIVATE" not in answer.body


def test_a_route_can_turn_waiting_off(route: Route) -> None:
    answer = route.apply(wait=False).post({}, WAIT)
    assert (answer.status, set(answer.json())) == (200, RECEIPT)


def test_a_caller_that_hangs_up_cancels_nothing(route: Route) -> None:
    url = urlsplit(route.apply(status="inactive").url)
    head = f"POST {url.path} HTTP/1.1\r\nHost: {url.netloc}\r\nPrefer: wait=55\r\n"
    with socket.create_connection((LOOPBACK, url.port)) as caller:
        caller.sendall(f"{head}Content-Length: 2\r\n\r\n{{}}".encode())
        [event] = route.events("paused", 1)
    route.apply()
    route.deployment.wait_for(event["id"], "delivered")
    assert [request.body for request in route.arrived()] == [b"{}"]


def test_waiting_callers_hold_up_no_other_event(route: Route) -> None:
    callers = 100
    other = Route(route.deployment, route.receiver, f"{route.name}-other").apply()
    route.apply(status="inactive")
    with ThreadPoolExecutor(callers) as pool:
        waiting = [pool.submit(route.post, {}, WAIT) for _ in range(callers)]
        route.events("paused", callers)
        assert other.post({}, WAIT).json()["status"] == "delivered"
        assert not any(caller.done() for caller in waiting)
        route.apply()
    assert {caller.result().json()["status"] for caller in waiting} == {"delivered"}


def test_a_server_that_stops_gives_waiting_callers_their_receipts(
    own_local: Local, receiver: Receiver
) -> None:
    route = Route(own_local, receiver, "r").apply(status="inactive")
    with ThreadPoolExecutor() as pool:
        caller = pool.submit(route.post, {}, WAIT)
        [event] = route.events("paused", 1)
        assert own_local.stop() == 0
    assert (caller.result().status, caller.result().json()["id"]) == (202, event["id"])


def test_on_aws_a_caller_without_a_place_gets_the_receipt(
    tmp_path: Path, receiver: Receiver, gate: Gate
) -> None:
    with closing(Aws(tmp_path, WaitingCallers="1")) as aws, ThreadPoolExecutor() as pool:
        route = Route(aws, receiver, "r").apply(connection={"url": gate.url})
        answers = as_completed([pool.submit(route.post, {}, WAIT) for _ in range(2)])
        turned_away = next(answers).result()
        gate.open()
        held = next(answers).result()

        assert (turned_away.status, set(turned_away.json())) == (202, RECEIPT)
        assert (held.status, held.json()["status"]) == (200, "delivered")
        outcome_at(aws, turned_away, "delivered")
