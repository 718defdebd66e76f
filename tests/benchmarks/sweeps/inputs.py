"""An event's whole life, with bodies and routes that nothing was tuned for."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rig import job
from rig.process import Scratch, megabytes
from rig.server import fetch
from rig.sink import Sink

from .bench import Bench, Readings

JSON, FORM = "application/json", "application/x-www-form-urlencoded"


@dataclass
class Input:
    # As it is at size 10.
    name: str
    content_type: str
    body: bytes
    branches: list[dict[str, Any]]
    grows: bool = True


def inputs(size: int) -> Iterator[Input]:
    most, depth = 400_000 * size, 12 * size
    redacting = {
        "when": [{"path": "**.absent", "op": "not_exists"}],
        "transform": {"static": {"seen": "{{_event.id}}"}, "redact": {"**.sku": "mask"}},
        "to": ["c0"],
    }

    def filled(name: str, kind: str, head: str, item: str, tail: str, total: int = most) -> Input:
        count = (total - len(head + tail)) // len(item.replace("#", "000000"))
        items = "".join(item.replace("#", f"{n:06}") for n in range(count))
        return Input(name, kind, (head + items + tail).encode(), [redacting])

    yield Input("4 MB list", JSON, job.payload(most), [redacting])
    yield filled("4 MB of keys", JSON, "{", '"key-#":"value #",', '"sku":1}')
    yield filled("4 MB string", JSON, '{"sku":1,"text":"', 'w# \\u00e9\\n\\"', '"}')
    nest = '{"a":' * depth + '{"sku":"#"}' + "}" * depth
    # As many bytes at both sizes, so that only the depth differs.
    deep = filled("1 MB, all 120 deep", JSON, '{"items":[', nest + ",", "0]}", 1_000_000)
    yield replace(deep, grows=False)
    level = '{"sku":"' + "x" * 100 + '","a":'
    yield Input("120 deep", JSON, (level * depth + "0" + "}" * depth).encode(), [redacting])
    yield filled("4 MB form", FORM, "", "field-#=value+#&", "sku=1")
    yield filled("4 MB form, one name", FORM, "", "sku=value+#&", "end=1")
    part = '--b\r\nContent-Disposition: form-data; name="f#"\r\n\r\nvalue #\r\n'
    yield filled("4 MB multipart", "multipart/form-data; boundary=b", "", part, "--b--\r\n")
    item = '<item id="#"><sku>S#</sku><name>Salt &amp; pepper</name></item>'
    yield filled("4 MB XML", "application/xml", "<order>", item, "</order>")
    yield filled("4 MB XML of names", "application/xml", "<order>", "<e#>v</e#>", "</order>")
    yield filled("4 MB XML of attributes", "application/xml", "<order", ' a#="v"', "/>")
    template = '[{% for item in data["items"] %}{"sku": "{{item.sku}}"},{% endfor %}0]'
    templated = {"transform": {"template": template}, "to": ["c0"]}
    yield Input("4 MB through a template", JSON, job.payload(most), [templated])

    def branch(n: int, op: str, value: str) -> dict[str, Any]:
        return {
            "when": [{"path": "data.items.*.sku", "op": op, "value": value}],
            "transform": {**job.TRANSFORM, "static": {"branch": n}},
            "to": ["c0"],
        }

    body = job.payload(30 << 10)
    misses = [branch(n, "regex", f"^GIFT-{n}-[0-9]+$") for n in range(1, 20 * size)]
    yield Input("200 branches, one matches", JSON, body, [*misses, branch(0, "contains", "SKU")])
    matches = [branch(n, "contains", "SKU") for n in range(20 * size)]
    yield Input("200 branches, all match", JSON, body, matches)
    everywhere = {**redacting, "to": [f"c{n}" for n in range(5 * size)]}
    yield Input("50 destinations", JSON, body, [everywhere])


def life(bench: Bench, config: dict[str, Any], given: Input, fan_out: int) -> None:
    scratch, server, headers = bench.scratch, bench.server, {"content-type": given.content_type}
    path, delivered, grows = server.paths()["wide"], bench.deliveries(fan_out), given.grows
    with bench.timing("Accept and deliver", grows=grows):
        status, receipt = fetch(server.port, "POST", path, given.body, headers)
        if status != 200:
            sys.exit(f"{given.name} was answered {status}: {receipt!r}")
        delivered()
    # Indexing words for search follows within half a second.
    with bench.timing("Save and index, in the background", grows=grows):
        bench.settle(0.6)
    event = json.loads(receipt)["id"]
    bench.api("GET /events/{id}", event, grows=grows)
    bench.api("GET /events/{id}/body", event, grows=grows, query={"delivery": "0"})
    bench.api("GET /events", grows=grows, query={"q": "**.sku=absent"})
    bench.api("GET /routes/{name}/samples", "wide", grows=grows)
    trial = {"options": {"route": "wide", "event": event}}
    bench.api("POST /preview", body=trial, grows=grows)
    marked = json.loads(json.dumps(config).replace('"mask"', '"remove"').replace("total", "sum"))
    bench.api("POST /backtest", body={"config": marked, "options": {}}, grows=grows)
    bench.cli("events show", event, grows=grows)
    files = scratch.write("config.yaml", json.dumps(config)), scratch.write("body", given.body)
    header = f"content-type: {given.content_type}"
    bench.cli("test", "--route", "wide", "-H", header, "--config", *files, grows=grows)
    bench.api("POST /erasures", body={"ids": [event]}, grows=grows)


def sweep(binary: Path, size: int, readings: Readings) -> None:
    for given in inputs(size):
        with Scratch() as scratch:
            sink = Sink(scratch)
            config = {
                "connections": {f"c{n}": {"url": f"{sink.url}/{n}"} for n in range(5 * size)},
                "routes": {"wide": {"branches": given.branches}},
            }
            bench = Bench(scratch, sink, binary, config, readings)
            bench.label = f": {given.name}"
            matching = [b for b in given.branches if "regex" not in json.dumps(b)]
            life(bench, config, given, sum(len(branch["to"]) for branch in matching))
            readings.megabytes[given.name] = megabytes(bench.server.pid)
