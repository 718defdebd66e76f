"""Signs as providers do, written from their documents and sharing nothing with the presets."""

import base64
import hmac
import secrets
import time
from datetime import UTC, datetime

SECRET = "whsec_dGhlLXNlY3JldC1vZi10aGUtdGVzdHMh"
JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def mac_hex(content: bytes, secret: str = SECRET, digest: str = "sha256") -> str:
    return hmac.digest(secret.encode(), content, digest).hex()


def mac_base64(content: bytes, secret: str | bytes = SECRET, digest: str = "sha256") -> str:
    key = secret.encode() if isinstance(secret, str) else secret
    return base64.b64encode(hmac.digest(key, content, digest)).decode()


def rfc3339() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%f123Z")


def stripe(body: bytes, secret: str = SECRET, age: int = 0) -> dict[str, str]:
    at = int(time.time()) - age
    return {"Stripe-Signature": f"t={at},v1={mac_hex(b'%d.%b' % (at, body), secret)}"}


def shopify(body: bytes, secret: str = SECRET) -> dict[str, str]:
    return {
        "X-Shopify-Hmac-Sha256": mac_base64(body, secret),
        "X-Shopify-Topic": "orders/create",
        "X-Shopify-Webhook-Id": secrets.token_hex(8),
    }


def github(body: bytes, secret: str = SECRET, delivery: str = "") -> dict[str, str]:
    return {
        "X-Hub-Signature-256": f"sha256={mac_hex(body, secret)}",
        "X-GitHub-Event": "issues",
        "X-GitHub-Delivery": delivery or secrets.token_hex(8),
    }


def slack(body: bytes, secret: str = SECRET) -> dict[str, str]:
    at = int(time.time())
    signature = mac_hex(b"v0:%d:%b" % (at, body), secret)
    return {"X-Slack-Signature": f"v0={signature}", "X-Slack-Request-Timestamp": str(at)}


def zoom(body: bytes, secret: str = SECRET) -> dict[str, str]:
    at = int(time.time())
    signature = mac_hex(b"v0:%d:%b" % (at, body), secret)
    return {"x-zm-signature": f"v0={signature}", "x-zm-request-timestamp": str(at)}


def twitch(body: bytes, secret: str = SECRET, kind: str = "notification") -> dict[str, str]:
    message, at = secrets.token_hex(8), rfc3339()
    signature = mac_hex((message + at).encode() + body, secret)
    return {
        "Twitch-Eventsub-Message-Id": message,
        "Twitch-Eventsub-Message-Timestamp": at,
        "Twitch-Eventsub-Message-Signature": f"sha256={signature}",
        "Twitch-Eventsub-Message-Type": kind,
        "Twitch-Eventsub-Subscription-Type": "channel.follow",
    }


def twilio(url: str, fields: dict[str, str], secret: str = SECRET) -> dict[str, str]:
    content = url + "".join(name + value for name, value in sorted(fields.items()))
    return {"X-Twilio-Signature": mac_base64(content.encode(), secret, "sha1")}
