"""An HTTP client that speaks only to loopback, follows no redirect and changes no byte."""

import http.client
import json
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from email.message import Message
from typing import Any
from urllib.parse import urlsplit

LOOPBACK = "127.0.0.1"

# Pairs allow a repeated header.
Headers = Mapping[str, str] | Iterable[tuple[str, str]]


@dataclass(frozen=True)
class Response:
    status: int
    headers: Message
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


def pairs(headers: Headers) -> list[tuple[str, str]]:
    return list(headers.items() if isinstance(headers, Mapping) else headers)


def request(method: str, url: str, body: bytes = b"", headers: Headers = ()) -> Response:
    parts = urlsplit(url)
    if (parts.scheme, parts.hostname) != ("http", LOOPBACK):
        raise ValueError(f"tests send only to http://{LOOPBACK}, not to {url}")
    target = url.removeprefix(f"http://{parts.netloc}") or "/"
    headers = pairs(headers)
    names = {name.lower() for name, _ in headers}
    if not names & {"content-length", "transfer-encoding"} and (body or method != "GET"):
        headers.append(("Content-Length", str(len(body))))

    with closing(http.client.HTTPConnection(LOOPBACK, parts.port, timeout=60)) as connection:
        # Apart from the send below, which would connect too and hide a reset.
        connection.connect()
        connection.putrequest(method, target, skip_host="host" in names, skip_accept_encoding=True)
        for name, value in headers:
            connection.putheader(name, value)
        # A server may refuse a large body, and hang up, before it has all been sent.
        with suppress(BrokenPipeError, ConnectionResetError):
            connection.endheaders(body)
        reply = connection.getresponse()
        return Response(reply.status, reply.headers, reply.read())
