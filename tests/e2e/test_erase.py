"""`events erase` removes a person's data from every file, object and item, for good."""

import json
import secrets

import pytest

from harness.local import Local
from harness.server import Reply
from harness.traffic import act, add_route, numbers, send, wait_for_all


@pytest.fixture(params=["own_local", "own_aws"])
def own(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def person():
    return f"{secrets.token_hex(8)}@example.com"


def places_holding(deployment, text):
    if isinstance(deployment, Local):
        files = [deployment.log, *deployment.data.rglob("*")]
        stored = {file.name: file.read_bytes() for file in files if file.is_file()}
    else:
        stored = deployment.objects() | {"table": repr(deployment.table_items()).encode()}
    return [place for place, content in stored.items() if text.encode() in content]


def save_state(deployment):
    if not isinstance(deployment, Local):
        deployment.reconcile()


def lose_the_database(deployment):
    if isinstance(deployment, Local):
        deployment.kill()
        for file in deployment.data.glob("hookweir.db*"):
            file.unlink()
        deployment.start()
    else:
        deployment.empty_table()
        deployment.reconcile()
        deployment.wait_for_empty_intake()


def erase(deployment, *which):
    return json.loads(deployment.cli("events", "erase", *which, "--yes", "--json").stdout)["erased"]


def test_payloads_headers_and_replies_go_and_no_restore_brings_them_back(
    own, receiver, name, person
):
    echo = f"hello {person}".encode()
    receiver.script("/", Reply(403, body=echo), Reply(200, body=echo), 200)
    url = add_route(own, name, receiver.url(), {"retry": {"delays": ["100ms"]}})
    event = send(own, f"{url}?to={person}", {"n": 0, "who": person}, {"X-Who": person})
    own.wait_for(event, "delivered")
    other = send(own, url, {"n": 1, "who": f"other-{name}"})
    replay = act(own, f"/events/{event}/replay")["id"]
    wait_for_all(own, name, [other, replay], "delivered")
    save_state(own)
    assert places_holding(own, person)

    assert erase(own, "--search", person) == 2
    for is_restored in (False, True):
        if is_restored:
            lose_the_database(own)
        assert places_holding(own, person) == []
        for gone in map(own.event, (event, replay)):
            assert (gone["status"], gone.get("body")) == ("discarded", None)
        assert own.items(f"/events?q={person}") == []
        assert own.api("POST", f"/events/{event}/replay", {}).status == 409
        assert f"other-{name}" in own.event(other)["body"]
    assert len(receiver.requests()) == 4


def test_an_erased_event_is_not_delivered_and_does_not_hold_up_its_key(own, receiver, name, person):
    url = add_route(own, name, receiver.url(), order={"key": "k"})
    act(own, f"/connections/{name}/pause")
    first, second = (send(own, url, {"k": 1, "n": n, "who": [person, ""][n]}) for n in range(2))
    wait_for_all(own, name, [first, second], "held")
    assert erase(own, first) == 1
    act(own, f"/connections/{name}/resume")

    own.wait_for(second, "delivered")
    assert numbers(receiver.requests()) == [1]


def test_a_repeat_of_its_idempotency_key_does_not_bring_it_back(own, receiver, name, person):
    url, key = add_route(own, name, receiver.url()), {"Idempotency-Key": "k"}
    event = send(own, url, {"n": 0, "who": person}, key)
    own.wait_for(event, "delivered")
    erase(own, event)

    assert send(own, url, {"n": 0, "who": person}, key) == event
    if not isinstance(own, Local):
        own.wait_for_empty_intake()
    assert places_holding(own, person) == []
    assert numbers(receiver.requests()) == [0]


@pytest.mark.parametrize("queue", ["Intake", "DeadLetter"])
def test_a_copy_left_in_a_queue_is_neither_sent_nor_kept(own_aws, receiver, name, person, queue):
    url = add_route(own_aws, name, receiver.url())
    own_aws.wait_for_empty_intake()
    with own_aws.consumers_stopped():
        event = send(own_aws, url, {"who": person})
        own_aws.put_message(queue, own_aws.take_message("Intake"))
        assert erase(own_aws, event) == 1
    own_aws.cli("dead-letters", "redrive")

    own_aws.wait_for_empty_intake()
    assert places_holding(own_aws, person) == []
    assert (own_aws.event(event)["status"], receiver.requests()) == ("discarded", [])
