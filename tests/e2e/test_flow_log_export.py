"""Getting payloads out again: exports, and the largest bodies."""

import base64
import csv
import io
import json

import pytest

from harness.account import Account, sends_to

MOST_BYTES = 4 << 20
BINARY = bytes(range(256))
FORMULAS = ["=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1", "  =1"]
AWKWARD = '{"type":"=2+2",\r\n "text":"a, \\"b\\" é"}'


@pytest.fixture(scope="module")
def team(deployment):
    team = Account(deployment)
    team.configure({"mixed": {}, "other": {}})
    team.send("mixed", AWKWARD, headers={"Content-Type": "application/json"})
    team.send("mixed", BINARY, headers={"Content-Type": "application/octet-stream"})
    team.send("mixed", *FORMULAS, headers={"Content-Type": "text/plain"})
    team.send("other", {})
    team.wait_for_statuses(filtered=len(FORMULAS) + 3)
    return team


def exact_body(event):
    encoded = event.get("body_base64")
    return base64.b64decode(encoded) if encoded else event["body"].encode()


def test_json_lines_hold_the_exact_bodies_oldest_first(team):
    lines = team.cli("events", "export", "--route", "mixed").stdout.removesuffix("\n").split("\n")
    events = [json.loads(line) for line in lines]
    assert [event["id"] for event in events] == team.ids("route=mixed&order=oldest")
    sent = [AWKWARD.encode(), BINARY, *(formula.encode() for formula in FORMULAS)]
    assert [exact_body(event) for event in events] == sent


def test_csv_keeps_formulas_as_text(team):
    text = team.cli("events", "export", "--route", "mixed", "--format", "csv").stdout
    awkward, binary, *formulas = csv.DictReader(io.StringIO(text))
    assert json.loads(awkward["body"]) == json.loads(AWKWARD)
    assert awkward["type"] == "'=2+2"
    assert exact_body(binary) == BINARY
    assert [row["body"] for row in formulas] == [f"'{formula}" for formula in FORMULAS]


def test_a_body_is_a_download_that_no_browser_renders(team):
    reply = team.api("GET", f"/events/{team.ids('route=mixed&order=oldest')[1]}/body")
    assert reply.body == BINARY
    assert reply.headers["Content-Type"] == "application/octet-stream"
    assert reply.headers["Content-Disposition"].startswith("attachment")
    assert reply.headers["X-Content-Type-Options"] == "nosniff"


@pytest.mark.parametrize(
    "body",
    [b'{"text":"' + b"x" * (MOST_BYTES - 11) + b'"}', BINARY * (MOST_BYTES // len(BINARY))],
    ids=["json", "binary"],
)
def test_the_largest_body_comes_back_whole(deployment, receiver, body):
    team = Account(deployment)
    team.configure({"big": sends_to(receiver.url())})
    [event_id] = team.send("big", body, headers={"Content-Type": "application/octet-stream"})
    team.wait_for_statuses(delivered=1)

    event = team.event(event_id)
    assert event["size"] == MOST_BYTES
    # Lambda's answers end at 6 MB, so there a view may be cut, and must say so.
    for view in (event, *event["deliveries"], *team.items("/events?bodies=true")):
        is_whole = exact_body(view) == body
        assert is_whole != view.get("body_truncated", False)
        assert is_whole or deployment.kind == "aws"
    for path in ("body", "body?delivery=0"):
        is_whole = team.api("GET", f"/events/{event_id}/{path}").body == body
        assert is_whole
    is_whole = exact_body(json.loads(team.cli("events", "export").stdout)) == body
    assert is_whole
