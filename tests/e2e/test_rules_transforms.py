"""`base`, `rename`, `map` and `static`."""

import json
from typing import Any

import pytest

from harness.deployment import Deployment
from harness.offline import FORM, failure, judge, route, sent
from harness.receiver import Receiver
from harness.routing import outcome

ORDER = '{"z":1,"id":9007199254740993,"p":1.10,"who":{"name":"A"},"items":[{"n":1e3},{"n":-0}]}'
NONE = {"base": "none"}


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        ({}, ORDER),
        (NONE, "{}"),
        ({"static": {"a": 1}}, ORDER[:-1] + ',"a":1}'),
        ({"static": {"z": 2}}, ORDER.replace('"z":1', '"z":2')),
        ({"rename": {"who.n": "who.name"}}, ORDER.replace('"name"', '"n"')),
        ({"rename": {"new": "missing"}}, ORDER),
        ({**NONE, "rename": {"n": "who.name"}}, '{"n":"A"}'),
        ({**NONE, "map": {"b.p": "p", "a": "id"}}, '{"b":{"p":1.10},"a":9007199254740993}'),
        ({**NONE, "map": {"all": "items.*.n"}}, '{"all":[1e3,-0]}'),
        ({**NONE, "map": {"a": "missing", "b": "missing.*"}}, "{}"),
        ({**NONE, "map": {"list.0.a": "z"}}, '{"list":[{"a":1}]}'),
        ({**NONE, "map": {'["a.b"]': "z"}}, '{"a.b":1}'),
        ({**NONE, "map": {"event": "_body"}}, f'{{"event":{ORDER}}}'),
        ({**NONE, "map": {"_body": "who"}}, '{"name":"A"}'),
        ({**NONE, "map": {"a": "z"}, "static": {"a": 2}}, '{"a":2}'),
        ({**NONE, "static": {"a": "{{p}}", "b": "{{ who }}"}}, '{"a":1.10,"b":{"name":"A"}}'),
        ({**NONE, "static": {"a": "p={{p}}", "b": "{{z}}{{z}}"}}, '{"a":"p=1.10","b":"11"}'),
        ({**NONE, "static": {"a": "{{missing}}", "b": "<{{missing}}>"}}, '{"a":null,"b":"<>"}'),
        ({**NONE, "static": {"a": [{"b": "{{z + 1}}"}, None]}}, '{"a":[{"b":2},null]}'),
    ],
)
def test_a_transform_keeps_every_digit_and_the_order_of_keys(transform: Any, expected: str) -> None:
    assert sent(transform, ORDER) == expected


def test_rename_can_swap_two_fields() -> None:
    assert sent({"rename": {"a": "b", "b": "a"}}, {"a": 1, "b": 2}) == '{"a":2,"b":1}'


def test_numbers_in_the_config_keep_their_digits() -> None:
    config = """
        routes:
          r:
            branches:
              - to: http://127.0.0.1:9/
                transform: { static: { a: 1.10, b: 123456789012345678901234567890, c: 007, d: no } }
    """
    [only] = judge(config, {})["deliveries"]
    assert only["body"] == '{"a":1.10,"b":123456789012345678901234567890,"c":"007","d":"no"}'


def test_a_form_or_xml_becomes_json() -> None:
    mark = {"static": {"m": 1}}
    assert sent(mark, "t=a&t=b+c", content_type=FORM) == '{"t":["a","b c"],"m":1}'
    assert sent(mark, '<o id="7">x</o>', content_type="text/xml") == (
        '{"o":{"@id":"7","#text":"x"},"m":1}'
    )


@pytest.mark.parametrize(("body", "reason"), [("[1]", "base: none"), ('{"a":', "not valid JSON")])
def test_a_transform_that_cannot_apply_fails_instead_of_sending_the_payload(
    body: str, reason: str
) -> None:
    assert reason in failure(route({"transform": {"static": {"a": 1}}}), body, "application/json")


def test_each_destination_gets_its_own_shape(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    own = {"url": receiver.url("/own"), "transform": {**NONE, "static": {"t": "Paid {{p}}"}}}
    branches = [
        {
            "when": {"path": "_request.query.env", "op": "equals", "value": "live"},
            "transform": {**NONE, "map": {"id": "id", "shop": "_request.headers.x-shop"}},
            "to": [receiver.url("/branch"), own],
        },
        {"to": receiver.url("/raw")},
        {"to": receiver.url("/raw")},
        {"to": receiver.url("/off"), "enabled": False},
        {"to": receiver.url("/fallback"), "fallback": True},
    ]
    deployment.apply(json.dumps({"routes": {name: {"branches": branches}}}))
    url = deployment.route_url(name) + "?env=live"
    outcome(deployment, url, f" {ORDER}\n", headers={"X-Shop": "north"})
    assert sorted((r.path, r.body.decode()) for r in receiver.requests()) == [
        ("/branch", '{"id":9007199254740993,"shop":"north"}'),
        ("/own", '{"t":"Paid 1.10"}'),
        ("/raw", f" {ORDER}\n"),
    ]


def test_a_failed_template_fails_its_own_delivery_visibly_and_is_not_retried(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    branches = [
        {"to": receiver.url("/bad"), "transform": {"template": "{{ who.name | money }}"}},
        {"to": receiver.url("/good")},
    ]
    deployment.apply(json.dumps({"routes": {name: {"branches": branches}}}))
    bad, good = outcome(deployment, name, ORDER, "failed")["deliveries"]
    assert (bad["status"], bad["next_attempt_at"], good["status"]) == ("failed", None, "delivered")
    assert "`money` takes a number" in bad["reason"]
    assert [request.path for request in receiver.requests()] == ["/good"]
