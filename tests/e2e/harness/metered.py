"""A stack on which nothing runs unless the test asks, so that every call can be accounted for."""

from pathlib import Path

from .aws import Aws
from .meter import Meter
from .wait import wait_until


class MeteredAws(Aws):
    def __init__(self, folder: Path) -> None:
        # Caches stay warm, and no event grows old enough to be billed as a late one.
        super().__init__(folder, ConfigCacheMilliseconds="600000", SettleMilliseconds="600000")
        functions, events = self.client("lambda"), self.client("events")
        for mapping in functions.list_event_source_mappings()["EventSourceMappings"]:
            functions.update_event_source_mapping(UUID=mapping["UUID"], Enabled=False)
        for rule in events.list_rules()["Rules"]:
            events.disable_rule(Name=rule["Name"])
        self.configure("resurrect", HOOKWEIR_SETTLE_MS="0")
        self.meter = Meter(self.services)

    def settle(self) -> None:
        pass

    def configure(self, function: str, **variables: str) -> None:
        functions, name = self.client("lambda"), self.function_name(function)
        before = functions.get_function_configuration(FunctionName=name)["Environment"]["Variables"]
        functions.update_function_configuration(
            FunctionName=name, Environment={"Variables": before | variables}
        )

    def take_messages(self, count: int) -> list[str]:
        """Takes the place of Lambda's poller on the intake queue."""
        queue, bodies = self.queue_url("Intake"), list[str]()

        def receive() -> bool:
            answer = self.sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10)
            for message in answer.get("Messages", []):
                self.sqs.delete_message(QueueUrl=queue, ReceiptHandle=message["ReceiptHandle"])
                bodies.append(message["Body"])
            return len(bodies) >= count

        wait_until(receive, f"{count} queued messages")
        return bodies

    def consume(self, bodies: list[str]) -> None:
        records = [{"messageId": str(n), "body": body} for n, body in enumerate(bodies)]
        assert self.invoke("consumer", {"Records": records}) == {"batchItemFailures": []}
