"""Holding bodies to a JSON Schema, keeping named schemas, and sending one part of a body."""

import json
from typing import Any

import pytest

from harness import offline
from harness.account import Account, ok
from harness.callers import WAIT, named, respond
from harness.deployment import Deployment
from harness.inbound_route import Route, error_of
from harness.local import Local
from harness.receiver import Receiver

ORDER = {
    "type": "object",
    "required": ["sku"],
    "properties": {
        "sku": {"type": "string", "pattern": "^[A-Z]+$"},
        "email": {"type": "string", "format": "email"},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
    },
    "$defs": {"line": {"required": ["count"], "properties": {"count": {"minimum": 1}}}},
}


@pytest.fixture
def route(local: Local, receiver: Receiver, name: str) -> Route:
    return Route(local, receiver, name)


def places(errors: list[Any]) -> set[tuple[str, str]]:
    return {(error["path"], error["code"]) for error in errors}


def requiring(field: str, **route: Any) -> dict[str, Any]:
    """A config whose route `r` uses the named schema `order`."""
    routes = {"r": {"schema": "order", **route}}
    return {"schemas": {"order": {"required": [field]}}, "routes": routes}


def apply(account: Account, config: Any, *flags: str) -> str:
    return account.apply(json.dumps(config), *flags).stdout


def required_by(account: Account) -> str:
    [error] = account.post("r", {}).json()["error"]["errors"]
    return str(error["path"])


