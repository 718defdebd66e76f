"""A redacted value gets out by no way."""

import hashlib
import json
from typing import Any

import pytest

from harness.deployment import Deployment
from harness.offline import FORM, NOWHERE, delivery, failure, judge, route, sent
from harness.receiver import Receiver
from harness.routing import outcome

PRIVATE = "PRIVATE"
PERSON = {"type": "signup", "who": {"email": PRIVATE, "plan": "pro"}}
HIDE = {"redact": {"**.email": "mask"}}


@pytest.mark.parametrize(
    ("path", "how", "body", "expected"),
    [
        ("a", "mask", '{"a":{"b":1},"p":1.10}', '{"a":"***","p":1.10}'),
        ("a", "remove", '{"z":1,"a":2,"b":3}', '{"z":1,"b":3}'),
        ("a.b", "mask", '{"c":1}', '{"c":1}'),
        ("l.*.a", "remove", '{"l":[{"a":1,"b":2},{"a":3}]}', '{"l":[{"b":2},{}]}'),
        ("l.a", "mask", '{"l":[{"a":1}]}', '{"l":[{"a":"***"}]}'),
        ("l.0", "remove", '{"l":[1,2]}', '{"l":[null,2]}'),
        ("**.a", "mask", '[{"a":1,"b":[[{"a":2}]]}]', '[{"a":"***","b":[[{"a":"***"}]]}]'),
        ("a", "remove", '{"a":1,"\\u0061":2}', "{}"),
    ],
)
def test_redaction_masks_or_removes(path: str, how: str, body: str, expected: str) -> None:
    assert sent({"redact": {path: how}}, body) == expected


@pytest.mark.parametrize(
    "transform",
    [
        {"map": {"copy": "who.email", "all": "_body", "each": "who.*", "deep": "**.email"}},
        {"rename": {"contact": "who.email"}},
        {"rename": {"person": "who"}},
        {"static": {"a": "{{who.email}}", "b": "to {{who}}", "c": "{{ _body | tojson }}"}},
        {"static": {"a": "{{ who.email | reverse | reverse }}", "b": "{{ who['em' ~ 'ail'] }}"}},
        {"template": "{% for k, v in who | items %}{{v}}{% endfor %}", "content_type": "text/csv"},
        {"template": "<a>{{who.email}}</a>", "content_type": "application/xml"},
        {"template": "a={{who.email}}", "content_type": FORM},
        {"template": '{"a": {{_body}}, "b": {{_request}}, "c": {{_event}}}'},
    ],
)
@pytest.mark.parametrize("on_destination", [False, True])
def test_no_transform_reads_a_redacted_value(transform: Any, on_destination: bool) -> None:
    hide = {"redact": {"who.email": "mask"}}
    branch: dict[str, Any] = {"transform": transform | hide}
    if on_destination:
        branch = {"transform": hide, "to": {"connection": "c", "transform": transform}}
    body = delivery(route(branch), PERSON)["body"]
    assert PRIVATE not in body
    assert "***" in body or "%2A%2A%2A" in body


def test_a_hash_is_of_the_mask_and_not_of_the_value() -> None:
    body = sent({**HIDE, "template": "{{ who.email | sha256 }}"}, PERSON)
    assert json.loads(body) == hashlib.sha256(b"***").hexdigest()


def test_the_result_is_redacted_again() -> None:
    assert sent({**HIDE, "base": "none", "map": {"email": "x"}}, {"x": 1}) == '{"email":"***"}'
    assert sent({**HIDE, "template": '{"email": {{x}}}'}, {"x": 1}) == '{"email":"***"}'


def test_filters_see_the_value_and_other_branches_keep_it() -> None:
    when = {"path": "who.email", "op": "equals", "value": PRIVATE}
    hidden, whole = judge(route({"when": when, "transform": HIDE}, {}), PERSON)["deliveries"]
    assert (PRIVATE in hidden["body"], PRIVATE in whole["body"]) == (False, True)


@pytest.mark.parametrize("kind", ["slack", "discord", "teams"])
def test_a_default_chat_message_shows_the_mask(kind: str) -> None:
    hide = {"redact": {"**.email": "mask", "type": "mask"}}
    body = delivery(route({"transform": hide}, kind=kind), {**PERSON, "type": PRIVATE})["body"]
    assert PRIVATE not in body
    assert "pro" in body


