"""Each scheduled function from a cold start, on the stand-in for AWS.

At size 1 there are 100 routes, 5 accounts, 200 new events and 200 expired log records.
"""

import re
from pathlib import Path

from rig.process import Scratch
from standin.sandbox import find_function
from standin.stack import SCHEDULE, Stack, post

from .bench import Reading, Readings


def sweep(folder: Path, size: int, readings: Readings) -> None:
    with Scratch() as scratch:
        stack = Stack(scratch, folder)
        paths, bucket = stack.add_routes(100 * size, "/"), stack.cloud.bucket
        stack.api("/plans/small", "PUT", {"monthly_quota": 1000})
        for n in range(5 * size):
            stack.api("/accounts", "POST", {"id": f"account-{n}", "plan": "small"})
        with stack.sandbox("ingest") as ingest, stack.sandbox("consumer") as consumer:
            for batch in range(20 * size):
                for _ in range(10):
                    post(ingest, paths[batch])
                stack.consume_ten(consumer)
        # An id begins with its time.
        bucket |= {re.sub("/evt_..", "/evt_00", key): body for key, body in bucket.items()}

        def run(name: str, note: str = "") -> None:
            # Otherwise the reconciler would leave events this new for a later run.
            with stack.sandbox(name, HOOKWEIR_SETTLE_MS="0") as function:
                done = function.invoke(SCHEDULE)
            reading = Reading(done.wall_ms, done.cpu_ms, True, f"{done.requests} AWS calls")
            readings.keep(f"The {name} function{note}", reading)

        run("resurrect")
        run("resurrect", " (nothing new)")
        run("retention")
        run("quota-reset")
        if find_function(folder, "scheduler"):
            run("scheduler")
