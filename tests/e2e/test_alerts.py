"""System events, and `alerts`. tests/it has what follows a group's five minutes."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from harness.account import ONE_ATTEMPT, Account, ok, sends_to
from harness.mailbox import Mailbox
from harness.sources import configure_as_admin, fed_by, heard, passing_account
from harness.wait import wait_until


def watch(account, receiver, routes, **connections):
    """Applies the routes, with every alert going to /alerts."""
    connections.setdefault("ops", {"url": receiver.url("/alerts")})
    configure_as_admin(account, {"alerts": "ops", "connections": connections, "routes": routes})


def failing(receiver):
    receiver.script("/down", 500)
    return {"url": receiver.url("/down"), **ONE_ATTEMPT}


def subjects(account, kind):
    """Of the alerts in the log, whether or not they could be delivered."""
    events = [event for event in account.items("/events?route=alerts") if event["type"] == kind]
    return sorted(json.loads(account.event(event["id"])["body"])["subject"] for event in events)


@pytest.fixture
def account(local):
    with passing_account(local) as made:
        yield made


def test_failures_are_told_once_for_each_destination(deployment, receiver):
    with passing_account(deployment) as account:
        routes = {"shop": sends_to("crm"), "blog": sends_to("cms")}
        watch(account, receiver, routes, crm=failing(receiver), cms=failing(receiver))
        failed = account.send("shop", *[{"card": "4242"}] * 4)
        for event in failed:
            account.wait_for(event, "failed")
        account.send("blog", {})

        alerts = {alert["subject"]: alert for alert in heard(receiver, "delivery_failed", 2)}
        alert = alerts["crm"]
        assert alert["event"] in failed
        assert (alert["route"], alert["destination"], alert["count"]) == ("shop", "crm", 1)
        assert (alert["account"], alert["reason"]) == (account.id, "the destination answered 500")
        assert alert["event"] in alert["message"]
        assert set(alert) == {
            *("type", "message", "subject", "count", "at", "account"),
            *("route", "destination", "event", "reason"),
        }
        assert subjects(account, "delivery_failed") == ["cms", "crm"]


def test_a_restart_does_not_end_a_group(own_local, receiver):
    account = Account(own_local)
    routes = {"shop": sends_to("crm"), "blog": sends_to("cms")}
    watch(account, receiver, routes, crm=failing(receiver), cms=failing(receiver))
    account.send("shop", {})
    account.wait_for_statuses(failed=1, delivered=1)
    own_local.stop()
    own_local.start()

    account.wait_for(account.send("shop", {})[0], "failed")
    account.send("blog", {})
    heard(receiver, "delivery_failed", 2)
    assert subjects(account, "delivery_failed") == ["cms", "crm"]


def test_an_alert_that_fails_raises_no_other(deployment, receiver):
    """Not even from the route that it was handed on to, or by pausing a connection."""
    receiver.script("/gone", 410)
    connections = {name: failing(receiver) for name in ("crm", "cms", "ops", "pager")}
    connections["gone"] = {"url": receiver.url("/gone")}
    kinds = {"system": ["delivery_failed", "connection_paused"]}
    routes = {
        "shop": sends_to("crm"),
        "blog": sends_to("cms"),
        "alerts": fed_by(kinds, "ops", {"route": "relay"}, {"route": "hold"}),
        "relay": sends_to("pager"),
        "hold": sends_to("gone"),
    }
    with passing_account(deployment) as account:
        account.configure(routes, connections)
        account.send("shop", {})
        account.wait_for_statuses(failed=3, held=1)
        account.send("blog", {})
        account.wait_for_statuses(failed=6, held=2)
        assert subjects(account, "delivery_failed") == ["cms", "crm"]


def test_a_transform_that_fails_is_told_without_the_destinations_url(account, receiver):
    branch = {"transform": {"template": "not JSON"}, "to": [receiver.url("/hunter2")]}
    watch(account, receiver, {"shop": {"branches": [branch]}})
    account.send("shop", {})
    [alert] = heard(receiver, "delivery_failed")
    assert "valid JSON" in alert["reason"]
    assert "hunter2" not in json.dumps(alert)


def test_the_breaker_is_told_as_it_opens_and_closes(account, receiver):
    receiver.script("/crm", *[500] * 10, 200)
    crm = {"url": receiver.url("/crm"), "retry": {"attempts": 1}}
    watch(account, receiver, {"shop": sends_to("crm")}, crm=crm)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: account.send("shop", {}), range(10)))
    assert heard(receiver, "breaker_opened")[0]["subject"] == "crm"
    # The probe needs a held delivery.
    account.send("shop", {})
    assert heard(receiver, "breaker_closed")[0]["subject"] == "crm"


def test_a_destination_that_is_gone_is_told(account, receiver):
    receiver.script("/crm", 410)
    watch(account, receiver, {"shop": sends_to("crm")}, crm={"url": receiver.url("/crm")})
    account.send("shop", {})
    assert heard(receiver, "connection_paused")[0]["subject"] == "crm"


def test_a_route_that_pauses_itself_is_told(account, receiver):
    slow = {"url": receiver.url(), "delay": "1h"}
    watch(account, receiver, {"shop": sends_to("slow") | {"max_waiting": 2}}, slow=slow)
    account.send("shop", *[{}] * 6)
    [alert] = heard(receiver, "route_paused")
    assert alert["subject"] == "shop"
    assert "hookweir routes resume shop" in alert["message"]


def test_bad_signatures_are_told_without_the_strangers_words(deployment, receiver):
    source = {"provider": "github", "secrets": ["a-long-random-token"]}
    with passing_account(deployment) as account:
        watch(account, receiver, {"repo": {"source": source}})
        headers = {"X-Hub-Signature-256": "click-here", "X-GitHub-Event": "click-here"}
        assert account.post("repo", {"click-here": 1}, headers).status == 401

        [alert] = heard(receiver, "signatures_failing")
        assert (alert["route"], account.event(alert["event"])["status"]) == ("repo", "rejected")
        assert "click-here" not in json.dumps(alert)


def test_the_quotas_alerts_come_by_mail_past_the_quota_and_use_none(deployment, receiver):
    with closing(Mailbox()) as mailbox, passing_account(deployment, monthly_quota=5) as account:
        email = {"from": "hookweir@example.com", "to": "ops@example.com"}
        ops = {"kind": "email", "url": f"smtp://{mailbox.address}", "email": email}
        watch(account, receiver, {"shop": sends_to(receiver.url())}, ops=ops)

        def told(start):
            mails = [mail for mail in mailbox.mails if "quota" in mail.message["subject"]]
            return [mail for mail in mails if mail.message["subject"].startswith(start)]

        account.send("shop", *[{}] * 4)
        [near] = wait_until(lambda: told("[alerts] 80% of the monthly quota"), "the warning")
        assert "type: quota_near" in near.text
        account.send("shop", *[{}] * 3)
        wait_until(lambda: told("[alerts] the monthly quota is used up"), "the second mail")
        wait_until(lambda: len(account.ids("status=quota_hold")) == 2, "two to be held")
        assert len(receiver.wait_for(count=5)) == 5
        assert len(told("")) == 2


def test_an_unpaid_account_still_hears(account, receiver):
    source = {"secrets": ["a-long-random-token"]}
    watch(account, receiver, {"shop": {"source": source}})
    account.host.cli("accounts", "update", account.id, "--unpaid")
    assert account.post("shop", {}).status == 401
    assert heard(receiver, "signatures_failing")[0]["subject"] == "shop"

    # An admin's test of an alert passes too, but the account cannot make free events that way.
    tested = ok(account.as_admin("POST", "/routes/alerts/run", {}))["id"]
    account.wait_for(tested, "delivered")
    account.wait_for(ok(account.api("POST", "/routes/alerts/run", {}))["id"], "unpaid_hold")


def test_an_account_hears_only_its_own_and_only_the_kinds_it_lists(local, account, receiver):
    with passing_account(local) as other:
        other.configure({"all": {"source": {"system": "delivery_failed"}}})
        routes = {"shop": sends_to("crm"), "quota": {"source": {"system": "quota_near"}}}
        watch(account, receiver, routes, crm=failing(receiver))
        account.send("shop", {})
        account.wait_for_statuses(failed=1, delivered=1)
        assert other.ids() == []


def test_the_backlog_reading_can_be_filtered(own_local, receiver):
    account = Account(own_local)
    account.configure({"shop": sends_to("crm")}, {"crm": {"url": receiver.url()}})
    account.cli("connections", "pause", "crm")
    account.send("shop", {}, {}, {})
    account.wait_for_statuses(held=3)
    branches = [
        {"when": [{"path": "backlog", "op": "greater_than", "value": over}], "to": [url]}
        for over, url in [(2, receiver.url("/alerts")), (50, receiver.url("/over-50"))]
    ]
    account.configure({"watch": {"source": {"system": "backlog"}, "branches": branches}})
    # The first reading comes with the scheduler's next run, and a server starts with one.
    own_local.stop()
    own_local.start()

    reading = heard(receiver, "backlog")[0]
    assert (reading["backlog"], reading["message"]) == (3, "3 events are waiting")
    assert reading["age_seconds"] >= 0
    assert receiver.requests("/over-50") == []


def test_alerts_is_an_ordinary_route_that_export_shows(account, receiver):
    config = {"alerts": "ops", "connections": {"ops": {"url": receiver.url("/alerts")}}}
    assert account.apply_file(config).returncode == 0
    assert account.apply_file(config, "--dry-run").returncode == 0

    kinds = account.get("/config")["config"]["routes"]["alerts"]["source"]["system"]
    assert "delivery_failed" in kinds
    assert "backlog" not in kinds
    assert account.apply(account.cli("export").stdout, "--dry-run").returncode == 0
    assert ok(account.api("GET", "/routes/alerts"))["url"] is None
