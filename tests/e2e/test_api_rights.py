"""Who may do what, over every operation in the OpenAPI document."""

import json
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import pytest

from harness.account import Account, ok, refusal, sends_to
from harness.receiver import Receiver

# Every name and payload of the account under watch has this in it.
MARK = "zebra"
NAME = f"{MARK}-name"
SECRETS = ("source-secret", "path-secret", "bearer-secret", "header-secret")
SIGNATURE = "sha256=" + "5" * 64

# The least access that each operation needs. A new operation fails the tests until it is here.
NEEDS = {
    "read_only": """
        backtest get_account get_caller get_config get_event get_event_body get_job get_route
        get_samples get_stats get_status get_usage list_accounts list_connections list_events
        list_jobs list_plans list_providers list_routes list_tokens list_versions preview
    """,
    "full": """
        apply_config cancel_job create_token delete_route erase_events pause_connection pause_route
        recover_rejected replay_event reset_urls restore_route resume_connection resume_route
        retry_event revoke_token roll_back run_route start_job test_connection
    """,
    "admin": """
        change_account create_account delete_plan list_dead_letters put_plan redrive resurrect
    """,
}
NEEDED = {operation: access for access, names in NEEDS.items() for operation in names.split()}


@dataclass(frozen=True)
class Call:
    operation: str
    method: str
    path: str
    body: Any
    # Its path names one of the account's things.
    is_aimed: bool


@dataclass
class Scene:
    team: Account
    receiver: Receiver
    calls: list[Call]
    reader: str
    rejected: str

    def state(self):
        paths = "config routes?deleted=true connections events?bodies=true jobs tokens plans"
        views = {path: self.team.get(f"/{path}") for path in [*paths.split(), "accounts"]}
        return views, len(self.receiver.requests())


def calls_on(team, event_id, job_id, token_id):
    """A well-formed request for each operation, aimed at the team's things."""
    names = {"accounts": team.id, "plans": team.id, "routes": NAME, "connections": NAME}
    names |= {"events": event_id, "jobs": job_id, "tokens": token_id}
    draft = {"routes": {NAME: {}}}
    bodies = {
        "apply_config": {"config": {"routes": {"added": {}}}},
        "backtest": {"config": draft},
        "change_account": {"unpaid": True},
        "create_account": {"id": "never-made"},
        "create_token": {"name": "added", "access": "read_only"},
        "erase_events": {"ids": [event_id]},
        "preview": {"config": draft, "options": {"route": NAME, "event": event_id}},
        "roll_back": {"version": 1},
        "start_job": {"kind": "replay", "filter": {}},
    }
    for template, methods in team.get("/openapi.json")["paths"].items():
        parts = template.split("/")
        path = "/".join(names[parts[1]] if part.startswith("{") else part for part in parts)
        for method, details in methods.items():
            operation = details["operationId"]
            body = bodies.get(operation, {}) if "requestBody" in details else None
            yield Call(operation, method.upper(), path, body, path != template)


@pytest.fixture(scope="module")
def scene(deployment):
    team = Account(deployment, monthly_quota=1000, price=MARK)
    with closing(Receiver()) as receiver:
        connection = {
            "url": receiver.url("/path-secret"),
            "auth": {"bearer": "bearer-secret"},
            "headers": {"X-Key": "header-secret"},
        }
        route = {"source": {"secrets": ["source-secret"]}}
        signed = {"source": {"provider": "github", "secrets": ["source-secret"]}}
        team.configure({NAME: route, "signed": signed}, {NAME: connection})
        team.configure({NAME: route | sends_to(NAME, receiver.url("/path-secret/plain"))})
        [event_id] = team.send(NAME, {"type": MARK}, headers={"X-Webhook-Secret": "source-secret"})
        assert team.post("signed", {}, {"X-Hub-Signature-256": SIGNATURE}).status == 401
        team.wait_for_statuses(delivered=1, rejected=1)
        job = ok(team.api("POST", "/jobs", {"kind": "retry", "filter": {"type": MARK}}))
        team.wait_for_job(job["id"])
        reader = team.new_token("read_only", MARK)
        calls = list(calls_on(team, event_id, job["id"], reader["id"]))
        yield Scene(team, receiver, calls, reader["token"], team.ids("status=rejected")[0])


