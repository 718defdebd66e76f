"""Accounts, their tokens and URLs, and what only an admin may set up."""

import json

import pytest

from harness.account import Account, ok, refusal, sends_to
from harness.aws import Aws
from harness.wait import wait_until

QUEUE = {"kind": "sqs", "arn": "arn:aws:sqs:us-east-1:000000000000:granted-never-used"}
# Nothing is ever sent to these.
UNUSED = "http://127.0.0.1:1/"
PRIVILEGED = {
    "queue": {"connections": {"x": QUEUE}},
    "url": {"connections": {"x": {"url": {"ssm": "/granted/url"}}}},
    "header": {"connections": {"x": {"url": UNUSED, "headers": {"k": {"ssm": "/granted/key"}}}}},
    "auth": {"connections": {"x": {"url": UNUSED, "auth": {"bearer": {"ssm": "/granted/key"}}}}},
    "source": {"routes": {"x": {"source": {"secrets": ["own", {"secrets_manager": "granted"}]}}}},
    "plain-url": {"routes": {"x": sends_to({"url": {"ssm": "/granted/url"}})}},
}


def test_two_accounts_use_the_same_names_without_meeting(deployment, receiver):
    teams = {"/a": Account(deployment), "/b": Account(deployment)}
    for path, team in teams.items():
        route = {"source": {"dedupe": "id"}, **sends_to("crm")}
        team.configure({"shop": route}, {"crm": {"url": receiver.url(path)}})
    for path, team in teams.items():
        ids = team.send("shop", {"id": 1, "for": path}, headers={"Idempotency-Key": "same"})
        team.wait_for_statuses(delivered=1)
        assert team.ids() == ids
        assert [request.json()["for"] for request in receiver.requests(path)] == [path]


def test_an_account_needs_a_new_and_well_formed_id(deployment):
    assert refusal(deployment.api("POST", "/accounts", {"id": "default"})) == (409, "conflict")
    for bad in ("", "Upper", "a/b", "..", "x" * 41):
        assert refusal(deployment.api("POST", "/accounts", {"id": bad})) == (400, "invalid_request")


def test_resetting_urls_changes_all_of_one_accounts_and_no_others(deployment):
    team, neighbour = Account(deployment), Account(deployment)
    team.configure({"one": {}, "two": {}})
    neighbour.configure({"one": {}})
    old, untouched = [team.route_url(name) for name in ("one", "two")], neighbour.route_url("one")
    assert [team.post(url, {}).status for url in old] == [200, 200]

    team.cli("accounts", "reset-urls", team.id, "--yes")
    for name, url in zip(("one", "two"), old, strict=True):
        wait_until(lambda url=url: team.post(url, {}).status == 404, "the old URL to stop working")
        wait_until(lambda name=name: team.post(name, {}).status == 200, "the new URL to work")
    assert neighbour.post(untouched, {}).status == 200


def test_a_token_is_shown_once_and_stops_working_when_revoked(deployment):
    team = Account(deployment)
    made = json.loads(team.cli("tokens", "create", "ci", "--read-only", "--json").stdout)
    me = ok(team.api("GET", "/me", token=made["token"]))
    assert me == {"account": team.id, "name": "ci", "access": "read_only"}
    assert made["token"].encode() not in team.api("GET", "/tokens").body

    team.cli("tokens", "revoke", made["id"], "--yes")
    team.settle()
    assert refusal(team.api("GET", "/me", token=made["token"])) == (401, "unauthorized")


def test_tokens_are_stored_only_as_hashes(deployment):
    team = Account(deployment)
    if isinstance(deployment, Aws):
        found = deployment.s3.list_objects_v2(Bucket=deployment.bucket, Prefix="config/dir")
        objects = [{"Bucket": deployment.bucket, "Key": o["Key"]} for o in found["Contents"]]
        stored = [deployment.s3.get_object(**where)["Body"].read() for where in objects]
    else:
        stored = [path.read_bytes() for path in deployment.data.rglob("*") if path.is_file()]
    assert any(team.id.encode() in data for data in stored)
    assert not any(team.token.encode() in data for data in stored)


def test_a_full_token_can_neither_make_nor_revoke_an_admin_token(deployment):
    team, wanted = Account(deployment), {"name": "operator", "access": "admin"}
    assert refusal(team.api("POST", "/tokens", wanted)) == (403, "forbidden")
    admin = ok(team.as_admin("POST", "/tokens", wanted))
    assert refusal(team.api("DELETE", f"/tokens/{admin['id']}")) == (404, "not_found")
    assert ok(team.api("GET", "/accounts/default", token=admin["token"]))["id"] == "default"


def test_a_token_cannot_pass_for_the_root_token_in_the_history(deployment):
    reply = Account(deployment).api("POST", "/tokens", {"name": "root"})
    assert refusal(reply) == (400, "invalid_request")


def test_the_api_does_not_read_the_servers_environment_or_files(deployment):
    for reference in ({"env": "PATH"}, {"file": "serve.log"}):
        config = {"routes": {"never": {"source": {"secrets": [reference]}}}}
        reply = deployment.api("PUT", "/config", {"config": config})
        assert refusal(reply) == (422, "invalid_config")


@pytest.mark.parametrize("config", PRIVILEGED.values(), ids=PRIVILEGED)
def test_only_an_admin_sets_up_what_carries_the_deployments_rights(aws: Aws, config):
    team = Account(aws)
    assert refusal(team.api("PUT", "/config", {"config": config})) == (403, "forbidden")
    ok(team.as_admin("PUT", "/config", {"config": config}))

    current = team.get("/config")["config"]
    ok(team.api("PUT", "/config", {"config": current}))
    team.configure({"unrelated": {}})
    [kind] = config
    change = {"learning": False} if kind == "routes" else {"timeout": "3s"}
    edited = {kind: {"x": current[kind]["x"] | change}}
    assert refusal(team.api("PUT", "/config", {"config": edited})) == (403, "forbidden")

    # Nor does it come back by a rollback once the admin has taken it away.
    ok(team.as_admin("PUT", "/config", {"config": {}, "options": {"prune": True}}))
    assert team.api("POST", "/config/rollback", {"version": 1}).status in (200, 403, 409)
    assert team.get("/config")["config"].get(kind, {}) == {}


def test_only_an_admin_sends_to_a_connection_with_the_deployments_rights(aws: Aws):
    team = Account(aws)
    ok(team.as_admin("PUT", "/config", {"config": PRIVILEGED["queue"]}))
    config = {"routes": {"mine": sends_to("x")}}
    assert refusal(team.api("PUT", "/config", {"config": config})) == (403, "forbidden")
    assert refusal(team.api("POST", "/connections/x/test")) == (403, "forbidden")
