"""What every way of deploying must be able to do, and a stack's life after its first deploy."""

import hashlib
import hmac
from collections.abc import Mapping

from .aws import Aws
from .receiver import Receiver

SECRET = "the-providers-secret"
BINARY = b"\xff\xd8\x00 not UTF-8 \xfe"


def signed(body: bytes) -> Mapping[str, str]:
    digest = hmac.new(SECRET.encode(), body, hashlib.sha256).hexdigest()
    return {"Content-Type": "application/octet-stream", "X-Hub-Signature-256": f"sha256={digest}"}


def add_signed_route(aws: Aws, name: str, receiver: Receiver) -> None:
    aws.apply(f"""
        routes:
          {name}:
            source: {{ provider: github, secrets: {SECRET} }}
            branches: [{{ to: "{receiver.url(f"/{name}")}" }}]
    """)


def check_main_job(aws: Aws, name: str, receiver: Receiver) -> None:
    """The route `name` refuses a forgery, and delivers signed bytes intact to the path /`name`."""
    url, before = aws.route_url(name), len(receiver.requests(f"/{name}"))
    assert aws.post(url, b"forged", signed(BINARY)).status == 401
    reply = aws.post(url, BINARY, signed(BINARY))
    assert reply.status == 200, reply.body
    aws.wait_for(reply.json()["id"], "delivered")
    assert [request.body for request in receiver.requests(f"/{name}")[before:]] == [BINARY]
    assert aws.fetch("GET", reply.json()["status_url"]).json()["status"] == "delivered"
    assert aws.api("GET", "/routes", token="").status == 401


def delete_stack(aws: Aws) -> None:
    cloudformation = aws.client("cloudformation")
    cloudformation.delete_stack(StackName=aws.stack)
    waiter = cloudformation.get_waiter("stack_delete_complete")
    waiter.wait(StackName=aws.stack, WaiterConfig={"Delay": 1, "MaxAttempts": 120})
