"""`hookweir serve` on a data folder of its own."""

import secrets
from collections.abc import Mapping
from pathlib import Path

from .client import LOOPBACK
from .deployment import Deployment
from .ports import free_port
from .process import Process
from .tools import binary, clean_environment


class Local(Deployment):
    kind = "local"

    def __init__(
        self,
        folder: Path,
        *flags: str | Path,
        allow_private: str | None = "127.0.0.0/8",
        env: Mapping[str, str] | None = None,
    ) -> None:
        address = f"{LOOPBACK}:{free_port()}"
        self.folder = folder
        self.data = folder / "data"
        self.log = folder / "serve.log"
        self.url = f"http://{address}"
        self.token = secrets.token_hex(32)
        self._env = {**clean_environment(), "HOOKWEIR_TOKEN": self.token, **(env or {})}
        self._flags = ["--data", str(self.data), "--listen", address, *map(str, flags)]
        if allow_private:
            self._flags += ["--allow-private", allow_private]
        self.start()

    def start(self) -> None:
        """Always on the same port and folder, so that URLs outlive a restart."""
        command = [str(binary("hookweir")), "serve", *self._flags]
        self.process = Process(command, self._env, self.log, f"{self.url}/healthz")

    def kill(self) -> None:
        self.process.kill()

    def stop(self) -> int:
        """Sends SIGTERM and returns the exit code."""
        return self.process.terminate()

    def restart(self) -> None:
        self.kill()
        self.start()

    def close(self) -> None:
        self.kill()
