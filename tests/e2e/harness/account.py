"""A new account on a deployment, as its own full token sees it."""

import json
import secrets
from typing import Any

from .client import Headers, Response
from .deployment import Deployment
from .wait import wait_until

# For a connection whose failure should be final at once, however often it fails.
ONE_ATTEMPT = {"retry": {"attempts": 1}, "breaker": False}


def ok(response: Response) -> Any:
    assert response.status in (200, 204), f"got {response.status}: {response.body[:2000]!r}"
    return response.json() if response.body else None


def refusal(response: Response) -> tuple[int, str | None]:
    """The status, and the error's code if there is one."""
    is_error = response.status >= 400
    return response.status, response.json()["error"]["code"] if is_error else None


def sends_to(*destinations: Any) -> dict[str, Any]:
    """A route with one branch that takes every event."""
    return {"branches": [{"to": list(destinations)}]}


class Account(Deployment):
    """Its config, log and figures start empty, whatever else runs on the deployment."""

    def __init__(self, host: Deployment, **plan: Any) -> None:
        """With `plan`, the account is on a plan of its own, which is named as it is."""
        self.host = host
        self.kind, self.url, self.folder, self.log = host.kind, host.url, host.folder, host.log
        self.id = f"a{secrets.token_hex(5)}"
        if plan:
            ok(host.api("PUT", f"/plans/{self.id}", plan))
        ok(host.api("POST", "/accounts", {"id": self.id, "plan": self.id if plan else None}))
        self.token = ok(self.as_admin("POST", "/tokens", {"name": "owner"}))["token"]

    def close(self) -> None:
        """Accounts cannot be deleted."""

    def settle(self) -> None:
        self.host.settle()

    def as_admin(self, method: str, path: str, body: Any = None) -> Response:
        headers = {"Authorization": f"Bearer {self.host.token}", "Hookweir-Account": self.id}
        return self.fetch(method, f"/api/v1{path}", body, headers)

    def get(self, path: str) -> Any:
        return ok(self.api("GET", path))

    def new_token(self, access: str, name: str = "another") -> Any:
        return ok(self.api("POST", "/tokens", {"name": name, "access": access}))

    def configure(self, routes: Any, connections: Any = None, **options: Any) -> Any:
        """Applies a config through the API, as a file unless `base_version` is given."""
        config = {"connections": connections or {}, "routes": routes}
        applied = ok(self.api("PUT", "/config", {"config": config, "options": options}))
        self.settle()
        return applied

    def edit(self, routes: Any, connections: Any = None, **options: Any) -> Any:
        """Changes the config as the console does."""
        version = self.get("/config")["version"]
        return self.configure(routes, connections, base_version=version, **options)

    def apply_file(self, config: Any, *flags: str) -> Any:
        """`hookweir apply`, whatever its exit code. JSON is YAML too."""
        return self.apply(json.dumps(config), *flags, check=False)

    def send(self, route: str, *bodies: Any, headers: Headers = ()) -> list[str]:
        """Posts each body in turn, and returns the events' ids."""
        url = self.route_url(route)
        return [ok(self.post(url, body, headers))["id"] for body in bodies]

    def ids(self, query: str = "") -> list[str]:
        return [event["id"] for event in self.items(f"/events?{query}")]

    def wait_for_statuses(self, timeout: float = 90, **counts: int) -> None:
        """Waits until the account's whole log has exactly these numbers of events."""
        seen: dict[str, int] = {}

        def probe() -> bool:
            statuses = [event["status"] for event in self.items("/events?limit=1000")]
            seen.clear()
            seen.update({status: statuses.count(status) for status in set(statuses)})
            return seen == counts

        wait_until(probe, lambda: f"{counts}; last saw {seen}", timeout)

    def wait_for_job(self, job_id: str) -> Any:
        def probe() -> Any:
            job = self.get(f"/jobs/{job_id}")
            return job["state"] != "running" and job

        return wait_until(probe, f"{job_id} to end", 90)
