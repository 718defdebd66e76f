"""Plans: quotas, unpaid accounts, rates and usage."""

import hashlib
import hmac
import json
from datetime import UTC, datetime

from harness.account import Account, ok, refusal, sends_to
from harness.aws import Aws
from harness.wait import wait_until

WRITES = {"PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "TransactWriteItems"}


def shop(deployment, receiver, **plan):
    team = Account(deployment, **plan)
    team.configure({"shop": sends_to(receiver.url())})
    return team


def use_up_two_and_hold_four(team):
    team.send("shop", {"n": 0}, {"n": 1})
    team.wait_for_statuses(delivered=2)
    held = team.send("shop", *({"n": n} for n in range(2, 6)))
    team.wait_for_statuses(delivered=2, quota_hold=4)
    return held


def usage(team):
    found = team.get("/usage")
    return found["used"], found["quota"], found["held"]


def test_the_built_in_plan_and_the_default_account_without_limits(deployment):
    plans = {plan.pop("name"): plan for plan in deployment.items("/plans")}
    limits = [plans["all-in"][key] for key in ("monthly_quota", "rate", "max_routes")]
    assert limits == [100_000, "10/s", None]
    own = ok(deployment.api("GET", "/usage"))
    assert [own[key] for key in ("account", "plan", "quota", "rate")] == ["default", *[None] * 3]
    for change in ({"plan": "all-in"}, {"unpaid": True}):
        assert refusal(deployment.api("PATCH", "/accounts/default", change)) == (409, "conflict")


def test_a_plan_is_shown_to_its_account_and_kept_while_in_use(deployment):
    team = Account(deployment, monthly_quota=5, price="$29 a month")
    assert [(plan["name"], plan["price"]) for plan in team.items("/plans")] == [
        (team.id, "$29 a month")
    ]
    assert refusal(deployment.api("DELETE", f"/plans/{team.id}")) == (409, "conflict")
    deployment.cli("accounts", "update", team.id, "--plan", "none")
    deployment.cli("plans", "delete", team.id, "--yes")
    reply = deployment.api("PATCH", f"/accounts/{team.id}", {"plan": team.id})
    assert refusal(reply) == (404, "not_found")


def test_a_plan_can_limit_routes(deployment):
    team = Account(deployment, max_routes=1)
    team.configure({"one": {}})
    reply = team.api("PUT", "/config", {"config": {"routes": {"two": {}}}})
    assert refusal(reply) == (422, "invalid_config")


def test_events_over_quota_are_held_and_a_larger_plan_releases_the_oldest(deployment, receiver):
    team = shop(deployment, receiver, monthly_quota=2)
    held = use_up_two_and_hold_four(team)
    assert usage(team) == (2, 2, 4)

    deployment.cli("plans", "set", team.id, "--quota", "4")
    team.wait_for_statuses(delivered=4, quota_hold=2)
    assert team.ids("status=quota_hold&order=oldest") == held[2:]
    assert usage(team) == (4, 4, 2)

    deployment.cli("accounts", "update", team.id, "--plan", "none")
    team.wait_for_statuses(delivered=6)
    assert sorted(request.json()["n"] for request in receiver.requests()) == list(range(6))
    alerts = sorted(alert["kind"] for alert in team.get("/status")["alerts"])
    assert alerts == ["quota_near", "quota_reached"]


def test_quota_reset_gives_nothing_away_within_a_month_however_often_it_runs(aws: Aws, receiver):
    team = shop(aws, receiver, monthly_quota=2)
    held = use_up_two_and_hold_four(team)
    aws.invoke("quota-reset")
    aws.invoke("quota-reset")
    aws.cli("plans", "set", team.id, "--quota", "3")
    aws.invoke("quota-reset")
    team.wait_for_statuses(delivered=3, quota_hold=3)
    assert team.ids("status=quota_hold&order=oldest") == held[1:]
    assert usage(team) == (3, 3, 3)
    assert len(receiver.requests()) == 3


def test_duplicates_and_refusals_cost_no_quota(deployment):
    team = Account(deployment, monthly_quota=10)
    team.configure({"shop": {"source": {"dedupe": "id", "secrets": ["right"]}}})
    team.send("shop", {"id": 1}, {"id": 1}, headers={"X-Webhook-Secret": "right"})
    assert team.post("shop", {"id": 2}).status == 401
    team.wait_for_statuses(filtered=1, duplicate=1, rejected=1)
    assert usage(team) == (1, 10, 0)


def test_an_unpaid_accounts_events_wait_for_payment_and_then_for_quota(deployment, receiver):
    team = shop(deployment, receiver, monthly_quota=2)
    deployment.cli("accounts", "update", team.id, "--unpaid")
    team.settle()
    ids = team.send("shop", {}, {}, {})
    team.wait_for_statuses(unpaid_hold=3)
    assert (usage(team), team.get("/usage")["unpaid"]) == ((0, 2, 3), True)
    assert receiver.requests() == []

    deployment.cli("accounts", "update", team.id, "--paid")
    team.wait_for_statuses(delivered=2, quota_hold=1)
    assert team.ids("status=quota_hold") == ids[2:]


def test_usage_resets_on_the_first_of_next_month(deployment):
    team, now = Account(deployment, monthly_quota=1234), datetime.now(UTC)
    first = datetime(now.year + now.month // 12, now.month % 12 + 1, 1, tzinfo=UTC)
    assert datetime.fromisoformat(team.get("/usage")["resets_at"]) == first
    shown = team.cli("usage").stdout
    assert "0 of 1234" in shown
    assert f"{first:%Y-%m-%d}" in shown


def test_over_the_rate_is_429_and_leaves_no_event(deployment, receiver):
    team, neighbour = shop(deployment, receiver, rate="2/h"), shop(deployment, receiver)
    url = team.route_url("shop")
    accepted = 0
    while (reply := team.post(url, {})).status == 200 and accepted < 100:
        accepted += 1
    assert refusal(reply) == (429, "rate_limited")
    assert 0 < int(reply.headers["Retry-After"]) <= 1800
    assert accepted == 2 or (deployment.kind == "aws" and accepted > 2)
    team.wait_for_statuses(delivered=accepted)
    assert neighbour.post("shop", {}).status == 200


def test_refusing_for_rate_writes_nothing_to_dynamodb(aws: Aws):
    # A quota of nothing keeps the accepted events still, so that any later write is a refusal's.
    team = Account(aws, rate="1/h", monthly_quota=0)
    team.configure({"shop": {}})
    url = team.route_url("shop")
    accepted, refused_in_a_row = 0, 0
    while refused_in_a_row < 20:
        if team.post(url, {}).status == 429:
            refused_in_a_row += 1
            continue
        accepted, refused_in_a_row = accepted + 1, 0
        assert accepted < 50
        team.wait_for_statuses(quota_hold=accepted)
        aws.services.forget()
    writes = [call for call in aws.services.calls("dynamodb") if call.operation in WRITES]
    assert [call.body for call in writes if team.id.encode() in call.body] == []


def test_github_is_never_refused_for_rate_and_its_events_are_paced(deployment, receiver):
    team = Account(deployment, rate="2/h")
    source = {"provider": "github", "secrets": ["hush"]}
    team.configure({"repo": {"source": source, **sends_to(receiver.url())}})
    for n in range(30):
        body = json.dumps({"n": n})
        signature = hmac.new(b"hush", body.encode(), hashlib.sha256).hexdigest()
        headers = {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Delivery": f"d{n}"}
        [last] = team.send("repo", body, headers=headers)

    receiver.wait_for(count=2)
    waiting = wait_until(lambda: team.event(last)["deliveries"], "the last event to be routed")
    assert (waiting[0]["status"], waiting[0]["attempts"]) == ("queued", [])
    assert datetime.fromisoformat(waiting[0]["next_attempt_at"]) > datetime.now(UTC)
    wait_until(lambda: len(team.ids()) == 30, "every event to be in the flow log")


def test_paced_events_all_go_out(deployment, receiver):
    team = Account(deployment, rate="2/s")
    team.configure({"repo": {"source": {"provider": "github"}, **sends_to(receiver.url())}})
    team.send("repo", *({"n": n} for n in range(8)))
    team.wait_for_statuses(delivered=8)
    assert len(receiver.requests()) == 8
