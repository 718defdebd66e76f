"""Times the ingest and consumer functions on a stand-in Runtime API, with AWS's replies over TLS.

Ingest alternates with node/handler.ts, which does the same job. Both load the system's roots and
the stand-in's. With latency, each of AWS's replies and TLS handshakes comes that much later. None
of it is a measure of Lambda itself, which gives a small function a fraction of a core.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import median

from rig import job, node
from rig.process import Scratch, cpu_ms, megabytes
from rig.report import Figure, absolute, arguments, publish
from standin.cloud import round_trips
from standin.sandbox import Sandbox
from standin.stack import Stack, post

SIXTH = 1 / 6
Options = argparse.Namespace
Readings = dict[str, list[float]]


def warm(options: Options, sandbox: Sandbox, path: str, readings: Readings) -> None:
    cloud = sandbox.cloud
    cloud.latency, cloud.intake, objects = 0, [], len(cloud.bucket)
    # Node's compiler needs these.
    for _ in range(options.warm_up):
        post(sandbox, path)
    before = cpu_ms(sandbox.pid)
    for _ in range(options.calls):
        post(sandbox, path)
    readings["cpu"].append((cpu_ms(sandbox.pid) - before) / options.calls)
    if not len(cloud.intake) == len(cloud.bucket) - objects == options.warm_up + options.calls:
        sys.exit(f"{sandbox.command} did not store and queue each event once")
    cloud.latency = options.latency_ms / 1000
    slowed = [post(sandbox, path) for _ in range(20)]
    readings["wall"].append(median(call.wall_ms for call in slowed))
    readings["trips"].append(median(round_trips(call.calls) for call in slowed))
    readings["memory"].append(megabytes(sandbox.pid))
    post(sandbox, path, 401, body=job.PAYLOAD + b" ")
    post(sandbox, path + "0", 404)


def ingest(options: Options, stack: Stack, path: str) -> Iterator[Figure]:
    script = node.build("handler")
    ours: Readings = defaultdict(list)
    theirs: Readings = defaultdict(list)
    # With the second flag Node takes its roots from SSL_CERT_FILE, instead of those built into it.
    sides: list[tuple[Callable[[], Sandbox], Readings]] = [
        (lambda: stack.sandbox("ingest"), ours),
        (lambda: Sandbox(stack.cloud, "node", "--no-warnings", "--use-openssl-ca", script), theirs),
    ]
    for latency_ms, key in [(0, "start"), (options.latency_ms, "slowed start")]:
        stack.cloud.latency = latency_ms / 1000
        for _ in range(options.starts):
            for start, readings in sides:
                with start() as sandbox:
                    first = post(sandbox, path)
                readings[key].append(first.wall_ms)
                readings[f"{key} cpu"].append(first.cpu_ms)
                readings[f"{key} trips"].append(round_trips(first.calls))
    for _ in range(options.rounds):
        for start, readings in sides:
            with start() as sandbox:
                warm(options, sandbox, path, readings)

    def pair(name: str, unit: str, key: str, at_most: float | None = None) -> Figure:
        return Figure(f"Ingest, {name}", unit, ours[key], "Node", theirs[key], at_most=at_most)

    slowed = f"{options.latency_ms} ms latency"
    yield pair("start to first response", "ms", "start", SIXTH)
    yield pair("CPU to first response", "ms", "start cpu")
    yield pair(f"start to first response, {slowed}", "ms", "slowed start", SIXTH)
    yield pair("first call, with handshakes", "round trips", "slowed start trips")
    yield pair("warm CPU a call", "ms", "cpu", SIXTH)
    yield pair(f"warm answer, {slowed}", "ms", "wall")
    yield pair("peak memory", "MB", "memory")
    yield Figure("Ingest, peak memory against its limit", "MB", ours["memory"], at_most=32)
    yield Figure("Ingest, warm call", "round trips", ours["trips"], at_most=1)


def consumer(options: Options, stack: Stack, path: str) -> Iterator[Figure]:
    stack.cloud.latency, stack.cloud.intake = 0, []
    with stack.sandbox("ingest") as source:
        for _ in range(2 * 10 * (1 + options.batches)):
            post(source, path)
    for latency_ms in (0, options.latency_ms):
        stack.cloud.latency = latency_ms / 1000
        with stack.sandbox("consumer") as sandbox:
            first, *rest = (stack.consume_ten(sandbox) for _ in range(1 + options.batches))
            peak = megabytes(sandbox.pid)
        slowed = f", {latency_ms} ms latency" if latency_ms else ""
        walls = [batch.wall_ms for batch in rest]
        yield Figure(f"Consumer, ten to a 200 ms destination{slowed}", "ms", walls, at_most=300)
        yield Figure(f"Consumer, the same from a cold start{slowed}", "ms", [first.wall_ms])
    yield Figure("Consumer, CPU a batch", "ms", [batch.cpu_ms for batch in rest])
    yield Figure("Consumer, a batch", "AWS calls", [float(batch.requests) for batch in rest])
    yield Figure("Consumer, peak memory", "MB", [peak])


def main() -> None:
    parts = {part.__name__: part for part in (ingest, consumer)}
    parser = arguments(__doc__)
    parser.add_argument("folder", type=absolute, help="target/lambda, or target/release")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--latency-ms", type=int, default=10, help="above zero")
    parser.add_argument("--starts", type=int, default=9, help="cold starts of each kind")
    parser.add_argument("--rounds", type=int, default=3, help="warm runs of each kind")
    parser.add_argument("--warm-up", type=int, default=500, help="calls before a warm run")
    parser.add_argument("--calls", type=int, default=500, help="in a warm run")
    parser.add_argument("--batches", type=int, default=7, help="for the consumer")
    options = parser.parse_args()
    with Scratch() as scratch:
        stack = Stack(scratch, options.folder)
        (path,) = stack.add_routes(1, "/slow")
        figures = [figure for name in options.only for figure in parts[name](options, stack, path)]
    publish(figures, options.json)


if __name__ == "__main__":
    main()
