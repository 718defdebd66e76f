"""A sender that costs little: wrk, on 64 connections."""

import json
import secrets
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from . import job
from .process import Scratch
from .server import Server


class Load:
    """Posts to the paths in turn, until the time or the count is reached.

    Each `@N@` in the body becomes the request's number, which only an unsigned route accepts.
    """

    def __init__(
        self,
        scratch: Scratch,
        server: Server,
        paths: Iterable[str],
        seconds: int = 7200,
        rate: int = 0,
        count: int = 0,
        body: bytes = job.PAYLOAD,
    ) -> None:
        run = secrets.token_hex(6)
        headers = {"host": f"127.0.0.1:{server.port}", **job.headers(body)}
        self.process = scratch.spawn(
            *("wrk", "-t1", "-c64", f"-d{seconds}s", "--timeout", "30s"),
            *("-s", Path(__file__).with_suffix(".lua"), server.url, "--"),
            scratch.write(f"{run}.body", body),
            scratch.write(f"{run}.headers", "".join(f"{k}: {v}\r\n" for k, v in headers.items())),
            scratch.write(f"{run}.paths", "\n".join(paths)),
            *(run, rate, count),
            stdout=subprocess.PIPE,
        )

    def finish(self) -> int:
        """How many were acknowledged. Up to 64 more may have been stored."""
        result = json.loads(self.process.communicate()[0].splitlines()[-1])
        if result["errors"]:
            sys.exit(f"not a fair run: {result}")
        self.p99_ms = float(result["p99_ms"])
        return int(result["sent"])
