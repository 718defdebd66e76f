"""The real functions on the stand-in, and the events that AWS would give them."""

import json
import sys
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rig import job
from rig.process import Scratch
from rig.server import TOKEN, inbound_path

from .cloud import Cloud
from .sandbox import Invocation, Sandbox, find_function

SAMPLES = Path(__file__).resolve().parents[3] / "events"
HTTP, SQS, SCHEDULE = (
    json.loads((SAMPLES / f"{name}.json").read_text()) for name in ("http-api", "sqs", "schedule")
)


def http_event(method: str, path: str, headers: Mapping[str, str], body: bytes) -> object:
    context = HTTP["requestContext"]
    return {
        **HTTP,
        "rawPath": path,
        "rawQueryString": "",
        "queryStringParameters": {},
        "headers": {**HTTP["headers"], "content-length": str(len(body)), **headers},
        "requestContext": {**context, "http": {**context["http"], "method": method, "path": path}},
        "body": body.decode(),
    }


def post(ingest: Sandbox, path: str, status: int = 200, body: bytes = job.PAYLOAD) -> Invocation:
    """The signature is always that of the race's payload."""
    headers = {**job.headers(job.PAYLOAD), "x-github-delivery": str(uuid.uuid4())}
    invocation = ingest.invoke(http_event("POST", path, headers, body))
    if invocation.result["statusCode"] != status:
        sys.exit(f"{ingest.command} answered {invocation.result}, not {status}")
    return invocation


class Stack:
    def __init__(self, scratch: Scratch, folder: Path) -> None:
        self.folder, self.cloud = folder, Cloud(scratch)
        self.admin = scratch.enter_context(self.sandbox("admin"))

    def sandbox(self, name: str, **env: str) -> Sandbox:
        binary = find_function(self.folder, name) or sys.exit(f"no {name} in {self.folder}")
        return Sandbox(self.cloud, binary, env=env)

    def api(self, path: str, method: str = "GET", body: object = None) -> Any:
        headers = {"authorization": f"Bearer {TOKEN}", "content-type": "application/json"}
        encoded = b"" if body is None else json.dumps(body).encode()
        answer = self.admin.invoke(http_event(method, f"/api/v1{path}", headers, encoded)).result
        if answer["statusCode"] >= 300:
            sys.exit(f"{method} {path} answered {answer}")
        return json.loads(answer["body"] or "null")

    def add_routes(self, count: int, destination_path: str) -> list[str]:
        """Returns their inbound paths."""
        config = job.config(self.cloud.destination + destination_path, count)
        self.api("/config", "PUT", {"config": config})
        return [inbound_path(route["url"]) for route in self.api("/routes")["data"]]

    def consume_ten(self, consumer: Sandbox) -> Invocation:
        cloud, sample = self.cloud, SQS["Records"][0]
        records = [{**sample, "messageId": str(n), "body": cloud.intake.pop()} for n in range(10)]
        cloud.delivered = []
        invocation = consumer.invoke({"Records": records})
        if invocation.result["batchItemFailures"] or len(cloud.delivered) != len(records):
            sys.exit(f"{len(cloud.delivered)} of ten were delivered: {invocation.result}")
        return invocation
