"""Every page of the console, in Chromium with an empty cache.

CPU is that of the page's main thread and of the server. Wall time ends with the page's last change.
"""

import json
import subprocess
import sys
from pathlib import Path

from rig import job, node
from rig.process import cpu_ms
from rig.server import TOKEN, fetch

from .bench import Reading
from .deployment import Deployment

FIND_CHROMIUM = Path(__file__).resolve().parents[3] / "scripts" / "chromium"
PAGES = ["", "new", "routes", "routes/r0", "routes/r0/setup", "connections", "events"]
SETTINGS = ["", "tokens", "history", "deleted", "accounts", "plans"]


def places(bench: Deployment) -> dict[str, str]:
    """Adds a large event and a wide route, so this sweep comes last."""
    server, size = bench.server, bench.size
    when = [{"path": "type", "op": "exists"}]
    branches = [{"when": when, "to": [f"c{n % (5 * size)}"]} for n in range(20 * size)]
    server.api("/config", "PUT", {"config": {"routes": {"wide": {"branches": branches}}}})
    paths = server.paths()

    def event(route: str, body: bytes) -> str:
        receipt = fetch(server.port, "POST", paths[route], body, job.headers(body))[1]
        return f"events?event={json.loads(receipt)['id']}"

    return {
        **{f"/{place}": place for place in PAGES + [f"settings/{tab}" for tab in SETTINGS]},
        "(a route of 200 branches)": "routes/wide",
        "(an event of that route)": event("wide", job.PAYLOAD),
        "(an event of 4 MB)": event("r2", job.payload(400_000 * size)),
    }


def sweep(bench: Deployment) -> None:
    chromium = subprocess.check_output([FIND_CHROMIUM], text=True).strip()
    browser = bench.scratch.spawn(
        "node", node.build("pages"), chromium, TOKEN, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    assert browser.stdin
    assert browser.stdout
    # The end of its input lets it close Chromium.
    bench.scratch.callback(browser.communicate)
    named = places(bench)
    bench.settle(0.6)
    # The first page would also pay for the browser's start.
    for name, place in [("/", ""), *named.items()]:
        before = cpu_ms(bench.server.pid)
        browser.stdin.write(f"{bench.server.url}/#/{place}\n".encode())
        browser.stdin.flush()
        page = json.loads(browser.stdout.readline())
        if page["errors"]:
            sys.exit(f"{name}: {page['errors']}")
        cpu = page["cpu_ms"] + cpu_ms(bench.server.pid) - before
        bench.readings.keep(f"Console {name}", Reading(page["wall_ms"], cpu, grows=True))
