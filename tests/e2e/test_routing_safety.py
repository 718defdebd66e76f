"""What holds without being asked for: the outbound guard, secrets at rest, a clean stop."""

import base64
import json
import secrets
from contextlib import closing

import pytest

from harness.aws import FUNCTIONS, Aws
from harness.inbound_route import Route, event_id
from harness.local import Local
from harness.server import Reply
from harness.wait import wait_until


@pytest.mark.parametrize("kind", ["local", "aws"])
def test_the_outbound_guard_is_on_by_default(kind, tmp_path, receiver, name):
    if kind == "local":
        guarded, option = Local(tmp_path, allow_private=None), "--allow-private"
    else:
        guarded, option = Aws(tmp_path, AllowPrivate=""), "AllowPrivate"
    by_name = receiver.url().replace("127.0.0.1", "localhost")
    with closing(guarded):
        route = Route(guarded, receiver, name)
        for url in (receiver.url(), by_name):
            route.apply(connection={"url": url, "retry": {"attempts": 1}})
            [delivery] = route.outcome(route.post({}), "failed")["deliveries"]
            assert option in json.dumps(delivery)
    assert receiver.requests() == []


def everything_stored(deployment) -> bytes:
    if isinstance(deployment, Local):
        files = [deployment.log, *deployment.data.rglob("*")]
        return b"".join(file.read_bytes() for file in files if file.is_file())
    stored = [deployment.function_log(function).encode() for function in FUNCTIONS]
    for page in deployment.s3.get_paginator("list_objects_v2").paginate(Bucket=deployment.bucket):
        for entry in page["Contents"]:
            found = deployment.s3.get_object(Bucket=deployment.bucket, Key=entry["Key"])
            stored += [entry["Key"].encode(), found["Body"].read()]
    for page in deployment.dynamodb.get_paginator("scan").paginate(TableName=deployment.table):
        stored.append(repr(page["Items"]).encode())
    return b"".join(stored)


def spellings(text: str) -> list[bytes]:
    """The text, and what base64 makes of it at each of the three alignments."""
    raw = text.encode()
    return [raw, raw.hex().encode(), *(base64.b64encode(raw[skip:])[:-4] for skip in range(3))]


def test_no_secret_and_no_destination_url_is_stored_in_the_clear(deployment, receiver, name):
    uses = ("source", "wrong", "named", "plain", "bearer", "cookie", "query", "visible")
    value = {use: secrets.token_hex(16) for use in uses}
    receiver.script(f"/{value['named']}", Reply(hang_up=True), 200)
    route = Route(deployment, receiver, name)
    config = route.config(
        {"secrets": [{"env": "SOURCE"}]},
        branch={"to": [name, receiver.url(f"/{value['plain']}")]},
        connection={"url": {"env": "URL"}, "auth": {"bearer": value["bearer"]}},
    )
    env = {"SOURCE": value["source"], "URL": receiver.url(f"/{value['named']}")}
    deployment.apply(json.dumps(config), env=env)
    route.url = deployment.loopback(route.view()["url"])
    url, body = f"{route.url}?api_key={value['query']}", {"note": value.pop("visible")}

    for use in ("wrong", "source"):
        headers = {"X-Webhook-Secret": value[use], "Cookie": f"a={value['cookie']}"}
        answer = deployment.post(url, body, headers)
    route.outcome(answer)
    shown = json.dumps([deployment.event(event["id"]) for event in route.events(count=2)])

    stored = everything_stored(deployment) + shown.encode()
    assert stored.count(body["note"].encode()) > shown.count(body["note"])
    value["url signature"] = route.url[-64:]
    assert [use for use in value if any(form in stored for form in spellings(value[use]))] == []


def test_an_unset_variable_is_never_read_as_no_secret(deployment, receiver, name):
    config = Route(deployment, receiver, name).config({"secrets": [{"env": "SOURCE"}]})
    for env in ({}, {"SOURCE": ""}):
        done = deployment.apply(json.dumps(config), check=False, env=env)
        assert done.returncode
        assert "SOURCE" in done.stderr
    assert deployment.api("GET", f"/routes/{name}").status == 404


def test_sigterm_finishes_local_deliveries_and_repeats_none(own_local, receiver, name):
    route = Route(own_local, receiver, name).apply()
    receiver.script(route.path, Reply(delay=1))
    ids = [event_id(route.post({"n": n})) for n in range(20)]
    wait_until(route.arrived, "a delivery to be in flight")

    assert own_local.stop() == 0

    assert sorted(request.json()["n"] for request in route.arrived()) == list(range(20))
    own_local.start()
    assert all(own_local.wait_for(each, "delivered") for each in ids)
    assert len(route.arrived()) == 20
