"""The two loopback proxies around the emulator: one for users, one for the functions."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from . import client
from .server import Reply, Request, Server

_HOP_HEADERS = {"connection", "expect", "keep-alive", "transfer-encoding"}
_SIGV4_SERVICE = re.compile(r"Credential=[^/]+/\d+/[^/]+/([^/]+)/aws4_request")


def _forward(request: Request, upstream: str, host: str) -> Reply:
    dropped = _HOP_HEADERS | {"host", "x-forwarded-proto"}
    headers = [(k, v) for k, v in request.headers.items() if k.lower() not in dropped]
    # On AWS both hops use TLS, and the bucket's policy insists on it.
    headers += [("Host", host), ("X-Forwarded-Proto", "https")]
    reply = client.request(request.method, upstream + request.target, request.body, headers)
    kept = [(k, v) for k, v in reply.headers.items() if k.lower() not in _HOP_HEADERS]
    return Reply(reply.status, kept, reply.body)


def front_door(emulator: str, api_host: str) -> Server:
    """A plain URL for the HTTP API, which the emulator tells by its Host header."""
    return Server(lambda request: _forward(request, emulator, api_host))


@dataclass(frozen=True)
class Call:
    service: str
    # DynamoDB, SQS and Secrets Manager name theirs. For S3 it is the HTTP method.
    operation: str
    target: str
    status: int
    sent_bytes: int
    # Kept for DynamoDB and SQS, which bill by what is in them.
    body: bytes = field(repr=False)
    answer: bytes = field(repr=False)


class Services:
    """Stands between the functions and AWS, to record their calls and to stage outages."""

    def __init__(self, emulator: str) -> None:
        self._emulator = emulator
        self._lock = threading.Lock()
        self._calls: list[Call] = []
        self._outages: dict[str, float] = {}
        self._server = Server(self._answer)
        self.url = self._server.url

    def close(self) -> None:
        self._server.close()

    def calls(self, service: str | None = None) -> list[Call]:
        with self._lock:
            return [call for call in self._calls if service in (None, call.service)]

    def forget(self) -> None:
        with self._lock:
            self._calls.clear()

    @contextmanager
    def outage(self, service: str, delay: float = 0) -> Iterator[None]:
        """Answers the functions' calls to "s3", "sqs" or "dynamodb" with 503, after `delay`.

        The emulator's queue pollers do not pass through here, so queued messages still arrive.
        """
        self._outages[service] = delay
        try:
            yield
        finally:
            del self._outages[service]

    def _answer(self, request: Request) -> Reply:
        scope = _SIGV4_SERVICE.search(request.headers.get("Authorization", ""))
        service = scope[1] if scope else "unsigned"
        operation = request.headers.get("X-Amz-Target", request.method).rpartition(".")[2]
        if (delay := self._outages.get(service)) is not None:
            reply = _unavailable(service, delay)
        else:
            # The signature covers the Host header.
            reply = _forward(request, self._emulator, request.headers["Host"])
        kept = (request.body, reply.body) if service in ("dynamodb", "sqs") else (b"", b"")
        call = Call(service, operation, request.target, reply.status, len(request.body), *kept)
        with self._lock:
            self._calls.append(call)
        return reply


def _unavailable(service: str, delay: float) -> Reply:
    if service == "s3":
        body = "<Error><Code>ServiceUnavailable</Code><Message>outage</Message></Error>"
        content_type = "application/xml"
    else:
        body = json.dumps({"__type": "ServiceUnavailable", "message": "outage"})
        content_type = "application/x-amz-json-1.0"
    return Reply(503, {"Content-Type": content_type}, body.encode(), delay)
