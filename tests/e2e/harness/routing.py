"""Short ways to set up one route with one connection, and to follow one event through it."""

import json
from collections.abc import Mapping
from typing import Any

from .client import Headers
from .deployment import Deployment

QUICK_RETRY = {"attempts": 3, "delays": ["1s"]}


def connect(
    deployment: Deployment, name: str, transform: Mapping[str, Any] | None = None, **connection: Any
) -> None:
    """Applies a route and a connection, both called `name`."""
    branch = {"to": name, "transform": transform}
    config = {"connections": {name: connection}, "routes": {name: {"branches": [branch]}}}
    deployment.apply(json.dumps(config))


def outcome(
    deployment: Deployment, route: str, body: Any, status: str = "delivered", headers: Headers = ()
) -> Any:
    """Posts `body`, and returns its event once that has `status`."""
    answer = deployment.post(route, body, headers)
    assert answer.status == 200, answer
    return deployment.wait_for(answer.json()["id"], status)
