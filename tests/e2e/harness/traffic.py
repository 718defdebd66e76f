"""A route with one connection, numbered events for it, and a destination that judges each."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .client import Headers
from .deployment import Deployment
from .receiver import Receiver
from .server import Reply, Request
from .wait import DEADLINE_SECONDS, wait_until


class Judge(Receiver):
    """Answers with what `decide` returns. It may block, to keep an attempt in flight."""

    def __init__(self) -> None:
        self.decide: Callable[[Request], int] = lambda _: 200
        self.accepted: list[Request] = []
        super().__init__()

    def _answer(self, request: Request) -> Reply:
        super()._answer(request)
        status = self.decide(request)
        if status == 200:
            self.accepted.append(request)
        return Reply(status)


def add_route(
    deployment: Deployment,
    name: str,
    url: str,
    connection: Mapping[str, Any] | None = None,
    **route: Any,
) -> str:
    """Adds a route and a connection, both called `name`, and returns the inbound URL."""
    config = {
        "connections": {name: {"url": url, **(connection or {})}},
        "routes": {name: {"branches": [{"to": [name]}], **route}},
    }
    deployment.apply(json.dumps(config))
    return deployment.route_url(name)


def send(deployment: Deployment, url: str, body: Any, headers: Headers = ()) -> str:
    """Posts an event that must be acknowledged, and returns its id."""
    reply = deployment.post(url, body, headers)
    assert reply.status == 200, reply.body
    return str(reply.json()["id"])


def numbers(requests: Iterable[Request]) -> list[int]:
    return [request.json()["n"] for request in requests]


def statuses(deployment: Deployment, route: str) -> dict[str, str]:
    events = deployment.items(f"/events?route={route}&limit=1000")
    return {event["id"]: event["status"] for event in events}


def wait_for_all(
    deployment: Deployment,
    route: str,
    ids: Iterable[str],
    *wanted: str,
    timeout: float = DEADLINE_SECONDS * 2,
) -> dict[str, str]:
    """Waits until each of `ids` has one of the wanted statuses, and returns the route's."""
    expected, seen = set(ids), dict[str, str]()

    def others() -> dict[str, str | None]:
        return {event: seen.get(event) for event in expected if seen.get(event) not in wanted}

    def probe() -> bool:
        seen.update(statuses(deployment, route))
        return not others()

    wait_until(probe, lambda: f"{wanted}; still {list(others().items())[:10]}", timeout)
    return seen


def act(deployment: Deployment, path: str, body: Any = None) -> Any:
    """A POST to the admin API that must succeed. Returns once it is in force everywhere."""
    reply = deployment.api("POST", path, body or {})
    assert reply.status == 200, reply.body
    deployment.settle()
    return reply.json()


def health(deployment: Deployment) -> Any:
    reply = deployment.api("GET", "/status")
    assert reply.status == 200, reply.body
    return reply.json()


def alerts(deployment: Deployment, name: str) -> list[str]:
    """The kinds of the alerts about a route or connection, oldest first."""
    raised = reversed(health(deployment)["alerts"])
    return [alert["kind"] for alert in raised if name in alert["message"]]


def connection_state(deployment: Deployment, name: str) -> Any:
    [found] = [each for each in deployment.items("/connections") if each["name"] == name]
    return found
