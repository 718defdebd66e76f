"""The check for a real account, run against the emulator."""

import re
import runpy
import subprocess
import sys
from contextlib import closing

import pytest

from harness.account import ok
from harness.server import Reply, Server
from harness.tools import ROOT, clean_environment


def smoke(deployment, **env):
    target = {"HOOKWEIR_URL": deployment.url, "HOOKWEIR_TOKEN": deployment.token}
    return subprocess.run(
        [sys.executable, ROOT / "scripts" / "smoke.py", "--inbound-url", deployment.url],
        env=clean_environment() | target | env,
        capture_output=True,
        text=True,
        timeout=600,
    )


def in_smoke_account(deployment, method, path, body=None):
    headers = {"Authorization": f"Bearer {deployment.token}", "Hookweir-Account": "smoke"}
    return ok(deployment.fetch(method, f"/api/v1{path}", body, headers))


def test_every_check_runs_and_nothing_is_left_behind(aws):
    done = smoke(aws)

    assert done.returncode == 0, done.stdout + done.stderr
    lines = [re.split(r"\s{2,}", line) for line in done.stdout.splitlines()]
    # The emulator's gateway reads whatever is labelled JSON as text.
    assert [name for verdict, name, _ in lines if verdict != "ok"] == ["gzip, as JSON"]
    assert len(lines) == 9
    assert int(lines[-1][2].removeprefix("delivered at attempt ")) > 17
    config = in_smoke_account(aws, "GET", "/config")["config"]
    assert (config.get("routes", {}), config.get("connections", {})) == ({}, {})
    events = in_smoke_account(aws, "GET", "/events?limit=1000")["data"]
    assert {event["status"] for event in events} == {"discarded"}


def test_it_stops_at_a_wrong_token_or_an_account_that_somebody_uses(own_local):
    refused = smoke(own_local, HOOKWEIR_TOKEN="wrong")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "401" in refused.stderr

    ok(own_local.api("POST", "/accounts", {"id": "smoke"}))
    in_smoke_account(own_local, "PUT", "/config", {"config": {"routes": {"detectors": {}}}})
    taken = smoke(own_local)
    assert (taken.returncode, taken.stdout) == (1, "")
    assert "routes that this script did not make" in taken.stderr
    assert list(in_smoke_account(own_local, "GET", "/config")["config"]["routes"]) == ["detectors"]


@pytest.mark.parametrize(
    ("cap", "finding"),
    [
        (3_100_000, ("limit", "2944 KB; at 3072 KB the answer is 413")),
        (1_000, ("FAILED", "0 KB; at 128 KB the answer is 413")),
    ],
)
def test_it_finds_a_front_doors_size_cap_which_the_emulator_lacks(cap, finding):
    script = runpy.run_path(str(ROOT / "scripts" / "smoke.py"))

    def answer(request):
        return Reply(200, body=b'{"id": "evt"}') if len(request.body) <= cap else Reply(413)

    with closing(Server(answer)) as door:
        deployment = script["Deployment"](door.url, "token", None)
        deployment.urls["bodies"] = f"{door.url}/in"
        assert script["check_size"](deployment, bytes, {}) == finding
