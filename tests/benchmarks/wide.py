"""Times everything at a usual size and at ten times that, and prints what is worst.

api, cli    every operation and command, on a deployment of 100 routes and 2,000 events, and 1,000
            and 20,000; the least of several repeats
console     every page, on the same deployment; needs Chromium
inputs      an event's life with a large, deep or unusual body, many branches or many destinations
scheduled   each scheduled function on a stand-in for AWS; needs --functions

CPU is the server's and the CLI's together. "Too fast" growth is over 20 times for ten times the
work, or over 3 times for the same work. It fails if an operation or a command has no case.
"""

import argparse
import sys
from dataclasses import asdict

from rig.process import Scratch
from rig.report import absolute, arguments, save, table
from sweeps import api, cli, console, inputs, scheduled
from sweeps.bench import Reading, Readings
from sweeps.deployment import Deployment

PARTS = ["api", "cli", "console", "inputs", "scheduled"]
# A difference under this is lost in the noise of the server's timers.
NOISE_MS = 5


def measure(options: argparse.Namespace, size: int, untimed: set[str]) -> Readings:
    readings = Readings()
    if {"api", "cli", "console"} & set(options.only):
        with Scratch() as scratch:
            bench = Deployment(scratch, options.binary, size, readings)
            for repeat in range(options.repeats):
                if "api" in options.only:
                    api.sweep(bench, f"api-{repeat}")
                if "cli" in options.only:
                    cli.sweep(bench, f"cli-{repeat}")
            if "console" in options.only:
                console.sweep(bench)
            bench.restart()
        if {"api", "cli"} <= set(options.only):
            untimed |= bench.offered - {name.split(" (")[0] for name in readings}
    if "inputs" in options.only:
        inputs.sweep(options.binary, size, readings)
    if "scheduled" in options.only and options.functions:
        scheduled.sweep(options.functions, size, readings)
    return readings


def is_too_fast(usual: Reading, large: Reading) -> bool:
    return large.cpu_ms > usual.cpu_ms * (20 if large.grows else 3) + NOISE_MS


def show(title: str, names: list[str], usual: Readings, large: Readings) -> None:
    def row(name: str) -> list[object]:
        a, b = usual[name], large[name]
        work, note = "10x" if b.grows else "same", b.note and f"{a.note}, {b.note}"
        return [name, a.cpu_ms, b.cpu_ms, b.cpu_ms / a.cpu_ms, work, b.wall_ms, note]

    if names:
        head = [title, "CPU ms", "at 10x", "growth", "work", "wall ms at 10x", ""]
        table(head, [row(name) for name in names])
        print()


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("binary", type=absolute, help="a release build of hookweir")
    parser.add_argument("--functions", type=absolute, metavar="DIR", help="such as target/lambda")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--repeats", type=int, default=2, help="of api and cli")
    parser.add_argument("--worst", type=int, default=12, help="rows of each table")
    options = parser.parse_args()
    untimed: set[str] = set()
    usual, large = (measure(options, size, untimed) for size in (1, 10))
    ranked = sorted(large, key=lambda name: -large[name].cpu_ms)
    too_fast = [name for name in ranked if is_too_fast(usual[name], large[name])]
    functions = [name for name in ranked if large[name].note]
    on_inputs = [name for name in ranked if ": " in name]
    pages = [name for name in ranked if name.startswith("Console")]
    others = [name for name in ranked if name not in functions + on_inputs + pages]
    show("Slowest operations and commands", others[: options.worst], usual, large)
    show("Slowest pages", pages[: options.worst], usual, large)
    show("Slowest inputs", on_inputs[: options.worst], usual, large)
    memory = [(name, usual.megabytes[name], peak) for name, peak in large.megabytes.items()]
    memory.sort(key=lambda row: -row[2])
    if memory:
        table(["Most memory", "peak MB", "at 10x"], memory[: options.worst])
        print()
    show("Scheduled functions", functions, usual, large)
    show("Grows too fast", too_fast, usual, large)
    print(f"{len(ranked)} cases, of which {len(too_fast)} grow too fast")
    cases = {name: {"usual": asdict(usual[name]), "large": asdict(large[name])} for name in ranked}
    save(options.json, cases=cases, megabytes=memory, too_fast=too_fast)
    if untimed:
        sys.exit(f"no case in sweeps/ for: {', '.join(sorted(untimed))}")


if __name__ == "__main__":
    main()
