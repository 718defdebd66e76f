"""HTTP destinations: the request, its credentials and its retries."""

import base64
import json
import time
from email.utils import formatdate
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

import pytest

from harness.deployment import Deployment
from harness.receiver import Receiver
from harness.routing import QUICK_RETRY, connect, outcome
from harness.server import Reply


def basic(pair: str) -> str:
    return f"Basic {base64.b64encode(pair.encode()).decode()}"


def token(value: str) -> Reply:
    return Reply(body=json.dumps({"access_token": value, "expires_in": 3600}).encode())


def oauth2(receiver: Receiver, **more: Any) -> Any:
    grant = {"token_url": receiver.url("/token"), "client_id": "id", "client_secret": "s:/"}
    return {"oauth2": grant | more}


def test_the_method_the_headers_and_the_url_are_the_connections(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    headers = {"X-Fixed": "1", "X-Name": "{{who}}", "Content-Type": "application/vnd.crm+json"}
    url = receiver.url("/people/{{who}}?n={{n}}")
    connect(deployment, name, url=url, method="put", headers=headers)
    private = {"Authorization": "Bearer sender", "Cookie": "a=b", "X-Other": "1"}
    event = outcome(deployment, name, {"who": "Zoë/\r\nX-New: 1", "n": 5}, headers=private)
    [request] = receiver.requests()
    assert (request.method, request.target) == ("PUT", "/people/Zo%C3%AB%2F%0D%0AX-New%3A%201?n=5")
    assert request.headers["X-Name"].encode("latin-1").decode() == "Zoë/  X-New: 1"
    assert request.headers.get_all("Content-Type") == ["application/vnd.crm+json"]
    assert (request.headers["X-Fixed"], request.headers["Hookweir-Event-Id"]) == ("1", event["id"])
    assert [header for header in ("X-New", *private) if header in request.headers] == []


def test_each_kind_of_credential_is_sent_and_never_shown(
    deployment: Deployment, receiver: Receiver, name: str, tmp_path: Path
) -> None:
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbfhunter2-file\r\n")
    kinds = {
        "bearer": {"bearer": {"env": "CRM_TOKEN"}},
        "basic": {"basic": {"username": "user", "password": "hunter2:é"}},
        "key": {"api_key": {"value": {"file": str(tmp_path / "key")}}},
        "named": {"api_key": {"header": "X-Own", "value": "hunter2"}},
    }
    connections = {name + k: {"url": receiver.url(f"/{k}"), "auth": a} for k, a in kinds.items()}
    routes = {name: {"branches": [{"to": list(connections)}]}}
    config = json.dumps({"connections": connections, "routes": routes})
    deployment.apply(config, env={"CRM_TOKEN": "hunter2-env"})
    event = outcome(deployment, name, {})
    got = {request.path: request.headers for request in receiver.requests()}
    assert got["/bearer"]["Authorization"] == "Bearer hunter2-env"
    assert got["/basic"]["Authorization"] == basic("user:hunter2:é")
    assert (got["/key"]["X-API-Key"], got["/named"]["X-Own"]) == ("hunter2-file", "hunter2")
    shown = json.dumps([event, deployment.items("/connections")])
    assert "hunter2" not in shown
    assert got["/basic"]["Authorization"] not in shown


def test_oauth2_fetches_a_token_and_fetches_another_when_it_is_refused(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    receiver.script("/token", token("first"), token("second"))
    receiver.script("/hook", 200, 401, 200)
    auth = oauth2(receiver, scope="a b")
    connect(deployment, name, url=receiver.url("/hook"), auth=auth, retry=QUICK_RETRY)
    for _ in range(2):
        outcome(deployment, name, {})
    asked = receiver.requests("/token")[0]
    assert parse_qs(asked.body.decode()) == {"grant_type": ["client_credentials"], "scope": ["a b"]}
    assert asked.headers["Authorization"] == basic("id:s%3A%2F")
    used = [request.headers["Authorization"] for request in receiver.requests("/hook")]
    assert (used[0], used[-1]) == ("Bearer first", "Bearer second")


def test_one_process_keeps_its_oauth2_token(
    local: Deployment, receiver: Receiver, name: str
) -> None:
    receiver.script("/token", token("only"))
    connect(local, name, url=receiver.url("/hook"), auth=oauth2(receiver))
    for _ in range(3):
        outcome(local, name, {})
    assert len(receiver.requests("/token")) == 1


def test_nothing_is_sent_while_the_token_endpoint_refuses(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    receiver.script("/token", 401, token("late"))
    auth = oauth2(receiver, credentials_in_body=True)
    connect(deployment, name, url=receiver.url("/hook"), auth=auth, retry=QUICK_RETRY)
    first, _ = outcome(deployment, name, {})["deliveries"][0]["attempts"]
    assert "token endpoint answered 401" in first["error"]
    assert parse_qs(receiver.requests("/token")[0].body.decode())["client_secret"] == ["s:/"]
    assert [r.headers["Authorization"] for r in receiver.requests("/hook")] == ["Bearer late"]


def test_a_destination_that_always_refuses_ends_as_failed(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    receiver.script("/", Reply(403, body=b"who are you"))
    connect(deployment, name, url=receiver.url(), retry=QUICK_RETRY)
    attempts = outcome(deployment, name, {}, "failed")["deliveries"][0]["attempts"]
    assert [(a["status"], a["reply"]) for a in attempts] == [(403, "who are you")] * 3
    assert len(receiver.requests()) == 3


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(
    deployment: Deployment, receiver: Receiver, name: str, as_date: bool
) -> None:
    connect(deployment, name, url=receiver.url(), retry=QUICK_RETRY)
    earliest = int(time.time()) + 4
    asked = formatdate(earliest, usegmt=True) if as_date else "4"
    receiver.script("/", Reply(429, {"Retry-After": asked}), 200)
    outcome(deployment, name, {})
    assert int(receiver.requests()[1].headers["webhook-timestamp"]) >= earliest


def test_mending_a_url_mends_its_retries_and_the_body_stays_as_planned(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    receiver.script("/wrong", 404)
    retry = {"attempts": 50, "delays": "1s"}
    connect(deployment, name, {"static": {"v": 1}}, url=receiver.url("/wrong"), retry=retry)
    event = outcome(deployment, name, {}, "retrying")
    connect(deployment, name, {"static": {"v": 2}}, url=receiver.url("/right"), retry=retry)
    deployment.wait_for(event["id"], "delivered")
    [mended], first = receiver.requests("/right"), receiver.requests("/wrong")[0]
    assert (mended.json(), mended.headers["webhook-id"]) == ({"v": 1}, first.headers["webhook-id"])


def test_a_connection_can_be_sent_a_test(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    receiver.script("/", 200, Reply(500, body=b"out of order"))
    connect(deployment, name, url=receiver.url(), auth={"bearer": "token"})
    good, bad = (deployment.cli("connections", "test", name, check=False) for _ in range(2))
    assert (good.returncode, bad.returncode) == (0, 3)
    assert "500 out of order" in bad.stdout
    request = receiver.requests()[0]
    assert request.json()["type"] == "hookweir.test"
    assert request.headers["Authorization"] == "Bearer token"
    assert deployment.items(f"/events?route={name}") == []
