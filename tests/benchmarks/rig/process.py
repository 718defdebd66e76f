"""Scratch folders, child processes, and what they cost."""

import os
import re
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

Process = subprocess.Popen[bytes]


def end(*_: object) -> None:
    # A second signal must not cut the clean-up short.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit(1)


class Scratch(ExitStack):
    """A temporary folder, and the processes that end with it."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        signal.signal(signal.SIGTERM, end)

    def write(self, name: str, content: str | bytes) -> Path:
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def spawn(self, *command: object, env: Mapping[str, str] = {}, **streams: Any) -> Process:
        """The child sees none of the caller's profiles, proxies or credentials."""
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=self.folder,
            env={"PATH": os.environ["PATH"], "HOME": str(self.folder), **env},
            **{"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, **streams},
        )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def closed_port(self) -> socket.socket:
        """Refuses connections until it is told to listen, and no other program can take it."""
        held = self.enter_context(socket.socket())
        held.bind(("127.0.0.1", 0))
        return held


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def until(holds: Callable[[], object], pause: float = 0.01, patience: float = 120) -> float:
    """The seconds until it holds."""
    began = time.monotonic()
    while time.monotonic() - began < patience:
        with suppress(ConnectionError):
            if holds():
                return time.monotonic() - began
        time.sleep(pause)
    sys.exit(f"gave up after {patience} s of waiting for {holds}")


def cpu_ms(pid: int) -> float:
    """User and system time of all threads, from the clock that clock_getcpuclockid(3) names."""
    return time.clock_gettime(~pid << 3 | 2) * 1000


def megabytes(pid: int, field: str = "VmHWM") -> float:
    """Resident memory: its peak, or with `VmRSS` what it is now."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024
