"""SQS, SNS, EventBridge and Lambda as destinations, and secrets kept in AWS, on the emulator."""

import base64
import io
import json
import zipfile
from typing import Any

import pytest

from harness.aws import Aws
from harness.local import Local
from harness.offline import check, problems, route
from harness.queues import Queue
from harness.receiver import Receiver
from harness.routing import QUICK_RETRY, connect, outcome

BODY = '{"type":"order.paid", "id":9007199254740993,"p":1.10,"name":"Zoë & <b>"}'
ACCOUNT = "us-east-1:000000000000"
QUEUE = {"kind": "sqs", "url": None, "arn": f"arn:aws:sqs:{ACCOUNT}:granted"}
HANDLER = """
def handle(event, context):
    if event.get("fail"):
        raise RuntimeError("asked to fail")
    return event["id"]
"""


def attribute(message: Any, name: str) -> str:
    return str(message["MessageAttributes"][name]["StringValue"])


def test_a_queue_gets_the_body_with_the_events_ids(aws: Aws, name: str) -> None:
    queue = Queue(aws, f"granted-{name}")
    connect(aws, name, kind="sqs", arn=queue.arn)
    event = outcome(aws, name, BODY)
    message = queue.only_message()
    assert message["Body"] == BODY
    assert attribute(message, "hookweir-event-id") == event["id"]
    assert attribute(message, "hookweir-event-type") == "order.paid"
    assert attribute(message, "webhook-id") == event["deliveries"][0]["webhook_id"]

    outcome(aws, name, b"\xff\xd8\x00")
    message = queue.only_message()
    assert attribute(message, "content-transfer-encoding") == "base64"
    assert base64.b64decode(message["Body"]) == b"\xff\xd8\x00"

    aws.cli("connections", "test", name)
    assert json.loads(queue.only_message()["Body"])["type"] == "hookweir.test"


def test_a_fifo_queue_can_drop_a_repeated_attempt(aws: Aws, name: str) -> None:
    queue = Queue(aws, f"granted-{name}.fifo", FifoQueue="true")
    connect(aws, name, kind="sqs", arn=queue.arn)
    [delivery] = outcome(aws, name, BODY)["deliveries"]
    assert queue.only_message()["Attributes"]["MessageDeduplicationId"] == delivery["webhook_id"]


def subscriber(aws: Aws, name: str) -> Queue:
    allowed = {"Effect": "Allow", "Principal": "*", "Action": "sqs:SendMessage", "Resource": "*"}
    return Queue(aws, name, Policy=json.dumps({"Version": "2012-10-17", "Statement": [allowed]}))


def test_a_topic_gets_the_body(aws: Aws, name: str) -> None:
    sns, queue = aws.client("sns"), subscriber(aws, name)
    topic = sns.create_topic(Name=f"granted-{name}")["TopicArn"]
    sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=queue.arn)
    connect(aws, name, kind="sns", arn=topic)
    event = outcome(aws, name, BODY)
    notice = json.loads(queue.only_message()["Body"])
    assert notice["Message"] == BODY
    assert notice["MessageAttributes"]["hookweir-event-id"]["Value"] == event["id"]


def test_an_event_bus_gets_the_body_under_the_events_type(aws: Aws, name: str) -> None:
    events, queue, bus = aws.client("events"), subscriber(aws, name), f"granted-{name}"
    arn = events.create_event_bus(Name=bus)["EventBusArn"]
    events.put_rule(Name=name, EventBusName=bus, EventPattern='{"source": ["hookweir"]}')
    events.put_targets(Rule=name, EventBusName=bus, Targets=[{"Id": "q", "Arn": queue.arn}])
    connect(aws, name, kind="eventbridge", arn=arn)
    for body, expected in [
        (BODY, ("order.paid", json.loads(BODY))),
        ("[1]", ("webhook", {"body": [1]})),
    ]:
        outcome(aws, name, body)
        entry = json.loads(queue.only_message()["Body"])
        assert (entry["detail-type"], entry["detail"]) == expected


