"""Telegram's long polling, against a mock of the Bot API."""

import json
from contextlib import closing

import pytest

from harness.account import Account, refusal
from harness.aws import Aws
from harness.local import Local
from harness.offline import NOWHERE
from harness.sources import brisk, fed_by, heard, passing_account
from harness.telegram import Bot
from harness.wait import wait_until

FAILURES = {"system": "source_failing"}


@pytest.fixture
def bot():
    with closing(Bot()) as mock:
        yield mock


def poll(deployment):
    """One machine polls all the time. On AWS this spares the wait for the next minute."""
    if isinstance(deployment, Aws):
        deployment.invoke("scheduler")


def texts(requests):
    return [request.json()["message"]["text"] for request in requests]


def test_updates_are_routed_and_then_confirmed(deployment, receiver, bot):
    with passing_account(deployment) as account:
        updates = bot.write("one", "zwei ☕")
        account.configure({"bot": fed_by(bot.source(), receiver.url())})
        poll(deployment)
        bot.wait_until_confirmed()
        account.wait_for_statuses(delivered=2)

        arrived = [request.json() for request in receiver.requests()]
        assert sorted(arrived, key=lambda update: update["update_id"]) == updates
        assert {(each["origin"], each["type"]) for each in account.items("/events")} == {
            ("poll", "message")
        }
        assert account.get("/routes/bot")["url"] is None
        # A function that waited would be billed for it.
        assert bot.polls[0]["timeout"] == {"local": 25, "aws": 0}[deployment.kind]


def test_a_backlog_of_several_answers_keeps_its_order(local, receiver, bot):
    with passing_account(local) as account:
        written = [str(number) for number in range(105)]
        bot.write(*written)
        route = fed_by(bot.source(), receiver.url(), order={"key": "message.chat.id"})
        account.configure({"bot": route})
        assert texts(receiver.wait_for(count=105)) == written


def test_a_restart_before_the_confirmation_loses_and_repeats_nothing(own_local, receiver, bot):
    account = Account(own_local)
    bot.loses_confirmations = True
    bot.write("before")
    account.configure({"bot": fed_by(bot.source(), receiver.url())})
    account.wait_for(receiver.wait_for()[0].headers["hookweir-event-id"], "delivered")
    own_local.stop()
    bot.loses_confirmations = False
    bot.write("while down")
    own_local.start()

    bot.wait_until_confirmed()
    wait_until(lambda: account.ids("status=duplicate"), "the second copy")
    assert texts(receiver.wait_for(count=2)) == ["before", "while down"]


def test_nothing_is_confirmed_that_aws_could_not_log(own_aws, receiver, bot):
    with passing_account(own_aws) as account:
        account.configure({"bot": fed_by(bot.source(), "app")}, {"app": brisk(receiver.url())})
        updates = bot.write("kept")
        with own_aws.services.outage("sqs"):
            own_aws.client("lambda").invoke(FunctionName=own_aws.function_name("scheduler"))
        assert (len(bot.polls), bot.unconfirmed) == (1, updates)

        poll(own_aws)
        assert (texts(receiver.wait_for()), bot.unconfirmed) == (["kept"], [])


def test_a_refusal_raises_an_alert_and_the_token_shows_nowhere(deployment, receiver, bot):
    bot.error = (409, "Conflict: a webhook is active")
    with passing_account(deployment) as account:
        account.configure(
            {
                "bot": fed_by(bot.source(), receiver.url()),
                "watch": fed_by(FAILURES, receiver.url("/alerts")),
            }
        )
        poll(deployment)
        [alert] = heard(receiver, "source_failing")
        assert alert["subject"] == "bot"
        assert "409: Conflict: a webhook is active" in alert["message"]
        assert "a webhook is active" in account.cli("status", check=False).stdout

        is_aws = isinstance(deployment, Aws)
        log = deployment.function_log("scheduler") if is_aws else deployment.log.read_text()
        shown = [json.dumps(alert), log, account.cli("export").stdout]
        shown += [account.api("GET", path).body.decode() for path in ("/config", "/routes/bot")]
        assert not any(bot.token.partition(":")[2] in text for text in shown)


def test_a_kept_token_works_but_goes_to_no_other_server(local, receiver, bot):
    with passing_account(local) as account:
        account.configure({"bot": fed_by(bot.source(), receiver.url("/old"))})
        source = account.get("/config")["config"]["routes"]["bot"]["source"]
        assert source == {"telegram": {"token": {"kept": "***"}, "api_url": bot.url}}
        account.configure({"bot": fed_by(source, receiver.url("/new"))})
        bot.write("hello")
        assert texts(receiver.wait_for("/new")) == ["hello"]

        source["telegram"]["api_url"] = NOWHERE
        moved = account.api("PUT", "/config", {"config": {"routes": {"bot": {"source": source}}}})
        assert refusal(moved) == (422, "invalid_config")


def test_the_guard_covers_the_api_url(tmp_path, bot):
    with closing(Local(tmp_path, allow_private=None)) as server:
        account = Account(server)
        account.configure({"bot": {"source": bot.source()}, "watch": {"source": FAILURES}})
        [alert] = wait_until(account.ids, "an alert")
        assert "--allow-private" in account.event(alert)["body"]
        assert bot.polls == []
        assert bot.token not in server.log.read_text()
