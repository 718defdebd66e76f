"""Signed deliveries, judged by the libraries that receivers use."""

import base64
import hmac
import json
import secrets

import pytest
import stripe
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from harness.deployment import Deployment
from harness.receiver import Receiver
from harness.routing import QUICK_RETRY, connect, outcome
from harness.server import Request

BODY = '{ "id": "evt_1", "object": "event", "u": "a\\/b é😀", "z":1, "a":2 }\n'


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def verifies(secret: str, request: Request) -> bool:
    try:
        Webhook(secret).verify(request.body, dict(request.headers.items()))
    except WebhookVerificationError:
        return False
    return True


def test_a_secret_rotates_without_a_delivery_that_either_side_refuses(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    old, new = new_secret(), new_secret()
    for live in (old, [new, old], [new]):
        connect(deployment, name, url=receiver.url(), secret=live)
        outcome(deployment, name, BODY)
    verdicts = [(verifies(old, r), verifies(new, r)) for r in receiver.requests()]
    assert verdicts == [(True, False), (True, True), (False, True)]


def test_a_retry_keeps_its_id_and_the_signature_covers_the_transformed_body(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    secret = new_secret()
    receiver.script("/", 500, 200)
    transform = {"redact": {"u": "remove"}}
    connect(deployment, name, transform, url=receiver.url(), secret=secret, retry=QUICK_RETRY)
    outcome(deployment, name, BODY)
    first, second = receiver.requests()
    assert (verifies(secret, first), verifies(secret, second)) == (True, True)
    assert first.headers["webhook-id"] == second.headers["webhook-id"]
    assert first.headers["webhook-timestamp"] < second.headers["webhook-timestamp"]


def test_an_unchanged_stripe_handler_accepts_a_retry(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    secret = "whsec_" + secrets.token_hex(16)
    receiver.script("/", 503, 200)
    connect(
        deployment, name, url=receiver.url(), sign_as="stripe", secret=secret, retry=QUICK_RETRY
    )
    outcome(deployment, name, BODY)
    first, retry = receiver.requests()
    signature = retry.headers["Stripe-Signature"]
    assert retry.body.decode() == BODY
    assert stripe.Webhook.construct_event(retry.body, signature, secret).id == "evt_1"
    # Its time is the retry's own, so it is inside Stripe's window however late it comes.
    assert signature.split(",")[0] > first.headers["Stripe-Signature"].split(",")[0]
    with pytest.raises(stripe.SignatureVerificationError):
        stripe.Webhook.construct_event(retry.body, signature, "whsec_other")


def test_a_github_handler_gets_its_headers_and_a_signature_under_its_own_secret(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    def signature(secret: bytes) -> str:
        return "sha256=" + hmac.new(secret, BODY.encode(), "sha256").hexdigest()

    connection = {"url": receiver.url(), "sign_as": "github", "secret": "outbound"}
    rules = {"source": {"provider": "github", "secrets": "inbound"}, "branches": [{"to": name}]}
    deployment.apply(json.dumps({"connections": {name: connection}, "routes": {name: rules}}))
    headers = {"X-GitHub-Event": "push", "X-GitHub-Delivery": name}
    outcome(
        deployment, name, BODY, headers=headers | {"X-Hub-Signature-256": signature(b"inbound")}
    )
    [request] = receiver.requests()
    assert request.headers.get_all("X-Hub-Signature-256") == [signature(b"outbound")]
    assert {header: request.headers[header] for header in headers} == headers
