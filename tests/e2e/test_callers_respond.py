"""Branches that answer the caller, in their own words or with a destination's reply."""

import base64
import json
from contextlib import closing
from typing import Any

import pytest

from harness import offline, signatures
from harness.account import ONE_ATTEMPT, Account, ok
from harness.callers import WAIT, Gate, named, outcome_at, respond
from harness.deployment import Deployment
from harness.inbound_route import Route, equals, error_of
from harness.local import Local
from harness.receiver import Receiver
from harness.server import Reply

HOSTILE = '"<b>&\\\n{{ 7 * 7 }}'
LIMIT = 128 * 1024
PASS_ON = respond(pass_on=True)


@pytest.fixture
def route(local: Local, receiver: Receiver, name: str) -> Route:
    return Route(local, receiver, name)


def test_a_branch_responds_and_still_delivers(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    branch = respond(status=201, body={"order": "{{id}}", "note": "for {{name}}"})
    route = Route(deployment, receiver, name).apply(branch=branch)
    answer = route.post({"id": 7, "name": "Zoë"})

    assert (answer.status, answer.headers["Content-Type"]) == (201, "application/json")
    assert answer.json() == {"order": 7, "note": "for Zoë"}
    reply = deployment.wait_for(named(answer), "delivered")["reply"]
    assert (reply["status"], reply["body"]) == (201, answer.body.decode())
    assert route.arrived(1)[0].json()["id"] == 7


def test_the_first_matching_branch_responds_and_the_rest_get_the_receipt(route: Route) -> None:
    route.apply(
        branches=[
            {"enabled": False, **respond(body="off")},
            {"when": equals("n", 1), **respond(body="first")},
            {"when": equals("n", 1), "to": route.name, **respond(body="second")},
            {"when": equals("n", 2), "to": route.name},
        ]
    )
    assert route.post({"n": 1}).body == route.post({"n": 1}, WAIT).body == b"first"
    route.outcome(route.post({"n": 2}), "delivered")
    route.outcome(route.post({"n": 3}), "filtered")
    assert len(route.arrived(3)) == 3


@pytest.mark.parametrize(
    ("content_type", "template", "expected"),
    [
        ("text/plain", "{{name}}", HOSTILE),
        ("text/html", "<p>{{name}}</p>", "<p>&quot;&lt;b&gt;&amp;\\\n{{ 7 * 7 }}</p>"),
        ("application/json", '["{{name}}"]', json.dumps([HOSTILE])),
    ],
)
def test_values_are_escaped_for_the_reply_and_no_script_can_run(
    route: Route, content_type: str, template: str, expected: str
) -> None:
    route.apply(branch=respond(content_type=content_type, body=template))
    answer = route.post({"name": HOSTILE})

    assert (answer.headers["Content-Type"], answer.body.decode()) == (content_type, expected)
    assert answer.headers["X-Content-Type-Options"] == "nosniff"
    policy = answer.headers["Content-Security-Policy"]
    assert policy.startswith("sandbox")
    assert "allow-scripts" not in policy


def test_a_reply_to_slack_cannot_ping_a_channel(route: Route) -> None:
    source = {"provider": "slack", "secrets": [signatures.SECRET]}
    route.apply(source, branch=respond(body={"text": "You said {{text}}"}))
    body = b"command=%2Fsay&text=%3C%21channel%3E"
    answer = route.post(body, signatures.slack(body) | signatures.FORM)
    assert answer.json() == {"text": "You said &lt;!channel&gt;"}


@pytest.mark.parametrize("body", ["{{_body}} {{_request}}", ["{{_body}}", "{{_request}}"]])
def test_a_reply_cannot_read_what_its_branch_redacts(route: Route, body: Any) -> None:
    redact = dict.fromkeys(("card", "_request.query.pin", "_request.params.user"), "mask")
    branch = {"transform": {"redact": redact}, **respond(body=body)}
    route.apply(endpoints=["POST /{user}"], branch=branch)
    url = f"{route.url}/PRIVATE?pin=PRIVATE"
    answer = route.deployment.post(url, {"card": "PRIVATE", "city": "Oslo"})

    assert b"Oslo" in answer.body
    assert b"PRIVATE" not in answer.body


def test_a_reply_that_cannot_be_made_is_a_500_while_the_delivery_goes_on(route: Route) -> None:
    with closing(Gate()) as gate:
        route.apply(branch=respond(body="{{ total | money('eur') }}"), connection={"url": gate.url})
        answer = route.post({"total": "much"})
        assert error_of(answer) == (500, "reply_failed")
        gate.open()
        event = route.deployment.wait_for(named(answer), "failed")
    assert "`money` takes a number" in event["reason"]
    assert [delivery["status"] for delivery in event["deliveries"]] == ["delivered"]


def test_a_reply_may_be_128_kb(deployment: Deployment, receiver: Receiver, name: str) -> None:
    route = Route(deployment, receiver, name).apply(branches=[respond(body="{{text}}")])
    assert route.post({"text": '"' * LIMIT}).body == b'"' * LIMIT
    assert error_of(route.post({"text": "x" * (LIMIT + 1)})) == (500, "reply_failed")


def test_a_repeat_gets_the_first_reply(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    route = Route(deployment, receiver, name)
    route.apply({"dedupe": ["id"]}, branch=respond(body="{{try}}"))
    key = {"Idempotency-Key": "k"}
    first = route.post({"id": 1, "try": "first"}, key)
    same_key = route.post({"id": 2, "try": "second"}, key)
    same_id = route.post({"id": 1, "try": "third"})

    assert first.body == same_key.body == same_id.body == b"first"
    assert named(same_key) == named(first)
    assert deployment.wait_for(named(same_id), "duplicate")["link"] == named(first)
    deployment.wait_for(named(first), "delivered")
    assert len(route.arrived()) == 1


def test_a_paused_route_gives_202_and_has_its_reply_later(route: Route) -> None:
    branches = [respond(status=201, body="hello {{name}}")]
    answer = route.apply(status="inactive", branches=branches).post({"name": "you"})
    assert (answer.status, answer.json()["status"]) == (202, "paused")
    assert outcome_at(route.deployment, answer, "paused")["reply"] is None

    route.apply(branches=branches)
    reply = outcome_at(route.deployment, answer, "delivered")["reply"]
    assert (reply["status"], reply["body"]) == (201, "hello you")


def test_an_event_over_the_quota_or_waiting_to_coalesce_gives_202(local: Local) -> None:
    account, branches = Account(local, monthly_quota=1), [respond(body="hello")]
    window = {"mode": "latest_per_key", "key": "id", "window": "1h"}
    account.configure({"r": {"branches": branches}})
    assert account.post("r", {}).body == b"hello"
    over = account.post("r", {})
    assert (over.status, over.json()["status"]) == (202, "quota_hold")

    account = Account(local)
    account.configure({"r": {"coalesce": window, "branches": branches}})
    assert account.post("r", {"id": 1}).status == 202


def test_erasing_an_event_erases_its_reply(route: Route) -> None:
    branches = [respond(body="{{name}}")]
    receipt = route.apply(status="inactive", branches=branches).post({"name": "PRIVATE"})
    route.apply(branches=branches)
    assert outcome_at(route.deployment, receipt, "delivered")["reply"]["body"] == "PRIVATE"

    route.deployment.cli("events", "erase", named(receipt), "--yes")
    assert outcome_at(route.deployment, receipt, "discarded")["reply"] is None
    assert "PRIVATE" not in json.dumps(route.deployment.event(named(receipt)))


def test_a_replay_gets_a_reply_of_its_own_and_the_flow_log_shows_both(route: Route) -> None:
    first = named(route.apply(branches=[respond(body="old")]).post({}))
    route.apply(branches=[{"name": "greet", **respond(status=201, body="new")}])
    replay = ok(route.deployment.api("POST", f"/events/{first}/replay"))["id"]
    route.deployment.wait_for(replay, "delivered")

    assert route.deployment.event(first)["reply"]["body"] == "old"
    shown = route.deployment.cli("events", "show", replay).stdout
    assert "Reply to the caller (branch greet): 201 text/plain; charset=utf-8\n\n    new" in shown


def test_only_the_first_destinations_reply_is_passed_on(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    route, image = Route(deployment, receiver, name), b"\x89PNG\xff\x00" * 1000
    route.apply(branch={"to": [name, receiver.url("/other")], **PASS_ON})
    headers = {"Content-Type": "image/png", "Set-Cookie": "session=PRIVATE"}
    receiver.script(route.path, Reply(201, headers, image))
    receiver.script("/other", Reply(body=b"PRIVATE"))
    answer = route.post({})

    assert (answer.status, answer.headers["Content-Type"], answer.body) == (201, "image/png", image)
    assert "PRIVATE" not in str(answer.headers)
    deployment.wait_for(named(answer), "delivered")


def test_a_404_that_is_passed_on_is_final(route: Route) -> None:
    route.receiver.script(route.path, Reply(404, body=b"no such order"))
    answer = route.apply(branch=PASS_ON).post({})
    assert (answer.status, answer.body) == (404, b"no such order")
    route.deployment.wait_for(named(answer), "delivered")
    assert len(route.arrived()) == 1


@pytest.mark.parametrize("status", [429, 503])
def test_a_failure_is_passed_on_and_retried(route: Route, status: int) -> None:
    route.receiver.script(route.path, Reply(status, body=b"busy"), Reply(body=b"done"))
    retry = {"attempts": 2, "delays": ["1h"]}
    answer = route.apply(branch=PASS_ON, connection={"retry": retry}).post({})
    assert (answer.status, answer.body) == (status, b"busy")

    route.deployment.wait_for(named(answer), "retrying")
    route.deployment.cli("events", "retry", named(answer))
    assert route.deployment.wait_for(named(answer), "delivered")["reply"]["body"] == "done"


def test_nothing_to_pass_on_is_a_500(route: Route) -> None:
    route.apply(branch=PASS_ON, connection=ONE_ATTEMPT)
    redirect = Reply(302, {"Location": route.receiver.url("/login")})
    route.receiver.script(route.path, Reply(hang_up=True), redirect, Reply(body=b"x" * (LIMIT + 1)))
    codes = ["delivery_failed", "delivery_failed", "reply_failed"]
    assert [error_of(route.post({})) for _ in codes] == [(500, code) for code in codes]


def test_a_reply_after_its_branchs_deadline_is_at_the_status_url(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    branches = [
        {"to": name, **respond(pass_on=True, within="100ms")},
        {"fallback": True, **respond(body="this branch's longer deadline does not count")},
    ]
    with closing(Gate()) as gate:
        connection = {"url": gate.url, **ONE_ATTEMPT}
        route = Route(deployment, receiver, name).apply(branches=branches, connection=connection)
        answer = route.post({})
        assert answer.status == 202
        gate.open()
        reply = outcome_at(deployment, answer, "delivered")["reply"]
    assert reply == {"status": 201, "content_type": "text/plain", "body": "at last"}


def test_a_binary_reply_is_in_base64_at_the_status_url(route: Route) -> None:
    route.receiver.script(route.path, Reply(body=b"\xff\x00"))
    receipt = route.apply(status="inactive", branch=PASS_ON).post({})
    route.apply(branch=PASS_ON)
    reply = outcome_at(route.deployment, receipt, "delivered")["reply"]
    assert base64.b64decode(reply["body_base64"]) == b"\xff\x00"


def test_past_the_deadline_a_provider_gets_its_usual_answer(route: Route) -> None:
    with closing(Gate()) as gate:
        branch = respond(pass_on=True, within="100ms")
        route.apply({"provider": "twilio"}, branch=branch, connection={"url": gate.url})
        answer = route.post("Body=hello", signatures.FORM)
        assert (answer.status, answer.body) == (200, b"<Response/>")
        gate.open()
        route.outcome(answer)


def test_a_reply_can_be_tried_without_a_server() -> None:
    config = offline.route(respond(status=201, body="hello {{name}}"))
    reply = offline.judge(config, {"name": "you"})["reply"]
    assert (reply["status"], reply["body"], reply["passes_on"]) == (201, "hello you", False)
    assert offline.judge(offline.route(PASS_ON), {})["reply"]["passes_on"] is True


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("reply: { status: 500 }", "reply: `status` must be from 200 to 399"),
        ("reply: { status: 204, body: x }", "a reply with this status has no `body`"),
        ("reply: { content_type: text/xml }", "`content_type` goes with `body`"),
        ("reply: { content_type: text/xml, body: { a: 1 } }", "write it as text"),
        ("{ source: { split: items }, branches: [{ respond: {} }] }", "use the route's `reply`"),
        ("wait: 10s", "wait: expected `true` or `false`"),
        ("branches: [{ respond: { status: 99 } }]", "`status` must be from 200 to 599"),
        ("branches: [{ respond: { within: 2m } }]", "`within` must be from 100ms to 60s"),
        ("branches: [{ respond: { body: '{{' } }]", "respond.body: template, line 1"),
        ("branches: [{ respond: { pass_on: true } }]", "needs a destination that replies"),
        ("branches: [{ respond: { pass_on: true, body: x } }]", "remove the others"),
    ],
)
def test_mistakes_are_named(keys: str, message: str) -> None:
    assert message in offline.problems(f"routes:\n  r:\n    {keys}\n")
