"""A loopback SMTP server that keeps what it is sent."""

import base64
import email
import email.policy
import ssl
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass
from email.message import EmailMessage
from pathlib import Path
from socket import socket
from socketserver import BaseRequestHandler, ThreadingTCPServer

from .client import LOOPBACK
from .ports import free_port
from .wait import wait_until


@dataclass(frozen=True)
class Mail:
    sender: str
    recipients: list[str]
    data: bytes
    login: tuple[str, str] | None
    is_encrypted: bool

    @property
    def message(self) -> EmailMessage:
        return email.message_from_bytes(self.data, policy=email.policy.default)

    @property
    def text(self) -> str:
        return str(self.message.get_content()).replace("\r\n", "\n").rstrip("\n")


class Certificate:
    """Self-signed, for the loopback address. A process trusts it through SSL_CERT_FILE."""

    def __init__(self, folder: Path) -> None:
        self.file, key = folder / "certificate.pem", folder / "key.pem"
        request = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mail"
            f" -addext subjectAltName=IP:{LOOPBACK} -addext basicConstraints=critical,CA:FALSE"
        )
        command: list[str | Path] = [*request.split(), "-keyout", key, "-out", self.file]
        subprocess.run(command, check=True, capture_output=True)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(self.file, key)


class Mailbox(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self) -> None:
        super().__init__((LOOPBACK, free_port()), _Session)
        self.address = f"{LOOPBACK}:{self.server_address[1]}"
        # With a certificate it offers STARTTLS, unless it speaks TLS from the first byte.
        self.certificate: Certificate | None = None
        self.tls_at_once = False
        self.mechanism = "PLAIN"
        # Answers that replace the usual one, each once. "." is the end of a message.
        self.refusals: dict[str, list[str]] = {}
        self.verbs: list[str] = []
        self.mails: list[Mail] = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def wait_for(self, count: int = 1) -> list[Mail]:
        wait_until(
            lambda: len(self.mails) >= count, lambda: f"{count} mails; got {len(self.mails)}"
        )
        return list(self.mails)


class _Session(BaseRequestHandler):
    server: Mailbox
    request: socket

    def handle(self) -> None:
        self._login: tuple[str, str] | None = None
        self._addresses: list[str] = []
        self._lines = self.request.makefile("rb")
        # Clients that refuse the certificate or leave early are part of the tests.
        with suppress(OSError):
            if self.server.tls_at_once:
                self._encrypt()
            self._say("220 ready")
            while line := self._lines.readline().decode(errors="replace").strip():
                verb, _, rest = line.partition(" ")
                self.server.verbs.append(verb)
                self._obey(verb, rest)
        self._lines.close()
        self.request.close()

    def _obey(self, verb: str, rest: str) -> None:
        match verb:
            case "EHLO":
                offer = "250-STARTTLS\r\n" if self.server.certificate else ""
                self._say(f"250-mail\r\n{offer}250 AUTH {self.server.mechanism}")
            case "STARTTLS":
                self._say("220 go ahead")
                self._encrypt()
            case "AUTH":
                if rest == "LOGIN":
                    self._login = (self._ask("Username:"), self._ask("Password:"))
                else:
                    _, user, password = base64.b64decode(rest.split()[1]).decode().split("\0")
                    self._login = (user, password)
                self._answer(verb, "235 welcome")
            case "MAIL" | "RCPT":
                self._addresses.append(rest.partition("<")[2].rpartition(">")[0])
                self._answer(verb, "250 fine")
            case "DATA":
                self._say("354 go ahead")
                self._take_message()
            case _:
                self._say("221 bye")

    def _take_message(self) -> None:
        lines = []
        while (line := self._lines.readline()) != b".\r\n":
            if not line:
                raise ConnectionAbortedError("the client left in the middle of its message")
            lines.append(line.removeprefix(b"."))
        sender, *recipients = self._addresses
        is_encrypted = isinstance(self.request, ssl.SSLSocket)
        # One that is refused is kept too, to compare with its next attempt.
        self.server.mails.append(
            Mail(sender, recipients, b"".join(lines), self._login, is_encrypted)
        )
        self._answer(".", "250 queued")

    def _encrypt(self) -> None:
        assert self.server.certificate
        self.request = self.server.certificate.context.wrap_socket(self.request, server_side=True)
        self._lines = self.request.makefile("rb")

    def _ask(self, prompt: str) -> str:
        self._say(f"334 {base64.b64encode(prompt.encode()).decode()}")
        return base64.b64decode(self._lines.readline()).decode()

    def _answer(self, step: str, usual: str) -> None:
        refusals = self.server.refusals.get(step)
        self._say(refusals.pop(0) if refusals else usual)

    def _say(self, text: str) -> None:
        self.request.sendall(f"{text}\r\n".encode())
