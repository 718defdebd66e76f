"""Replay makes a new event under today's rules. Retry sends the same delivery again."""

import pytest

from harness.account import ONE_ATTEMPT, Account, ok, refusal, sends_to


def labelled(label):
    return {"shop": {"branches": [{"transform": {"static": {"v": label}}, "to": ["crm", "books"]}]}}


@pytest.fixture
def team(deployment, receiver):
    team = Account(deployment)
    names = ("crm", "books")
    team.configure(
        labelled("old"), {n: {"url": receiver.url(f"/{n}"), **ONE_ATTEMPT} for n in names}
    )
    return team


def sent(team, status):
    [event_id] = team.send("shop", {"n": 1})
    team.wait_for(event_id, status)
    return event_id


def counts(receiver):
    return len(receiver.requests("/crm")), len(receiver.requests("/books"))


def test_a_replay_is_a_new_event_under_todays_rules(team, receiver):
    original = sent(team, "delivered")
    team.configure(labelled("new"))
    replay = team.wait_for(ok(team.api("POST", f"/events/{original}/replay"))["id"], "delivered")

    assert (replay["parent"], replay["origin"]) == (original, "replay")
    first, second = receiver.requests("/crm")
    assert (first.json()["v"], second.json()["v"]) == ("old", "new")
    assert first.headers["webhook-id"] != second.headers["webhook-id"]
    assert team.event(original)["deliveries"][0]["body"] == first.body.decode()


def test_a_retry_sends_the_old_body_and_id_to_the_mended_connection(team, receiver):
    receiver.script("/books", 500)
    event_id = sent(team, "failed")
    team.configure(labelled("new"), {"books": {"url": receiver.url("/mended")}})
    assert ok(team.api("POST", f"/events/{event_id}/retry"))["deliveries"] == 1

    event = team.wait_for(event_id, "delivered")
    [failed], [mended] = receiver.requests("/books"), receiver.requests("/mended")
    assert (mended.body, mended.headers["webhook-id"]) == (
        failed.body,
        failed.headers["webhook-id"],
    )
    assert [attempt["status"] for attempt in event["deliveries"][1]["attempts"]] == [500, 200]
    assert counts(receiver) == (1, 1)
    assert team.ids() == [event_id]


def test_either_can_be_limited_to_one_destination(team, receiver):
    event_id = sent(team, "delivered")
    replay = ok(team.api("POST", f"/events/{event_id}/replay", {"destination": "books"}))
    team.wait_for(replay["id"], "delivered")
    assert counts(receiver) == (1, 2)

    ok(team.api("POST", f"/events/{event_id}/retry", {"destination": "crm"}))
    receiver.wait_for("/crm", 2)
    team.wait_for(event_id, "delivered")
    assert counts(receiver) == (2, 2)

    for action in ("replay", "retry"):
        reply = team.api("POST", f"/events/{event_id}/{action}", {"destination": "nowhere"})
        assert refusal(reply) == (404, "not_found")


def test_a_replay_is_not_taken_for_a_duplicate(team, receiver):
    team.configure({"once": {"source": {"dedupe": "id"}, **sends_to("crm")}})
    [event_id] = team.send("once", {"id": 1}, headers={"Idempotency-Key": "k"})
    team.wait_for(event_id, "delivered")
    team.wait_for(ok(team.api("POST", f"/events/{event_id}/replay"))["id"], "delivered")
    assert counts(receiver) == (2, 0)


def test_a_filtered_event_cannot_be_retried_but_can_be_replayed(team, receiver):
    team.configure({"shop": {}})
    event_id = sent(team, "filtered")
    assert refusal(team.api("POST", f"/events/{event_id}/retry")) == (409, "conflict")
    team.configure(labelled("new"))
    team.wait_for(ok(team.api("POST", f"/events/{event_id}/replay"))["id"], "delivered")
    assert counts(receiver) == (1, 1)


def test_a_request_that_was_never_verified_is_not_replayed(team):
    team.configure({"shop": {"source": {"secrets": ["right"]}, **sends_to("crm")}})
    assert team.post("shop", {}, {"X-Webhook-Secret": "wrong"}).status == 401
    team.wait_for_statuses(rejected=1)
    assert refusal(team.api("POST", f"/events/{team.ids()[0]}/replay")) == (409, "conflict")
    job = {"kind": "replay", "filter": {"status": "rejected"}, "dry_run": True}
    assert ok(team.api("POST", "/jobs", job))["total"] == 0
