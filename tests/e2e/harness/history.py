"""One of everything that a lost database must give back."""

import json
from typing import Any

from .deployment import Deployment
from .receiver import Receiver
from .traffic import act, add_route, connection_state, numbers, send, wait_for_all

KEY = {"Idempotency-Key": "order-1"}


class History:
    def __init__(self, deployment: Deployment, receiver: Receiver, name: str) -> None:
        self.deployment, self.receiver, self.name = deployment, receiver, name
        deployment.cli("accounts", "create", name)
        made = deployment.cli("--account", name, "tokens", "create", "ci", "--json")
        self.token = json.loads(made.stdout)["token"]
        receiver.script("/failed", 403)
        receiver.script("/retrying", 403, 200)
        retries = {"failed": {"attempts": 1}, "retrying": {"delays": ["1h"]}}
        self.urls = {
            status: add_route(
                deployment,
                f"{name}-{status}",
                receiver.url(f"/{status}"),
                {"retry": retries.get(status, {})},
            )
            for status in ("delivered", "failed", "retrying", "held", "paused")
        }
        act(deployment, f"/connections/{name}-held/pause")
        act(deployment, f"/routes/{name}-paused/pause")
        self.ids = {
            status: send(deployment, url, {"n": 0}, KEY) for status, url in self.urls.items()
        }
        self.events = self._events()

    def _events(self) -> dict[str, Any]:
        events = {}
        for status, event in self.ids.items():
            found = self.deployment.wait_for(event, status, timeout=60)
            deliveries = [
                (each["webhook_id"], each["next_attempt_at"], each["attempts"])
                for each in found["deliveries"]
            ]
            events[status] = (found["body"], found["reason"], deliveries)
        return events

    def check_it_is_back(self) -> None:
        deployment, name = self.deployment, self.name
        assert deployment.api("GET", "/me", token=self.token).json()["account"] == name
        events = self._events()
        assert events == self.events, (events, self.events)
        assert connection_state(deployment, f"{name}-held")["state"] == "paused"
        for status, url in self.urls.items():
            assert deployment.route_url(f"{name}-{status}") == url
            assert send(deployment, url, {"n": -1}, KEY) == self.ids[status]
        assert len(deployment.items(f"/events?route={name}-failed&status=failed")) == 1

        act(deployment, f"/connections/{name}-held/resume")
        act(deployment, f"/routes/{name}-paused/resume")
        act(deployment, f"/events/{self.ids['retrying']}/retry")
        for status in ("held", "paused", "retrying"):
            wait_for_all(deployment, f"{name}-{status}", [self.ids[status]], "delivered")
        sent = {status: numbers(self.receiver.requests(f"/{status}")) for status in self.ids}
        assert sent == {**{status: [0] for status in self.ids}, "retrying": [0, 0]}
