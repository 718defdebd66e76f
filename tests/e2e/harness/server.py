"""A threaded loopback HTTP server: the base of the receiver and the proxies."""

import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BufferedIOBase
from json import loads
from typing import Any

from .client import LOOPBACK, Headers, pairs
from .ports import free_port


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    headers: Message = field(repr=False)
    body: bytes
    at: float = field(default_factory=time.monotonic)

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    def json(self) -> Any:
        return loads(self.body)


@dataclass(frozen=True)
class Reply:
    status: int = 200
    headers: Headers = ()
    body: bytes = b""
    delay: float = 0
    hang_up: bool = False


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, answer: Callable[[Request], Reply]) -> None:
        super().__init__((LOOPBACK, free_port()), _Handler)
        self.answer = answer
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Clients that time out or are killed are part of the tests.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def _serve(self) -> None:
        reply = self.server.answer(Request(self.command, self.path, self.headers, self._body()))
        time.sleep(reply.delay)
        if reply.hang_up:
            self.close_connection = True
            return
        headers = pairs(reply.headers)
        if not any(name.lower() == "content-length" for name, _ in headers):
            headers.append(("Content-Length", str(len(reply.body))))
        self.send_response_only(reply.status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _serve

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() == "chunked":
            return _read_chunks(self.rfile)
        return _read_exactly(self.rfile, int(self.headers.get("Content-Length", 0)))


def _read_exactly(stream: BufferedIOBase, size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise ConnectionAbortedError("the client left in the middle of its request")
    return data


def _read_chunks(stream: BufferedIOBase) -> bytes:
    chunks = []
    while size := int(stream.readline().partition(b";")[0], 16):
        chunks.append(_read_exactly(stream, size))
        stream.readline()
    while stream.readline().strip():
        pass
    return b"".join(chunks)
