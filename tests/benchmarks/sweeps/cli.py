"""Every command of the CLI."""

import json

from .deployment import Deployment


def offline(bench: Deployment, mark: str) -> None:
    cli = bench.cli
    cli("init", f"{mark}.yaml")
    cli("check", "config.yaml", grows=True)
    cli("test", "--config", "config.yaml", "--route", "r0", "order.json", grows=True)
    cli("schema")
    cli("completions", "bash")
    cli("cost", "--events", 1_000_000 * bench.size)
    cli("profiles add", mark, bench.server.url)
    cli("profiles use", mark)
    cli("profiles list")
    cli("profiles remove", mark)


def config(bench: Deployment) -> None:
    cli, version = bench.cli, bench.server.api("/config")["version"]
    cli("export", grows=True)
    cli("backtest", "draft.yaml", grows=True)
    cli("apply", "draft.yaml", "--dry-run", "--force", grows=True, note="dry run")
    cli("apply", "draft.yaml", "--force", grows=True)
    cli("config history", grows=True)
    cli("config rollback", version, grows=True)
    cli("routes list", grows=True)
    for action in ("show", "samples", "pause", "resume"):
        cli(f"routes {action}", "r0")
    cli("routes recover", "signed", grows=True)
    cli("routes delete", "r1")
    cli("routes restore", "r1")
    cli("connections list", grows=True)
    for action in ("pause", "resume", "test"):
        cli(f"connections {action}", "c0")


def events(bench: Deployment) -> None:
    cli, failed = bench.cli, ("--route", "failing", "--status", "failed")
    cli("send", "--route", "signed", "--config", "config.yaml", "--wait", "order.json", grows=True)
    cli("run", "r0", "order.json")
    cli("events list")
    event, other = bench.events("route=r0&status=delivered&limit=2")
    cli("events show", event)
    cli("events body", event)
    cli("events replay", event, then=bench.deliveries(1))
    cli("events erase", other)
    for form in ("jsonl", "csv"):
        cli("events export", "--format", form, grows=True, note=form)
    cli("events retry", *failed, grows=True, note="in bulk")
    cli("jobs list")
    cli("jobs watch", bench.server.api("/jobs")["data"][0]["id"])
    retry = {"kind": "retry", "filter": {"route": "failing", "status": "failed"}}
    cli("jobs cancel", bench.server.api("/jobs", "POST", retry)["id"], grows=True)
    bench.settle(0.15)
    past, count = ("--since", "1h", "--json"), 200 * bench.size
    cli("tail", *past, lines=count, grows=True)
    cli("listen", "failing", "--to", bench.sink.url, *past, lines=count, grows=True)
    cli("stats", grows=True)


def administration(bench: Deployment, mark: str) -> None:
    cli = bench.cli
    cli("plans set", mark, "--quota", 10)
    cli("plans delete", mark)
    cli("accounts create", mark)
    cli("accounts update", mark, "--plan", "plan-0")
    cli("accounts reset-urls", "default", grows=True)
    cli("tokens revoke", json.loads(cli("tokens create", mark, "--json"))["id"])
    for command in ("accounts list", "plans list", "tokens list", "status", "resurrect", "doctor"):
        cli(command, grows=True)
    for command in ("usage", "dead-letters list", "dead-letters redrive"):
        cli(command)


def sweep(bench: Deployment, mark: str) -> None:
    offline(bench, mark)
    config(bench)
    events(bench)
    administration(bench, mark)
