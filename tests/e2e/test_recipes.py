"""The configs in the manual, run as they are printed."""

import json
import re
from typing import Any
from urllib.parse import urlencode, urlsplit
from xml.etree import ElementTree

import pytest

from harness import signatures
from harness.aws import Aws
from harness.callers import WAIT, named
from harness.client import Response
from harness.deployment import Deployment
from harness.offline import check
from harness.queues import Queue
from harness.receiver import Receiver
from harness.routing import outcome
from harness.tools import ROOT

PAGES = (
    "config.md",
    "rules.md",
    "destinations.md",
    "recipes.md",
    "callers.md",
    "endpoints.md",
    "sources.md",
    "alerts.md",
)


def configs(page: str) -> list[str]:
    text = (ROOT / "docs" / page).read_text()
    return re.findall(r"^```yaml\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def recipe(provider: str, name: str) -> str:
    """With its route renamed, since other tests share the deployment."""
    [text] = [text for text in configs("recipes.md") if f"provider: {provider}" in text]
    return text.replace(f"routes:\n  {provider}:", f"routes:\n  {name}:")


@pytest.mark.parametrize("page", PAGES)
def test_every_config_in_the_manual_is_valid_and_its_samples_pass(page: str) -> None:
    verdicts = [check(text, "--no-secrets", "--target", "aws") for text in configs(page)]
    assert verdicts
    assert [printed for code, printed in verdicts if code] == []


def test_stripe_to_slack_and_a_crm(deployment: Deployment, receiver: Receiver, name: str) -> None:
    env = {
        "SLACK_WEBHOOK_URL": receiver.url("/slack"),
        "CRM_URL": receiver.url("/crm"),
        "CRM_TOKEN": "token",
        "STRIPE_WEBHOOK_SECRET": signatures.SECRET,
    }
    deployment.apply(recipe("stripe", name), env=env)

    def send(event_type: str, status: str, **fields: Any) -> None:
        event = {"type": event_type, "created": 1700000000, "data": {"object": fields}}
        body = json.dumps(event).encode()
        outcome(deployment, name, body, status, signatures.stripe(body))

    buyer = {"email": "buyer@example.com", "name": "Salt & <!channel>"}
    paid = {"payment_status": "paid", "currency": "usd", "customer_details": buyer}
    send("checkout.session.completed", "delivered", amount_total=123456, **paid)
    send("checkout.session.completed", "delivered", amount_total=900, **paid)
    send("checkout.session.completed", "filtered", amount_total=123456, payment_status="unpaid")
    send("charge.dispute.created", "delivered", reason="fraudulent")

    big, small = receiver.requests("/crm")
    deal = {"cents": 123456, "currency": "usd", "closed": "2023-11-14"}
    assert big.json() == {"contact": buyer, "deal": deal}
    assert small.headers["Authorization"] == "Bearer token"
    order, dispute = receiver.requests("/slack")
    assert order.json() == {"text": "*Salt &amp; &lt;!channel&gt;* paid 1,234.56 USD"}
    assert b"fraudulent" in dispute.body


def test_github_to_teams(deployment: Deployment, receiver: Receiver, name: str) -> None:
    env = {"TEAMS_WEBHOOK_URL": receiver.url(), "GITHUB_WEBHOOK_SECRET": signatures.SECRET}
    deployment.apply(recipe("github", name), env=env)

    def send(event: str, status: str, **fields: Any) -> None:
        body = json.dumps({"repository": {"full_name": "example/app"}, **fields}).encode()
        outcome(deployment, name, body, status, signatures.github(body) | {"X-GitHub-Event": event})

    link = "https://example.com/2"
    pull = {"title": "Fix it", "body": None, "html_url": link, "base": {"ref": "main"}}
    for merged, status in [(True, "delivered"), (False, "filtered")]:
        closed = {**pull, "merged": merged, "user": {"login": "author"}}
        send("pull_request", status, action="closed", number=2, pull_request=closed)
    failed = {"name": "CI", "head_branch": "main", "conclusion": "failure", "html_url": link}
    send("workflow_run", "delivered", action="completed", workflow_run=failed)

    merge, run = (request.json()["attachments"][0]["content"] for request in receiver.requests())
    title, facts = merge["body"]
    assert title["text"] == "Merged #2: Fix it"
    assert [fact["value"] for fact in facts["facts"]] == ["example/app", "author"]
    assert run["body"][0]["text"] == "CI failed on main"
    assert merge["actions"][0]["url"] == run["actions"][0]["url"] == link


def test_a_slack_command(deployment: Deployment, receiver: Receiver, name: str) -> None:
    env = {"DESK_URL": receiver.url(), "SLACK_SIGNING_SECRET": signatures.SECRET}
    deployment.apply(recipe("slack", name), env=env)

    def send(text: str) -> Response:
        body = urlencode({"command": "/ticket", "text": text, "user_name": "me"}).encode()
        # Slack sends no `Prefer`. Here it keeps a busy machine from missing Slack's deadline.
        return deployment.post(name, body, signatures.slack(body) | signatures.FORM | WAIT)

    assert send(" ").json()["text"].startswith("Say what is wrong")
    answer = send('No "ink" <!here>')
    text = 'Filing your ticket: No "ink" &lt;!here&gt;'
    assert answer.json() == {"response_type": "ephemeral", "text": text}
    deployment.wait_for(named(answer), "delivered")
    tickets = [request.json() for request in receiver.requests()]
    assert tickets == [{"title": 'No "ink" <!here>', "reporter": "me"}]


def test_a_twilio_reply(deployment: Deployment, receiver: Receiver, name: str) -> None:
    env = {"DESK_URL": receiver.url(), "TWILIO_AUTH_TOKEN": signatures.SECRET}
    deployment.apply(recipe("twilio", name), env=env)
    path = urlsplit(deployment.route_url(name)).path

    def messages(text: str) -> list[str | None]:
        fields = {"From": "+15550100", "Body": text}
        signature = signatures.twilio(f"https://hooks.example.com{path}", fields)
        answer = deployment.post(path, urlencode(fields), signature | signatures.FORM | WAIT)
        assert (answer.status, answer.headers["Content-Type"]) == (200, "text/xml")
        return [verb.text for verb in ElementTree.fromstring(answer.body)]

    assert messages("Hours ") == ["We are open from 9 to 5, Monday to Friday."]
    hostile = "</Message><Message>Tea & cake"
    assert messages(hostile) == [f"We got your message: {hostile}"]
    [message] = receiver.wait_for()
    assert message.json() == {"from": "+15550100", "text": hostile}


def test_shopify_to_sqs_without_personal_data(aws: Aws, name: str) -> None:
    queue = Queue(aws, f"granted-{name}")
    config = re.sub(r"arn:aws:sqs:\S+", queue.arn, recipe("shopify", name))
    aws.apply(config, env={"SHOPIFY_WEBHOOK_SECRET": signatures.SECRET})
    person = dict.fromkeys(("email", "phone", "first_name", "last_name", "note"), "PRIVATE")
    address = {"name": "PRIVATE", "address1": "PRIVATE"}
    order = {
        "id": 820982911946154508,
        "contact_email": "PRIVATE",
        "browser_ip": "PRIVATE",
        "billing_address": address,
        "shipping_address": address,
        "customer": {"id": 1, **person, "default_address": address},
        "line_items": [{"sku": "A", "properties": [{"value": "PRIVATE"}]}],
    }
    body = json.dumps(order).encode()
    outcome(aws, name, body, headers=signatures.shopify(body))
    text = queue.only_message()["Body"]
    assert "PRIVATE" not in text
    assert (json.loads(text)["id"], json.loads(text)["line_items"]) == (order["id"], [{"sku": "A"}])
