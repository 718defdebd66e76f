"""A function's process, behind a stand-in for Lambda's Runtime API."""

import json
import sys
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from rig.process import Scratch, cpu_ms

from .cloud import HANDSHAKE, Call, Cloud
from .web import Reply, Request, serve

TIMEOUT_SECONDS = 60


def find_function(folder: Path, name: str) -> Path | None:
    """As `make lambdas` leaves it, or as cargo does."""
    places = folder / name / "bootstrap", folder / f"hookweir-{name}-function"
    return next((place for place in places if place.exists()), None)


@dataclass
class Invocation:
    result: Any
    wall_ms: float
    cpu_ms: float
    calls: list[Call]

    @property
    def requests(self) -> int:
        return sum(call.action != HANDSHAKE for call in self.calls)


class Sandbox(Scratch):
    """The process starts with the first event, and that invocation's figures include the start."""

    def __init__(self, cloud: Cloud, *command: object, env: Mapping[str, str] = {}) -> None:
        super().__init__()
        self.cloud, self.command, self.pid = cloud, command, 0
        self.events: SimpleQueue[bytes] = SimpleQueue()
        self.results: SimpleQueue[tuple[Request, float]] = SimpleQueue()
        self.callback(self.events.put, b"")
        self.env = {
            **cloud.env,
            "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{serve(self, self.answer)}",
            "AWS_LAMBDA_FUNCTION_NAME": "bench",
            "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "256",
            **env,
        }

    def answer(self, request: Request) -> Reply:
        if request.method == "POST":
            self.results.put((request, time.monotonic()))
            return Reply(202)
        event = self.events.get()
        context = {
            "aws-request-id": uuid.uuid4(),
            "deadline-ms": int((time.time() + TIMEOUT_SECONDS) * 1000),
            "invoked-function-arn": "arn:aws:lambda:us-east-1:123456789012:function:bench",
            "trace-id": "Root=1-67748580-0123456789abcdef01234567",
        }
        return Reply(200, event, {f"lambda-runtime-{k}": str(v) for k, v in context.items()})

    def invoke(self, event: object) -> Invocation:
        encoded, self.cloud.calls = json.dumps(event).encode(), []
        cpu, began = cpu_ms(self.pid) if self.pid else 0, time.monotonic()
        self.events.put(encoded)
        self.pid = self.pid or self.spawn(*self.command, env=self.env).pid
        try:
            request, ended = self.results.get(timeout=TIMEOUT_SECONDS)
        except Empty:
            sys.exit(f"{self.command} did not answer")
        if not request.target.endswith("/response"):
            sys.exit(f"{self.command} failed: {request.body!r}")
        wall, cpu = (ended - began) * 1000, cpu_ms(self.pid) - cpu
        return Invocation(json.loads(request.body), wall, cpu, self.cloud.calls)
