"""The alerts that the reconciler and the scheduler raise on AWS, on the emulator."""

import json

import pytest

from harness.account import sends_to
from harness.sources import brisk, fed_by, heard, passing_account
from harness.traffic import add_route, send


@pytest.fixture
def operator(own_aws, receiver, name):
    """The default account, which hears of what concerns the whole deployment."""
    kinds = ["integrity", "dead_letters", "store_restored"]
    routes = {name: fed_by({"system": kinds}, name)}
    connections = {name: brisk(receiver.url("/alerts"))}
    own_aws.apply(json.dumps({"connections": connections, "routes": routes}))
    yield own_aws
    own_aws.cli("routes", "delete", name, "--yes")


def test_an_event_that_the_store_lacks_is_told(operator, receiver, name):
    url = add_route(operator, f"{name}-shop", receiver.url(), {"timeout": "5s"})
    operator.wait_for_empty_intake()
    with operator.consumers_stopped():
        event = send(operator, url, {})
        operator.take_message("Intake")
    operator.reconcile()

    [alert] = heard(receiver, "integrity")
    assert 1 <= alert["missing"] <= alert["checked"]
    operator.wait_for(event, "delivered")


def test_dead_letters_are_told(operator, receiver):
    operator.put_message("DeadLetter", "not a message")
    operator.invoke("resurrect")
    assert heard(receiver, "dead_letters")[0]["dead_letters"] == 1


def test_a_restored_store_is_told(operator, receiver):
    operator.empty_table()
    assert operator.invoke("resurrect")["store_was_lost"]
    assert "restored from the log" in heard(receiver, "store_restored")[0]["message"]


def test_the_scheduler_reads_the_backlog(own_aws, receiver):
    with passing_account(own_aws) as account:
        routes = {"shop": sends_to(receiver.url()), "watch": fed_by({"system": "backlog"}, "ops")}
        account.configure(routes, {"ops": brisk(receiver.url("/alerts"))})
        account.cli("routes", "pause", "shop")
        account.settle()
        account.send("shop", {}, {})
        account.wait_for_statuses(paused=2)
        own_aws.invoke("scheduler")
        assert heard(receiver, "backlog")[0]["backlog"] == 2
