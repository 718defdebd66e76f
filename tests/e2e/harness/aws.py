"""The real template and the real functions, deployed to the emulator with `sam deploy`."""

import json
import re
import shlex
import shutil
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .deployment import Deployment
from .emulator import Emulator, sam
from .proxy import front_door
from .tools import TEMPLATE, binary

FUNCTIONS = (
    "ingest",
    "consumer",
    "admin",
    "resurrect",
    "retention",
    "quota-reset",
    "scheduler",
    "source",
)
STACK = "hookweir"

# Tests may deliver to queues, topics, buses, functions and SES identities, and refer to secrets
# and parameters, whose names start with "granted".
_ACCOUNT = "us-east-1:000000000000"
_DESTINATIONS = (
    "sqs:{}:",
    "sns:{}:",
    "events:{}:event-bus/",
    "lambda:{}:function:",
    "ses:{}:identity/",
)
_SECRETS = ("secretsmanager:{}:secret:", "ssm:{}:parameter/")


def _granted(kinds: tuple[str, ...]) -> str:
    return ",".join(f"arn:aws:{kind.format(_ACCOUNT)}granted*" for kind in kinds)


def _logical(function: str) -> str:
    return function.title().replace("-", "")


PARAMETERS = {
    "AllowPrivate": "127.0.0.0/8",
    "DestinationArns": _granted(_DESTINATIONS),
    "SecretArns": _granted(_SECRETS),
    "EventSources": "granted.app",
    "ConsumerConcurrency": "3",
    "WaitingCallers": "64",
    "ConfigCacheMilliseconds": "200",
    "SettleMilliseconds": "1000",
    "OrderDelayMilliseconds": "1000",
    "ConsumerTimeoutSeconds": "25",
    "VisibilitySeconds": "26",
}


class Aws(Deployment):
    kind = "aws"

    def __init__(self, folder: Path, **parameters: str) -> None:
        self.folder = folder
        self.parameters = PARAMETERS | parameters
        self.stack = STACK
        self._doors: dict[str, str] = {}
        self._template = _stage(folder)
        with ExitStack() as self._cleanup:
            self.emulator = self._cleanup.enter_context(closing(Emulator(folder)))
            self.log = self.emulator.log
            self.services = self.emulator.services
            self.client = self.emulator.client
            self.s3 = self.client("s3")
            self.sqs = self.client("sqs")
            self.dynamodb = self.client("dynamodb")
            self.update()
            self._cleanup = self._cleanup.pop_all()

    def close(self) -> None:
        self._cleanup.close()

    def update(self, **parameters: str) -> None:
        """Deploys the stack named `self.stack`, with these parameters changed."""
        self.parameters |= parameters
        self._deploy()
        cloudformation = self.client("cloudformation")
        [stack] = cloudformation.describe_stacks(StackName=self.stack)["Stacks"]
        self.outputs: dict[str, str] = {o["OutputKey"]: o["OutputValue"] for o in stack["Outputs"]}
        pages = cloudformation.get_paginator("list_stack_resources").paginate(StackName=self.stack)
        found = [resource for page in pages for resource in page["StackResourceSummaries"]]
        self.resources: dict[str, str] = {
            resource["LogicalResourceId"]: resource["PhysicalResourceId"] for resource in found
        }
        self.bucket = self.outputs["BucketName"]
        self.table = self.outputs["TableName"]
        secret = self.outputs["AdminTokenSecretArn"]
        self.token = self.client("secretsmanager").get_secret_value(SecretId=secret)["SecretString"]
        self.url = self._door(self.outputs["ApiUrl"]) + urlsplit(self.outputs["ApiUrl"]).path

    def loopback(self, url: str) -> str:
        parts = urlsplit(url)
        # The host tells apart only the two Function URLs. A path lacks a REST API's stage.
        door = self.outputs["ApiUrl"]
        if parts.path.startswith(("/in/", "/status/")):
            door = self.outputs.get("IngestUrl", door)
        origin = self._door(door) if parts.netloc else self._door(door) + urlsplit(door).path
        return origin + parts.path + (f"?{parts.query}" if parts.query else "")

    def _door(self, url: str) -> str:
        """The loopback origin that stands for the URL's, whose own name is never fetched."""
        host = urlsplit(url).netloc
        # The emulator knows either API only by a name under localhost.
        host = re.sub(r"\.execute-api\..*", f".execute-api.localhost:{self.emulator.port}", host)
        if host not in self._doors:
            door = front_door(self.emulator.url, host)
            self._doors[host] = self._cleanup.enter_context(closing(door)).url
        return self._doors[host]

    def settle(self) -> None:
        time.sleep(int(self.parameters["ConfigCacheMilliseconds"]) / 1000)

    def queue_url(self, queue: str) -> str:
        """`queue` is "Intake", "Retry", "DeadLetter" or "SourceFailure"."""
        return self.resources[f"{queue}Queue"]

    def function_name(self, function: str) -> str:
        return self.resources[f"{_logical(function)}Function"]

    def invoke(self, function: str, event: Any = None) -> Any:
        """Runs one of FUNCTIONS now, and returns its result."""
        reply = self.client("lambda").invoke(
            FunctionName=self.function_name(function), Payload=json.dumps(event or {})
        )
        payload = reply["Payload"].read()
        if "FunctionError" in reply:
            raise AssertionError(f"{function} failed: {payload!r}\n{self.function_log(function)}")
        return json.loads(payload or b"null")

    def function_log(self, function: str, since: float = 0) -> str:
        """What the function has printed since the given Unix time."""
        pages = self.client("logs").get_paginator("filter_log_events")
        group = self.resources[f"{_logical(function)}Logs"]
        found = pages.paginate(logGroupName=group, startTime=int(since * 1000))
        return "\n".join(event["message"].rstrip() for page in found for event in page["events"])

    def _deploy(self) -> None:
        sam(
            self.folder,
            self.emulator.url,
            "deploy",
            f"--template-file={self._template}",
            f"--stack-name={self.stack}",
            "--resolve-s3",
            "--capabilities=CAPABILITY_IAM",
            "--no-confirm-changeset",
            "--no-fail-on-empty-changeset",
            "--parameter-overrides",
            *(f'{name}="{value}"' for name, value in self.parameters.items()),
        )


def _stage(folder: Path) -> Path:
    """Lays out the template and its code as in the repository, and returns the template."""
    for name in FUNCTIONS:
        bootstrap = folder / "target" / "lambda" / name / "bootstrap"
        bootstrap.parent.mkdir(parents=True)
        # The emulator runs functions on this machine, so large debug binaries need no zipping.
        program = shlex.quote(str(binary(f"hookweir-{name}-function")))
        bootstrap.write_text(f"#!/bin/sh\nexec {program}\n")
        bootstrap.chmod(0o755)
    (folder / "infra").mkdir()
    return Path(shutil.copy(TEMPLATE, folder / "infra"))