def test_redacting_the_payloads_text_leaves_the_chat_messages_own() -> None:
    transform = {"redact": {"text": "remove"}, "static": {"text": "New note{{text}}"}}
    found = delivery(route({"transform": transform}, kind="slack"), {"text": PRIVATE})
    assert found["body"] == '{"text":"New note"}'


def test_headers_and_query_can_be_redacted_too() -> None:
    hide = {"_request.headers.x-user": "mask", "_request.query.user": "remove"}
    config = route({"transform": {"redact": hide, "map": {"request": "_request"}}})
    config["routes"]["r"]["source"] = {"forward_headers": ["x-user"]}
    request = ["--header", f"X-User: {PRIVATE}", "--url", f"{NOWHERE}?user={PRIVATE}"]
    found = delivery(config, {}, *request)
    assert PRIVATE not in json.dumps(found)
    assert found["request"]["headers"]["x-user"] == "***"


def test_redacting_only_a_header_leaves_the_body_as_it_came() -> None:
    hide = {"redact": {"_request.headers.x-user": "mask"}}
    assert sent(hide, "hello", content_type="text/plain") == "hello"


PART = '--b\r\nContent-Disposition: form-data; name="email"\r\n\r\nPRIVATE\r\n--b--\r\n'


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("email=PRIVATE&email=PRIVATE", FORM),
        ("data%5Bemail%5D=PRIVATE&type=subscribe", FORM),
        ("payload=%7B%22email%22%3A%22PRIVATE%22%7D", FORM),
        ("events=%5B%7B%22email%22%3A%22PRIVATE%22%7D%5D&t=1", FORM),
        ("<a><email>PRIVATE</email></a>", FORM),
        (PART, "multipart/form-data; boundary=b"),
        ('<a xmlns:n="u"><email>PRIVATE</email><n:email>PRIVATE</n:email></a>', "text/xml"),
        ('<a email="PRIVATE"/>', "text/xml"),
    ],
)
def test_forms_and_xml_are_redacted(body: str, content_type: str) -> None:
    result = sent(HIDE, body, content_type=content_type)
    assert PRIVATE not in result
    assert "***" in result


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ('{"email":"PRIVATE",}', "application/json"),
        ('{ "email":"PRIVATE",}', FORM),
        ('[{"email":"PRIVATE"},]', FORM),
        ("payload=%7B%22email%22%3A%22PRIVATE%22,%7D", FORM),
        (json.dumps('{"email":"PRIVATE"}'), "application/json"),
        ("email: PRIVATE", "text/plain"),
        ("<a><email>PRIVATE</a>", "text/xml"),
        (b"\xff\xd8PRIVATE", "application/json"),
        ("[" * 500 + '{"email":"PRIVATE"}' + "]" * 500, "application/json"),
    ],
    ids=range(9),
)
def test_a_body_that_cannot_be_read_is_not_sent(body: str | bytes, content_type: str) -> None:
    reason = failure(route({"transform": HIDE}), body, content_type)
    assert reason
    assert PRIVATE not in reason


def test_nothing_that_leaves_a_redacting_branch_holds_the_value(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    deployment.apply(f"""
        connections:
          {name}:
            url: "{receiver.url("/http")}/{{{{who.email}}}}?who={{{{who}}}}"
            headers: {{ X-Who: "{{{{who.email}}}}" }}
          {name}-chat: {{ kind: slack, url: "{receiver.url("/chat")}" }}
        routes:
          {name}:
            branches:
              - transform: {{ redact: {{ who.email: mask }} }}
                to: [{name}, {name}-chat, {{ route: {name}-next }}]
          {name}-next:
            branches: [{{ to: "{receiver.url("/next")}" }}]
    """)
    outcome(deployment, name, PERSON)
    for request in receiver.wait_for(count=3):
        assert PRIVATE not in f"{request.target}{request.headers}{request.body!r}"
        assert b"***" in request.body

    label = {"Content-Type": "application/json"}
    broken = outcome(deployment, name, '{"who":{"email":"PRIVATE"', "failed", label)
    assert all("cannot redact" in each["reason"] for each in broken["deliveries"])
    assert len(receiver.requests()) == 3
