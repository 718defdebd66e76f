"""Another route as a destination."""

import json
from typing import Any

import pytest

from harness.deployment import Deployment
from harness.offline import check, problems
from harness.receiver import Receiver
from harness.routing import outcome
from harness.wait import wait_until


def chain(*names: int) -> Any:
    routes: dict[str, Any] = {f"r{name}": {} for name in names}
    for index, name in enumerate(names[1:]):
        routes[f"r{names[index]}"] = {"branches": [{"to": {"route": f"r{name}"}}]}
    return {"routes": routes}


def test_the_next_route_takes_the_shaped_body_as_its_own_event(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    deployment.apply(f"""
        routes:
          {name}:
            branches:
              - {{ transform: {{ rename: {{ b: a }} }}, to: {{ route: {name}-next }} }}
          {name}-next:
            source: {{ secrets: [only-for-requests-from-outside] }}
            branches:
              - {{ when: {{ path: b, op: exists }}, to: "{receiver.url()}" }}
    """)
    parent = outcome(deployment, name, '{"a":1.10}')
    [request] = receiver.wait_for()
    child = deployment.wait_for(request.headers["Hookweir-Event-Id"], "delivered")
    assert (request.body, child["parent"]) == (b'{"b":1.10}', parent["id"])


@pytest.mark.parametrize("names", [(1, 1), (1, 2, 3, 1), range(9)])
def test_a_loop_or_too_long_a_chain_is_refused(names: tuple[int, ...]) -> None:
    assert "lead into a loop" in problems(chain(*names))


def test_a_chain_of_eight_routes_is_allowed() -> None:
    assert check(chain(*range(8)))[0] == 0


def test_a_loop_cannot_be_closed_by_a_second_apply(deployment: Deployment, name: str) -> None:
    def to(other: str) -> Any:
        return {"branches": [{"to": {"route": other}}]}

    deployment.apply(json.dumps({"routes": {name: to(f"{name}-b"), f"{name}-b": {}}}))
    answer = deployment.api("PUT", "/config", {"config": {"routes": {f"{name}-b": to(name)}}})
    assert 400 <= answer.status < 500
    assert b"loop" in answer.body


def test_a_route_that_posts_to_its_own_url_does_not_feed_itself(
    deployment: Deployment, name: str
) -> None:
    deployment.apply(f"routes: {{ {name}: {{}} }}")
    connection = {"url": deployment.route_url(name), "retry": {"attempts": 1}}
    routes = {name: {"branches": [{"to": name}]}}
    deployment.apply(json.dumps({"connections": {name: connection}, "routes": routes}))
    [attempt] = outcome(deployment, name, {}, "failed")["deliveries"][0]["attempts"]
    assert "loop" in attempt["reply"]
    events = wait_until(lambda: deployment.items(f"/events?route={name}"), "the listing")
    assert [event["status"] for event in events if event["status"] != "rejected"] == ["failed"]
