"""The CloudFormation custom resource that applies a config through the admin function."""

import json
import time
import urllib.request
from typing import Any

import boto3

PATH = "/api/v1/config"
# New IAM policies take some seconds to hold.
PAUSES = (0, 2, 5, 10, 20)
# CloudFormation takes an answer of 4 KB.
LONGEST_REASON = 1500


class RefusedError(Exception):
    """The config is at fault, so asking again would not help."""


def put_config(properties: dict[str, str]) -> None:
    secret = boto3.client("secretsmanager").get_secret_value(SecretId=properties["TokenSecret"])
    headers = {
        "authorization": f"Bearer {secret['SecretString']}",
        "content-type": "application/json",
    }
    http = {"method": "PUT", "path": PATH, "sourceIp": properties["Address"]}
    request = {
        "version": "2.0",
        "rawPath": PATH,
        "headers": headers,
        "requestContext": {"http": http, "timeEpoch": 0},
        "body": properties["Request"],
        "isBase64Encoded": False,
    }
    reply = boto3.client("lambda").invoke(
        FunctionName=properties["AdminFunction"], Payload=json.dumps(request)
    )
    answer = json.load(reply["Payload"])
    if "FunctionError" in reply or answer["statusCode"] >= 500:
        raise RuntimeError(f"the admin function failed: {answer.get('body', answer)}")
    if answer["statusCode"] != 200:
        raise RefusedError(answer["body"])


def apply(properties: dict[str, str]) -> str | None:
    """Returns the reason, if it fails."""
    for pause in PAUSES:
        time.sleep(pause)
        try:
            put_config(properties)
        except RefusedError as error:
            return f"Hookweir refused the config: {error}"
        except Exception as error:  # CloudFormation waits until it hears something.
            reason = str(error)
        else:
            return None
    return reason


def handle(event: dict[str, Any], _context: object) -> None:
    # The routes outlive the stack, like the bucket that holds them.
    failure = None if event["RequestType"] == "Delete" else apply(event["ResourceProperties"])
    answer = {
        **{name: event[name] for name in ("StackId", "RequestId", "LogicalResourceId")},
        "PhysicalResourceId": "config",
        "Status": "SUCCESS" if failure is None else "FAILED",
        "Reason": (failure or "").encode("ascii", "replace").decode()[:LONGEST_REASON],
    }
    # The URL is signed for an empty content type.
    request = urllib.request.Request(
        event["ResponseURL"], json.dumps(answer).encode(), {"Content-Type": ""}, method="PUT"
    )
    urllib.request.urlopen(request, timeout=30).close()
