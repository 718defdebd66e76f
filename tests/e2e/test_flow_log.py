"""Reading the flow log: one event's story, filters, paging, search and statistics."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import quote

import pytest

from harness.account import ONE_ATTEMPT, Account, refusal, sends_to
from harness.aws import Aws
from harness.receiver import Receiver
from harness.server import Reply
from harness.wait import wait_until

# In the order in which they are sent.
EVENTS = {
    "ann": ("shop", '{"type":"paid","email":"Ann@Example.com","order":{"id":"ord_123"},"n":7}'),
    "jo": ("shop", '{"type":"paid","email":"jo.ann@example.com","order":{"id":"ord_1234"}}'),
    "refund": ("shop", '{"type":"refund","note":"see ord_123","items":[{"sku":"A"},{"sku":"B"}]}'),
    "ping": ("shop", r'{"type":"ping","who":"Ren\u00e9e","big":12345678901234567890123}'),
    "words": ("desk", '{"text":"' + " ".join(f"w{n}" for n in range(3000)) + ' needle"}'),
    "form": ("desk", "from=bob%40example.com&subject=Late+parcel"),
    "text": ("desk", "just 東京都 prose"),
}
CONTENT_TYPES = {"form": "application/x-www-form-urlencoded", "text": "text/plain"}


@dataclass
class Log:
    team: Account
    ids: dict[str, str]

    def find(self, query):
        """The names of the events found, in the order given."""
        names = {event_id: name for name, event_id in self.ids.items()}
        return [names[event_id] for event_id in self.team.ids(query)]


def when_type(value):
    return [{"path": "type", "op": "equals", "value": value}]


@pytest.fixture(scope="module")
def log(deployment):
    team = Account(deployment)
    with closing(Receiver()) as receiver:
        receiver.script("/crm/path-secret", Reply(200, body=b"thanks"))
        receiver.script("/books", Reply(500, body=b"ledger is closed"))
        slim = {"base": "none", "map": {"to": "email"}}
        branches = [
            {"name": "paid", "when": when_type("paid"), "transform": slim, "to": ["crm"]},
            {"name": "refunds", "when": when_type("refund"), "to": ["crm", "books"]},
        ]
        twice = {"retry": {"attempts": 2, "delays": ["1s"]}}
        team.configure(
            {
                "shop": {"source": {"secrets": ["source-secret"]}, "branches": branches},
                "desk": sends_to("crm"),
            },
            {
                "crm": {"url": receiver.url("/crm/path-secret"), "auth": {"bearer": "crm-secret"}},
                "books": {"url": receiver.url("/books"), **twice},
            },
        )
        ids = {}
        for name, (route, body) in EVENTS.items():
            headers = {
                "Content-Type": CONTENT_TYPES.get(name, "application/json"),
                "X-Webhook-Secret": "source-secret",
                "Authorization": "Bearer sender-secret",
                "Cookie": "session=cookie-secret",
                "X-Request-Id": f"req-{name}-1",
            }
            [ids[name]] = team.send(route, body, headers=headers)
        team.wait_for_statuses(delivered=5, failed=1, filtered=1)
    return Log(team, ids)


def test_an_event_shows_its_payload_trace_and_what_was_sent(log):
    event = log.team.event(log.ids["ann"])
    assert event["body"] == EVENTS["ann"][1]
    assert (event["route"], event["type"], event["verified"]) == ("shop", "paid", True)
    assert event["headers"]["x-request-id"] == "req-ann-1"
    trace = [(branch["name"], branch["matched"]) for branch in event["branches"]]
    assert trace == [("paid", True), ("refunds", False)]
    [delivery] = event["deliveries"]
    assert (delivery["destination"], delivery["body"]) == ("crm", '{"to":"Ann@Example.com"}')
    assert [(a["status"], a["reply"]) for a in delivery["attempts"]] == [(200, "thanks")]


def test_every_failed_attempt_is_shown_with_its_reply(log):
    crm, books = log.team.event(log.ids["refund"])["deliveries"]
    assert (crm["status"], books["status"]) == ("delivered", "failed")
    attempts = [(a["number"], a["status"], a["reply"]) for a in books["attempts"]]
    assert attempts == [(1, 500, "ledger is closed"), (2, 500, "ledger is closed")]


def test_no_view_of_an_event_shows_a_secret(log):
    team, event_id = log.team, log.ids["ann"]
    signature = team.route_url("shop").rpartition("/")[2]
    views = [
        team.api("GET", f"/events/{event_id}").body.decode(),
        team.api("GET", "/events?bodies=true").body.decode(),
        team.cli("events", "show", event_id).stdout,
        team.cli("events", "export").stdout,
    ]
    secrets = [f"{owner}-secret" for owner in ("source", "sender", "cookie", "crm", "path")]
    assert all(event_id in view for view in views)
    assert [secret for secret in [signature, *secrets] for view in views if secret in view] == []


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("route=desk", ["text", "form", "words"]),
        ("status=failed", ["refund"]),
        ("status=filtered", ["ping"]),
        ("status=retrying", []),
        ("destination=books", ["refund"]),
        ("type=paid", ["jo", "ann"]),
        ("route=shop&destination=crm&status=delivered", ["jo", "ann"]),
        ("route=desk&type=paid", []),
        ("route=shop&status=failed&q=ord_123", ["refund"]),
        ("route=&status=&q=&type=ping", ["ping"]),
    ],
)
def test_filters_find_exactly_their_events(log, query, expected):
    assert log.find(query) == expected
    assert log.find(f"{query}&order=oldest&limit=1") == expected[::-1]


def test_since_includes_its_moment_and_until_does_not(log):
    arrived = {event["id"]: event["received_at"] for event in log.team.items("/events")}
    moment = arrived[log.ids["ping"]]
    later = [name for name, event_id in log.ids.items() if arrived[event_id] >= moment]
    earlier = [name for name in EVENTS if name not in later]
    assert log.find(f"order=oldest&since={moment}") == later
    assert log.find(f"order=oldest&until={moment}") == earlier
    assert log.find(f"since={moment}&until={moment}") == []


@pytest.mark.parametrize("limit", [1, 3, len(EVENTS), 1000])
def test_pages_hold_every_event_once_in_either_order(log, limit):
    assert log.find(f"limit={limit}&order=oldest") == list(EVENTS)
    assert log.find(f"limit={limit}") == list(reversed(EVENTS))
    assert len(log.team.get(f"/events?limit={limit}")["data"]) == min(limit, len(EVENTS))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ord_123", ["refund", "ann"]),
        ("ord_12", []),
        ("ann@example.com", ["ann"]),
        ("jo.ann@example.com", ["jo"]),
        ("bob@example.com", ["form"]),
        ("late parcel", ["form"]),
        ("renée", ["ping"]),
        ("12345678901234567890123", ["ping"]),
        ("12345678901234567890124", []),
        ("needle", ["words"]),
        ("haystack", []),
        ("prose", ["text"]),
        ("東京", ["text"]),
        ("req-jo-1", ["jo"]),
        ("email", []),
        ("order.id=ord_123", ["ann"]),
        ("note=ord_123", []),
        ("n=7", ["ann"]),
        ("items.*.sku=B", ["refund"]),
        ("items.0.sku=B", []),
        ("_request.headers.x-request-id=req-ping-1", ["ping"]),
        ("source-secret", []),
        ("%", []),
        ("' OR 1=1 --", []),
    ],
)
def test_a_search_finds_the_same_events_on_each_back_end(log, text, expected):
    assert log.find(f"q={quote(text)}&limit=1") == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("limit=0", (400, "invalid_request")),
        ("limit=1001", (400, "invalid_request")),
        ("status=lost", (400, "invalid_request")),
        ("since=yesterday", (400, "invalid_request")),
        ("cursor=nonsense", (400, "invalid_request")),
        (f"q={'x' * 1001}", (400, "invalid_request")),
        ("route=shpo", (404, "not_found")),
        ("destination=nowhere", (404, "not_found")),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_filter_is_an_error_and_not_an_empty_list(log, query, expected):
    assert refusal(log.team.api("GET", f"/events?{query}")) == expected


def test_statistics_agree_with_the_log(log):
    events = log.team.items("/events")
    wait_until(lambda: not log.team.get("/stats")["partial"], "the figures to be whole")
    stats = log.team.get("/stats")
    assert stats["by_status"] == Counter(event["status"] for event in events)
    assert (stats["events"], stats["active_failures"]) == (len(events), 1)
    assert (len(stats["hours"]), len(stats["days"])) == (24, 30)
    by_hour = {hour["start"][:13]: hour["events"] for hour in stats["hours"] if hour["events"]}
    assert by_hour == Counter(event["received_at"][:13] for event in events)
    assert sum(day["events"] for day in stats["days"]) == len(events)
    figures = {
        to["destination"]: (to["delivered"], to["failed"], to["attempts"], to["success_rate"])
        for to in stats["destinations"]
    }
    assert figures == {"crm": (6, 0, 6, 1.0), "books": (0, 1, 2, 0.0)}
    assert 0 < stats["ack_p50_ms"] <= stats["ack_p99_ms"]
    assert log.team.get("/usage")["used"] == len(events)


def test_statistics_follow_a_retry(deployment, receiver):
    team = Account(deployment)
    receiver.script("/", 500, 200)
    team.configure({"shop": sends_to("crm")}, {"crm": {"url": receiver.url(), **ONE_ATTEMPT}})
    [event_id] = team.send("shop", {})
    team.wait_for(event_id, "failed")
    assert team.get("/stats")["active_failures"] == 1
    team.cli("events", "retry", event_id)
    team.wait_for(event_id, "delivered")
    wait_until(lambda: team.get("/stats")["by_status"] == {"delivered": 1}, "the new outcome")
    assert team.get("/stats")["active_failures"] == 0


def test_no_request_scans_the_table_on_aws(aws: Aws, receiver):
    team = Account(aws)
    team.configure({"shop": sends_to("crm")}, {"crm": {"url": receiver.url()}})
    [event_id] = team.send("shop", {"type": "paid", "id": "ord_1"})
    team.wait_for(event_id, "delivered")
    aws.services.forget()
    for query in (
        "",
        "q=ord_1",
        "q=id%3Dord_1",
        "status=delivered",
        "destination=crm",
        "type=paid",
    ):
        assert team.ids(query) == team.ids(f"{query}&order=oldest") == [event_id]
    for path in ("/stats", "/usage", "/status", "/jobs", "/connections", "/routes/shop/samples"):
        team.get(path)
    team.cli("events", "replay", "--route", "shop", "--dry-run")
    operations = {call.operation for call in aws.services.calls("dynamodb")}
    assert "Query" in operations
    assert "Scan" not in operations
