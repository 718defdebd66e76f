"""What tests of a waiting caller need. None of it depends on how fast the machine is."""

import threading
from typing import Any

from .client import Response
from .deployment import Deployment
from .server import Reply, Request, Server
from .wait import wait_until

# Long enough for any machine. The answer comes as soon as there is one.
WAIT = {"Prefer": "wait=55"}


def respond(**settings: Any) -> dict[str, Any]:
    """The `respond` key of a branch, with a deadline that a busy machine does not miss."""
    return {"respond": {"within": "55s", **settings}}


def named(answer: Response) -> str:
    """The event's id, from an answer that need not be a receipt."""
    assert answer.headers["Hookweir-Event-Id"], answer
    return str(answer.headers["Hookweir-Event-Id"])


def outcome_at(deployment: Deployment, receipt: Response, status: str) -> Any:
    """What the receipt's status URL gives, without a token, once the event has `status`."""
    seen: Any = None

    def probe() -> Any:
        nonlocal seen
        seen = deployment.fetch("GET", receipt.json()["status_url"]).json()
        return seen if seen.get("status") == status else None

    return wait_until(probe, lambda: f"the status URL to say {status}; last saw {seen}")


class Gate:
    """A destination that answers nothing until it is opened."""

    def __init__(self) -> None:
        self._opened = threading.Event()
        self._server = Server(self._answer)
        self.url = self._server.url

    def open(self) -> None:
        self._opened.set()

    def close(self) -> None:
        self.open()
        self._server.close()

    def _answer(self, _: Request) -> Reply:
        self._opened.wait()
        return Reply(201, {"Content-Type": "text/plain"}, b"at last")
