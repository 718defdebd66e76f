"""Methods and paths under one route, the requests that miss them, and their OpenAPI document."""

from typing import Any

import pytest

from harness import offline
from harness.account import ok
from harness.aws import Aws
from harness.callers import WAIT, named, respond
from harness.client import Headers, Response
from harness.deployment import Deployment
from harness.doors import GATEWAYS, Door
from harness.inbound_route import Route, error_of
from harness.local import Local
from harness.receiver import Receiver

ORDER = {"type": "object", "required": ["sku"]}
ROWS = [
    "GET /orders/new",
    "GET /orders/{orderId}",
    "DELETE /orders/{id}",
    {"method": "POST", "path": "/orders", "name": "create", "schema": ORDER},
]
SECRET = {"secrets": ["a-token"]}
TOKEN = {"X-Webhook-Secret": "a-token"}
MISSES = ["not_found", "method_not_allowed", "unauthorized", "invalid"]
ECHO = respond(body={key: f"{{{{_request.{key}}}}}" for key in ("endpoint", "params", "query")})


@pytest.fixture
def route(local: Local, receiver: Receiver, name: str) -> Route:
    return Route(local, receiver, name)


def call(route: Route, line: str, body: Any = None, headers: Headers = ()) -> Response:
    method, path = line.split(" ")
    return route.deployment.fetch(method, route.url + path, body, headers)


def each_miss(route: Route) -> list[Response]:
    """In the order of MISSES."""
    return [
        call(route, "GET /nothing", None, TOKEN),
        call(route, "PUT /orders/7", {}, TOKEN),
        call(route, "POST /orders", {"sku": "A"}),
        call(route, "POST /orders", {}, TOKEN),
    ]


def judged(rows: list[Any], line: str) -> Any:
    method, path = line.split(" ")
    config = {"routes": {"r": {"endpoints": rows}}}
    return offline.judge(config, b"", "--method", method, "--path", path)


