"""`hookweir serve` killed, torn, doubled and out of disk."""

import http.client
import os
import random
import resource
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count

import pytest

from harness.local import Local
from harness.process import Process
from harness.tools import binary
from harness.traffic import add_route, health, numbers, send, statuses, wait_for_all
from harness.wait import wait_until

KILL_ROUNDS = int(os.environ.get("HOOKWEIR_TEST_KILL_ROUNDS", "5"))
SENDERS = 8


def kill_under_load(server, url, counter, acknowledged):
    enough, goal = threading.Event(), len(acknowledged) + random.randint(1, 400)

    def keep_sending():
        with suppress(OSError, http.client.HTTPException):
            while True:
                n = next(counter)
                acknowledged[n] = send(server, url, {"n": n, "pad": "x" * (n % 2000)})
                if len(acknowledged) >= goal:
                    enough.set()

    with ThreadPoolExecutor(SENDERS) as pool:
        senders = [pool.submit(keep_sending) for _ in range(SENDERS)]
        was_loaded = enough.wait(60)
        server.kill()
    for sender in senders:
        sender.result()
    assert was_loaded


def test_kill_9_under_load_loses_no_acknowledged_event(own_local, receiver, name):
    url = add_route(own_local, name, receiver.url())
    counter, acknowledged = count(), {}
    for _ in range(KILL_ROUNDS):
        kill_under_load(own_local, url, counter, acknowledged)
        own_local.start()
    wait_until(lambda: health(own_local)["backlog"] == 0, "the backlog to drain", timeout=300)
    wait_for_all(own_local, name, acknowledged.values(), "delivered")

    arrivals = Counter(numbers(receiver.requests()))
    lost = acknowledged.keys() - arrivals.keys()
    repeated = sum(times > 1 for times in arrivals.values())
    print(f"{len(acknowledged)} acknowledged, {len(lost)} lost, {repeated} repeated")
    assert not lost
    # A repeat bears the first one's id, and no event was created twice.
    marks = {(each.json()["n"], each.headers["webhook-id"]) for each in receiver.requests()}
    assert len(marks) == len(arrivals) == len(statuses(own_local, name))


def test_an_attempt_that_a_kill_cut_short_is_made_again_under_its_id(own_local, judge, name):
    killed = threading.Event()
    judge.decide = lambda _: 200 if killed.wait(60) else 500
    event = send(own_local, add_route(own_local, name, judge.url()), {"n": 0})
    judge.wait_for()
    own_local.wait_for(event, "queued")
    own_local.kill()
    killed.set()
    own_local.start()

    own_local.wait_for(event, "delivered")
    first, second = judge.requests()
    assert first.headers["webhook-id"] == second.headers["webhook-id"]


def test_a_clean_stop_repeats_nothing(own_local, receiver, name):
    url = add_route(own_local, name, receiver.url())
    ids = [send(own_local, url, {"n": n}) for n in range(100)]
    assert own_local.stop() == 0
    own_local.start()
    wait_for_all(own_local, name, ids, "delivered")
    assert sorted(numbers(receiver.requests())) == list(range(100))


@pytest.mark.parametrize("series", ["events", "state", "config"])
@pytest.mark.parametrize("tail", ["half a frame", "noise"])
def test_a_torn_tail_is_cut_and_the_log_goes_on(own_local, receiver, name, series, tail):
    url = add_route(own_local, name, receiver.url())
    first = send(own_local, url, {"n": 0})
    assert own_local.stop() == 0
    [file] = (own_local.data / "log").glob(f"{series}-*.log")
    whole = file.read_bytes()
    # The writer keeps zeros ahead of itself, and the first frame follows a 16-byte header.
    end = len(whole.rstrip(b"\0"))
    torn = whole[16:40] if tail == "half a frame" else random.Random(1).randbytes(5000)
    file.write_bytes(whole[:end] + torn)

    own_local.start()
    second = send(own_local, add_route(own_local, f"{name}-new", receiver.url()), {"n": 1})
    assert own_local.stop() == 0
    (own_local.data / "hookweir.db").unlink()
    own_local.start()
    for n, event in enumerate([first, second]):
        assert own_local.wait_for(event, "delivered")["body"] == f'{{"n": {n}}}'
    assert numbers(receiver.requests()) == [0, 1]


def test_a_second_server_is_kept_out_of_the_folder(own_local, receiver, name):
    url = add_route(own_local, name, receiver.url())
    done = own_local.cli("serve", "--data", own_local.data, "--listen", "127.0.0.1:0", check=False)
    assert done.returncode == 1
    assert "another Hookweir is using this data folder" in done.stderr
    own_local.wait_for(send(own_local, url, {"n": 0}), "delivered")


class Cramped(Local):
    """A server whose writes fail, as on a full disk, once its file size limit is lowered."""

    def start(self) -> None:
        shell = ["sh", "-c", 'trap "" XFSZ; exec "$@"', "sh"]
        command = [*shell, str(binary("hookweir")), "serve", *self._flags]
        self.process = Process(command, self._env, self.log, f"{self.url}/healthz")

    def limit_files(self, size: int) -> None:
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_a_full_disk_gives_503_and_heals_without_a_restart(tmp_path, judge, name):
    key = {"Idempotency-Key": "k"}
    with closing(Cramped(tmp_path)) as server:
        judge.decide = lambda _: 403
        url = add_route(server, name, judge.url(), {"retry": {"attempts": 50, "delays": ["1s"]}})
        retrying = send(server, url, {"n": 0})
        server.wait_for(retrying, "retrying")

        # This fills the disk for the server's own log, too.
        server.limit_files(0)
        for headers in ({}, key):
            refused = server.post(url, {"n": -1}, headers)
            assert (refused.status, refused.json()["error"]["code"]) == (503, "unavailable")
        status = health(server)
        assert (status["log_writable"], status["healthy"]) == (False, False)

        server.limit_files(resource.RLIM_INFINITY)
        judge.decide = lambda _: 200
        # The refused request did not use up its key.
        ids = [retrying, send(server, url, {"n": 1}, key), send(server, url, {"n": 2})]
        wait_for_all(server, name, ids, "delivered")
        assert health(server)["healthy"]
        assert "panicked" not in server.log.read_text()
        server.restart()
        assert statuses(server, name) == dict.fromkeys(ids, "delivered")
        assert sorted(numbers(judge.accepted)) == [0, 1, 2]
