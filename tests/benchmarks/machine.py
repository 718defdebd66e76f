"""Measures `hookweir serve` on the race's job, and with one thing about it made harder.

race     against the baseline: 64 connections, 1 connection, and a 30 KB payload
slow     a destination that takes 200 ms, with `concurrency: 2000`
dead     every event goes to ten destinations, of which one refuses connections or never answers
routes   many routes, with the traffic on one of them and spread over all
stored   many delivered events in the store

Runs alternate with their reference. The clock stops at the last delivery.
"""

import argparse
import ast
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from rig import job
from rig.load import Load
from rig.process import Scratch, megabytes
from rig.report import Figure, absolute, arguments, publish
from rig.server import Server
from rig.sink import SLOW_SECONDS, Sink

RATE = "deliveries/s"
Options = argparse.Namespace


def peak_of_child(parent: subprocess.Popen[bytes], binary: Path) -> float:
    """Watches until the parent ends, since the race starts and kills its own servers."""
    peak = 0.0
    while parent.poll() is None:
        with suppress(OSError, IndexError):
            for child in Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().split():
                if Path(f"/proc/{child}/exe").resolve() == binary:
                    peak = max(peak, megabytes(int(child)))
        time.sleep(0.05)
    return peak


def race(options: Options) -> Iterator[Figure]:
    for name, connections, body in [
        ("2 KB, 64 connections", 64, job.PAYLOAD),
        ("2 KB, 1 connection", 1, job.PAYLOAD),
        ("30 KB, 64 connections", 64, job.payload(30 << 10)),
    ]:
        with Scratch() as scratch:
            process = scratch.spawn(
                *(sys.executable, job.RACE / "race", options.binary),
                *("--connections", connections, "--payload", scratch.write("payload.json", body)),
                *("--seconds", options.seconds, "--rounds", options.rounds),
                env={"TMPDIR": str(scratch.folder)},
                stdout=subprocess.PIPE,
            )
            # Killed outright, it would leave its servers behind.
            scratch.callback(process.wait)
            scratch.callback(process.terminate)
            peak = peak_of_child(process, options.binary)
            lines = process.communicate()[0].decode().splitlines()
        if process.returncode:
            sys.exit("the race failed")
        runs = [ast.literal_eval(line.split(" ", 1)[1]) for line in lines[:-1]]
        rates, p99s = ([float(run[key]) for run in runs] for key in ("delivered_per_s", "p99_ms"))
        is_usual = body == job.PAYLOAD
        yield Figure(name, RATE, rates[1::2], "baseline", rates[::2], at_least=2)
        yield Figure(
            f"{name}, p99", "ms", p99s[1::2], "baseline", p99s[::2], at_most=1 if is_usual else None
        )
        yield Figure(f"{name}, memory", "MB", [peak], at_most=100 if is_usual else None)


def delivery_rate(
    options: Options,
    sink: Sink,
    config: object,
    data: Path | None = None,
    fan_out: int = 1,
    spread: bool = False,
    answer_seconds: float = 0,
) -> float:
    """Of one destination, from a new process, on new data unless some is given."""
    with Scratch() as scratch:
        server = Server(scratch, options.binary, config, data=data)
        paths = list(server.paths().values())[: None if spread else 1]
        # So that no run pays for writing out the one before.
        os.sync()
        before, began = sink.count(), time.monotonic()
        sent = Load(scratch, server, paths, options.seconds).finish()
        delivered = sink.wait_for(before + sent * fan_out) - before
        # The sink counts a request as it comes, not as it is answered.
        seconds = time.monotonic() - began + answer_seconds
        if data:
            server.stop()
    return delivered / fan_out / seconds


def compare(
    options: Options, against: str, reference: Callable[[], float], runs: dict[str, partial[float]]
) -> Iterator[Figure]:
    turns: list[Callable[[], float]] = [reference, *runs.values()]
    rounds = [[run() for run in turns] for _ in range(options.rounds)]
    theirs, *columns = map(list, zip(*rounds, strict=True))
    for name, ours in zip(runs, columns, strict=True):
        yield Figure(name, RATE, ours, against, theirs, at_least=0.9)


def slow(options: Options) -> Iterator[Figure]:
    with Scratch() as scratch:
        sink = Sink(scratch)
        config = job.config(f"{sink.url}/slow", concurrency=2000)
        rates = [
            delivery_rate(options, sink, config, answer_seconds=SLOW_SECONDS)
            for _ in range(options.rounds)
        ]
        yield Figure("200 ms destination", RATE, rates, at_least=5000)


def dead(options: Options) -> Iterator[Figure]:
    with Scratch() as scratch:
        sink, refusing, silent = Sink(scratch), scratch.closed_port(), scratch.closed_port()
        silent.listen(4096)

        def run(tenth_port: int) -> partial[float]:
            ports = [sink.port] * 9 + [tenth_port]
            urls = {f"c{n}": {"url": f"http://127.0.0.1:{p}/{n}"} for n, p in enumerate(ports)}
            config = {"connections": urls, "routes": {"all": job.route(*urls)}}
            return partial(delivery_rate, options, sink, config, fan_out=ports.count(sink.port))

        runs = {
            "One of ten refuses, each other": run(refusing.getsockname()[1]),
            "One of ten is silent, each other": run(silent.getsockname()[1]),
        }
        yield from compare(options, "all up", run(sink.port), runs)


def routes(options: Options) -> Iterator[Figure]:
    with Scratch() as scratch:
        sink = Sink(scratch)
        run = partial(delivery_rate, options, sink)
        many = job.config(sink.url, options.routes)
        runs = {
            f"{options.routes:,} routes, one busy": partial(run, many),
            f"{options.routes:,} routes, all busy": partial(run, many, spread=True),
        }
        yield from compare(options, "one route", partial(run, job.config(sink.url)), runs)


def stored(options: Options) -> Iterator[Figure]:
    with Scratch() as scratch:
        sink = Sink(scratch)
        server = Server(scratch, options.binary, job.config(sink.url))
        sink.wait_for(Load(scratch, server, server.paths().values(), count=options.events).finish())
        server.stop()
        run = partial(delivery_rate, options, sink, job.config(sink.url))
        runs = {f"{options.events:,} stored events": partial(run, server.data)}
        yield from compare(options, "empty", run, runs)


def main() -> None:
    parts = {part.__name__: part for part in (race, slow, dead, routes, stored)}
    parser = arguments(__doc__)
    parser.add_argument("binary", type=absolute, help="a release build of hookweir")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seconds", type=int, default=5, help="of load in a run")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each kind")
    parser.add_argument("--routes", type=int, default=10_000, help="for `routes`")
    parser.add_argument("--events", type=int, default=1_000_000, help="for `stored`")
    options = parser.parse_args()
    figures: list[Figure] = []
    try:
        for name in options.only:
            for figure in parts[name](options):
                figures.append(figure)
    finally:
        publish(figures, options.json)


if __name__ == "__main__":
    main()
