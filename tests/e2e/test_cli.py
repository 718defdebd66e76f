"""The CLI as a person and a script use it."""

import json
import re
import shutil
import subprocess

import pytest

from harness.account import ONE_ATTEMPT, Account, sends_to
from harness.ports import free_port
from harness.receiver import Receiver
from harness.terminal import Terminal
from harness.tools import ROOT

ESCAPE = "\x1b]0;title\x07"


@pytest.fixture(scope="module")
def team(deployment):
    """One event, whose type and body would move a terminal."""
    team, receiver = Account(deployment, monthly_quota=100), Receiver()
    team.configure({"shop": sends_to("crm")}, {"crm": {"url": receiver.url(), **ONE_ATTEMPT}})
    team.send("shop", {"type": f"paid{ESCAPE}"})
    team.wait_for_statuses(delivered=1)
    receiver.script("/", 500)
    yield team
    receiver.close()


@pytest.mark.parametrize(
    ("command", "path", "first_row"),
    [
        ("routes list", "/routes", r"shop +active +generic \(unverified\) +1 +http"),
        ("connections list", "/connections", r"crm +http +http://127\S+ +healthy +0"),
        ("events list", "/events", r"evt_\w+ .* shop +paid\S+ +delivered +crm"),
        ("config history", "/config/versions", r"1 .* owner +add connection crm, add route shop"),
        ("accounts list", "/accounts", r"(a\w+ +){3}1"),
        ("plans list", "/plans", r"a\w+ +100 +- +- +-"),
        ("tokens list", "/tokens", r"tok_\w+ +owner +full"),
    ],
)
def test_a_list_is_a_table_or_the_apis_json(team, command, path, first_row):
    header, row = team.cli(*command.split()).stdout.splitlines()
    assert header.isupper()
    assert re.match(first_row, row)
    assert json.loads(team.cli(*command.split(), "--json").stdout) == team.get(path)


@pytest.mark.parametrize("command", ["stats", "usage", "export", "jobs list", "routes show shop"])
def test_json_is_all_that_standard_output_holds(team, command):
    assert isinstance(json.loads(team.cli("--json", *command.split()).stdout), dict)


def test_a_payload_cannot_move_the_terminal(team):
    [event_id] = team.ids()
    for command in ("events list", f"events show {event_id}", "routes samples shop"):
        shown = team.cli(*command.split()).stdout
        assert "paid" in shown
        assert "\x1b" not in shown


def test_exit_codes_tell_the_kinds_of_failure_apart(team):
    def outcome(*args, **env):
        done = team.cli(*args, check=False, env=env)
        return done.returncode, done.stderr

    assert outcome("routes", "show", "shpo") == (
        1,
        "error: there is no route named `shpo`; did you mean `shop`?\n",
    )
    assert outcome("events", "list", "--status", "lost")[0] == 2
    assert outcome("connections", "test", "crm") == (3, "")
    assert outcome("accounts", "create", "more")[0] == 4
    assert outcome("usage", HOOKWEIR_TOKEN="wrong")[0] == 4
    assert outcome("usage", HOOKWEIR_TOKEN="")[0] == 4
    assert outcome("usage", HOOKWEIR_URL=f"http://127.0.0.1:{free_port()}")[0] == 5


def test_nothing_destructive_happens_without_a_yes(team):
    [event_id], [token] = team.ids(), team.items("/tokens")
    paths = ("/routes", "/events?bodies=true", "/tokens", "/plans", "/jobs")
    before = [team.get(path) for path in paths]
    for command in (
        "routes delete shop",
        "routes resume shop --discard",
        f"events erase {event_id}",
        "events replay --route shop",
        "events retry --status delivered",
        f"tokens revoke {token['id']}",
        f"plans delete {team.id}",
        f"accounts reset-urls {team.id}",
    ):
        done = team.cli(*command.split(), check=False)
        assert (done.returncode, "--yes" in done.stderr) == (1, True), command
        with Terminal(team, *command.split()) as terminal:
            terminal.expect("[y/N]")
            terminal.type("")
            assert terminal.exit_code() == 1, command
    assert [team.get(path) for path in paths] == before


@pytest.mark.parametrize("option", ["--search", "--route", "--type", "--destination"])
def test_an_empty_filter_does_not_erase_everything(local, option):
    team = Account(local)
    team.configure({"shop": {}})
    [event_id] = team.send("shop", "precious")
    team.wait_for_statuses(filtered=1)
    # As from a script whose variable is unset.
    assert team.cli("events", "erase", option, "", "--yes", check=False).returncode != 0
    assert team.event(event_id)["body"] == "precious"


def test_a_deleted_route_comes_back_with_its_url(deployment):
    team = Account(deployment)
    team.configure({"shop": {}})
    url = team.route_url("shop")
    with Terminal(team, "routes", "delete", "shop") as terminal:
        terminal.expect("[y/N]")
        terminal.type("y")
        assert terminal.exit_code() == 0
    team.settle()
    assert team.post(url, {}).status == 404
    assert "deleted" in team.cli("routes", "list", "--deleted").stdout
    team.cli("routes", "restore", "shop")
    assert team.route_url("shop") == url


def test_an_admin_works_in_another_account_with_one_option(local, name):
    local.cli("accounts", "create", name, "--name", "Night shift", "--plan", "all-in")
    token = local.cli("tokens", "create", "ci", "--account", name).stdout.strip()
    assert f"{name}, plan all-in" in local.cli("usage", env={"HOOKWEIR_TOKEN": token}).stdout
    assert local.cli("usage", "--account", "nobody", check=False).returncode == 1


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completions_know_the_commands(local, shell):
    assert "reset-urls" in local.cli("completions", shell).stdout


def test_bash_completes_a_command(local):
    script = local.cli("completions", "bash").stdout
    script += "COMP_WORDS=(hookweir events rep); COMP_CWORD=2; _hookweir hookweir rep events\n"
    script += 'echo "${COMPREPLY[@]}"'
    bash = shutil.which("bash")
    assert subprocess.check_output([bash], input=script, text=True) == "replay\n"


def test_the_manual_names_every_command_and_option_of_serve(local):
    manual = (ROOT / "docs" / "cli.md").read_text()
    listing = local.cli("--help").stdout.partition("Commands:")[2].partition("\n\n")[0]
    commands = set(re.findall(r"^  (\S+)", listing, re.MULTILINE)) - {"help"}
    options = set(re.findall(r"--[a-z-]+", local.cli("serve", "--help").stdout)) - {"--help"}
    assert len(commands) > 20
    assert [word for word in sorted(commands | options) if f"`{word}" not in manual] == []
