#!/usr/bin/env python3
"""Tries on a deployment what no emulator can settle. Needs HOOKWEIR_URL and an admin's
HOOKWEIR_TOKEN. It works in an account named `smoke`, which it empties afterwards."""

import argparse
import gzip
import hmac
import http.client
import json
import os
import secrets
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

ACCOUNT = "smoke"
JSON = {"Content-Type": "application/json"}
BINARY = {"Content-Type": "application/octet-stream"}
BODY_LIMIT = 4 << 20
SIZE_STEP = 128 << 10
# Lambda's loop detection stops a chain of messages at about 16.
HOPS = 18
LATENCY_EVENTS = 10
PATIENCE_SECONDS = 90


class SmokeError(Exception):
    pass


class Answer(NamedTuple):
    status: int
    body: bytes
    seconds: float


class Finding(NamedTuple):
    """A `limit` is the front door's way with some requests, and not a fault of the deployment."""

    verdict: str
    detail: str


def fetch(method: str, url: str, body: bytes | None, headers: dict[str, str]) -> Answer:
    parts = urlsplit(url)
    kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    try:
        with closing(kind(parts.netloc, timeout=60)) as connection:
            connection.connect()
            started = time.monotonic()
            try:
                connection.request(method, url.partition(parts.netloc)[2], body, headers)
                reply = connection.getresponse()
            except (BrokenPipeError, ConnectionResetError):
                # How a server may refuse a large body.
                return Answer(0, b"the connection was closed", 0)
            return Answer(reply.status, reply.read(), time.monotonic() - started)
    except (OSError, http.client.HTTPException) as error:
        raise SmokeError(f"cannot reach {parts.netloc}: {error}") from None


