"""Runs the race's job for a long time, and samples the rate, the memory and the data's size.

Retention runs a minute after the start and then daily, and keeps everything for at least a day. So
on the real clock it runs once and removes nothing.

With --skip-days, libfaketime moves the server's wall clock on by a day each minute, and events are
kept for two days. Retention then runs about once a minute, under load, and from the third minute it
removes events. Each reading of the clock costs more, so take rates from the other benchmarks.
"""

import argparse
import shutil
import sys
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from statistics import median

from rig import job
from rig.load import Load
from rig.process import Scratch, cpu_ms, megabytes
from rig.report import absolute, arguments, cell, save
from rig.server import Server
from rig.sink import Sink

COLUMNS = ["minute", "deliveries/s", "CPU us each", "memory MB", "data MB", "kept from minute"]
LEAST_FREE_BYTES = 4 << 30


def start(scratch: Scratch, options: argparse.Namespace, sink: Sink) -> Server:
    if not options.skip_days:
        return Server(scratch, options.binary, job.config(sink.url))
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    env = {
        "LD_PRELOAD": str(library or sys.exit("--skip-days needs `apt-get install libfaketime`")),
        "FAKETIME_TIMESTAMP_FILE": str(scratch.write("clock", "+0d")),
        "FAKETIME_CACHE_DURATION": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    retention = ("--row-days", 2, "--log-days", 2)
    return Server(scratch, options.binary, job.config(sink.url), *retention, env=env)


def data_megabytes(server: Server) -> float:
    total = 0
    for path in server.data.rglob("*"):
        # Retention may be removing it.
        with suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512
    return total / 2**20


def soak(scratch: Scratch, options: argparse.Namespace, samples: list[list[float]]) -> None:
    sink = Sink(scratch)
    server = start(scratch, options, sink)
    load = Load(scratch, server, server.paths().values(), options.minutes * 60, options.rate)
    began, wall_began = time.monotonic(), time.time()
    last = began, 0, cpu_ms(server.pid)
    print(*COLUMNS, sep="  ")
    for minute in range(1, options.minutes + 1):
        # Halfway between two runs of the reconciler, whose deadlines are by the wall clock.
        time.sleep(max(0, began + minute * 60 - 30 - time.monotonic()))
        scratch.write("next-clock", f"+{minute}d").replace(scratch.folder / "clock")
        time.sleep(30)
        now = time.monotonic(), sink.count(), cpu_ms(server.pid)
        seconds, count, cpu = (a - b for a, b in zip(now, last, strict=True))
        oldest = server.api("/events?order=oldest&limit=1")["data"][0]["received_at"]
        # Skipped days are whole, so the time of day still tells when it came.
        rest = (datetime.fromisoformat(oldest).timestamp() - wall_began + 1) % 86400
        sample = [
            *(minute, count / seconds, cpu * 1000 / max(count, 1)),
            *(megabytes(server.pid, "VmRSS"), data_megabytes(server), round(rest / 60, 1)),
        ]
        print(
            *(cell(v).rjust(len(c)) for v, c in zip(sample, COLUMNS, strict=True)),
            sep="  ",
            flush=True,
        )
        samples.append(sample)
        last = now
        if shutil.disk_usage(scratch.folder).free < LEAST_FREE_BYTES:
            sys.exit("stopping, because the disk is nearly full")
    sent = load.finish()
    sink.wait_for(sent)
    print(f"{sent:,} delivered; p99 answer {load.p99_ms} ms; peak {megabytes(server.pid):.0f} MB")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("binary", type=absolute, help="a release build of hookweir")
    parser.add_argument("--minutes", type=int, default=20, help="how long")
    parser.add_argument("--rate", type=int, default=2000, help="events a second; 0 is flat out")
    parser.add_argument("--skip-days", action="store_true", help="see above")
    options = parser.parse_args()
    samples: list[list[float]] = []
    try:
        with Scratch() as scratch:
            soak(scratch, options, samples)
    finally:
        rows = [dict(zip(COLUMNS, sample, strict=True)) for sample in samples]
        save(options.json, rate=options.rate, skip_days=options.skip_days, samples=rows)
    # The first quarter is left out, since caches fill in it.
    if quarter := len(rows) // 4:
        for column in COLUMNS[1:5]:
            early, late = (
                median(row[column] for row in part)
                for part in (rows[quarter : 2 * quarter], rows[-quarter:])
            )
            print(f"{column}: {cell(early)} in the second quarter, {cell(late)} in the last")


if __name__ == "__main__":
    main()
