"""A server of one size, and a stopwatch for what is asked of it."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from rig.process import Scratch, cpu_ms, until
from rig.server import TOKEN, Server
from rig.sink import Sink

from .surface import commands, operations


@dataclass
class Reading:
    wall_ms: float
    cpu_ms: float
    # Whether ten times the size is ten times the work, or the same work.
    grows: bool
    note: str = ""


class Readings(dict[str, Reading]):
    def __init__(self) -> None:
        # The server's peak, for each input.
        self.megabytes: dict[str, float] = {}

    def keep(self, name: str, reading: Reading) -> None:
        """The least of the repeats, since other work can only add."""
        if known := self.get(name):
            reading.wall_ms = min(reading.wall_ms, known.wall_ms)
            reading.cpu_ms = min(reading.cpu_ms, known.cpu_ms)
        self[name] = reading


class Bench:
    def __init__(
        self, scratch: Scratch, sink: Sink, binary: Path, config: object, readings: Readings
    ) -> None:
        self.scratch, self.sink, self.binary, self.readings = scratch, sink, binary, readings
        self.server = Server(scratch, binary, config)
        self.env = {"HOOKWEIR_URL": self.server.url, "HOOKWEIR_TOKEN": TOKEN}
        # What is not offered is passed over, so that an older build can be compared.
        self.offered = operations(self.server) | commands(binary)
        self.label = ""
        self.client_ms = 0.0

    def settle(self, pause: float = 0.01) -> None:
        """Waits until the server has used next to no CPU for `pause` seconds."""

        def is_idle() -> bool:
            before = cpu_ms(self.server.pid)
            time.sleep(pause)
            return cpu_ms(self.server.pid) - before < pause * 20

        until(is_idle, 0)

    @contextmanager
    def timing(self, name: str, grows: bool) -> Iterator[None]:
        """CPU is the client's, and the server's until it is idle again."""
        self.client_ms = 0
        cpu, began = cpu_ms(self.server.pid), time.monotonic()
        yield
        wall = (time.monotonic() - began) * 1000
        self.settle()
        cpu = cpu_ms(self.server.pid) - cpu + self.client_ms
        self.readings.keep(name + self.label, Reading(wall, cpu, grows))

    def api(
        self,
        operation: str,
        at: object = "",
        body: object = None,
        grows: bool = False,
        note: str = "",
        then: Callable[[], object] = lambda: None,
        query: Mapping[str, str] = {},
    ) -> Any:
        """`operation` is as in the OpenAPI document, and `at` fills its path's parameter."""
        if operation not in self.offered:
            return None
        method, path = operation.split()
        path = "/".join(str(at) if step.startswith("{") else step for step in path.split("/"))
        note = note or urlencode(query, safe="@=")
        with self.timing(operation + (note and f" ({note})"), grows):
            answer = self.server.request(method, f"/api/v1{path}?{urlencode(query)}", body)
            then()
        return json.loads(answer) if answer.startswith(b"{") and "/body" not in path else answer

    def cli(
        self,
        command: str,
        *words: object,
        grows: bool = False,
        note: str = "",
        lines: int = 0,
        then: Callable[[], object] = lambda: None,
    ) -> bytes:
        """A command that never ends is stopped once it has printed `lines`."""
        if f"hookweir {command}" not in self.offered:
            return b""
        errors = self.scratch.folder / "errors"
        with (
            errors.open("wb") as stderr,
            self.scratch.write("token", TOKEN).open("rb") as stdin,
            self.timing(f"hookweir {command}" + (note and f" ({note})"), grows),
        ):
            process = self.scratch.spawn(
                *(self.binary, *command.split(), *words, "--yes"),
                env=self.env,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=stderr,
            )
            assert process.stdout
            with process.stdout as stdout:
                if lines:
                    output = b"".join(stdout.readline() for _ in range(lines))
                    os.kill(process.pid, signal.SIGKILL)
                else:
                    output = stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            self.client_ms = (usage.ru_utime + usage.ru_stime) * 1000
            # 3 is an answer of no, such as drift.
            if process.returncode not in ((-signal.SIGKILL,) if lines else (0, 3)):
                sys.exit(f"hookweir {command} exited {process.returncode}: {errors.read_text()}")
            then()
        return output

    def restart(self) -> None:
        self.server.stop()
        self.server = Server(self.scratch, self.binary, data=self.server.data)
        start = Reading(self.server.start_seconds * 1000, cpu_ms(self.server.pid), grows=True)
        self.readings.keep("hookweir serve", start)

    def deliveries(self, count: int) -> Callable[[], object]:
        """A wait for this many more deliveries than there are now."""
        wanted = self.sink.count() + count
        return lambda: self.sink.wait_for(wanted)
