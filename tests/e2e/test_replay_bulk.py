"""Replay and retry by filter, as jobs."""

import json
from collections import Counter

import pytest

from harness.account import ONE_ATTEMPT, Account, ok, refusal, sends_to
from harness.terminal import Terminal
from harness.wait import wait_until

# A job moves 200 events at a time. This many take long enough to be interrupted.
MANY = 4000


@pytest.fixture
def team(deployment, receiver):
    """Five events that reached `crm` and failed at `books`, which works again."""
    team = Account(deployment)
    receiver.script("/books", 500)
    connections = {n: {"url": receiver.url(f"/{n}"), **ONE_ATTEMPT} for n in ("crm", "books")}
    team.configure({"shop": sends_to("crm", "books")}, connections)
    team.send("shop", *({"type": "odd" if n % 2 else "even", "n": n} for n in range(5)))
    team.wait_for_statuses(failed=5)
    receiver.script("/books", 200)
    return team


def numbers(requests):
    return sorted(request.json()["n"] for request in requests)


def test_a_bulk_replay_counts_first_and_then_replays_each_event_once(team, receiver):
    job = {"kind": "replay", "filter": {"type": "even"}, "only": "books"}
    counted = ok(team.api("POST", "/jobs", job | {"dry_run": True}))
    assert (counted["state"], counted["total"], counted["total_is_exact"]) == ("counted", 3, True)
    assert team.items("/jobs") == []

    ended = team.wait_for_job(ok(team.api("POST", "/jobs", job))["id"])
    assert (ended["state"], ended["done"], ended["by"]) == ("done", 3, "owner")
    team.wait_for_statuses(failed=5, delivered=3)
    assert numbers(receiver.requests("/books")[5:]) == [0, 2, 4]
    assert len(receiver.requests("/crm")) == 5
    assert ok(team.api("POST", f"/jobs/{ended['id']}/cancel"))["state"] == "done"


def test_a_bulk_retry_asks_and_then_sends_only_what_failed(team, receiver):
    with Terminal(team, "events", "retry", "--status", "failed") as terminal:
        terminal.expect("retry 5 events")
        terminal.type("y")
        assert terminal.exit_code() == 0
        assert "5/5" in terminal.screen
    team.wait_for_statuses(delivered=5)
    ids = Counter(request.headers["webhook-id"] for request in receiver.requests("/books"))
    assert list(ids.values()) == [2] * 5
    assert len(receiver.requests("/crm")) == 5


def test_a_misspelt_filter_does_not_replay_everything(deployment):
    reply = Account(deployment).api("POST", "/jobs", {"kind": "replay", "filter": {"state": "x"}})
    assert refusal(reply) == (400, "invalid_request")


@pytest.fixture
def crowded(own_local):
    """MANY events, from one batch, which go nowhere."""
    team = Account(own_local)
    team.configure({"shop": {"source": {"split": "items"}}})
    team.send("shop", {"items": [{"n": n} for n in range(MANY)]})
    team.wait_for_statuses(split=1, filtered=MANY)
    return team


def replays(team):
    events = team.items("/events?limit=1000")
    return Counter(event["parent"] for event in events if event["origin"] == "replay")


def start(team):
    return ok(team.api("POST", "/jobs", {"kind": "replay", "filter": {"route": "shop"}}))["id"]


def test_a_job_goes_on_after_a_crash_and_repeats_nothing(own_local, crowded):
    job_id = start(crowded)
    done = wait_until(lambda: crowded.get(f"/jobs/{job_id}")["done"], "some progress")
    own_local.restart()
    assert done < MANY

    job = json.loads(crowded.cli("jobs", "watch", job_id, "--json").stdout)
    assert (job["state"], job["done"], job["total"]) == ("done", MANY, MANY)
    crowded.wait_for_statuses(split=1, filtered=2 * MANY)
    assert list(replays(crowded).values()) == [1] * MANY


def test_a_cancelled_job_stays_cancelled(own_local, crowded):
    job_id = start(crowded)
    assert ok(crowded.api("POST", f"/jobs/{job_id}/cancel"))["state"] == "cancelled"
    # A clean stop finishes all that is due, so nothing of the job is still under way.
    own_local.stop()
    own_local.start()

    assert crowded.cli("jobs", "watch", job_id, check=False).returncode == 3
    job = crowded.get(f"/jobs/{job_id}")
    assert job["state"] == "cancelled"
    assert job["done"] == len(replays(crowded)) < MANY
