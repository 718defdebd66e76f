"""The race's job, for the benchmarks that vary one thing about it."""

import hashlib
import hmac
import json
from pathlib import Path
from typing import Any

RACE = Path(__file__).resolve().parent.parent / "race"
PAYLOAD = (RACE / "payload.json").read_bytes()
# As `Load` sends it, each has its own id and address, for a search to find.
NUMBERED = PAYLOAD.replace(b"0000000001", b"@N@").replace(b"jane@", b"user@N@@")
SECRET = "bench-secret"
TRANSFORM = {
    "base": "none",
    "map": {"event_id": "id", "email": "data.customer.email", "total": "data.amount"},
}


def route(*destinations: str) -> dict[str, Any]:
    when = [{"path": "type", "op": "equals", "value": "order.created"}]
    return {
        "source": {"provider": "github", "secrets": [SECRET]},
        "branches": [{"when": when, "transform": TRANSFORM, "to": list(destinations)}],
    }


def config(url: str, routes: int = 1, **connection: object) -> dict[str, object]:
    return {
        "connections": {"sink": {"url": url, **connection}},
        "routes": {f"route-{n}": route("sink") for n in range(routes)},
    }


def headers(body: bytes) -> dict[str, str]:
    """All but the delivery id, which must differ each time."""
    signature = hmac.new(SECRET.encode(), body, hashlib.sha256).hexdigest()
    return {
        "content-type": "application/json",
        "x-github-event": "push",
        "x-hub-signature-256": f"sha256={signature}",
    }


def payload(size: int) -> bytes:
    """The same order with more items, and at most `size` bytes."""

    def encode(value: object) -> bytes:
        return json.dumps(value, separators=(",", ":")).encode()

    order = json.loads(PAYLOAD)
    item = order["data"]["items"][0]
    count = (size - len(PAYLOAD)) // (len(encode({**item, "sku": "SKU-0000000"})) + 1)
    order["data"]["items"] += [{**item, "sku": f"SKU-{n:07}"} for n in range(count)]
    return encode(order)
