"""The admin API's manners, and generated requests against its OpenAPI document."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness.account import Account, ok, refusal, sends_to
from harness.tools import clean_environment

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance"
CHECKS += ",response_schema_conformance"

# Without these, nearly every generated id would name nothing.
REAL_IDS = """
[[operations]]
include-path-regex = "^/(routes|connections)/"
parameters = {{ "path.name" = "shop" }}

[[operations]]
include-path-regex = "^/events/"
parameters = {{ "path.id" = "{event}" }}

[[operations]]
include-path-regex = "^/accounts/"
parameters = {{ "path.id" = "{account}" }}
"""


def test_errors_have_one_form(deployment):
    for method, path, body, expected in (
        ("GET", "/nothing", None, (404, "not_found")),
        ("GET", "/events/not-an-id", None, (404, "not_found")),
        ("DELETE", "/usage", None, (405, "method_not_allowed")),
        ("POST", "/tokens", "{", (400, "invalid_request")),
        ("POST", "/tokens", {"name": "ci", "acess": "read_only"}, (400, "invalid_request")),
    ):
        assert refusal(deployment.api(method, path, body)) == expected, path


def test_a_config_sent_as_text_gets_its_problems_with_their_lines(deployment):
    reply = deployment.api("PUT", "/config", {"yaml": "routes:\n  shop:\n    brnches: []\n"})
    assert refusal(reply) == (422, "invalid_config")
    assert [problem["line"] for problem in reply.json()["error"]["problems"]] == [3]


def test_answers_are_never_cached(deployment):
    assert deployment.api("GET", "/routes").headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize("ids", ["real", "generated"])
def test_generated_requests_get_no_500_and_answers_fit_their_schemas(own_local, receiver, ids):
    team = Account(own_local)
    team.configure({"shop": sends_to("shop")}, {"shop": {"url": receiver.url()}})
    [event_id] = team.send("shop", {"type": "paid"})
    team.wait_for(event_id, "delivered")
    settings = own_local.folder / "schemathesis.toml"
    settings.write_text(REAL_IDS.format(event=event_id, account=team.id) if ids == "real" else "")

    done = subprocess.run(
        [
            Path(sys.executable).with_name("schemathesis"),
            f"--config-file={settings}",
            "run",
            f"{own_local.url}/api/v1/openapi.json",
            f"--header=Authorization: Bearer {own_local.token}",
            f"--header=Hookweir-Account: {team.id}",
            # The one operation that takes a destination. Without it, the server can send only to
            # the receiver. Previews and backtests read generated configs, and send nothing.
            "--exclude-operation-id=apply_config",
            f"--checks={CHECKS}",
            f"--phases={'fuzzing' if ids == 'real' else 'coverage'}",
            "--max-examples=20",
            "--seed=1",
            "--generation-database=none",
            "--suppress-health-check=all",
            "--warnings=off",
        ],
        cwd=own_local.folder,
        env=clean_environment(),
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout[-20_000:] + done.stderr
    assert "panicked" not in own_local.log.read_text()
    assert ok(own_local.api("GET", "/status"))["store_reachable"]
