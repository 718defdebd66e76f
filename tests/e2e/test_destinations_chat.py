"""Slack, Discord and Microsoft Teams."""

import json
from typing import Any

import pytest

from harness.deployment import Deployment
from harness.offline import delivery, failure, route
from harness.receiver import Receiver
from harness.routing import QUICK_RETRY, connect, outcome
from harness.server import Reply

KINDS = ["slack", "discord", "teams"]
LOUD = "<!channel> @everyone <@1> <at>x</at> [click](https://example.com) {{x}}"
MARKUP = {
    "slack": ["<!", "<@", "@everyone"],
    "discord": ["@everyone", "<@", "]("],
    "teams": ["<at>", "]("],
}


def message(kind: str, transform: Any, body: Any) -> Any:
    return json.loads(delivery(route({"transform": transform}, kind=kind), body)["body"])


def card(sent: Any) -> Any:
    [attachment] = sent["attachments"]
    assert sent["type"] == "message"
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert attachment["content"]["type"] == "AdaptiveCard"
    return attachment["content"]


def test_each_chat_has_a_default_message_with_the_type_and_the_leading_fields() -> None:
    body = {"type": "invoice.paid", "data": {"object": {"id": "in_1", "note": None}}}
    slack, discord, teams = (message(kind, None, body) for kind in KINDS)
    assert slack["text"] == discord["embeds"][0]["title"] == "r: invoice.paid"
    assert "*id:* in_1" in slack["blocks"][1]["text"]["text"]
    assert [field["name"] for field in discord["embeds"][0]["fields"]] == ["id", "event"]
    title, facts = card(teams)["body"]
    assert (title["text"], facts["facts"][0]) == (
        "r: invoice.paid",
        {"title": "id", "value": "in_1"},
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_default_message_leaves_out_credentials(kind: str) -> None:
    body = {"id": "pi_1", "client_secret": "hunter2", "cart_token": "hunter2"}
    assert "hunter2" not in json.dumps(message(kind, None, body))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "body",
    ["", "plain text", "[]", {f"{n}" * 300: "<&😀" * 3000 for n in range(40)}],
    ids=["empty", "text", "list", "huge"],
)
def test_any_payload_gives_a_default_message_that_fits(kind: str, body: Any) -> None:
    sent = message(kind, None, body)
    assert len(json.dumps(sent, ensure_ascii=False).encode()) < 28_000
    assert "evt_" in json.dumps(sent)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "transform",
    [
        None,
        {"static": {"text": "Hi {{x}}"}},
        {"static": {"text": "Hi {{nested}}"}},
        {"map": {"text": "x"}},
        {"template": '{"text": "Hi {{ x | trim }}"}'},
        {"template": "Hi {{x}}", "content_type": "text/plain"},
    ],
    ids=["default", "static", "object", "map", "json", "text"],
)
def test_a_payload_cannot_ping_or_pose_as_a_link(kind: str, transform: Any) -> None:
    sent = json.dumps(message(kind, transform, {"x": LOUD, "nested": {LOUD: 1}}))
    assert [markup for markup in MARKUP[kind] if markup in sent] == []
    assert "{{x}}" in sent


def test_the_authors_own_markup_stays_and_the_payload_adds_no_parts() -> None:
    transform = {"static": {"text": "<!here> <{{url}}|{{x}}>"}}
    body = {"url": "https://example.com/?a=1", "x": "a&b", "channel": "#other", "blocks": []}
    assert message("slack", transform, body) == {
        "text": "<!here> <https://example.com/?a=1|a&amp;b>"
    }


def test_a_text_that_turns_out_to_be_an_object_is_sent_as_text() -> None:
    assert message("slack", {"map": {"text": "x"}}, {"x": {"a": 1}}) == {"text": '{"a":1}'}


def test_slack_blocks_are_cut_to_slacks_limits() -> None:
    blocks = [{"type": kind, "text": {"text": "{{x}}"}} for kind in ["header"] + ["section"] * 60]
    sent = message("slack", {"static": {"blocks": blocks}}, {"x": "é" * 4000})["blocks"]
    assert [len(block["text"]["text"]) for block in sent] == [150] + [3000] * 49


def test_discord_content_is_cut_and_mentions_are_off() -> None:
    sent = message("discord", {"map": {"text": "x"}}, {"x": "é" * 4000})
    assert sent == {"content": "é" * 1999 + "…", "allowed_mentions": {"parse": []}}


def test_teams_builds_a_card_from_title_text_facts_and_buttons() -> None:
    parts = {
        "title": "Order {{n}}",
        "text": "Paid",
        "facts": {"Total": "{{n}}"},
        "buttons": {"Open": "{{url}}", "Odd": "{{odd}}"},
    }
    body = {"n": 7, "url": "https://example.com/7", "odd": "javascript:alert(1)"}
    built = card(message("teams", {"static": parts}, body))
    title, text, facts = built["body"]
    assert (title["text"], text["text"]) == ("Order 7", "Paid")
    assert facts["facts"] == [{"title": "Total", "value": "7"}]
    assert built["actions"] == [{"type": "Action.OpenUrl", "title": "Open", "url": body["url"]}]


def test_teams_takes_a_raw_card_with_or_without_its_envelope() -> None:
    raw = {"type": "AdaptiveCard", "version": "1.4", "body": [{"type": "TextBlock", "text": "a"}]}
    wrapped = message("teams", {"template": json.dumps(raw, indent=1)}, {})
    assert card(wrapped) == raw
    assert message("teams", {"static": wrapped}, {}) == wrapped


@pytest.mark.parametrize(
    ("kind", "parts", "reason"),
    [
        ("slack", {"text": "{{missing}}"}, "the message is empty"),
        ("discord", {"embeds": [{"description": "{{x}}"}] * 2}, "6,000"),
        ("teams", {"body": [{"type": "TextBlock", "text": "{{x}}"}]}, "28 KB"),
    ],
)
def test_a_message_that_the_chat_would_refuse_or_drop_fails(
    kind: str, parts: Any, reason: str
) -> None:
    assert reason in failure(
        route({"transform": {"static": parts}}, kind=kind), {"x": "a" * 30_000}
    )


@pytest.mark.parametrize(
    ("kind", "wait", "success"),
    [("slack", "2", 200), ("discord", "2.25", 204), ("teams", "2", 202)],
)
def test_a_chat_that_answers_429_is_left_alone_for_as_long_as_it_asks(
    deployment: Deployment, receiver: Receiver, name: str, kind: str, wait: str, success: int
) -> None:
    receiver.script("/", Reply(429, {"Retry-After": wait}), success)
    connect(deployment, name, kind=kind, url=receiver.url(), retry=QUICK_RETRY)
    outcome(deployment, name, "total=5", headers={"Content-Type": "text/plain"})
    first, second = receiver.requests()
    assert second.at - first.at >= float(wait)
    assert (second.body, second.headers["Content-Type"]) == (first.body, "application/json")
    assert b"total=5" in second.body
