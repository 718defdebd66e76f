"""Turns the calls that the functions made into the units that AWS bills."""

import base64
import json
import re
from collections import Counter
from math import ceil
from typing import Any

from .proxy import Call, Services

Item = dict[str, dict[str, str]]

WRITE_UNIT_BYTES = 1024
READ_UNIT_BYTES = 4096
SQS_REQUEST_BYTES = 65536


def item_bytes(item: Item) -> int:
    """By DynamoDB's rules, for the three types that the table holds."""
    total = 0
    for name, typed in item.items():
        [(kind, value)] = typed.items()
        if kind == "N":
            size = 1 + ceil(len(value.strip("-0")) / 2)
        else:
            size = len(base64.b64decode(value) if kind == "B" else value.encode())
        total += len(name) + size
    return total


def _units(size: int, unit: int) -> int:
    return max(1, ceil(size / unit))


class Meter:
    def __init__(self, services: Services) -> None:
        self._services = services
        # An update is billed on the whole item, which its request does not show.
        self.items: dict[tuple[str, str], Item] = {}

    def take(self) -> Counter[str]:
        """The units used since the last call."""
        used = Counter[str]()
        for call in self._services.calls():
            used += self._bill(call)
        self._services.forget()
        return used

    def _bill(self, call: Call) -> Counter[str]:
        match call.service, call.operation:
            case "s3", "PUT":
                return Counter(s3_puts=1)
            case "s3", "GET":
                return Counter(s3_lists=1) if "list-type=2" in call.target else Counter(s3_gets=1)
            case "s3", "POST" if "?delete" in call.target:
                return Counter()
            case "sqs", _:
                entries = json.loads(call.body).get("Entries", [])
                size = sum(len(entry.get("MessageBody", "")) for entry in entries)
                return Counter(sqs_requests=_units(size, SQS_REQUEST_BYTES))
            case "dynamodb", "UpdateItem" | "DeleteItem":
                return Counter(write_units=self._write(call))
            case "dynamodb", "GetItem" | "BatchGetItem" | "Query":
                return Counter(read_units=_read_units(json.loads(call.body), call))
            case "secretsmanager", _:
                return Counter(secret_reads=1)
        raise AssertionError(f"no price is known for {call}")

    def _write(self, call: Call) -> int:
        request = json.loads(call.body)
        key = (request["Key"]["pk"]["S"], request["Key"]["sk"]["S"])
        before = self.items.get(key, {})
        after = {} if call.operation == "DeleteItem" else _updated(before, request)
        if call.status == 200:
            self.items[key] = after
        # A failed condition is billed too.
        return _units(max(item_bytes(before), item_bytes(after)), WRITE_UNIT_BYTES)


def _updated(before: Item, request: Any) -> Item:
    expression = request["UpdateExpression"]
    values = request.get("ExpressionAttributeValues", {})
    removed = re.findall(r"#(\w+)", expression.partition("REMOVE ")[2])
    assigned = re.findall(r"(\w+) (?:= )?(:\w+)", expression)
    kept = {name: value for name, value in before.items() if name not in removed}
    return kept | dict(request["Key"]) | {name: values[value] for name, value in assigned}


def _read_units(request: Any, call: Call) -> int:
    """Every read is consistent. A query is rounded up once, and a batch item by item."""
    answer = json.loads(call.answer)
    if call.operation == "BatchGetItem":
        [asked] = request["RequestItems"].values()
        found = [item for items in answer["Responses"].values() for item in items]
        absent = len(asked["Keys"]) - len(found)
        return absent + sum(_units(item_bytes(item), READ_UNIT_BYTES) for item in found)
    found = answer.get("Items", [answer.get("Item", {})])
    return _units(sum(map(item_bytes, found)), READ_UNIT_BYTES)
