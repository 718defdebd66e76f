"""One TLS endpoint for S3, SQS, DynamoDB and Secrets Manager, and another for a destination."""

import hashlib
import json
import threading
import time
from dataclasses import dataclass

from rig.process import Scratch
from rig.server import TOKEN
from rig.sink import SLOW_SECONDS

from .bucket import Bucket
from .table import Json, Table
from .web import Reply, Request, certify, serve

HANDSHAKE = "TLS handshake"
SECRET_ARN = "arn:aws:secretsmanager:us-east-1:123456789012:secret:"


@dataclass
class Call:
    action: str
    began: float
    ended: float


def round_trips(calls: list[Call]) -> int:
    """The longest chain of calls of which each began after the one before had ended."""
    trips, free_at = 0, 0.0
    for call in sorted(calls, key=lambda call: call.ended):
        if call.began >= free_at:
            trips, free_at = trips + 1, call.ended
    return trips


class Cloud:
    def __init__(self, scratch: Scratch) -> None:
        # Seconds added to each of AWS's replies and TLS handshakes.
        self.latency = 0.0
        self.bucket, self.table, self.lock = Bucket(), Table(), threading.Lock()
        self.calls: list[Call] = []
        self.intake: list[str] = []
        self.delivered: list[bytes] = []
        tls, roots = certify(scratch)
        url = f"https://127.0.0.1:{serve(scratch, self.answer, tls, self.handshake)}"
        self.destination = f"https://127.0.0.1:{serve(scratch, self.receive, tls)}"
        self.env = {
            "SSL_CERT_FILE": str(roots),
            "AWS_ENDPOINT_URL": url,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_SESSION_TOKEN": "test",
            "HOOKWEIR_STACK": "bench",
            "HOOKWEIR_BUCKET": "bucket",
            "HOOKWEIR_TABLE": "table",
            "HOOKWEIR_INTAKE_QUEUE_URL": f"{url}/123456789012/intake",
            "HOOKWEIR_RETRY_QUEUE_URL": f"{url}/123456789012/retry",
            "HOOKWEIR_DEAD_LETTER_QUEUE_URL": f"{url}/123456789012/dead",
            "HOOKWEIR_KEY_SECRET_ARN": f"{SECRET_ARN}key",
            "HOOKWEIR_TOKEN_SECRET_ARN": f"{SECRET_ARN}token",
            "HOOKWEIR_ALLOW_PRIVATE": "127.0.0.0/8",
        }

    def receive(self, request: Request) -> Reply:
        time.sleep(SLOW_SECONDS if request.target == "/slow" else 0)
        self.delivered.append(request.body)
        return Reply()

    def answer(self, request: Request) -> Reply:
        began = time.monotonic()
        service, _, action = request.headers.get("x-amz-target", "").rpartition(".")
        with self.lock:
            if not service:
                action, reply = f"S3 {request.method}", self.bucket.answer(request)
            else:
                handler = self.table.answer if service.startswith("DynamoDB") else self.canned
                body = handler(action, json.loads(request.body))
                headers = {"content-type": request.headers["content-type"]}
                reply = Reply(400 if "__type" in body else 200, json.dumps(body).encode(), headers)
        if service == "secretsmanager":
            # On AWS it is another host, whose connection S3 and SQS could not take over.
            reply.headers["connection"] = "close"
        self.finish(action, began)
        return reply

    def handshake(self) -> None:
        self.finish(HANDSHAKE, time.monotonic())

    def finish(self, action: str, began: float) -> None:
        if self.latency:
            time.sleep(max(0, began + self.latency - time.monotonic()))
        self.calls.append(Call(action, began, time.monotonic()))

    def canned(self, action: str, call: Json) -> Json:
        match action:
            case "GetSecretValue":
                return {"ARN": call["SecretId"], "SecretString": TOKEN}
            case "SendMessageBatch":
                bodies = {entry["Id"]: entry["MessageBody"] for entry in call["Entries"]}
                if call["QueueUrl"].endswith("/intake"):
                    self.intake += bodies.values()
                digests = {n: hashlib.md5(body.encode()).hexdigest() for n, body in bodies.items()}
                sent = [{"Id": n, "MessageId": n, "MD5OfMessageBody": digests[n]} for n in bodies]
                return {"Successful": sent, "Failed": []}
            case "GetQueueAttributes":
                return {"Attributes": dict.fromkeys(call["AttributeNames"], "0")}
            case "ReceiveMessage":
                return {}
        raise NotImplementedError(action)
