"""The Bot API's getUpdates for one bot, on loopback."""

import json
import secrets
import threading
from typing import Any

from .server import Reply, Request, Server
from .wait import wait_until


class Bot:
    def __init__(self) -> None:
        self.token = f"123456:{secrets.token_urlsafe(26)}"
        self.polls: list[Any] = []
        # A status and a description, to answer with in place of updates.
        self.error: tuple[int, str] | None = None
        # Acts as if no request that names an offset had arrived.
        self.loses_confirmations = False
        self.unconfirmed: list[Any] = []
        self._next_id = 700_000_001
        self._is_closed = False
        self._changed = threading.Condition()
        self._server = Server(self._answer)
        self.url = self._server.url

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        self._server.close()

    def source(self) -> dict[str, Any]:
        """A route's source. Without `api_url` it would call Telegram itself."""
        return {"telegram": {"token": self.token, "api_url": self.url}}

    def write(self, *texts: str) -> list[Any]:
        """Someone writes to the bot. Returns the updates."""
        with self._changed:
            updates = [
                {"update_id": number, "message": {"chat": {"id": 42}, "text": text}}
                for number, text in enumerate(texts, self._next_id)
            ]
            self._next_id += len(updates)
            self.unconfirmed += updates
            self._changed.notify_all()
        return updates

    def wait_until_confirmed(self) -> None:
        wait_until(lambda: not self.unconfirmed, lambda: f"an offset past {self.unconfirmed}")

    def _answer(self, request: Request) -> Reply:
        if request.path != f"/bot{self.token}/getUpdates":
            return _refusal(401, "Unauthorized")
        query = request.json()
        with self._changed:
            self.polls.append(query)
            if self.error:
                return _refusal(*self.error)
            if "offset" in query and self.loses_confirmations:
                return Reply(hang_up=True)
            offset = query.get("offset", 0)
            self.unconfirmed = [each for each in self.unconfirmed if each["update_id"] >= offset]
            self._changed.wait_for(lambda: self.unconfirmed or self._is_closed, query["timeout"])
            return Reply(body=json.dumps({"ok": True, "result": self.unconfirmed[:100]}).encode())


def _refusal(status: int, description: str) -> Reply:
    body = {"ok": False, "error_code": status, "description": description}
    return Reply(status, body=json.dumps(body).encode())
