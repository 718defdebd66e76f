"""`tail` and `listen`."""

import hashlib
import hmac
import json

from harness.account import Account, ok, sends_to
from harness.server import Reply
from harness.terminal import Terminal

READY = "Ctrl-C"
SINCE = ("--since", "1h")


def test_tail_follows_the_events_that_its_filter_finds(deployment, receiver):
    team = Account(deployment)
    team.configure({"shop": sends_to(receiver.url()), "desk": {}})
    with Terminal(team, "tail", "--route", "shop", "--json", *SINCE) as terminal:
        terminal.expect(READY)
        team.send("desk", {})
        ids = team.send("shop", {"type": "first"}, {"type": "second"})
        for event_id in ids:
            terminal.expect(event_id)
        lines = [line for line in terminal.screen.splitlines() if line.startswith("{")]
    assert sorted(json.loads(line)["id"] for line in lines) == ids


def test_listen_brings_new_events_as_they_came_and_leaves_deliveries_alone(deployment, receiver):
    team = Account(deployment)
    team.configure({"shop": sends_to(receiver.url("/real"))})
    team.send("shop", "before")
    reader = {"HOOKWEIR_TOKEN": team.new_token("read_only")["token"]}
    receiver.script("/laptop", 500)
    with Terminal(team, "listen", "shop", "--to", receiver.url("/laptop"), env=reader) as terminal:
        terminal.expect(READY)
        body, headers = b"\xff\x00 bytes", {"X-Topic": "orders"}
        event_id = ok(team.post(team.route_url("shop") + "?page=2", body, headers))["id"]
        terminal.expect(f"{event_id}  -  500")

    [request] = receiver.requests("/laptop")
    assert (request.target, request.body) == ("/laptop?page=2", body)
    assert (request.headers["X-Topic"], request.headers["Authorization"]) == ("orders", None)
    team.wait_for_statuses(delivered=2)
    assert len(receiver.requests("/real")) == 2


def test_listen_keeps_the_path_below_the_routes_url(local, receiver):
    team = Account(local)
    team.configure({"shop": {}})
    ok(team.post(team.route_url("shop") + "/orders/7", {}))
    with Terminal(team, "listen", "shop", "--to", receiver.url("/laptop"), *SINCE):
        assert receiver.wait_for()[0].path == "/laptop/orders/7"


def test_listen_signs_afresh_when_it_has_the_secret(local, receiver):
    team = Account(local)
    team.configure({"repo": {"source": {"provider": "github"}}})
    team.send("repo", "{}")
    with Terminal(team, "listen", "repo", "--to", receiver.url(), "--secret", "hush", *SINCE):
        [request] = receiver.wait_for()
    expected = hmac.new(b"hush", b"{}", hashlib.sha256).hexdigest()
    assert request.headers["X-Hub-Signature-256"] == f"sha256={expected}"


def test_listen_waits_for_a_local_server_that_is_away(local, receiver):
    team = Account(local)
    team.configure({"shop": {}})
    receiver.script("/", Reply(hang_up=True))
    with Terminal(team, "listen", "shop", "--to", receiver.url()) as terminal:
        terminal.expect(READY)
        ids = team.send("shop", "0", "1", "2")
        terminal.expect("trying again")
        receiver.script("/", 200)
        terminal.expect(f"{ids[2]}  -  200")
        assert [terminal.screen.count(f"{event_id}  -  200") for event_id in ids] == [1, 1, 1]
    assert [request.body for request in receiver.requests()[-3:]] == [b"0", b"1", b"2"]


def test_listen_goes_on_from_its_place_after_the_deployment_was_away(own_local, receiver):
    team = Account(own_local)
    team.configure({"shop": {}})
    with Terminal(team, "listen", "shop", "--to", receiver.url()) as terminal:
        terminal.expect(READY)
        terminal.expect(team.send("shop", "0")[0])
        own_local.kill()
        terminal.expect("trying again")
        own_local.start()
        terminal.expect(team.send("shop", "1", "2")[1])
    assert [request.body for request in receiver.requests()] == [b"0", b"1", b"2"]