def test_a_function_is_invoked_and_its_error_is_a_failed_attempt(aws: Aws, name: str) -> None:
    code = io.BytesIO()
    with zipfile.ZipFile(code, "w") as archive:
        archive.writestr("main.py", HANDLER)
    consumer = aws.client("lambda").get_function(FunctionName=aws.function_name("consumer"))
    function = aws.client("lambda").create_function(
        FunctionName=f"granted-{name}",
        Runtime="python3.12",
        Handler="main.handle",
        Role=consumer["Configuration"]["Role"],
        Code={"ZipFile": code.getvalue()},
        Timeout=15,
    )
    retry = {**QUICK_RETRY, "attempts": 2}
    connect(aws, name, kind="lambda", arn=function["FunctionArn"], retry=retry)
    assert outcome(aws, name, BODY)["deliveries"][0]["attempts"][-1]["reply"] == "9007199254740993"
    attempts = outcome(aws, name, {"fail": True}, "failed")["deliveries"][0]["attempts"]
    assert ["asked to fail" in attempt["reply"] for attempt in attempts] == [True, True]


@pytest.mark.parametrize(
    ("kind", "resource"),
    [
        ("sqs", f"sqs:{ACCOUNT}:other"),
        ("sns", f"sns:{ACCOUNT}:other"),
        ("eventbridge", f"events:{ACCOUNT}:event-bus/other"),
        ("lambda", f"lambda:{ACCOUNT}:function:other"),
    ],
)
def test_an_arn_that_the_operator_did_not_grant_is_refused(
    aws: Aws, name: str, kind: str, resource: str
) -> None:
    connection = {"kind": kind, "arn": f"arn:aws:{resource}"}
    refused = aws.apply(json.dumps({"connections": {name: connection}}), check=False)
    assert (refused.returncode, "DestinationArns" in refused.stderr) == (1, True)


@pytest.mark.parametrize(
    "connection", [QUEUE, {"url": {"ssm": "/a"}}, {"url": {"secrets_manager": "a"}}]
)
def test_what_needs_aws_is_refused_on_one_machine(local: Local, name: str, connection: Any) -> None:
    assert "only on AWS" in problems(route({}, **connection))
    assert check(route({}, **connection), "--target", "aws")[0] == 0
    refused = local.apply(json.dumps({"connections": {name: connection}}), check=False)
    assert (refused.returncode, "only on AWS" in refused.stderr) == (1, True)


def test_secrets_come_from_ssm_and_secrets_manager(aws: Aws, receiver: Receiver, name: str) -> None:
    ssm, manager = aws.client("ssm"), aws.client("secretsmanager")
    ssm.put_parameter(Name=f"/granted/{name}", Value=receiver.url("/kept"), Type="SecureString")
    manager.create_secret(Name=f"granted-{name}", SecretString='{"in":"inbound","out":"outbound"}')
    aws.apply(f"""
        connections:
          {name}:
            url: {{ ssm: /granted/{name} }}
            auth: {{ bearer: {{ secrets_manager: "granted-{name}#out" }} }}
        routes:
          {name}:
            source: {{ secrets: [{{ secrets_manager: "granted-{name}#in" }}] }}
            branches: [{{ to: {name} }}]
    """)
    assert aws.post(name, {}, {"X-Webhook-Secret": "wrong"}).status == 401
    outcome(aws, name, {}, headers={"X-Webhook-Secret": "inbound"})
    assert [r.headers["Authorization"] for r in receiver.requests("/kept")] == ["Bearer outbound"]


def test_a_secret_that_may_not_be_read_is_never_taken_for_no_secret(
    aws: Aws, receiver: Receiver, name: str
) -> None:
    aws.client("secretsmanager").create_secret(Name=name, SecretString="hunter2")
    auth = {"bearer": {"secrets_manager": name}}
    connect(aws, name, url=receiver.url(), auth=auth, retry={"attempts": 1})
    [delivery] = outcome(aws, name, {}, "failed")["deliveries"]
    assert name in delivery["reason"]
    assert receiver.requests() == []
