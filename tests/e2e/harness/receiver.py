"""A destination that records what arrives and answers as scripted."""

import threading

from .server import Reply, Request, Server
from .wait import DEADLINE_SECONDS, wait_until


class Receiver:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._received: list[Request] = []
        self._scripts: dict[str, list[Reply]] = {}
        self._server = Server(self._answer)

    def close(self) -> None:
        self._server.close()

    def url(self, path: str = "/") -> str:
        return self._server.url + path

    def script(self, path: str, *replies: Reply | int) -> None:
        """Answers `path` with each reply in turn; the last repeats. Other paths get 200."""
        with self._lock:
            self._scripts[path] = [Reply(r) if isinstance(r, int) else r for r in replies]

    def requests(self, path: str | None = None) -> list[Request]:
        with self._lock:
            return [request for request in self._received if path in (None, request.path)]

    def wait_for(
        self, path: str | None = None, count: int = 1, timeout: float = DEADLINE_SECONDS
    ) -> list[Request]:
        """Waits for at least `count` requests, and returns all that came."""
        wait_until(
            lambda: len(self.requests(path)) >= count,
            lambda: f"{count} requests to {path or 'any path'}; got {len(self.requests(path))}",
            timeout,
        )
        return self.requests(path)

    def _answer(self, request: Request) -> Reply:
        with self._lock:
            self._received.append(request)
            script = self._scripts.get(request.path) or [Reply()]
            return script.pop(0) if len(script) > 1 else script[0]
