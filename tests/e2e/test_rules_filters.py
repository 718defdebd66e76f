"""Which events a branch takes."""

from typing import Any

import pytest

from harness.offline import FORM, NOWHERE, judge, route

PAYLOAD = """{
  "type": "order.paid", "name": "Zoë", "id": 9007199254740993, "price": 1.10, "total": "199.00",
  "zero": 0, "empty": "", "no": false, "nothing": null, "at": "2027-01-31T10:00:00+01:00",
  "tags": ["vip", "new"], "flags": [true, false], "none": [], "point": {"x": 1, "y": 2},
  "items": [{"sku": "A", "price": 5, "parts": [{"n": 1}]}, {"sku": "B", "price": 50}],
  "labels": {"app.io/name": "web", "*": "star", "0": "first"}, "_event": {"id": "own"}
}"""
ABSENT = object()
OPERATORS: dict[str, list[tuple[str, Any, bool]]] = {
    "equals": [
        ("type", "order.paid", True),
        ("type", "Order.Paid", False),
        ("id", 9007199254740993, True),
        ("id", 9007199254740992, False),
        ("price", 1.1, True),
        ("price", "1.1", True),
        ("total", 199, True),
        ("total", "199", False),
        ("no", False, True),
        ("zero", False, False),
        ("empty", 0, False),
        ("nothing", None, True),
        ("missing", "", False),
        ("point", {"y": 2, "x": 1}, True),
        ("tags", ["new", "vip"], False),
        ("flags.*", False, True),
    ],
    "contains": [
        ("type", "der.p", True),
        ("tags", "vip", True),
        ("tags", "vi", False),
        ("tags.*", "vi", True),
        ("flags", True, True),
        ("point", "x", False),
        ("missing", "", False),
    ],
    "exists": [
        *((path, ABSENT, True) for path in ("zero", "empty", "no", "none", "items.*.parts")),
        *((path, ABSENT, False) for path in ("nothing", "missing", "type.x", "none.*", "items.2")),
    ],
    "greater_than": [
        ("id", 9007199254740992, True),
        ("id", 9007199254740993, False),
        ("total", 50, True),
        ("total", "50", True),
        ("zero", -1, True),
        ("items.*.price", 49, True),
        ("items.*.price", 50, False),
        ("at", "2027-01-31T08:59:59Z", True),
        ("at", "2027-01-31T09:30:00Z", False),
        *((path, -1, False) for path in ("type", "empty", "nothing", "no", "missing", "tags")),
    ],
    "less_than": [("price", 1.11, True), ("price", 1.1, False), ("missing", 1, False)],
    "greater_or_equal": [("price", 1.1, True), ("total", 199.01, False), ("nothing", 0, False)],
    "less_or_equal": [("total", 199, True), ("price", 1.09, False), ("nothing", 0, False)],
    "in_list": [
        ("type", ["a", "order.paid"], True),
        ("type", ["order"], False),
        ("total", [199], True),
        ("tags.*", ["new"], True),
        ("type", [], False),
    ],
    "regex": [
        ("type", r"^order\.", True),
        ("type", "^ORDER", False),
        ("type", "/^ORDER/i", True),
        ("id", "993$", True),
        ("labels.*", "/api/v1", False),
        ("missing", ".*", False),
    ],
    "starts_with": [("type", "order.", True), ("type", "paid", False), ("id", 900, True)],
    "ends_with": [("type", ".paid", True), ("type", "order", False), ("point", "}", False)],
}
YES = {"path": "type", "op": "exists"}
NO = {"path": "missing", "op": "exists"}


def condition(path: str, op: str, value: Any = ABSENT, **more: Any) -> dict[str, Any]:
    return {"path": path, "op": op, **({} if value is ABSENT else {"value": value}), **more}


def matches(conditions: list[Any], body: Any = PAYLOAD, *flags: str, **label: Any) -> list[bool]:
    verdict = judge(route(*({"when": when} for when in conditions)), body, *flags, **label)
    return [branch["matched"] for branch in verdict["branches"]]


def matched(*branches: dict[str, Any]) -> list[bool]:
    return [branch["matched"] for branch in judge(route(*branches), PAYLOAD)["branches"]]


@pytest.mark.parametrize("op", OPERATORS)
def test_an_operator_and_its_exact_opposite(op: str) -> None:
    cases = OPERATORS[op]
    for prefix in ("", "not_"):
        found = matches([condition(path, prefix + op, value) for path, value, _ in cases])
        wrong = [case for case, got in zip(cases, found, strict=True) if got != case[2]]
        assert wrong == (cases if prefix else [])


