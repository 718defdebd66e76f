"""Saved deployments."""

import json
import stat

import pytest

from harness.account import Account
from harness.terminal import Terminal


@pytest.fixture
def home(tmp_path):
    """An environment with no deployment in it, and nothing saved."""
    return {"XDG_CONFIG_HOME": str(tmp_path), "HOOKWEIR_URL": "", "HOOKWEIR_TOKEN": ""}


def add(team, name, home):
    """Returns what the screen showed."""
    with Terminal(team, "profiles", "add", name, team.url, env=home) as terminal:
        terminal.expect("Token")
        terminal.type(team.token)
        assert terminal.exit_code() == 0
        return terminal.screen


def test_profiles_choose_between_deployments(local, home, tmp_path):
    def account(*args, **env):
        return json.loads(local.cli("usage", "--json", *args, env=home | env).stdout)["account"]

    staging, production = Account(local), Account(local)
    add(staging, "staging", home)
    add(production, "production", home)
    assert account() == staging.id
    assert account("--profile", "production") == production.id
    local.cli("profiles", "use", "production", env=home)
    assert account() == production.id
    assert account(HOOKWEIR_URL=local.url, HOOKWEIR_TOKEN=local.token) == "default"

    listed = local.cli("profiles", "list", env=home).stdout
    assert "staging" in listed
    assert staging.token not in listed
    saved = tmp_path / "hookweir" / "profiles.json"
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    local.cli("profiles", "remove", "staging", "--yes", env=home)
    assert staging.token not in saved.read_text()


def test_a_saved_token_never_goes_to_another_address(local, home, receiver):
    add(local, "here", home)
    done = local.cli("usage", check=False, env=home | {"HOOKWEIR_URL": receiver.url()})
    assert done.returncode == 4
    assert receiver.requests() == []


def test_a_token_is_not_shown_as_it_is_typed(local, home):
    assert local.token not in add(local, "here", home)
