"""A deployment that has been in use: at size 1, 100 routes and 2,000 events."""

import json
from pathlib import Path
from typing import Any

from rig import job
from rig.load import Load
from rig.process import Scratch, until
from rig.server import fetch
from rig.sink import Sink

from .bench import Bench, Readings


def config_of(sink: Sink, size: int, mark: str = "first") -> dict[str, Any]:
    """Every route differs with `mark`."""

    def route(to: str) -> dict[str, Any]:
        transform = {**job.TRANSFORM, "static": {"mark": mark}}
        return {"branches": [{"transform": transform, "to": [to]}]}

    connections = {f"c{n}": {"url": f"{sink.url}/{n}"} for n in range(20 * size)}
    routes = {f"r{n}": route(f"c{n % len(connections)}") for n in range(100 * size)}
    failing = {"url": f"{sink.url}/fail", "retry": {"attempts": 1}}
    return {
        "connections": {**connections, "failing": failing},
        "routes": {**routes, "failing": route("failing"), "signed": job.route("c0")},
    }


class Deployment(Bench):
    """Half of its events are on `r0`, a tenth have failed, and the rest are spread over routes."""

    def __init__(self, scratch: Scratch, binary: Path, size: int, readings: Readings) -> None:
        sink = Sink(scratch)
        self.size, self.config = size, config_of(sink, size)
        super().__init__(scratch, sink, binary, self.config, readings)
        server, paths = self.server, self.server.paths()
        spread = [path for name, path in paths.items() if name.startswith("r")]
        sent = 0
        for some, count in [(spread, 800), ([paths["failing"]], 200), ([paths["r0"]], 1000)]:
            sent += Load(scratch, server, some, count=count * size, body=job.NUMBERED).finish()
        sink.wait_for(sent)
        for _ in range(20 * size):
            fetch(server.port, "POST", paths["signed"], job.PAYLOAD, job.headers(b"another body"))
        for n in range(5 * size):
            server.api(f"/plans/plan-{n}", "PUT", {"monthly_quota": 1000})
            server.api("/accounts", "POST", {"id": f"account-{n}", "plan": f"plan-{n}"})
            server.api("/tokens", "POST", {"name": f"token-{n}"})
            server.api("/config", "PUT", self.edit(f"version-{n}"))
        scratch.write("config.yaml", json.dumps(self.config, indent=1))
        scratch.write("draft.yaml", json.dumps(config_of(sink, size, "second"), indent=1))
        scratch.write("order.json", job.PAYLOAD)
        until(lambda: not server.api("/events?q=absent")["partial"], 0.5)
        self.settle(0.6)

    def edit(self, mark: str) -> dict[str, Any]:
        """A change to one route."""
        route = {"branches": [{"name": mark, "to": ["c0"]}]}
        return {"config": {"routes": {"edited": route}}, "options": {"force": True}}

    def events(self, query: str) -> list[str]:
        return [event["id"] for event in self.server.api(f"/events?{query}")["data"]]

    def finish_jobs(self) -> None:
        until(lambda: all(j["state"] != "running" for j in self.server.api("/jobs")["data"]), 0.02)