@pytest.mark.parametrize(
    "body", ['[{"e":"open"},{"e":"click"}]', '"hi"', "null", '{"f":[true,false]}', "", b"\xff\xd8"]
)
def test_every_operator_answers_for_any_root(body: str | bytes) -> None:
    places = [(path, op) for path in ("_body", "*.e", "f") for op in OPERATORS]
    plain, negated = (
        matches(
            [condition(path, prefix + op, OPERATORS[op][0][1]) for path, op in places],
            body,
            content_type="application/json",
        )
        for prefix in ("", "not_")
    )
    assert plain == [not verdict for verdict in negated]


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("items.1.sku", "B"),
        ("items[1].sku", "B"),
        ("items[*].sku", "B"),
        ("items.*.parts.*.n", 1),
        ("**.n", 1),
        ("point.*", 2),
        ('labels["app.io/name"]', "web"),
        ("labels.'app.io/name'", "web"),
        (r"labels.app\.io/name", "web"),
        ('labels["*"]', "star"),
        ("labels.0", "first"),
        ("_body.type", "order.paid"),
        ("_body._event.id", "own"),
        ("_event.route", "r"),
        ("_event.type", "order.paid"),
        ("_request.method", "POST"),
        ("_request.headers.x-shop", "north"),
        ("_request.headers.X-Shop", "north"),
        ("_request.query.env", "a b"),
    ],
)
def test_a_path_reaches_its_value(path: str, value: Any) -> None:
    request = ["--header", "X-Shop: north", "--url", f"{NOWHERE}?env=a+b"]
    both = [condition(path, "equals", value), condition(path, "equals", "other")]
    assert matches(both, PAYLOAD, *request) == [True, False]


def test_case_is_ignored_only_on_request() -> None:
    cases = [
        ("name", "equals", "ZOË"),
        ("type", "contains", "PAID"),
        ("tags", "contains", "VIP"),
        ("type", "in_list", ["ORDER.PAID"]),
        ("type", "starts_with", "ORDER"),
        ("type", "ends_with", "PAID"),
        ("type", "regex", "^ORDER"),
    ]
    assert all(matches([condition(*case, ignore_case=True) for case in cases]))
    assert not any(matches([condition(*case) for case in cases]))


def test_groups_nest() -> None:
    holding = [{"any": [NO, YES]}, {"not": NO}, {"not": [YES, NO]}, {"all": [YES, {"not": NO}]}]
    failing = [{"all": [YES, NO]}, {"any": [NO, {"not": {"any": [NO, YES]}}]}, {"not": [YES, YES]}]
    assert matches(holding + failing) == [True] * 4 + [False] * 3


def test_a_branch_needs_all_its_conditions_unless_it_says_any() -> None:
    assert matched(
        {"when": [YES, NO]},
        {"when": [YES, NO], "match": "any"},
        {"when": [NO, NO], "match": "any"},
        {"match": "any"},
        {},
    ) == [False, True, False, True, True]


def test_a_fallback_runs_only_when_no_other_branch_matched() -> None:
    assert matched({"fallback": True}, {"when": YES}) == [False, True]
    assert matched({"fallback": True}, {"when": NO}) == [True, False]
    assert matched({"fallback": True, "when": NO}, {"when": NO}) == [False, False]


def test_a_branch_that_is_switched_off_neither_sends_nor_stops_the_fallback() -> None:
    assert matched({"enabled": False}, {"fallback": True}) == [False, True]


def test_a_destination_gets_each_distinct_body_once() -> None:
    first, second = ({"transform": {"base": "none", "static": {"n": n}}} for n in (1, 2))
    verdict = judge(route({}, first, {}, first, second, {"to": [NOWHERE, NOWHERE]}), "{}")
    assert [d["body"] for d in verdict["deliveries"]] == ["{}", '{"n":1}', '{"n":2}', "{}"]


MULTIPART = '--b\r\nContent-Disposition: form-data; name="a"\r\n\r\n1\r\n--b--\r\n'


@pytest.mark.parametrize(
    ("body", "content_type", "path"),
    [
        ('{"a":1}', None, "a"),
        ('{"a":1}', "text/plain", "a"),
        ('{"a":1}', FORM, "a"),
        ('{"a":1}', "application/cloudevents+json; charset=utf-8", "a"),
        ('\ufeff{\r\n\t"a": 1\r\n}\r\n', "application/json", "a"),
        ('[{"a":1}]', "application/json", "0.a"),
        ("t=0&t=1&a=x", FORM, "t.*"),
        ("t=1", FORM, "t.*"),
        ("a=1\r\n", FORM, "a"),
        ("payload=%7B%22a%22%3A1%7D", FORM, "a"),
        (MULTIPART, "multipart/form-data; boundary=b", "a"),
        ('<o xmlns:n="u"><n:a>1</n:a></o>', "application/xml", "o.a"),
        ('<o id="1"/>', "text/xml", "o.@id"),
        ("1", "text/plain", "_body"),
    ],
)
def test_filters_read_every_format_and_the_bytes_go_on_unchanged(
    body: str, content_type: str | None, path: str
) -> None:
    verdict = judge(route({"when": condition(path, "equals", 1)}), body, content_type=content_type)
    assert [delivery["body"] for delivery in verdict["deliveries"]] == [body]
