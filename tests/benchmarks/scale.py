"""Times `hookweir serve` with a large backlog and a large flow log.

Posts events for a destination that is down, kills the server, starts it with the destination up,
and then queries the flow log. Each query's time is the median of three.
"""

import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from rig import job
from rig.load import Load
from rig.process import Scratch, megabytes, until
from rig.report import Figure, absolute, arguments, publish
from rig.server import TOKEN, Server
from rig.sink import Sink

PATIENCE = 1200
QUERIES = ["", "route=orders", "status=failed", "type=order.created", "type=none"]
QUERIES += ["destination=rare", "q=user7@example.com", "q=absent", "q=id=evt_7", "q=usd"]


def config(port: int, **mapping: str) -> object:
    usual = {"transform": {"base": "none", "map": mapping}, "to": ["sink"]}
    rare = {"when": [{"path": "id", "op": "equals", "value": "evt_7"}], "to": ["rare"]}
    return {
        "connections": {to: {"url": f"http://127.0.0.1:{port}/{to}"} for to in ("sink", "rare")},
        "routes": {"orders": {"source": {"dedupe": "id"}, "branches": [usual, rare]}},
    }


def time_queries(server: Server) -> Iterator[Figure]:
    newest = server.api("/events?limit=1")["data"][0]["id"]
    for path in [f"/events?{query}" for query in QUERIES] + [f"/events/{newest}", "/status"]:
        times = []
        for _ in range(3):
            began, answer = time.monotonic(), server.api(path)
            times.append(1000 * (time.monotonic() - began))
        partial = ", partial" if answer.get("partial") else ""
        yield Figure(f"GET {path.replace(newest, 'ID')}{partial}", "ms", times)


def time_backtest(server: Server, binary: Path, draft: Path, events: int) -> Figure:
    page = server.api("/events?order=oldest&limit=1000")
    for _ in range(min(events, 100_000) // 1000 - 1):
        page = server.api(f"/events?order=oldest&limit=1000&cursor={page['next']}")
    began = time.monotonic()
    report = subprocess.check_output(
        [binary, "backtest", draft, "--json", "--until", page["data"][-1]["received_at"]],
        env={"HOOKWEIR_URL": server.url, "HOOKWEIR_TOKEN": TOKEN},
    )
    name = f"Backtest of {json.loads(report)['checked']:,} events"
    return Figure(name, "s", [time.monotonic() - began])


def measure(scratch: Scratch, binary: Path, events: int) -> Iterator[Figure]:
    down = scratch.closed_port()
    port = down.getsockname()[1]
    server = Server(scratch, binary, config(port, id="id", email="data.customer.email"))
    began = time.monotonic()
    Load(scratch, server, server.paths().values(), count=events, body=job.NUMBERED).finish()
    yield Figure(f"Taking {events:,} for a dead destination", "s", [time.monotonic() - began])
    until(
        lambda: max(c["waiting"] for c in server.api("/connections")["data"]) >= events, 2, PATIENCE
    )
    yield Figure("Peak memory while they wait", "MB", [megabytes(server.pid)])

    server.process.kill()
    server.process.wait()
    server = Server(scratch, binary, data=server.data)
    yield Figure("Answering again after kill -9", "s", [server.start_seconds])
    down.close()
    sink = Sink(scratch, port)
    # The breaker's next probe may be minutes away, and that wait is no part of the drain.
    server.api("/connections/sink/resume", "POST")
    yield Figure("Delivering them all", "s", [until(lambda: sink.count() >= events, 0.1, PATIENCE)])
    yield Figure("Peak memory by then", "MB", [megabytes(server.pid)])

    indexed = until(lambda: not server.api("/events?q=absent")["partial"], 2, PATIENCE)
    yield Figure("Search index complete after that", "s", [indexed])
    yield from time_queries(server)
    draft = scratch.write("draft.yaml", json.dumps(config(port, email="data.customer.email")))
    yield time_backtest(server, binary, draft, events)
    yield Figure("Peak memory in all", "MB", [megabytes(server.pid)])


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("binary", type=absolute, help="a release build of hookweir")
    parser.add_argument("events", type=int, nargs="?", default=1_000_000, help="at least 1000")
    options = parser.parse_args()
    with Scratch() as scratch:
        publish(list(measure(scratch, options.binary, options.events)), options.json)


if __name__ == "__main__":
    main()
