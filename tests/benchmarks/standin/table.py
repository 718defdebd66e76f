"""The calls to DynamoDB that the functions make, and the few forms of expression in them."""

import operator
import re
from collections import defaultdict
from typing import Any

Json = dict[str, Any]
COMPARISONS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, "<>": operator.ne}


def plain(attribute: Json) -> Any:
    return int(attribute["N"]) if "N" in attribute else attribute["S"]


def holds(condition: str, item: Json, values: Json) -> bool:
    def clause_holds(clause: str) -> bool:
        if absent := re.fullmatch(r"attribute_not_exists\(#?(\w+)\)", clause):
            return absent[1] not in item
        name, sign, value = clause.lstrip("#").split()
        return name in item and COMPARISONS[sign](plain(item[name]), plain(values[value]))

    return any(map(clause_holds, condition.split(" OR ")))


class Table:
    def __init__(self) -> None:
        self.partitions: dict[str, dict[str, Json]] = defaultdict(dict)

    def item(self, key: Json) -> Json:
        return self.partitions[key["pk"]["S"]].get(key["sk"]["S"], {})

    def answer(self, action: str, call: Json) -> Json:
        match action:
            case "GetItem":
                return {"Item": item} if (item := self.item(call["Key"])) else {}
            case "BatchGetItem":
                ((name, wanted),) = call["RequestItems"].items()
                return {"Responses": {name: list(filter(None, map(self.item, wanted["Keys"])))}}
            case "Query":
                return self.query(call)
            case "UpdateItem" | "DeleteItem":
                return self.change(call)
        raise NotImplementedError(action)

    def change(self, call: Json) -> Json:
        key, values = call["Key"], call.get("ExpressionAttributeValues", {})
        item, partition = self.item(key), self.partitions[key["pk"]["S"]]
        if "ConditionExpression" in call and not holds(call["ConditionExpression"], item, values):
            return {"__type": "ConditionalCheckFailedException", "Item": item}
        if not (update := call.get("UpdateExpression")):
            partition.pop(key["sk"]["S"], None)
            return {}
        item = partition[key["sk"]["S"]] = {**item, **key}
        for name, value in re.findall(r"(\w+) = (:\w+)", update):
            item[name] = values[value]
        for name in re.findall(r"#(\w+)", update.partition("REMOVE")[2]):
            item.pop(name, None)
        for name, value in re.findall(r"ADD (\w+) (:\w+)", update):
            item[name] = {"N": str(plain(item.get(name, {"N": 0})) + plain(values[value]))}
        return {"Attributes": item} if "ReturnValues" in call else {}

    def query(self, call: Json) -> Json:
        values = {name: value["S"] for name, value in call["ExpressionAttributeValues"].items()}
        partition, forward = self.partitions[values[":pk"]], call["ScanIndexForward"]
        keys = sorted(partition, reverse=not forward)
        if ":low" in values:
            keys = [key for key in keys if values[":low"] <= key <= values[":high"]]
        if start := call.get("ExclusiveStartKey", {}).get("sk", {}).get("S"):
            keys = [key for key in keys if (key > start if forward else key < start)]
        items = [partition[key] for key in keys[: call["Limit"]]]
        page: Json = {"Count": len(items), "Items": [] if call["Select"] == "COUNT" else items}
        if len(keys) > len(items):
            page["LastEvaluatedKey"] = {name: items[-1][name] for name in ("pk", "sk")}
        return page
