"""HTTPS destinations, against a server on loopback with a certificate of its own."""

import base64
import ssl
from contextlib import closing

import pytest

from harness.account import ONE_ATTEMPT
from harness.local import Local
from harness.mailbox import Certificate
from harness.server import Reply, Server
from harness.traffic import add_route, send


class TlsServer(Server):
    def __init__(self, context: ssl.SSLContext):
        self.context, self.requests = context, []
        super().__init__(lambda request: self.requests.append(request) or Reply())

    def get_request(self):
        connection, address = super().get_request()
        return self.context.wrap_socket(connection, server_side=True), address


@pytest.fixture
def certificate(tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("certificate"))


@pytest.fixture
def server(certificate):
    with closing(TlsServer(certificate.context)) as server:
        yield server


def test_a_trusted_server_gets_the_delivery_and_the_urls_login(tmp_path, certificate, server):
    host = f"127.0.0.1:{server.server_port}"
    with closing(Local(tmp_path, env={"SSL_CERT_FILE": str(certificate.file)})) as router:
        url = add_route(router, "r", f"https://me:p%40ss@{host}/a b?c=d#e")
        router.wait_for(send(router, url, {"n": 1}), "delivered")
    [request] = server.requests
    assert (request.target, request.headers["Host"], request.json()) == (
        "/a%20b?c=d",
        host,
        {"n": 1},
    )
    assert request.headers["Authorization"] == "Basic " + base64.b64encode(b"me:p@ss").decode()


def test_an_untrusted_server_gets_nothing(local, server, name):
    url = add_route(local, name, f"https://127.0.0.1:{server.server_port}/", ONE_ATTEMPT)
    event = local.wait_for(send(local, url, {"n": 1}), "failed")
    assert "certificate" in event["reason"]
    assert not server.requests
