"""One route with one connection: what most tests of the inbound side need."""

import json
from dataclasses import dataclass
from typing import Any

from .client import Headers, Response
from .deployment import Deployment
from .receiver import Receiver
from .server import Request
from .wait import wait_until

QUICK_RETRY = {"attempts": 3, "delays": ["100ms"]}


def event_id(answer: Response) -> str:
    """From the receipt, or from the header that stands in for it."""
    assert answer.status in (200, 204), answer
    return str(answer.headers["Hookweir-Event-Id"] or answer.json()["id"])


def error_of(answer: Response) -> tuple[int, str]:
    return answer.status, answer.json()["error"]["code"]


def equals(path: str, value: Any) -> dict[str, Any]:
    return {"path": path, "op": "equals", "value": value}


@dataclass
class Route:
    """The route and its connection share a name, which is also the path at the receiver."""

    deployment: Deployment
    receiver: Receiver
    name: str
    url: str = ""

    @property
    def path(self) -> str:
        return f"/{self.name}"

    def config(
        self,
        source: dict[str, Any] | None = None,
        branch: dict[str, Any] | None = None,
        connection: dict[str, Any] | None = None,
        **route: Any,
    ) -> dict[str, Any]:
        target = {"url": self.receiver.url(self.path), "retry": QUICK_RETRY, **(connection or {})}
        branches = [{"to": [self.name], **(branch or {})}]
        return {
            "connections": {self.name: target},
            "routes": {self.name: {"source": source or {}, "branches": branches, **route}},
        }

    def apply(self, source: dict[str, Any] | None = None, **settings: Any) -> "Route":
        self.deployment.apply(json.dumps(self.config(source, **settings), ensure_ascii=False))
        self.url = self.deployment.loopback(self.view()["url"])
        return self

    def view(self) -> Any:
        return self.deployment.api("GET", f"/routes/{self.name}").json()

    def post(self, body: Any, headers: Headers = ()) -> Response:
        return self.deployment.post(self.url, body, headers)

    def outcome(self, answer: Response, status: str = "delivered") -> Any:
        return self.deployment.wait_for(event_id(answer), status)

    def arrived(self, count: int = 0) -> list[Request]:
        return self.receiver.wait_for(self.path, count)

    def events(self, status: str = "", count: int = 0) -> list[Any]:
        """Oldest first, once there are at least `count`."""
        query = f"/events?route={self.name}&limit=1000" + (f"&status={status}" if status else "")
        found: list[Any] = []

        def enough() -> bool:
            found[:] = self.deployment.items(query)
            return len(found) >= count

        wait_until(enough, lambda: f"{count} {status} events; saw {found}")
        return found[::-1]


def apply_routes(
    deployment: Deployment, receiver: Receiver, prefix: str, settings: dict[str, dict[str, Any]]
) -> dict[str, Route]:
    """Several routes in one `apply`. Each value holds the arguments of `Route.config`."""
    routes = {key: Route(deployment, receiver, f"{prefix}-{key}") for key in settings}
    parts = [route.config(**settings[key]) for key, route in routes.items()]
    whole = {
        section: {name: value for part in parts for name, value in part[section].items()}
        for section in ("connections", "routes")
    }
    deployment.apply(json.dumps(whole, ensure_ascii=False))
    urls = {route["name"]: route["url"] for route in deployment.items("/routes")}
    for route in routes.values():
        route.url = deployment.loopback(urls[route.name])
    return routes