def test_an_invalid_body_gets_each_error_and_none_of_its_values(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    route = Route(deployment, receiver, name).apply(schema=ORDER)
    answer = route.post({"sku": "private", "email": "private", "lines": [{"count": 0}, {}]})

    assert error_of(answer) == (400, "invalid_body")
    errors = answer.json()["error"]["errors"]
    assert places(errors) == {
        ("sku", "pattern"),
        ("email", "format"),
        ("lines.0.count", "minimum"),
        ("lines.1.count", "required"),
    }
    assert all(error["message"] for error in errors)
    assert b"private" not in answer.body
    route.outcome(route.post(b'{ "sku":  "A" }'))
    assert [request.body for request in route.arrived()] == [b'{ "sku":  "A" }']


def test_a_body_that_cannot_be_read_is_invalid(route: Route) -> None:
    route.apply(schema=ORDER)
    bodies = [b'{"sku": ', b"\xff\xfe", b"[" * 200 + b"]" * 200, b"", b"[]"]
    answers = [route.post(body, {"Content-Type": "application/json"}) for body in bodies]
    found = [places(answer.json()["error"]["errors"]) for answer in answers]
    assert found == [{("_body", "unreadable")}] * 3 + [{("_body", "type")}] * 2


def test_at_most_50_errors_are_reported(route: Route) -> None:
    answer = route.apply(schema=ORDER).post({"sku": "A", "lines": [{}] * 1000})
    assert len(answer.json()["error"]["errors"]) == 50


def test_an_endpoints_schema_wins_and_a_get_needs_no_body(route: Route) -> None:
    rows = [{"path": "/notes", "schema": {"required": ["text"]}}, "/orders"]
    route.apply(schema=ORDER, endpoints=rows)
    calls = [("POST", "notes", {"text": "a"}), ("POST", "orders", {"text": "a"})]
    calls += [("GET", "orders", None), ("PUT", "orders", None)]
    answers = [route.deployment.fetch(m, f"{route.url}/{path}", body) for m, path, body in calls]
    assert [answer.status for answer in answers] == [200, 400, 200, 400]


def test_a_batch_is_checked_whole_and_its_items_are_not(route: Route) -> None:
    route.apply({"split": "orders"}, schema={"required": ["orders"]})
    assert route.post({"items": []}).status == 400
    route.outcome(route.post({"orders": [{"n": 1}, {"n": 2}]}), "split")
    assert sorted(request.json()["n"] for request in route.arrived(2)) == [1, 2]


def test_an_invalid_branch_reads_the_errors(route: Route) -> None:
    answers = respond(status=422, body={"fields": "{{_request.errors.*.path}}"})
    route.apply(schema=ORDER, branches=[{"to": route.name}, {"handles": "invalid", **answers}])
    answer = route.post({})

    assert (answer.status, answer.json()) == (422, {"fields": ["sku"]})
    assert places(route.deployment.event(named(answer))["errors"]) == {("sku", "required")}
    shown = route.deployment.cli("events", "show", named(answer)).stdout
    assert 'sku (required): "sku" is a required property' in shown
    assert route.arrived() == []


def test_an_invalid_request_uses_up_neither_its_key_nor_its_id(route: Route) -> None:
    branches = [{"to": route.name}, {"handles": "invalid", "to": route.receiver.url("/invalid")}]
    route.apply({"dedupe": ["id"]}, schema=ORDER, branches=branches)
    for body in ({"id": 1}, {"id": 1, "sku": "A"}):
        route.outcome(route.post(body, {"Idempotency-Key": "k"}))
    assert [request.json() for request in route.arrived()] == [{"id": 1, "sku": "A"}]


def test_a_replay_meets_todays_schema(route: Route) -> None:
    first = route.outcome(route.apply().post({}))["id"]
    route.apply(schema=ORDER)
    replay = ok(route.deployment.api("POST", f"/events/{first}/replay"))["id"]

    assert "does not fit the schema" in route.deployment.wait_for(replay, "filtered")["reason"]
    assert route.deployment.event(first)["miss"] is None


def test_a_named_schema_can_be_changed_and_rolled_back(deployment: Deployment) -> None:
    account = Account(deployment)
    apply(account, requiring("old"))
    version = account.get("/config")["version"]
    assert required_by(account) == "old"

    assert "change schema order" in apply(account, requiring("new"))
    assert required_by(account) == "new"

    account.cli("config", "rollback", str(version), "--yes")
    account.settle()
    assert required_by(account) == "old"


def test_an_export_of_an_api_and_a_form_applies_without_a_change(local: Local) -> None:
    account = Account(local)
    api = {
        "endpoints": ["GET /orders/{id}", {"method": "POST", "path": "/orders", "schema": "order"}],
        "openapi": True,
        "wait": False,
        "cors": "*",
        "reply": {"status": 202},
        "refusals": {"not_found": {"status": 410, "body": {"gone": True}}},
        "branches": [
            {"endpoint": "get_orders_id", **respond(status=200, body="line\n{{id}}\n")},
            {"handles": "invalid", "to": {"url": offline.NOWHERE, "body_path": "lines.0"}},
        ],
    }
    form = {"schema": {"const": None}, "form": {"hosted": True, "title": "No: yes"}}
    apply(account, {"schemas": {"order": ORDER}, "routes": {"api": api, "form": form}})
    before = account.get("/config")

    assert before["config"]["schemas"] == {"order": ORDER}
    account.apply(account.cli("export").stdout, "--prune")
    assert account.get("/config") == before


def test_a_schema_goes_only_with_prune_and_comes_back_with_its_route(local: Local) -> None:
    account, other = Account(local), {"routes": {"other": {}}}
    apply(account, requiring("sku"))
    apply(account, other)
    assert required_by(account) == "sku"

    assert "delete schema order" in apply(account, other, "--prune", "--yes")
    assert "schemas" not in account.cli("export").stdout
    account.cli("routes", "restore", "r")
    assert required_by(account) == "sku"


def test_a_file_overwrites_an_edited_schema_only_with_force(local: Local) -> None:
    account = Account(local)
    apply(account, requiring("file"))
    options = {"base_version": account.get("/config")["version"]}
    ok(account.api("PUT", "/config", {"config": requiring("edit"), "options": options}))

    assert "--force" in account.apply_file(requiring("file")).stderr
    assert required_by(account) == "edit"
    apply(account, requiring("file"), "--force")
    assert required_by(account) == "file"


def test_a_schema_cannot_refer_to_a_url(receiver: Receiver) -> None:
    config = {"routes": {"r": {"schema": {"$ref": receiver.url("/schema.json")}}}}
    assert "routes.r.schema" in offline.problems(config)
    assert receiver.requests() == []


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"routes": {"r": {"schema": "order"}}}, "no schema is named `order`"),
        ({"routes": {"r": {"schema": {"type": "strng"}}}}, "(at #/type)"),
        ({"routes": {"r": {"schema": {"pattern": "(?=a)"}}}}, "(at #/pattern)"),
        ({"routes": {"r": {"schema": {"format": "emial"}}}}, "emial"),
        ({"schemas": {"unused": {"required": "a"}}}, "schemas.unused: this is not a JSON Schema"),
        (offline.route({"to": {"connection": "c", "body_path": "_event.id"}}), "a part of the"),
    ],
)
def test_mistakes_are_named(config: Any, message: str) -> None:
    assert message in offline.problems(config)


def test_body_path_sends_one_part_or_nothing(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    route = Route(deployment, receiver, name)
    route.apply(branch={"to": {"connection": name, "body_path": "order.lines"}})
    route.outcome(route.post(b'{"order": {"lines": [1.10], "id": 7}}'))
    route.outcome(route.post({"order": {"lines": None}}))
    missing = route.post({"order": {}}, WAIT)

    assert error_of(missing) == (500, "transform_failed")
    assert "`body_path` is `order.lines`" in deployment.event(named(missing))["reason"]
    assert [request.body for request in route.arrived()] == [b"[1.10]", b"null"]


def test_body_path_picks_from_the_transforms_redacted_result() -> None:
    transform = {"base": "none", "map": {"out.buyer": "buyer"}, "redact": {"buyer.card": "mask"}}
    config = offline.route({"transform": transform, "to": {"connection": "c", "body_path": "out"}})
    body = offline.delivery(config, {"buyer": {"card": "4242"}})["body"]
    assert json.loads(body) == {"buyer": {"card": "***"}}