def test_every_operation_has_its_rights_stated_here(scene):
    assert sorted(call.operation for call in scene.calls) == sorted(NEEDED)


@pytest.mark.parametrize("token", ["", "wrong", "hw_" + "0" * 64])
def test_nothing_answers_without_a_valid_token(scene, token):
    for call in scene.calls:
        reply = scene.team.api(call.method, call.path, call.body, token)
        assert refusal(reply) == (401, "unauthorized"), call


def test_a_read_only_token_reads_everything_but_secrets_and_changes_nothing(scene):
    before = scene.state()
    hidden = [*SECRETS, scene.team.route_url(NAME).rpartition("/")[2], scene.team.token]
    for call in scene.calls:
        reply = scene.team.api(call.method, call.path, call.body, scene.reader)
        assert reply.status == (200 if NEEDED[call.operation] == "read_only" else 403), call
        assert [secret for secret in hidden if secret.encode() in reply.body] == [], call
    assert scene.state() == before


def test_a_full_token_reads_no_secret_and_does_nothing_of_an_admins(scene):
    for call in scene.calls:
        if NEEDED[call.operation] != "full":
            reply = scene.team.api(call.method, call.path, call.body)
            assert reply.status == (403 if NEEDED[call.operation] == "admin" else 200), call
            assert [secret for secret in SECRETS if secret.encode() in reply.body] == [], call


def test_another_account_neither_reads_nor_touches_anything(deployment, scene):
    before, stranger = scene.state(), Account(deployment)
    for call in scene.calls:
        reply = stranger.api(call.method, call.path, call.body)
        if call.is_aimed:
            assert reply.status in (403, 404), call
        # An error may repeat what the request itself named.
        told = reply.body.decode().replace(NAME, "") if reply.status >= 400 else reply.body.decode()
        assert MARK not in told, call
        assert reply.status >= 400 or scene.team.id not in told, call
    assert scene.state() == before


def test_only_an_admin_acts_in_another_account(deployment, scene):
    headers = {"Authorization": f"Bearer {Account(deployment).token}"}
    headers["Hookweir-Account"] = scene.team.id
    for call in scene.calls:
        reply = deployment.fetch(call.method, f"/api/v1{call.path}", call.body, headers)
        assert refusal(reply) == (404, "not_found"), call
    assert ok(scene.team.as_admin("GET", "/me"))["account"] == scene.team.id


def test_another_accounts_ids_are_of_no_use_as_filters(deployment, scene):
    stranger, route_id = Account(deployment), scene.team.get(f"/routes/{NAME}")["id"]
    for path in (f"/routes/{route_id}", f"/events?route={route_id}", "/config?version=1"):
        assert refusal(stranger.api("GET", path)) == (404, "not_found")
    assert stranger.ids(f"cursor={scene.rejected}") == stranger.ids(f"q={MARK}") == []
    for target in (NAME, route_id):
        config = {"routes": {"feed": sends_to({"route": target})}}
        assert stranger.api("PUT", "/config", {"config": config}).status == 422


def test_a_preview_does_not_show_a_rejected_requests_signature(scene):
    transform = {"static": {"headers": "{{_request.headers}}"}}
    branch = {"transform": transform, "to": [scene.receiver.url()]}
    trial = {"route": "draft", "event": scene.rejected}
    body = {"config": {"routes": {"draft": {"branches": [branch]}}}, "options": trial}
    assert SIGNATURE not in json.dumps(scene.team.event(scene.rejected))
    assert SIGNATURE.encode() not in scene.team.api("POST", "/preview", body, scene.reader).body
