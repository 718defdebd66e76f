"""The CLI while it runs: on a terminal, as a person has it."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from .deployment import Deployment
from .tools import binary, clean_environment
from .wait import DEADLINE_SECONDS, wait_until

ROWS, COLUMNS = 40, 200


class Terminal:
    def __init__(
        self, target: Deployment, *args: str | Path, env: Mapping[str, str] | None = None
    ) -> None:
        self._keys, device = pty.openpty()
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
        settings = {"HOOKWEIR_URL": target.url, "HOOKWEIR_TOKEN": target.token, "TERM": "xterm"}
        self._shown = b""
        self._child = subprocess.Popen(
            [binary("hookweir"), *args],
            env={**clean_environment(), **settings, **(env or {})},
            cwd=target.folder,
            stdin=device,
            stdout=device,
            stderr=device,
        )
        # It stays open here too, so that what was printed can still be read after the exit.
        self._device = device

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._child.kill()
        self._child.wait()
        os.close(self._keys)
        os.close(self._device)

    @property
    def screen(self) -> str:
        """All that it has printed so far, with the echo of what was typed."""
        while select.select([self._keys], [], [], 0)[0]:
            self._shown += os.read(self._keys, 1 << 16)
        return self._shown.decode(errors="replace")

    def expect(self, text: str, timeout: float = DEADLINE_SECONDS) -> None:
        wait_until(lambda: text in self.screen, lambda: f"{text!r} in:\n{self.screen}", timeout)

    def type(self, line: str) -> None:
        os.write(self._keys, f"{line}\n".encode())

    def exit_code(self) -> int:
        def has_ended() -> bool:
            # A full screen would block it.
            _ = self.screen
            return self._child.poll() is not None

        wait_until(has_ended, lambda: f"the command to end:\n{self.screen}", 90)
        return self._child.returncode
