"""hookweir.db is rebuilt from the log, and a copy of the data folder is a backup."""

import json
import random
import shutil

import pytest

from harness.history import History
from harness.traffic import add_route, health, numbers, send, statuses, wait_for_all


def delete(database, _old):
    for file in database.parent.glob("hookweir.db*"):
        file.unlink()


def overwrite(database, _old):
    database.write_bytes(random.Random(1).randbytes(100_000))


def damage_the_middle(database, _old):
    whole = database.read_bytes()
    database.write_bytes(whole[:8192] + b"\xff" * (len(whole) - 8192))


def turn_back(database, old):
    database.write_bytes(old)


@pytest.mark.parametrize("end", ["stop", "kill"])
@pytest.mark.parametrize("harm", [delete, overwrite, damage_the_middle, turn_back])
def test_everything_comes_back_and_nothing_is_sent_again(own_local, receiver, name, harm, end):
    database = own_local.data / "hookweir.db"
    own_local.stop()
    old = database.read_bytes()
    own_local.start()
    history = History(own_local, receiver, name)
    # A kill leaves SQLite's write-ahead log beside whatever takes the database's place.
    getattr(own_local, end)()
    harm(database, old)
    own_local.start()

    history.check_it_is_back()
    assert health(own_local)["healthy"]


def test_a_pending_retry_goes_out_by_itself_after_a_rebuild(own_local, judge, name):
    judge.decide = lambda _: 403
    url = add_route(own_local, name, judge.url(), {"retry": {"attempts": 50, "delays": ["1s"]}})
    event = send(own_local, url, {"n": 0})
    own_local.wait_for(event, "retrying")
    own_local.kill()
    delete(own_local.data / "hookweir.db", None)
    judge.decide = lambda _: 200
    own_local.start()

    [delivery] = own_local.wait_for(event, "delivered")["deliveries"]
    assert delivery["attempts"][0]["status"] == 403
    assert len({request.headers["webhook-id"] for request in judge.requests()}) == 1


def test_search_works_again_after_a_rebuild(own_local, receiver, name):
    url = add_route(own_local, name, receiver.url())
    wanted, _ = (send(own_local, url, {"who": who}) for who in ("ann@example.com", "bob"))
    own_local.stop()
    delete(own_local.data / "hookweir.db", None)
    own_local.start()
    assert [event["id"] for event in own_local.items("/events?q=ann@example.com")] == [wanted]


def test_the_key_and_the_logs_copied_in_order_from_a_running_server_are_a_backup(
    own_local, receiver, name, tmp_path
):
    url = add_route(own_local, name, receiver.url())
    (tmp_path / "log").mkdir()
    shutil.copy(own_local.data / "key", tmp_path)
    ids = []
    for series in ("state", "events", "config"):
        ids.append(send(own_local, url, {"n": len(ids)}))
        own_local.wait_for(ids[-1], "delivered")
        for file in (own_local.data / "log").glob(f"{series}-*.log"):
            shutil.copy(file, tmp_path / "log")
    own_local.kill()
    shutil.rmtree(own_local.data)
    shutil.copytree(tmp_path, own_local.data)
    own_local.start()

    # The second event's outcome is later than the copy of the journal, and the third is in no copy.
    wait_for_all(own_local, name, ids[:2], "delivered")
    assert set(statuses(own_local, name)) == set(ids[:2])
    assert numbers(receiver.requests()) == [0, 1, 2, 1]


@pytest.mark.parametrize(("lost", "remedy"), [("key", "HOOKWEIR_KEY"), ("log/events-*", "backup")])
def test_the_server_does_not_start_without_its_key_or_its_events(
    own_local, receiver, name, lost, remedy
):
    own_local.wait_for(send(own_local, add_route(own_local, name, receiver.url()), {}), "delivered")
    own_local.stop()
    [file] = own_local.data.glob(lost)
    file.unlink()
    with pytest.raises(RuntimeError, match=remedy):
        own_local.start()


def test_status_shows_the_backlog_and_resurrect_finds_nothing_to_do(own_local, receiver, name):
    history = History(own_local, receiver, name)
    status = json.loads(own_local.cli("status", "--json").stdout)
    assert (status["healthy"], status["backlog"], status["dead_letters"]) == (True, 3, 0)
    assert status["backlog_since"] == own_local.event(history.ids["retrying"])["received_at"]

    for flags in (["--dry-run"], []):
        report = json.loads(own_local.cli("resurrect", "--json", *flags).stdout)
        assert (report["missing"], report["stuck"], report["complete"]) == (0, 0, True)
    history.check_it_is_back()
