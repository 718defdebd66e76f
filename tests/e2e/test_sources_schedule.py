"""A schedule on the real clock. tests/it has missed ticks and daylight saving."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

from harness.sources import fed_by, passing_account
from harness.wait import wait_until

KATHMANDU = timezone(timedelta(hours=5, minutes=45))


def ticks(requests):
    return [request.json()["scheduled_at"] for request in requests]


def test_each_tick_fires_once_in_its_time_zone_on_local_and_aws(own_local, aws, receiver):
    """One test, so that the two back ends share the wait for a whole minute."""
    began = datetime.now(UTC)
    hour = began.astimezone(KATHMANDU).hour
    cron = f"* {hour},{(hour + 1) % 24} * * *"
    with passing_account(own_local) as here, passing_account(aws) as there:
        for account in (here, there):
            due = {"schedule": {"cron": cron, "time_zone": "Asia/Kathmandu"}}
            url = receiver.url(f"/{account.kind}")
            account.configure(
                {"due": fed_by(due, url), "utc": fed_by({"schedule": {"cron": cron}}, url)}
            )
        minute = datetime.now(UTC).replace(second=0, microsecond=0) + timedelta(minutes=1)
        wait_until(lambda: datetime.now(UTC) >= minute, "the next minute", timeout=70)

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(aws.invoke, ["scheduler"] * 3))
        for account in (here, there):
            first = receiver.wait_for(f"/{account.kind}")[0]
            account.wait_for(first.headers["hookweir-event-id"], "delivered")
        # A server runs its scheduler as it starts.
        own_local.stop()
        own_local.start()
        aws.invoke("scheduler")

        for account in (here, there):
            # What was queued before this run has had its turn by the end of it.
            account.cli("run", "utc")
            events = [event for event in account.items("/events") if event["origin"] == "schedule"]
            assert {(event["route"], event["type"]) for event in events} == {
                ("due", "schedule.tick")
            }
            fired = ticks(each for each in receiver.requests(f"/{account.kind}") if each.json())
            assert len(fired) == len(set(fired))
            times = [datetime.fromisoformat(tick) for tick in fired]
            assert all(time > began and time.second == 0 for time in times)
