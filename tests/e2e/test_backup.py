"""scripts/backup.py, and `serve` on what it makes."""

import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from harness.local import Local
from harness.tools import ROOT
from harness.traffic import act, add_route, health, send, wait_for_all
from harness.wait import wait_until

SENDERS = 3
BACKUPS = 3


def back_up(data, backup):
    command = [sys.executable, ROOT / "scripts" / "backup.py", data, backup]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def restore(server, backup):
    server.kill()
    shutil.rmtree(server.data)
    shutil.copytree(backup, server.data)
    server.start()


def test_a_backup_taken_under_load_delivers_all_that_was_acknowledged_before_it(
    own_local, receiver, name, tmp_path
):
    url = add_route(own_local, name, receiver.url())
    # So that every delivery is still owed when the backups are restored.
    act(own_local, f"/connections/{name}/pause")
    acknowledged, owed, stop = [], {}, threading.Event()

    def keep_sending():
        while not stop.is_set():
            acknowledged.append(send(own_local, url, {"padding": "x" * 2000}))

    with ThreadPoolExecutor(SENDERS) as pool:
        senders = [pool.submit(keep_sending) for _ in range(SENDERS)]
        try:
            for n in range(BACKUPS):
                enough = len(acknowledged) + 20
                wait_until(lambda enough=enough: len(acknowledged) >= enough, "more events")
                add_route(own_local, f"{name}-{n}", receiver.url())
                owed[n] = list(acknowledged)
                done = back_up(own_local.data, tmp_path / str(n))
                assert (done.returncode, done.stderr) == (0, "")
        finally:
            stop.set()
    for sender in senders:
        sender.result()

    for n, ids in owed.items():
        restore(own_local, tmp_path / str(n))
        assert own_local.route_url(name) == url
        assert own_local.api("GET", f"/routes/{name}-{n}").status == 200
        wait_for_all(own_local, name, ids, "held")
        assert health(own_local)["healthy"]
    act(own_local, f"/connections/{name}/resume")
    wait_for_all(own_local, name, ids, "delivered")

    arrived = [request.headers["hookweir-event-id"] for request in receiver.requests()]
    assert set(ids) <= set(arrived)
    assert len(arrived) == len(set(arrived))
    assert "damaged" not in own_local.log.read_text()
    assert [path for path in tmp_path.glob("[0-9]/**/*") if path.stat().st_mode & 0o077] == []


def test_a_last_event_that_ends_in_zeros_survives_and_a_key_kept_elsewhere_is_pointed_out(
    receiver, name, tmp_path
):
    with closing(Local(tmp_path, env={"HOOKWEIR_KEY": "kept in a vault"})) as server:
        event = send(server, add_route(server, name, receiver.url()), b"\1" + bytes(100))
        server.wait_for(event, "delivered")
        server.stop()
        done = back_up(server.data, tmp_path / "backup")
        assert done.returncode == 0
        assert "HOOKWEIR_KEY" in done.stderr

        restore(server, tmp_path / "backup")

        assert server.api("GET", f"/events/{event}/body").body == b"\1" + bytes(100)
        assert server.event(event)["status"] == "delivered"
        assert len(receiver.requests()) == 1


def test_it_neither_overwrites_a_folder_nor_copies_a_wrong_one(local, tmp_path):
    taken, wrong = back_up(local.data, tmp_path), back_up(tmp_path, tmp_path / "backup")

    assert (taken.returncode, wrong.returncode) == (1, 1)
    assert "exists" in taken.stderr
    assert "No backup was made" in wrong.stderr
    assert list(tmp_path.iterdir()) == []
