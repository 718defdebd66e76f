"""What `hookweir check` says of a source, or of `alerts`, that could not work."""

import pytest

from harness.offline import NOWHERE, check, problems
from harness.sources import fed_by

QUEUE = "arn:aws:sqs:us-east-1:123456789012:orders"
TABLE = "arn:aws:dynamodb:us-east-1:123456789012:table/orders"
BUS = "arn:aws:events:us-east-1:123456789012:event-bus/default"


def config(source, **route):
    return {"routes": {"r": fed_by(source, NOWHERE, **route)}}


def bot(token="1:hunter2", api_url=NOWHERE):
    return {"telegram": {"token": token, "api_url": api_url}}


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ({"schedule": {"cron": "* * * * * *"}}, "five fields"),
        ({"schedule": {"cron": "61 * * * *"}}, "five fields"),
        ({"schedule": {"cron": "0 0 30 2 *"}}, "never comes"),
        ({"schedule": {"cron": "0 3 * * *", "time_zone": "Berlin"}}, "like Europe/Berlin"),
        ({"manual": True, "system": "backlog"}, "one source"),
        ({"manual": True, "secrets": ["a-long-token-hunter2"]}, "has no URL"),
        ({"system": []}, "list the kinds"),
        ({"system": "delivery_faild"}, "did you mean `delivery_failed`"),
        ({"eventbridge": []}, "aws.s3"),
        ({"eventbridge": "aws.*"}, "aws.s3"),
        ({"sqs": "orders"}, "queue's ARN"),
        ({"dynamodb": QUEUE}, "table's ARN"),
        (bot("hunter2"), "`token` alone"),
        (bot("bot1:hunter2"), "`token` alone"),
        (bot(api_url="127.0.0.1"), "api_url"),
        (bot(api_url="http://user:hunter2@127.0.0.1:9"), "api_url"),
    ],
)
def test_a_mistake_is_named_without_repeating_a_secret(source, advice):
    printed = problems(config(source), "--target", "aws")
    assert "routes.r.source" in printed
    assert advice in printed
    assert "hunter2" not in printed


@pytest.mark.parametrize("cron", ["@daily", "0 3 * * mon-fri", "0 0 29 2 *", "0 0 L * *"])
def test_the_usual_forms_of_cron_pass(cron):
    assert check(config({"schedule": {"cron": cron}}))[0] == 0


@pytest.mark.parametrize("source", [{"eventbridge": "*"}, {"sqs": QUEUE}, {"dynamodb": TABLE}])
def test_one_machine_has_no_sources_of_amazons(source):
    assert "only on AWS" in problems(config(source))
    assert check(config(source), "--target", "aws")[0] == 0


@pytest.mark.parametrize(
    ("source", "connection"),
    [
        ({"sqs": QUEUE}, {"kind": "sqs", "arn": QUEUE}),
        ({"eventbridge": "hookweir"}, {"kind": "eventbridge", "arn": BUS}),
    ],
)
def test_a_route_cannot_feed_its_own_source(source, connection):
    looping = {"connections": {"c": connection}, "routes": {"r": fed_by(source, "c")}}
    assert "never end" in problems(looping, "--target", "aws")


def test_keys_for_callers_need_a_url():
    printed = problems(config({"manual": True}, endpoints=["GET /a"], cors="*"))
    assert printed.count("has no URL") == 2


def test_alerts_needs_a_connection_and_a_free_name():
    assert "alerts: no connection is named `ops`" in problems({"alerts": "ops"})
    assert "keep one of them" in problems({"alerts": NOWHERE, "routes": {"alerts": {}}})
