"""What one event asks of AWS, on a stack of its own so that nothing else is counted."""

import base64
import json
from collections import Counter
from contextlib import closing

import pytest

from harness.aws import Aws
from harness.inbound_route import Route, event_id
from harness.signatures import SECRET

SIGNED = {"X-Webhook-Secret": SECRET}
# A scheduled function may run beside one of them, so the cheapest try counts.
TRIES = 4


class Manual(Aws):
    """Caches stay warm, and the test hands the consumer its messages."""

    def __init__(self, folder):
        super().__init__(folder, ConfigCacheMilliseconds="600000")
        functions = self.client("lambda")
        for mapping in functions.list_event_source_mappings()["EventSourceMappings"]:
            functions.update_event_source_mapping(UUID=mapping["UUID"], Enabled=False)

    def settle(self):
        pass

    def take_message(self):
        queue = self.queue_url("Intake")
        [message] = self.sqs.receive_message(QueueUrl=queue, WaitTimeSeconds=10)["Messages"]
        self.sqs.delete_message(QueueUrl=queue, ReceiptHandle=message["ReceiptHandle"])
        return message["Body"]

    def consume(self, body):
        answer = self.invoke("consumer", {"Records": [{"messageId": "1", "body": body}]})
        assert answer == {"batchItemFailures": []}

    def counted(self):
        calls = Counter(f"{call.service} {call.operation}" for call in self.services.calls())
        self.services.forget()
        return calls


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with closing(Manual(tmp_path_factory.mktemp("aws"))) as deployment:
        yield deployment


def test_a_warm_event_costs_aws_two_calls_to_acknowledge_and_two_to_deliver(stack, receiver, name):
    route = Route(stack, receiver, name).apply({"secrets": [SECRET]})
    acknowledgements, deliveries = [], []
    for n in range(TRIES):
        stack.counted()
        event_id(route.post({"n": n}, SIGNED))
        acknowledgements.append(stack.counted())
        stack.consume(stack.take_message())
        deliveries.append(stack.counted())

    assert min(acknowledgements, key=Counter.total) == {"s3 PUT": 1, "sqs SendMessageBatch": 1}
    assert min(deliveries, key=Counter.total) == {"dynamodb UpdateItem": 2}
    assert len(route.arrived()) == TRIES


def test_an_aws_queue_message_holds_no_credential(stack, receiver, name):
    route = Route(stack, receiver, name).apply({"secrets": [SECRET]})
    event_id(route.post({"note": "visible"}, SIGNED | {"Authorization": "Bearer private"}))

    message = stack.take_message()

    whole = message + base64.b64decode(json.loads(message)[1]["event"]["record"]).decode()
    assert "visible" in whole
    assert not [text for text in (SECRET, "private", route.url[-64:], route.path) if text in whole]
