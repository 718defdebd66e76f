"""`hookweir serve`, and its API."""

import json
import sys
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from .process import Scratch, free_port, until

TOKEN = "bench-token-0123456789abcdef0123456789"


def fetch(
    port: int, method: str, path: str, body: bytes | None = None, headers: Mapping[str, str] = {}
) -> tuple[int, bytes]:
    with closing(HTTPConnection("127.0.0.1", port, timeout=300)) as connection:
        connection.request(method, path, body, dict(headers))
        response = connection.getresponse()
        return response.status, response.read()


def inbound_path(url: str) -> str:
    return url[url.index("/in/") :]


class Server:
    """Has default settings. Without a config, it runs the one that its data has."""

    def __init__(
        self,
        scratch: Scratch,
        binary: Path,
        config: object = None,
        *options: object,
        data: Path | None = None,
        env: Mapping[str, str] = {},
    ) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.data = data or scratch.folder / f"data-{self.port}"
        if config:
            options += ("--config", scratch.write(f"{self.port}.yaml", json.dumps(config)))
        log = scratch.folder / f"{self.port}.log"
        with log.open("wb") as errors:
            self.process = scratch.spawn(
                *(binary, "serve", "--data", self.data, "--listen", f"127.0.0.1:{self.port}"),
                *("--allow-private", "127.0.0.0/8", *options),
                env={"HOOKWEIR_TOKEN": TOKEN, **env},
                stderr=errors,
            )
        self.pid = self.process.pid
        self.start_seconds = until(
            lambda: self.process.poll() is not None or fetch(self.port, "GET", "/healthz"), 0.002
        )
        if self.process.returncode is not None:
            sys.exit(f"the server did not start: {log.read_text()}")

    def request(self, method: str, path: str, body: object = None) -> bytes:
        headers = {"authorization": f"Bearer {TOKEN}", "content-type": "application/json"}
        encoded = None if body is None else json.dumps(body).encode()
        status, answer = fetch(self.port, method, path, encoded, headers)
        if status >= 300:
            sys.exit(f"{method} {path} answered {status}: {answer[:500]!r}")
        return answer

    def api(self, path: str, method: str = "GET", body: object = None) -> Any:
        return json.loads(self.request(method, f"/api/v1{path}", body) or b"null")

    def paths(self) -> dict[str, str]:
        """Each route's inbound path."""
        return {found["name"]: inbound_path(found["url"]) for found in self.api("/routes")["data"]}

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()
