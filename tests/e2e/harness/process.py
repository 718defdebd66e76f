"""A server process that a test starts, with its output in a file."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from .client import request
from .wait import wait_until


class Process:
    def __init__(
        self, command: Sequence[str | Path], env: Mapping[str, str], log: Path, health_url: str
    ) -> None:
        """Returns once `health_url` answers 200."""
        self._log = log
        with log.open("ab") as output:
            # Its own group, so that its children can be ended with it.
            self._child = subprocess.Popen(
                command,
                env=env,
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                process_group=0,
            )
        try:
            wait_until(lambda: self._healthy(health_url), health_url, timeout=60)
        except BaseException:
            self.kill()
            raise

    @property
    def pid(self) -> int:
        return self._child.pid

    def kill(self) -> None:
        # Once it has been waited for, its id may belong to another process.
        if self._child.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self._child.wait()

    def terminate(self, timeout: float = 60) -> int:
        """Sends SIGTERM and returns the exit code."""
        self._child.terminate()
        try:
            return self._child.wait(timeout)
        finally:
            self.kill()

    def _healthy(self, url: str) -> bool:
        if (code := self._child.poll()) is not None:
            raise RuntimeError(f"the server exited with {code}:\n{self._log.read_text()}")
        try:
            return request("GET", url).status == 200
        except OSError:
            return False
