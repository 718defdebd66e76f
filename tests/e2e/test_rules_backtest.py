"""Draft rules over stored events."""

import json
from pathlib import Path
from typing import Any

from harness.deployment import Deployment
from harness.receiver import Receiver
from harness.routing import outcome


def backtest(deployment: Deployment, folder: Path, draft: Any, *flags: str) -> str:
    file = folder / "draft.yaml"
    file.write_text(json.dumps(draft))
    return deployment.cli("backtest", file, "--since", "7d", *flags).stdout


def counts(report: str) -> list[int]:
    return [json.loads(report)[key] for key in ("gained", "lost", "changed", "unchanged")]


def test_a_backtest_reports_what_would_change_and_changes_nothing(
    deployment: Deployment, receiver: Receiver, name: str, tmp_path: Path
) -> None:
    def config(kinds: list[str], **more: Any) -> Any:
        when = {"path": "kind", "op": "in_list", "value": kinds}
        return {"routes": {name: {"branches": [{"when": when, "to": receiver.url(), **more}]}}}

    today = config(["lost", "changed"])
    deployment.apply(json.dumps(today))
    statuses = {"gained": "filtered", "lost": "delivered", "changed": "delivered", "x": "filtered"}
    ids = {
        outcome(deployment, name, {"kind": kind, "email": "a@example.com"}, status)["id"]: kind
        for kind, status in statuses.items()
    }
    draft = config(["gained", "changed"], transform={"redact": {"email": "mask"}})

    report = backtest(deployment, tmp_path, draft, "--json", "--route", name)
    assert counts(report) == [1, 1, 1, 1]
    changes = {ids[e["id"]]: e["deliveries"][0] for e in json.loads(report)["examples"]}
    assert all(change["change"] == kind for kind, change in changes.items())
    assert '-email: "a@example.com"\n+email: "***"' in changes["changed"]["diff"]
    assert "Of 4 events, 1 would gain" in backtest(deployment, tmp_path, draft, "--route", name)
    assert counts(backtest(deployment, tmp_path, today, "--json", "--route", name)) == [0, 0, 0, 4]
    assert len(receiver.requests()) == 2
    assert "Nothing to change" in deployment.apply(json.dumps(today)).stdout


def test_a_backtest_shows_a_template_that_would_fail_and_needs_no_secrets(
    deployment: Deployment, receiver: Receiver, name: str, tmp_path: Path
) -> None:
    def config(url: Any, transform: Any) -> Any:
        branch = {"to": name, "transform": transform}
        return {"connections": {name: {"url": url}}, "routes": {name: {"branches": [branch]}}}

    deployment.apply(json.dumps(config(receiver.url(), None)))
    outcome(deployment, name, {"total": "free"})
    draft = config({"env": "NOT_SET_HERE"}, {"template": "{{ total | money }}"})
    assert "`money` takes a number" in backtest(deployment, tmp_path, draft, "--route", name)


def test_a_backtest_sees_a_plain_url_move_to_another_path(
    deployment: Deployment, receiver: Receiver, name: str, tmp_path: Path
) -> None:
    old, new = ({"routes": {name: {"branches": [{"to": receiver.url(p)}]}}} for p in ("/a", "/b"))
    deployment.apply(json.dumps(old))
    outcome(deployment, name, {})
    assert counts(backtest(deployment, tmp_path, new, "--json", "--route", name)) == [1, 1, 0, 0]
