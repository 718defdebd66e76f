"""Times `hookweir serve` with a large backlog and a large flow log, on loopback.

usage: scale.py BINARY [EVENTS]. Needs Linux, wrk and nginx.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

URL, SINK, TOKEN = "http://127.0.0.1:18788", "127.0.0.1:18081", "scale-token"
ENV = {**os.environ, "HOOKWEIR_URL": URL, "HOOKWEIR_TOKEN": TOKEN}
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))
CONFIG = f"""
connections: {{ sink: {{ url: "http://{SINK}/" }}, rare: {{ url: "http://{SINK}/rare" }} }}
routes:
  orders:
    source: {{ dedupe: id }}
    branches:
      - transform: {{ base: none, map: {{ id: id, email: data.customer.email }} }}
        to: [sink]
      - when: [{{ path: id, op: equals, value: evt_7 }}]
        to: [rare]
"""
# Each event has its own id and address.
WRK = """local a, b, c = io.open("PAYLOAD"):read("*a"):match("^(.-)0000000001(.-)jane(.*)$")
local n = 0
function request()
  n = n + 1
  return wrk.format("POST", nil, {["Content-Type"] = "application/json"},
    a .. n .. b .. "user" .. n .. c)
end
local answers = 0
function response()
  answers = answers + 1
  if answers == EVENTS then io.open("sent", "w"):close(); wrk.thread:stop() end
end"""
NGINX = f"""daemon off; master_process off; pid nginx.pid; events {{ worker_connections 4096; }}
http {{ access_log off; keepalive_requests 100000000;
  server {{ listen {SINK}; location / {{ return 200; }} }} }}"""


def get(path: str) -> Any:
    request = urllib.request.Request(URL + path, headers={"Authorization": f"Bearer {TOKEN}"})
    return json.load(HTTP.open(request, timeout=120))


def until(holds: Callable[[], object], pause: float) -> float:
    """The seconds until it holds, for at most twenty minutes."""
    began = time.monotonic()
    while time.monotonic() - began < 1200:
        try:
            if holds():
                return time.monotonic() - began
        except OSError:
            pass
        time.sleep(pause)
    sys.exit("gave up waiting")


def peak_megabytes(process: subprocess.Popen[bytes]) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) // 1024


def time_queries(newest: str) -> None:
    queries = ["", "route=orders", "status=failed", "type=order.created", "type=none"]
    queries += ["destination=rare", "q=user7@example.com", "q=absent", "q=id=evt_7", "q=usd"]
    for path in [f"events?{query}" for query in queries] + [f"events/{newest}", "status"]:
        times = []
        for _ in range(3):
            began, answer = time.monotonic(), get(f"/api/v1/{path}")
            times.append(1000 * (time.monotonic() - began))
        found = f"{len(answer['data'])} found" if "data" in answer else ""
        print(f"  {path}: {statistics.median(times):.0f} ms", found, answer.get("partial") or "")


def main(binary: str, events: int, cleanup: ExitStack) -> None:
    def start(*command: str) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(command, env=ENV, stdout=subprocess.DEVNULL)
        cleanup.callback(process.wait)
        cleanup.callback(process.kill)
        return process

    payload = Path(__file__).resolve().parent / "race" / "payload.json"
    os.chdir(cleanup.enter_context(tempfile.TemporaryDirectory()))
    Path("hookweir.yaml").write_text(CONFIG)
    Path("draft.yaml").write_text(CONFIG.replace("id: id, ", ""))
    Path("nginx.conf").write_text(NGINX)
    Path("post.lua").write_text(WRK.replace("PAYLOAD", str(payload)).replace("EVENTS", str(events)))
    serve = (binary, "serve", "--listen", URL[7:], "--allow-private", "127.0.0.0/8")
    server = start(*serve)
    until(lambda: get("/api/v1/routes"), 0.01)

    sender = start("wrk", "-t1", "-c64", "-d20m", "-spost.lua", get("/api/v1/routes/orders")["url"])
    print(
        f"{events} events for a dead destination taken in {until(Path('sent').exists, 0.1):.0f} s"
    )
    sender.kill()
    until(lambda: get("/api/v1/connections")["data"][1]["waiting"] >= events, 2)
    print(f"peak memory: {peak_megabytes(server)} MB")

    server.kill()
    server.wait()
    server = start(*serve)
    print(f"restart after kill -9: {until(lambda: get('/api/v1/routes'), 0.01):.2f} s")
    start("nginx", "-p", ".", "-e", "stderr", "-c", "nginx.conf")
    until(lambda: get("/api/v1/events?status=held&limit=1&order=oldest")["data"], 0.1)
    until(lambda: get("/api/v1/events?status=delivered&limit=1")["data"], 0.1)
    drained = until(lambda: not get("/api/v1/events?status=held&limit=1")["data"], 1)
    print(f"drained in {drained:.0f} s; peak memory: {peak_megabytes(server)} MB")

    indexed = until(lambda: not get("/api/v1/events?q=absent")["partial"], 5)
    print(f"search index complete {indexed:.0f} s later")
    time_queries(get("/api/v1/events?limit=1")["data"][0]["id"])
    page = get("/api/v1/events?order=oldest&limit=1000")
    for _ in range(min(events, 100_000) // 1000 - 1):
        page = get(f"/api/v1/events?order=oldest&limit=1000&cursor={page['next']}")
    backtest = [binary, "backtest", "draft.yaml", "--json", "--until"]
    began = time.monotonic()
    report = subprocess.check_output([*backtest, page["data"][-1]["received_at"]], env=ENV)
    print(f"backtest of {json.loads(report)['checked']} events: {time.monotonic() - began:.1f} s")
    print(f"peak memory: {peak_megabytes(server)} MB")


if __name__ == "__main__":
    with ExitStack() as stack:
        count = int(sys.argv[2]) if len(sys.argv) > 2 else 1_000_000
        main(str(Path(sys.argv[1]).resolve()), count, stack)
