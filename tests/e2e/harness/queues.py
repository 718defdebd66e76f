"""SQS queues on the emulator, as destinations."""

from typing import Any

from .aws import Aws
from .wait import wait_until


class Queue:
    def __init__(self, aws: Aws, name: str, **attributes: str) -> None:
        self._sqs = aws.sqs
        self._url = aws.sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]
        self.arn = f"arn:aws:sqs:us-east-1:000000000000:{name}"

    def receive(self) -> list[Any]:
        found = self._sqs.receive_message(
            QueueUrl=self._url,
            MessageAttributeNames=["All"],
            AttributeNames=["All"],
            MaxNumberOfMessages=10,
        )
        return list(found.get("Messages", []))

    def only_message(self) -> Any:
        [message] = wait_until(self.receive, f"a message on {self.arn}")
        return message
