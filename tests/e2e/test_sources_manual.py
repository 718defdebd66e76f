"""`hookweir run`."""

import json

import pytest

from harness.account import ONE_ATTEMPT, Account, ok, refusal, sends_to
from harness.inbound_route import QUICK_RETRY, equals
from harness.sources import fed_by

MANUAL = {"manual": True}


def run(account, *args):
    done = account.cli("run", *args, "--json", check=False)
    return done.returncode, json.loads(done.stdout)


def test_it_waits_through_retries_and_exits_by_the_outcome(deployment, receiver, tmp_path):
    account = Account(deployment)
    receiver.script("/flaky", 503, 200)
    receiver.script("/broken", 500)
    account.configure(
        {name: fed_by(MANUAL, name) for name in ("flaky", "broken")},
        {
            "flaky": {"url": receiver.url("/flaky"), "retry": QUICK_RETRY},
            "broken": {"url": receiver.url("/broken"), **ONE_ATTEMPT},
        },
    )
    file = tmp_path / "body.json"
    file.write_text('{"type": "deploy", "price": 1.10}')

    code, event = run(account, "flaky", file)
    assert (code, event["status"], event["origin"]) == (0, "delivered", "manual")
    assert [request.body for request in receiver.requests("/flaky")] == [file.read_bytes()] * 2

    code, event = run(account, "broken")
    assert (code, event["status"]) == (3, "failed")
    assert [request.body for request in receiver.requests("/broken")] == [b"{}"]


def test_a_route_that_turns_manual_loses_its_url(deployment, receiver):
    account = Account(deployment)
    account.configure({"r": sends_to(receiver.url())})
    url = account.route_url("r")
    account.configure({"r": fed_by(MANUAL, receiver.url())})

    view = account.get("/routes/r")
    assert (view["source"], view["url"]) == ("manual", None)
    assert account.post(url, {}).status == 404
    assert "manual" in account.cli("routes", "list").stdout


def test_a_signed_route_takes_a_run_and_its_rules_see_the_request(local, receiver):
    account = Account(local)
    wanted = {"method": "PUT", "path": "/eu", "query.tag": "v2", "headers.x-stage": "live"}
    conditions = [equals(f"_request.{path}", value) for path, value in wanted.items()]
    branch = {"when": conditions, "to": [receiver.url()]}
    source = {"provider": "github", "secrets": ["a-long-random-token"]}
    account.configure({"r": {"source": source, "branches": [branch]}})
    headers = ["-H", "X-Stage: live", "-H", "Authorization: Bearer hunter2"]

    code, event = run(account, "r", "--method", "put", "--path", "/eu?tag=v2", *headers)
    assert (code, event["verified"]) == (0, True)
    assert "hunter2" not in json.dumps(event)

    code, event = run(account, "r")
    assert (code, event["status"]) == (3, "filtered")


def test_the_event_outlives_the_timeout(local, receiver):
    account = Account(local)
    account.configure({"r": fed_by(MANUAL, receiver.url())})
    account.cli("routes", "pause", "r")

    code, event = run(account, "r", "--timeout", "1s")
    assert code == 3
    account.cli("routes", "resume", "r")
    assert account.wait_for(event["id"], "delivered")["body"] == "{}"


def test_a_run_counts_against_the_quota(local, receiver):
    account = Account(local, monthly_quota=1)
    account.configure({"r": fed_by(MANUAL, receiver.url())})
    assert run(account, "r")[0] == 0
    held = ok(account.api("POST", "/routes/r/run", {}))["id"]
    account.wait_for(held, "quota_hold")


def test_runs_take_turns_within_the_plans_rate(local, receiver):
    account = Account(local, rate="1/h")
    account.configure({"r": fed_by(MANUAL, receiver.url())})
    assert run(account, "r")[0] == 0
    code, event = run(account, "r", "--timeout", "1s")
    assert (code, event["status"]) == (3, "queued")


@pytest.mark.parametrize(
    "request_", [{"path": "orders"}, {"method": "a b"}, {"body": {}}, {"query": "a" * 70_000}]
)
def test_a_bad_request_starts_nothing(local, request_):
    account = Account(local)
    account.configure({"r": {"source": MANUAL}})
    assert refusal(account.api("POST", "/routes/r/run", request_)) == (400, "invalid_request")
    assert account.ids() == []


def test_what_cannot_be_run_says_why(local, tmp_path):
    account = Account(local)
    account.configure({"deploy": {"source": MANUAL}, "gone": {}})
    account.cli("routes", "delete", "gone", "--yes")
    (file := tmp_path / "photo").write_bytes(b"\xff\xd8")
    reader = {"HOOKWEIR_TOKEN": account.new_token("read_only")["token"]}

    def error(*args):
        done = account.cli(*args, check=False)
        assert done.returncode == 1
        return done.stderr

    assert "did you mean `deploy`" in error("run", "deplyo")
    assert "is deleted" in error("run", "gone")
    assert "not UTF-8" in error("run", "deploy", file)
    assert "hookweir run deploy" in error("send", "--route", "deploy", file)
    assert account.cli("run", "deploy", check=False, env=reader).returncode == 4
    assert account.ids() == []
