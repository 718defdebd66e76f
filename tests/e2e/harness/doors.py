"""The ways in: a socket to `serve`, or a Lambda event shaped like one of the files in events/."""

import base64
import json
from email.message import Message
from typing import Any
from urllib.parse import parse_qs

from .aws import Aws
from .client import Headers, Response, pairs
from .deployment import Deployment
from .tools import ROOT

EVENTS = ROOT / "events"
GATEWAYS = ("http-api", "rest-api", "function-url")
_TEXT_TYPES = ("text/", "application/json", "application/xml", "application/javascript")


def sample(name: str) -> Any:
    return json.loads((EVENTS / f"{name}.json").read_text())


def gateway_event(
    gateway: str, method: str, target: str, body: bytes = b"", headers: Headers = ()
) -> Any:
    """What `gateway` would make of a request. Its host and its sender are the sample's."""
    event = sample(gateway)
    context = event["requestContext"]
    path, _, query = target.partition("?")
    values = {"host": [context["domainName"]]}
    for name, value in pairs(headers):
        values.setdefault(name.lower(), []).append(value)
    fields = parse_qs(query, keep_blank_values=True)
    event.update(body=base64.b64encode(body).decode(), isBase64Encoded=True)

    if gateway == "rest-api":
        context.update(httpMethod=method, path=f"/{context['stage']}{path}")
        event.update(
            httpMethod=method,
            path=path,
            headers={name.title(): each[-1] for name, each in values.items()},
            multiValueHeaders={name.title(): each for name, each in values.items()},
            queryStringParameters={name: each[-1] for name, each in fields.items()} or None,
            multiValueQueryStringParameters=fields or None,
        )
        return event

    context["http"].update(method=method, path=path)
    event.update(
        rawPath=path,
        rawQueryString=query,
        headers={name: ",".join(each) for name, each in values.items()},
        queryStringParameters={name: ",".join(each) for name, each in fields.items()},
    )
    is_text = values.get("content-type", [""])[-1].startswith(_TEXT_TYPES)
    if is_text and body.decode(errors="replace").encode() == body:
        event.update(body=body.decode(), isBase64Encoded=False)
    return event


def invoke_ingest(aws: Aws, event: Any) -> Response:
    answer = aws.invoke("ingest", event)
    headers = Message()
    for name, value in answer["headers"].items():
        headers[name] = value
    body = answer["body"].encode()
    return Response(
        answer["statusCode"], headers, base64.b64decode(body) if answer["isBase64Encoded"] else body
    )


class Door:
    def __init__(self, deployment: Deployment, gateway: str) -> None:
        self.deployment = deployment
        self.gateway = gateway

    def send(self, url: str, body: bytes, headers: Headers = (), method: str = "POST") -> Response:
        if not isinstance(self.deployment, Aws):
            return self.deployment.fetch(method, url, body, headers)
        target = url.removeprefix(self.deployment.url)
        event = gateway_event(self.gateway, method, target, body, headers)
        return invoke_ingest(self.deployment, event)
