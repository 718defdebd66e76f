"""What a user can do with a running Hookweir, whichever back end it is."""

import json
import subprocess
import tempfile
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from .client import Headers, Response, pairs, request
from .tools import binary, clean_environment
from .wait import DEADLINE_SECONDS, wait_until

Completed = subprocess.CompletedProcess[str]


class Deployment(ABC):
    kind: str
    url: str
    token: str
    folder: Path
    log: Path

    @abstractmethod
    def close(self) -> None: ...

    def settle(self) -> None:  # noqa: B027 - only a back end with a cache has anything to wait for
        """Returns once a change of config is in force everywhere."""

    def cli(
        self, *args: str | Path, check: bool = True, env: Mapping[str, str] | None = None
    ) -> Completed:
        target = {"HOOKWEIR_URL": self.url, "HOOKWEIR_TOKEN": self.token}
        done = subprocess.run(
            [binary("hookweir"), *args],
            env={**clean_environment(), **target, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        if check and done.returncode:
            raise AssertionError(f"{args} exited {done.returncode}:\n{done.stdout}{done.stderr}")
        return done

    def apply(
        self, yaml: str, *flags: str, check: bool = True, env: Mapping[str, str] | None = None
    ) -> Completed:
        with tempfile.NamedTemporaryFile("w", suffix=".yaml", dir=self.folder) as file:
            file.write(textwrap.dedent(yaml))
            file.flush()
            done = self.cli("apply", file.name, *flags, check=check, env=env)
        self.settle()
        return done

    def api(self, method: str, path: str, body: Any = None, token: str | None = None) -> Response:
        """Calls /api/v1 + `path` with the root token, or with `token` ("" for none)."""
        token = self.token if token is None else token
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return self.fetch(method, f"/api/v1{path}", body, headers)

    def items(self, path: str) -> list[Any]:
        """Every item of a list in the admin API, across its pages."""
        items, page = [], path
        while True:
            reply = _ok(self.api("GET", page))
            items += reply["data"]
            if not reply.get("next"):
                return items
            page = f"{path}{'&' if '?' in path else '?'}cursor={quote(reply['next'], safe='')}"

    def loopback(self, url: str) -> str:
        """A path, or an address that the deployment gave out, as one that a test may fetch."""
        parts = urlsplit(url)
        return self.url + parts.path + (f"?{parts.query}" if parts.query else "")

    def fetch(self, method: str, url: str, body: Any = None, headers: Headers = ()) -> Response:
        """Bytes and text go as they are. Any other body goes as JSON, and says so."""
        headers = pairs(headers)
        if body is not None and not isinstance(body, bytes | str):
            body = json.dumps(body)
            if not any(name.lower() == "content-type" for name, _ in headers):
                headers.append(("Content-Type", "application/json"))
        data = body.encode() if isinstance(body, str) else body or b""
        return request(method, self.loopback(url), data, headers)

    def route_url(self, name: str) -> str:
        urls = {route["name"]: route["url"] for route in self.items("/routes")}
        return self.loopback(urls[name])

    def post(self, route: str, body: Any, headers: Headers = ()) -> Response:
        """`route` is a name, or a URL, which spares the call to the admin API."""
        return self.fetch("POST", route if "/" in route else self.route_url(route), body, headers)

    def event(self, event_id: str) -> Any:
        return _ok(self.api("GET", f"/events/{event_id}"))

    def wait_for(self, event_id: str, status: str, timeout: float = DEADLINE_SECONDS) -> Any:
        """Returns the event once it has `status`. It may have no row at first."""
        seen: Response | None = None

        def probe() -> Any:
            nonlocal seen
            seen = self.api("GET", f"/events/{event_id}")
            return seen.json() if seen.status == 200 and seen.json()["status"] == status else None

        return wait_until(probe, lambda: f"{event_id} to be {status}; last saw {seen}", timeout)


def _ok(response: Response) -> Any:
    if response.status != 200:
        raise AssertionError(f"expected 200, got {response.status}: {response.body!r}")
    return response.json()
