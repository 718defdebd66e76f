"""`hookweir cost`. test_routing_aws_calls.py holds its counts to those of real runs."""

import json
import re
import subprocess

import pytest

from harness.tools import ROOT, binary, clean_environment


def cost(*flags):
    command = [binary("hookweir"), "cost", *flags]
    return subprocess.run(command, env=clean_environment(), capture_output=True, text=True)


def estimate(*flags):
    return json.loads(cost("--json", *flags).stdout)


def test_the_usual_event_and_an_idle_stack_stay_within_their_budgets():
    usual = estimate("--size", "2KB", "--destinations", "1")
    assert usual["per_million"] <= 11.50
    assert usual["idle"] < 5


@pytest.mark.parametrize("events", [0, 3_000_000])
def test_the_total_is_the_lines_and_the_idle_stack(events):
    found = estimate("--events", str(events))
    assert found["per_million"] == pytest.approx(sum(x["per_million"] for x in found["lines"]))
    assert found["total"] == pytest.approx(found["idle"] + found["per_million"] * events / 1e6)


def test_the_manual_quotes_todays_figures():
    page = (ROOT / "docs" / "cost.md").read_text()
    assert cost("--events", "1000000", "--size", "2KB", "--destinations", "1").stdout in page
    quoted = re.findall(r"^\| `(--[^`]+)` \| \$([\d.]+) \|", page, re.MULTILINE)
    assert quoted
    for flags, dollars in quoted:
        assert f"{estimate(*flags.split())['per_million']:.2f}" == dollars, flags


@pytest.mark.parametrize("flag", ["--size=5MB", "--destinations=0", "--batch=11", "--events=-1"])
def test_what_no_deployment_could_take_is_refused(flag):
    done = cost(flag)
    assert (done.returncode in (1, 2), done.stdout) == (True, "")
    assert "panicked" not in done.stderr
