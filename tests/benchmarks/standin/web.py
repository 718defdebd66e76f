"""A small HTTP/1.1 server with a thread for each connection, and its own certificate authority."""

import os
import signal
import ssl
import subprocess
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer

from rig.process import Scratch

SYSTEM_BUNDLES = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"]


@dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str]
    body: bytes


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


def certify(scratch: Scratch) -> tuple[ssl.SSLContext, Path]:
    """A server's context, and a bundle of the system's roots and the one that vouches for it."""
    new = "openssl req -x509 -newkey rsa:2048 -nodes -days 1"
    for command in (
        f"{new} -subj /CN=bench-root -keyout root.key -out root.pem",
        f"{new} -subj /CN=bench -keyout leaf.key -out leaf.pem -CA root.pem -CAkey root.key"
        " -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1",
    ):
        subprocess.run(command.split(), cwd=scratch.folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(scratch.folder / "leaf.pem", scratch.folder / "leaf.key")
    # On AWS each service is another host, so no handshake could resume the one before.
    context.num_tickets = 0
    system = next(path for path in map(Path, SYSTEM_BUNDLES) if path.exists())
    roots = system.read_text() + (scratch.folder / "root.pem").read_text()
    return context, scratch.write("roots.pem", roots)


def serve(
    scratch: Scratch,
    answer: Callable[[Request], Reply],
    tls: ssl.SSLContext | None = None,
    before_handshake: Callable[[], None] = lambda: None,
) -> int:
    """Returns the port."""

    class Connection(StreamRequestHandler):
        disable_nagle_algorithm = True

        def setup(self) -> None:
            if tls:
                self.request = tls.wrap_socket(self.request, True, do_handshake_on_connect=False)
            super().setup()

        def handle(self) -> None:
            # A client that is killed ends its connections rudely.
            with suppress(OSError), self.request:
                if tls:
                    before_handshake()
                    self.request.do_handshake()
                while (request := self.read()) and self.write(answer(request)):
                    pass

        def read(self) -> Request | None:
            if not (first := self.rfile.readline().decode().split()):
                return None
            lines = iter(lambda: self.rfile.readline().decode().strip(), "")
            headers = {k.lower(): v.strip() for k, _, v in (line.partition(":") for line in lines)}
            if "expect" in headers:
                self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            body = self.rfile.read(int(headers.get("content-length", 0)))
            return Request(first[0], first[1], headers, body)

        def write(self, reply: Reply) -> bool:
            """Whether the connection stays open."""
            headers = {**reply.headers, "content-length": len(reply.body)}
            head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
            self.wfile.write(f"HTTP/1.1 {reply.status} -\r\n{head}\r\n".encode() + reply.body)
            return reply.headers.get("connection") != "close"

    class Server(ThreadingTCPServer):
        daemon_threads, request_queue_size = True, 256

        def handle_error(self, request: object, client_address: object) -> None:
            """Ends the run, whose figures would otherwise include the function's retries."""
            traceback.print_exc()
            os.kill(os.getpid(), signal.SIGTERM)

    server = scratch.enter_context(Server(("127.0.0.1", 0), Connection))
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    scratch.callback(server.shutdown)
    return server.server_address[1]
