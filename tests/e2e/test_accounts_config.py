"""An account's config over time: history, rollback, and edits that meet."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest

from harness.account import Account, ok, refusal, sends_to
from harness.local import Local


@pytest.fixture
def team(deployment):
    return Account(deployment)


def waiting(count):
    """A route that differs from another by one number."""
    return {"shop": {"max_waiting": count}}


def number(deployment):
    return ok(deployment.api("GET", "/config"))["config"]["routes"]["shop"]["max_waiting"]


def test_history_says_who_changed_what_and_when(team):
    began = datetime.now(UTC).replace(microsecond=0)
    team.configure(waiting(1))
    team.configure(waiting(1))
    ok(team.as_admin("PUT", "/config", {"config": {"routes": waiting(2)}}))

    history = team.items("/config/versions")
    assert [(entry["version"], entry["by"], entry["summary"]) for entry in history] == [
        (2, "root", "change route shop"),
        (1, "owner", "add route shop"),
    ]
    assert all(began <= datetime.fromisoformat(e["at"]) <= datetime.now(UTC) for e in history)
    assert "max_waiting: 1" in team.cli("export", "--at-version", "1").stdout


def test_a_rollback_brings_back_rules_and_keeps_todays_secrets(team, receiver):
    for age in ("old", "new"):
        branch = {"transform": {"static": {"rules": age}}, "to": ["crm"]}
        team.configure(
            {"shop": {"source": {"secrets": [f"{age}-secret"]}, "branches": [branch]}},
            {"crm": {"url": receiver.url(f"/{age}"), "auth": {"bearer": f"{age}-bearer"}}},
        )
    url = team.route_url("shop")
    team.cli("config", "rollback", "1", "--yes")
    team.settle()

    assert team.get("/config")["version"] == 3
    assert team.post(url, {}, {"X-Webhook-Secret": "old-secret"}).status == 401
    assert team.post(url, {}, {"X-Webhook-Secret": "new-secret"}).status == 200
    [request] = receiver.wait_for()
    assert request.json() == {"rules": "old"}
    assert (request.path, request.headers["Authorization"]) == ("/new", "Bearer new-bearer")


def test_a_rollback_does_not_revive_a_deleted_connections_credentials(team, receiver):
    connections = {"crm": {"url": receiver.url(), "auth": {"bearer": "leaked"}}}
    team.configure({"shop": sends_to("crm")}, connections)
    team.configure({"shop": {}}, prune=True)
    assert refusal(team.api("POST", "/config/rollback", {"version": 1})) == (409, "conflict")


def test_kept_credentials_do_not_follow_a_connection_to_another_host(team, receiver):
    team.configure({}, {"crm": {"url": receiver.url(), "auth": {"bearer": "hush"}}})
    config = team.get("/config")["config"]
    config["connections"]["crm"]["url"] = "http://127.0.0.1:1/"
    assert refusal(team.api("PUT", "/config", {"config": config})) == (422, "invalid_config")


def test_of_edits_made_from_one_version_exactly_one_wins(team):
    version = team.configure(waiting(1))["version"]

    def edit(count):
        body = {"config": {"routes": waiting(count)}, "options": {"base_version": version}}
        return team.api("PUT", "/config", body).status

    with ThreadPoolExecutor(4) as pool:
        statuses = list(pool.map(edit, range(10, 14)))
    assert sorted(statuses) == [200, 409, 409, 409]
    assert number(team) == 10 + statuses.index(200)


def test_files_applied_at_once_lose_nothing_of_each_other(team):
    names = [f"r{n}" for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: team.configure({name: {}}), names))
    assert sorted(route["name"] for route in team.items("/routes")) == names
    assert [team.post(name, {}).status for name in names] == [200] * 4


def test_apply_shows_a_later_edit_and_overwrites_it_only_with_force(team):
    file = {"routes": waiting(1)}
    team.apply_file(file)
    team.edit(waiting(2))

    refused = team.apply_file(file)
    assert refused.returncode == 1
    assert all(text in refused.stderr for text in ("--force", "-max_waiting: 2", "+max_waiting: 1"))
    assert number(team) == 2
    assert team.apply_file(file, "--force").returncode == 0
    assert number(team) == 1


def test_apply_does_not_undo_the_deletion_of_a_connection(team, receiver):
    file = {"connections": {"crm": {"url": receiver.url()}}}
    team.apply_file(file)
    team.edit({}, prune=True)
    assert team.apply_file(file).returncode == 1
    assert team.items("/connections") == []


def test_a_pause_that_has_ended_is_no_edit(team):
    team.apply_file({"routes": waiting(1)})
    team.cli("routes", "pause", "shop")
    team.cli("routes", "resume", "shop")
    assert team.apply_file({"routes": waiting(2)}).stderr == ""
    assert number(team) == 2


def test_no_apply_ends_a_pause(team):
    team.apply_file({"routes": waiting(1)})
    team.cli("routes", "pause", "shop")
    assert team.apply_file({"routes": waiting(2)}, "--force").returncode == 0
    team.send("shop", {})
    team.wait_for_statuses(paused=1)


def test_serve_keeps_a_later_edit_until_it_is_forced(tmp_path):
    file = tmp_path / "routes.yaml"
    file.write_text(json.dumps({"routes": waiting(1)}))
    with closing(Local(tmp_path, "--config", file)) as server:
        edit = {"config": {"routes": waiting(2)}, "options": {"base_version": 1}}
        ok(server.api("PUT", "/config", edit))
        server.restart()
        assert number(server) == 2
        assert "not applied" not in server.log.read_text()

        file.write_text(json.dumps({"routes": waiting(3)}))
        server.restart()
        assert number(server) == 2
        assert "+max_waiting: 3" in server.log.read_text()
    with closing(Local(tmp_path, "--config", file, "--force")) as server:
        assert number(server) == 3
