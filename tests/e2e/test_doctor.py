"""`hookweir doctor` on healthy deployments, and with one stage broken."""

import json
from contextlib import closing

import pytest

from harness.account import Account
from harness.fragile import FragileAws
from harness.traffic import act, add_route


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """Not a shared one, where the canaries that do not get through would upset others' counts."""
    with closing(FragileAws(tmp_path_factory.mktemp("aws"))) as deployment:
        yield deployment


def doctor(deployment, *flags):
    """The exit code, and each stage by name, in order."""
    done = deployment.cli("doctor", "--json", *flags, check=False)
    stages = {stage["stage"]: stage for stage in json.loads(done.stdout)["stages"]}
    assert all(stage["fix"] for stage in stages.values() if stage["verdict"] != "ok")
    return done.returncode, stages


def having(verdict, stages):
    return [name for name, stage in stages.items() if stage["verdict"] == verdict]


@pytest.mark.parametrize("back_end", ["own_local", "stack"])
def test_the_canary_gets_through_and_stays_out_of_the_users_account(request, back_end):
    deployment = request.getfixturevalue(back_end)

    code, stages = doctor(deployment, "--timeout", "90s")

    assert (code, having("broken", stages)) == (0, [])
    assert {"log", "queue", "store", "inbound URL", "consumer"} <= set(having("ok", stages))
    assert "canary" not in [route["name"] for route in deployment.items("/routes")]


def test_it_says_whether_alerts_reach_anyone(own_local, receiver):
    code, stages = doctor(own_local)
    assert (code, having("warning", stages)) == (0, ["alerts"])

    own_local.apply(json.dumps({"alerts": "ops", "connections": {"ops": {"url": receiver.url()}}}))
    code, stages = doctor(own_local)
    assert (code, having("warning", stages), receiver.requests()) == (0, [], [])

    code, stages = doctor(own_local, "--test-alerts")
    assert (code, stages["alerts"]["verdict"]) == (0, "ok")
    assert ["test alert" in sent.json()["message"] for sent in receiver.requests()] == [True]

    receiver.script("/", 500)
    code, stages = doctor(own_local, "--test-alerts")
    assert (code, having("broken", stages)) == (3, ["alerts"])


def test_a_paused_connection_is_a_warning_that_names_it(own_local, receiver, name):
    add_route(own_local, name, receiver.url())
    act(own_local, f"/connections/{name}/pause")

    done = own_local.cli("doctor")

    assert f"! connections  {name} is paused" in done.stdout
    assert "hookweir connections resume" in done.stdout


def test_a_token_that_is_no_admins_and_a_stopped_server_are_the_first_stage(own_local):
    code, stages = doctor(Account(own_local))
    assert (code, having("broken", stages)) == (3, ["admin API"])
    assert "not an admin" in stages["admin API"]["detail"]

    own_local.kill()
    code, stages = doctor(own_local)
    assert (code, list(stages), having("broken", stages)) == (3, ["admin API"], ["admin API"])


def test_consumers_that_do_not_run_are_told_from_a_broken_front_door(stack):
    with stack.consumers_stopped():
        code, stages = doctor(stack, "--timeout", "8s")

    assert (code, having("broken", stages)) == (3, ["consumer"])
    assert "mappings" in stages["consumer"]["fix"]


@pytest.mark.parametrize(
    ("service", "stage"), [("s3", "log"), ("sqs", "queue"), ("dynamodb", "store")]
)
def test_a_service_that_is_down_is_the_first_broken_stage(stack, service, stage):
    with stack.services.outage(service):
        code, stages = doctor(stack, "--timeout", "1s")

    assert (code, having("broken", stages)[0]) == (3, stage)
    assert {"log", "queue", "store"} - {stage} <= set(having("ok", stages))