def test_branches_select_on_endpoints_and_read_decoded_values(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    branches = [
        {"endpoint": ["get_orders_new", "get_orders_orderid"], **ECHO},
        {"endpoint": "create", "to": name},
    ]
    route = Route(deployment, receiver, name).apply(endpoints=ROWS, branches=branches)

    assert call(route, "GET /orders/Zo%C3%AB%201?view=a&view=b+%26").json() == {
        "endpoint": "get_orders_orderid",
        "params": {"orderId": "Zoë 1"},
        "query": {"view": "b &"},
    }
    assert call(route, "GET /orders/new").json()["endpoint"] == "get_orders_new"
    assert route.outcome(call(route, "POST /orders", {"sku": "A"}))["endpoint"] == "create"
    route.outcome(call(route, "DELETE /orders/7"), "filtered")
    assert [request.json() for request in route.arrived()] == [{"sku": "A"}]


def test_a_parameter_is_one_segment_decoded_once(route: Route) -> None:
    route.apply(endpoints=ROWS, branches=[ECHO])
    expected = {"a%2Fb": "a/b", "%252F": "%2F", "a+b": "a+b", "7/": "7", "%ff": "\ufffd"}
    found = {raw: call(route, f"GET /orders/{raw}").json()["params"] for raw in expected}
    assert found == {raw: {"orderId": value} for raw, value in expected.items()}


@pytest.mark.parametrize("gateway", GATEWAYS)
def test_each_front_door_keeps_an_encoded_slash_in_its_segment(
    aws: Aws, receiver: Receiver, name: str, gateway: str
) -> None:
    route = Route(aws, receiver, name).apply(endpoints=ROWS, branches=[ECHO])
    answer = Door(aws, gateway).send(f"{route.url}/orders/a%2Fb?v=1&v=2", b"", method="GET")
    assert (answer.json()["params"], answer.json()["query"]) == ({"orderId": "a/b"}, {"v": "2"})


def test_a_parameter_cannot_leave_its_place_in_a_destinations_url(route: Route) -> None:
    url = route.receiver.url("/orders/{{_request.params.orderId}}")
    route.apply(endpoints=ROWS, connection={"url": url, "method": "GET"})

    assert call(route, "GET /orders/..%2Fadmin%3Fa", None, WAIT).status == 200
    assert call(route, "GET /orders/%2E%2E", None, WAIT).status == 500
    assert [request.target for request in route.receiver.requests()] == ["/orders/..%2Fadmin%3Fa"]


@pytest.mark.parametrize(
    ("rows", "line", "name"),
    [
        (["GET /orders/{id}", "GET /orders/new"], "GET /orders/new", "get_orders_id"),
        (["ANY /orders/{id}"], "PATCH /orders/7", "orders_id"),
        (["/orders"], "PUT /orders", "orders"),
        (["get /"], "GET /", "get_root"),
        (["GET /a-b", "GET /a_b", "GET /a/b"], "GET /a/b", "get_a_b_3"),
        (["GET /a", {"path": "/b", "name": "get_a"}], "GET /a", "get_a_2"),
        ([{"path": "/a", "name": "x"}, {"path": "/b", "name": "x"}], "GET /b", "x"),
    ],
)
def test_the_first_row_wins_and_has_a_name(rows: list[Any], line: str, name: str) -> None:
    assert judged(rows, line)["endpoint"] == name


@pytest.mark.parametrize("path", ["/", "/Orders/7", "/orders//", "/orders/7/lines"])
def test_a_path_must_fit_whole(path: str) -> None:
    assert judged(ROWS, f"GET {path}")["miss"] == "not_found"


def test_misses_are_refused_and_reach_no_branch(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    route = Route(deployment, receiver, name).apply(SECRET, endpoints=ROWS)
    answers = each_miss(route)

    assert [error_of(answer) for answer in answers] == [
        (404, "endpoint_not_found"),
        (405, "method_not_allowed"),
        (401, "invalid_signature"),
        (400, "invalid_body"),
    ]
    assert answers[1].headers["Allow"] == "GET, DELETE"
    assert route.events("rejected", 4) == route.events()
    assert route.arrived() == []


def test_each_refusal_can_be_worded(route: Route) -> None:
    refusals = {
        "not_found": {"body": {"message": "no such thing"}},
        "method_not_allowed": {"content_type": "text/xml", "body": "<no/>"},
        "unauthorized": {"status": 403, "body": "go away"},
        "invalid": {"status": 422},
    }
    route.apply(SECRET, endpoints=ROWS, refusals=refusals)
    missing, method, stranger, invalid = each_miss(route)

    assert (missing.status, missing.json()) == (404, {"message": "no such thing"})
    assert (method.status, method.body, method.headers["Allow"]) == (405, b"<no/>", "GET, DELETE")
    assert (stranger.status, stranger.body) == (403, b"go away")
    assert error_of(invalid) == (422, "invalid_body")


def test_only_a_branch_that_handles_misses_sees_them(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    report = {"base": "none", "map": {"miss": "_request.miss"}}
    branches = [
        {"to": name},
        {"fallback": True, "to": name},
        {"handles": MISSES, "transform": report, "to": receiver.url("/misses")},
    ]
    route = Route(deployment, receiver, name).apply(SECRET, endpoints=ROWS, branches=branches)
    answers = each_miss(route)
    route.outcome(call(route, "POST /orders", {"sku": "B"}, TOKEN))

    assert [answer.status for answer in answers] == [404, 405, 401, 200]
    events = [deployment.wait_for(named(answer), "delivered") for answer in answers]
    assert [event["miss"] for event in events] == MISSES
    assert [event["verified"] for event in events] == [True, True, False, True]
    assert sorted(sent.json()["miss"] for sent in receiver.requests("/misses")) == sorted(MISSES)
    assert [request.json() for request in route.arrived()] == [{"sku": "B"}]


def test_a_branch_can_answer_a_miss(route: Route) -> None:
    branch = {"handles": MISSES, **respond(status=418, body="{{_request.miss}}")}
    answers = each_miss(route.apply(SECRET, endpoints=ROWS, branches=[branch]))
    assert [(answer.status, answer.body.decode()) for answer in answers] == [
        (418, miss) for miss in MISSES
    ]
    assert answers[1].headers["Allow"] == "GET, DELETE"


def test_a_miss_is_no_way_round_verification(route: Route) -> None:
    route.apply(SECRET, endpoints=ROWS, branch={"handles": ["not_found", "invalid"]})
    assert call(route, "POST /nothing", {}).status == 404
    assert call(route, "POST /orders", {}).status == 401
    assert route.events("rejected", 2) == route.events()


def test_an_unverified_request_stays_so_when_replayed_and_displaces_no_event(route: Route) -> None:
    branches = [{"to": route.name}, {"handles": "unauthorized", "to": route.receiver.url("/log")}]
    route.apply({**SECRET, "dedupe": ["id"]}, branches=branches)
    key = {"Idempotency-Key": "k"}
    forged = named(route.post({"id": 1, "by": "stranger"}, key))
    route.deployment.wait_for(forged, "delivered")
    replay = ok(route.deployment.api("POST", f"/events/{forged}/replay"))["id"]

    assert route.deployment.wait_for(replay, "delivered")["miss"] == "unauthorized"
    route.outcome(route.post({"id": 1, "by": "owner"}, TOKEN | key))
    assert [request.json()["by"] for request in route.arrived()] == ["owner"]


def test_an_idempotency_key_belongs_to_one_method_and_path(route: Route) -> None:
    route.apply(endpoints=["POST /charge", "POST /refund"], branches=[ECHO])
    lines = ["POST /charge", "POST /refund", "POST /charge"]
    charge, refund, again = (call(route, line, {}, {"Idempotency-Key": "7"}) for line in lines)

    assert refund.json()["endpoint"] == "post_refund"
    assert named(again) == named(charge) != named(refund)


def test_a_route_can_publish_its_endpoints(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    lines = {"items": {"$ref": "#/$defs/line"}, "$defs": {"line": ORDER}}
    rows = [*ROWS, {"method": "PUT", "path": "/lines", "schema": lines}]
    route = Route(deployment, receiver, name).apply(SECRET, endpoints=rows, openapi=True)
    answer = call(route, "GET /openapi.json")
    document = answer.json()

    def follow(schema: Any) -> Any:
        found = document
        for key in schema["$ref"].split("/")[1:]:
            found = found[key]
        return found

    assert deployment.loopback(document["servers"][0]["url"]) == route.url
    assert {path: sorted(methods) for path, methods in document["paths"].items()} == {
        "/orders/new": ["get"],
        "/orders/{orderId}": ["delete", "get"],
        "/orders": ["post"],
        "/lines": ["put"],
    }
    assert document["paths"]["/orders"]["post"]["operationId"] == "create"
    assert document["paths"]["/orders/{orderId}"]["get"]["parameters"][0]["name"] == "orderId"
    body = document["paths"]["/lines"]["put"]["requestBody"]["content"]["application/json"]
    assert follow(follow(body["schema"])["items"]) == ORDER
    assert document["components"]["securitySchemes"]["caller"]["name"] == "x-webhook-secret"
    assert b"a-token" not in answer.body


def test_the_document_is_published_only_when_asked_for(route: Route) -> None:
    answer = call(route.apply(endpoints=ROWS), "GET /openapi.json")
    assert error_of(answer) == (404, "endpoint_not_found")


def test_a_trial_says_that_a_miss_would_not_be_routed() -> None:
    config = {"routes": {"r": {"endpoints": ROWS}}}
    done = offline.run(config, "test", "--route", "r", "--path", "/nothing", "-")
    assert done.returncode == 0
    assert done.stdout.startswith(b"Not routed")


def test_a_sample_can_name_its_endpoint() -> None:
    def config(path: str) -> Any:
        sample = {"method": "GET", "path": path, "body": "", "expect": {"branches": ["read"]}}
        branches = [{"name": "read", "endpoint": "get_orders_orderid", **ECHO}]
        return {"routes": {"r": {"endpoints": ROWS, "branches": branches, "samples": [sample]}}}

    assert offline.check(config("/orders/7"))[0] == 0
    assert "routes.r.samples.0" in offline.problems(config("/orders/new"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"endpoints": ["FETCH /a"]}, "`FETCH` is not a method"),
        ({"endpoints": ["GET a"]}, "write it like `GET /orders/{orderId}`"),
        ({"endpoints": ["GET /a?b=1"]}, "without a query"),
        ({"endpoints": ["GET /a/:id"]}, "`:id` is not a parameter"),
        ({"endpoints": ["GET /{id}.json"]}, "write a whole segment"),
        ({"endpoints": ["GET /{id}/{id}"]}, "two parameters are named `id`"),
        ({"endpoints": [f"GET /{n}" for n in range(501)]}, "up to 500 endpoints"),
        ({"endpoints": ROWS, "source": {"methods": ["GET"]}}, "remove `source.methods`"),
        ({"endpoints": ROWS, "branches": [{"endpoint": "creat", **ECHO}]}, "mean `create`?"),
        ({"branches": [{"handles": "404", **ECHO}]}, "choose from: not_found"),
        ({"branches": [{"handles": "not_found", **ECHO}]}, "`endpoints`, and it has none"),
        ({"branches": [{"handles": "invalid", **ECHO}]}, "the route has no `schema`"),
        ({"openapi": True}, "the document lists `endpoints`"),
    ],
)
def test_mistakes_are_named(keys: Any, message: str) -> None:
    assert message in offline.problems({"routes": {"r": keys}})