def wait_for(what: str, probe: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise SmokeError(f"waited {PATIENCE_SECONDS} s for {what}")
        time.sleep(0.5)
    return found


class Deployment:
    def __init__(self, url: str, token: str, inbound_url: str | None) -> None:
        self.url, self.token, self.inbound_url = url.rstrip("/"), token, inbound_url
        self.secret = secrets.token_hex(16)
        # A route that returns under an old name would meet what ingest has cached of it.
        self.suffix = secrets.token_hex(3)
        self.urls: dict[str, str] = {}
        self.sent: list[str] = []

    def call(self, method: str, path: str, body: Any = None, account: str = ACCOUNT) -> Answer:
        headers = JSON | {"Authorization": f"Bearer {self.token}", "Hookweir-Account": account}
        # Without it, a REST API leaves a download in base64.
        headers["Accept"] = "*/*"
        data = None if body is None else json.dumps(body).encode()
        return fetch(method, f"{self.url}/api/v1{path}", data, headers)

    def api(self, method: str, path: str, body: Any = None, account: str = ACCOUNT) -> Any:
        answer = self.call(method, path, body, account)
        if answer.status != 200:
            text = answer.body[:300].decode(errors="replace")
            raise SmokeError(f"{method} {path} answered {answer.status}: {text}")
        return json.loads(answer.body)

    def configure(self, routes: dict[str, Any], connections: Any = None, **options: bool) -> None:
        named = {f"{name}-{self.suffix}": route for name, route in routes.items()}
        config = {"routes": named, "connections": connections or {}}
        self.api("PUT", "/config", {"config": config, "options": {"force": True, **options}})
        for name in routes:
            url = self.api("GET", f"/routes/{name}-{self.suffix}")["url"]
            base, _, path = url.rpartition("/in/")
            self.urls[name] = f"{(self.inbound_url or base).rstrip('/')}/in/{path}"

    def post(self, route: str, body: bytes, headers: dict[str, str]) -> Answer:
        """Signed, so that a 200 shows that every byte arrived."""
        signature = hmac.new(self.secret.encode(), body, "sha256").hexdigest()
        signed = headers | {"X-Hub-Signature-256": f"sha256={signature}"}
        answer = fetch("POST", self.urls[route], body, signed)
        if answer.status == 200:
            self.sent.append(json.loads(answer.body)["id"])
        return answer

    def accepted(self, answer: Answer) -> str:
        """The id of the event that was just posted."""
        if answer.status != 200:
            raise SmokeError(f"it was answered {answer.status}: {answer.body[:200]!r}")
        return self.sent[-1]

    def event(self, event_id: str) -> Any:
        answer = self.call("GET", f"/events/{event_id}")
        return json.loads(answer.body) if answer.status == 200 else {"deliveries": []}

    def delivered(self, event_id: str) -> Any:
        def probe() -> Any:
            event = self.event(event_id)
            return event.get("status") == "delivered" and event

        return wait_for(f"{event_id} to be delivered", probe)

    def set_up(self) -> None:
        if self.call("GET", f"/accounts/{ACCOUNT}", account="default").status == 404:
            self.api("POST", "/accounts", {"id": ACCOUNT}, account="default")
        # Each run prunes this account, so it must not be one that somebody else uses.
        names = self.api("GET", "/config")["config"].get("routes", {})
        if any(name.partition("-")[0] not in ("bodies", "chain", "fast", "sink") for name in names):
            raise SmokeError(f"the account `{ACCOUNT}` has routes that this script did not make")

    def clean_up(self) -> None:
        ids, page = set(self.sent), "/events?limit=1000"
        while True:
            found = self.api("GET", page)
            ids |= {event["id"] for event in found["data"] if event["status"] != "discarded"}
            if not found.get("next"):
                break
            page = f"/events?limit=1000&cursor={quote(found['next'], safe='')}"
        ordered = sorted(ids)
        for start in range(0, len(ordered), 100):
            self.api("POST", "/erasures", {"ids": ordered[start : start + 100]})
        self.configure({}, prune=True)


def check_intact(deployment: Deployment, body: bytes, headers: dict[str, str]) -> Finding:
    answer = deployment.post("bodies", body, headers)
    if answer.status == 401 and "Content-Encoding" in headers:
        return Finding("limit", "the front door changes it, so its signature fails")
    path = f"/events/{deployment.accepted(answer)}/body"
    wait_for("the same bytes to be read back", lambda: deployment.call("GET", path).body == body)
    return Finding("ok", "signed, stored and read back intact")


def check_size(
    deployment: Deployment, body_of: Callable[[int], bytes], headers: dict[str, str]
) -> Finding:
    fits, too_large, size, refusal = 0, BODY_LIMIT + SIZE_STEP, BODY_LIMIT, 0
    while too_large - fits > SIZE_STEP:
        status = deployment.post("bodies", body_of(size), headers).status
        fits, too_large, refusal = (
            (size, too_large, refusal) if status == 200 else (fits, size, status)
        )
        size = (fits + too_large) // 2 // SIZE_STEP * SIZE_STEP
    if fits == BODY_LIMIT:
        return Finding("ok", f"{fits >> 10} KB, the most that Hookweir takes")
    detail = f"{fits >> 10} KB; at {too_large >> 10} KB the answer is {refusal or 'a hang-up'}"
    return Finding("limit" if fits else "FAILED", detail)


def json_of(filler: bytes) -> Callable[[int], bytes]:
    return lambda size: b'"' + filler * ((size - 2) // len(filler)) + b'"'


def check_latency(deployment: Deployment) -> Finding:
    body, acknowledgements, ids = json_of(b"x")(2048), [], []
    for _ in range(LATENCY_EVENTS):
        answer = deployment.post("fast", body, JSON)
        ids.append(deployment.accepted(answer))
        acknowledgements.append(answer.seconds)
    waits = []
    for event in map(deployment.delivered, ids):
        first = datetime.fromisoformat(event["deliveries"][0]["attempts"][0]["at"])
        waits.append((first - datetime.fromisoformat(event["received_at"])).total_seconds())

    def spread(seconds: list[float]) -> str:
        return f"{statistics.median(seconds) * 1e3:.0f} ms (slowest {max(seconds) * 1e3:.0f})"

    return Finding("ok", f"answered in {spread(acknowledgements)}, sent on in {spread(waits)}")


def check_chain(deployment: Deployment, event_id: str) -> Finding:
    """The event's destination is a route that refuses it until the chain is long enough."""
    attempts: list[Any] = []

    def has_grown(past: int) -> bool:
        attempts[:] = [a for d in deployment.event(event_id)["deliveries"] for a in d["attempts"]]
        return len(attempts) > past

    while (count := len(attempts)) < HOPS:
        wait_for(f"attempt {count + 1}; is RecursiveLoop allowed?", lambda: has_grown(count))
        if attempts[0].get("error") and not attempts[0].get("status"):
            raise SmokeError(f"it cannot deliver to its own address: {attempts[0]['error']}")
    deployment.configure({"sink": {}})
    [delivery] = deployment.delivered(event_id)["deliveries"]
    # The last hop made an event, which must have its row before the clean-up lists them.
    page = f"/events?route=sink-{deployment.suffix}&status=filtered"
    wait_for("the last hop's event", lambda: deployment.api("GET", page)["data"])
    return Finding("ok", f"delivered at attempt {len(delivery['attempts'])}")


def checks(deployment: Deployment) -> Iterator[tuple[str, Callable[[], Finding]]]:
    signed = {"source": {"provider": "github", "secrets": [deployment.secret]}}
    deployment.configure({"bodies": signed, "sink": {"source": {"methods": ["PUT"]}}}, prune=True)
    # The later delays keep the chain alive for as long as the other checks take.
    retry = {"attempts": 50, "delays": ["500ms"] * HOPS + ["2s"] * 12 + ["30s"]}
    deployment.configure(
        {
            "chain": {"branches": [{"to": ["sink"]}]},
            "fast": {"branches": [{"to": [{"route": f"bodies-{deployment.suffix}"}]}]},
        },
        {"sink": {"url": deployment.urls["sink"], "retry": retry}},
    )
    text = '{"text": "Grüße 🌍"}'.encode()
    zipped, coded = gzip.compress(text), {"Content-Encoding": "gzip"}
    chain = deployment.accepted(deployment.post("chain", text, JSON))
    yield "JSON body", lambda: check_intact(deployment, text, JSON)
    yield "Binary body", lambda: check_intact(deployment, bytes(range(256)), BINARY)
    yield "gzip, as binary", lambda: check_intact(deployment, zipped, BINARY | coded)
    yield "gzip, as JSON", lambda: check_intact(deployment, zipped, JSON | coded)
    yield "Latency", lambda: check_latency(deployment)
    yield "Largest JSON", lambda: check_size(deployment, json_of(b"x"), JSON)
    yield "Largest, all quotes", lambda: check_size(deployment, json_of(b'\\"'), JSON)
    yield "Largest binary", lambda: check_size(deployment, os.urandom, BINARY)
    yield "Retry chain", lambda: check_chain(deployment, chain)


def run(deployment: Deployment) -> bool:
    has_passed = True
    deployment.set_up()
    try:
        for name, check in checks(deployment):
            try:
                finding = check()
            except SmokeError as error:
                finding = Finding("FAILED", str(error))
            has_passed &= finding.verdict != "FAILED"
            print(f"{finding.verdict:8}{name:22}{finding.detail}", flush=True)
    finally:
        deployment.clean_up()
    return has_passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inbound-url", help="send webhooks here, and not to the public address")
    inbound_url = parser.parse_args().inbound_url
    url, token = os.environ.get("HOOKWEIR_URL", ""), os.environ.get("HOOKWEIR_TOKEN", "")
    if not (url.startswith(("http://", "https://")) and token):
        parser.error("set HOOKWEIR_URL to the deployment's address, and HOOKWEIR_TOKEN")
    try:
        sys.exit(0 if run(Deployment(url, token, inbound_url)) else 3)
    except SmokeError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
