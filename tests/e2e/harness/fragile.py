"""A stack of its own on the emulator, to cut off, empty and kill."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .aws import Aws
from .wait import wait_until


class FragileAws(Aws):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, ConsumerTimeoutSeconds="20", VisibilitySeconds="21")
        # The tests say when the reconciler runs.
        events = self.client("events")
        for rule in events.list_rules()["Rules"]:
            events.disable_rule(Name=rule["Name"])
        # Messages that an outage turned away come back sooner. A lease keeps that safe.
        for queue in ("Intake", "Retry"):
            self.sqs.set_queue_attributes(
                QueueUrl=self.queue_url(queue), Attributes={"VisibilityTimeout": "4"}
            )

    def end_sandboxes(self, *functions: str) -> None:
        """Kills them, so that the next invocation starts cold."""
        for function in functions:
            self.client("lambda").update_function_configuration(
                FunctionName=self.function_name(function), MemorySize=256
            )

    @contextmanager
    def consumers_stopped(self) -> Iterator[None]:
        client = self.client("lambda")
        mappings = client.list_event_source_mappings()["EventSourceMappings"]
        for mapping in mappings:
            client.update_event_source_mapping(UUID=mapping["UUID"], Enabled=False)
        try:
            yield
        finally:
            for mapping in mappings:
                client.update_event_source_mapping(UUID=mapping["UUID"], Enabled=True)

    def reconcile(self) -> Any:
        """Runs the resurrect function once every event so far is old enough for it."""
        time.sleep(int(self.parameters["SettleMilliseconds"]) / 1000)
        return self.invoke("resurrect")

    def table_items(self) -> list[Any]:
        pages = self.dynamodb.get_paginator("scan").paginate(TableName=self.table)
        return [item for page in pages for item in page["Items"]]

    def objects(self, prefix: str = "") -> dict[str, bytes]:
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=prefix)
        keys = [entry["Key"] for page in pages for entry in page.get("Contents", [])]
        return {key: self.s3.get_object(Bucket=self.bucket, Key=key)["Body"].read() for key in keys}

    def _write(self, requests: list[Any]) -> None:
        for start in range(0, len(requests), 25):
            self.dynamodb.batch_write_item(RequestItems={self.table: requests[start : start + 25]})
        self.settle()

    def empty_table(self) -> None:
        keys = [{"pk": item["pk"], "sk": item["sk"]} for item in self.table_items()]
        self._write([{"DeleteRequest": {"Key": key}} for key in keys])

    def replace_table(self, items: list[Any] | None = None) -> None:
        """Deletes the table and makes another of the same name, which holds `items`."""
        old = self.dynamodb.describe_table(TableName=self.table)["Table"]
        self.dynamodb.delete_table(TableName=self.table)
        self.dynamodb.create_table(
            TableName=self.table,
            BillingMode="PAY_PER_REQUEST",
            AttributeDefinitions=old["AttributeDefinitions"],
            KeySchema=old["KeySchema"],
        )
        self._write([{"PutRequest": {"Item": item}} for item in items or []])

    def take_message(self, queue: str) -> str:
        """Removes one message from a queue, and returns its body."""
        url = self.queue_url(queue)
        [message] = wait_until(
            lambda: self.sqs.receive_message(QueueUrl=url).get("Messages"), f"a message in {queue}"
        )
        self.sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
        return str(message["Body"])

    def put_message(self, queue: str, body: str) -> None:
        self.sqs.send_message(QueueUrl=self.queue_url(queue), MessageBody=body)

    def wait_for_empty_intake(self) -> None:
        def is_empty() -> bool:
            found = self.sqs.get_queue_attributes(
                QueueUrl=self.queue_url("Intake"), AttributeNames=["All"]
            )["Attributes"]
            return all(n == "0" for key, n in found.items() if key.startswith("ApproximateNumber"))

        wait_until(is_empty, "the intake queue to empty", timeout=60)
