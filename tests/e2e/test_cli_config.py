"""`init`, `apply` and `export`."""

import json

import pytest

from harness.account import Account, sends_to
from harness.terminal import Terminal


@pytest.fixture
def team(deployment):
    return Account(deployment)


def names(team):
    return [route["name"] for route in team.items("/routes")]


def test_init_writes_a_config_that_works_and_overwrites_none(team, tmp_path):
    file = tmp_path / "hookweir.yaml"
    team.cli("init", file, "--provider", "stripe")
    team.cli("apply", file)
    assert [(r["name"], r["provider"]) for r in team.items("/routes")] == [("stripe", "stripe")]

    written = file.read_text()
    assert team.cli("init", file, check=False).returncode == 1
    assert file.read_text() == written


def test_a_dry_run_shows_the_diff_and_reports_drift_by_its_exit_code(team):
    team.configure({"shop": {"max_waiting": 1}})
    file = {"routes": {"shop": {"max_waiting": 2}, "desk": {}}}
    drift = team.apply_file(file, "--dry-run")
    assert drift.returncode == 3
    for line in ("change route shop", "-max_waiting: 1", "+max_waiting: 2", "add route desk"):
        assert line in drift.stdout
    assert names(team) == ["shop"]

    applied = json.loads(team.apply_file(file, "--json").stdout)
    assert [change["action"] for change in applied["changes"]] == ["change", "add"]
    assert team.apply_file(file, "--dry-run").returncode == 0


def test_only_prune_deletes_and_on_a_terminal_it_asks(team, tmp_path):
    team.configure({"shop": {}, "desk": {}})
    file = tmp_path / "hookweir.yaml"
    file.write_text("routes: { shop: {} }")
    assert "route desk" in team.cli("apply", file).stdout
    assert team.cli("apply", file, "--prune", "--dry-run", check=False).returncode == 3

    for answer, left in (("n", ["shop", "desk"]), ("y", ["shop"])):
        with Terminal(team, "apply", file, "--prune") as terminal:
            terminal.expect("delete route desk")
            terminal.type(answer)
            terminal.exit_code()
        assert names(team) == left


def test_a_problem_is_reported_with_its_line_and_nothing_is_applied(team):
    done = team.apply("routes:\n  fine: {}\n  shop:\n    branches: [{ to: [crm] }]", check=False)
    assert done.returncode == 1
    assert ".yaml:4:" in done.stderr
    assert names(team) == []


def test_a_renamed_route_keeps_its_url_and_its_events(team):
    team.configure({"shop": {}})
    url, ids = team.route_url("shop"), team.send("shop", {})
    team.wait_for_statuses(filtered=1)
    assert "rename route store" in team.apply("routes: { store: { renamed_from: shop } }").stdout
    assert (names(team), team.route_url("store")) == (["store"], url)
    assert team.ids("route=store") == ids


def test_an_export_holds_no_secret_and_applies_again_with_all_of_them(team, receiver):
    source = {"secrets": [{"env": "SHOP_SECRET"}]}
    config = {
        "connections": {"crm": {"url": receiver.url("/hush-1"), "auth": {"bearer": "hush-2"}}},
        "routes": {"shop": {"source": source, **sends_to("crm", receiver.url("/hush-3"))}},
    }
    applied = team.apply(json.dumps(config), env={"SHOP_SECRET": "hush-4"})
    exported = team.cli("export").stdout
    assert "hush" not in applied.stdout + exported + team.cli("export", "--json").stdout
    assert team.apply(exported, "--dry-run", "--prune", check=False).returncode == 0

    team.apply(exported + "  added: {}\n", "--prune")
    assert team.post("shop", {}).status == 401
    team.send("shop", {}, headers={"X-Webhook-Secret": "hush-4"})
    assert receiver.wait_for("/hush-1")[0].headers["Authorization"] == "Bearer hush-2"
    receiver.wait_for("/hush-3")


def test_a_changed_secret_is_drift_that_shows_neither_value(team):
    team.configure({"shop": {"source": {"secrets": ["hush-1"]}}})
    done = team.apply_file({"routes": {"shop": {"source": {"secrets": ["hush-2"]}}}}, "--dry-run")
    assert (done.returncode, "secret" in done.stdout, "hush" in done.stdout) == (3, True, False)
