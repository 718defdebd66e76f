"""/metrics, CloudWatch's embedded metrics, and the logs."""

import json
import re
import time
from contextlib import closing

from harness.account import Account
from harness.inbound_route import Route, event_id
from harness.local import Local
from harness.signatures import SECRET
from harness.tools import ROOT
from harness.traffic import act
from harness.wait import wait_until

SIGNED = {"X-Webhook-Secret": SECRET}
PRIVATE = "ann@example.com"


def scrape(deployment, token=None):
    headers = {"Authorization": f"Bearer {token or deployment.token}"}
    return deployment.fetch("GET", "/metrics", headers=headers)


def samples(deployment):
    answer = scrape(deployment)
    assert answer.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    text, family = answer.body.decode(), r"# HELP (\w+) .+\n# TYPE \1 (?:counter|gauge)\n\1 (\S+)\n"
    assert re.fullmatch(f"(?:{family})+", text), text
    return {name.removeprefix("hookweir_"): float(n) for name, n in re.findall(family, text)}


def wait_for_samples(deployment, **wanted):
    seen = {}

    def probe():
        seen.update(samples(deployment))
        return wanted.items() <= seen.items()

    wait_until(probe, lambda: f"{wanted}; saw {seen}")
    return seen


def json_lines(log):
    return [json.loads(line) for line in log.splitlines() if line.startswith("{")]


def test_the_counters_follow_what_happens_and_the_manual_lists_them(own_local, receiver, name):
    route = Route(own_local, receiver, name).apply({"secrets": [SECRET]})
    receiver.script(route.path, 200, 400)
    route.outcome(route.post({}, SIGNED))
    route.outcome(route.post({}, SIGNED), "failed")
    assert route.post({}).status == 401

    seen = wait_for_samples(
        own_local,
        events_accepted_total=2,
        requests_refused_total=1,
        requests_unavailable_total=0,
        deliveries_delivered_total=1,
        deliveries_failed_total=1,
        attempts_failed_total=3,
        backlog=0,
    )
    page = (ROOT / "docs" / "monitoring.md").read_text()
    assert [metric for metric in seen if f"`hookweir_{metric}`" not in page] == []


def test_the_gauges_show_an_open_breaker_and_what_it_holds(own_local, receiver, name):
    retry = {"attempts": 50, "delays": ["10ms"]}
    route = Route(own_local, receiver, name).apply(connection={"retry": retry})
    receiver.script(route.path, 500)
    answer = route.post({})

    wait_for_samples(own_local, open_breakers=1, backlog=1)
    wait_until(lambda: samples(own_local)["oldest_held_seconds"] > 0, "the hold to have an age")
    receiver.script(route.path, 200)
    act(own_local, f"/connections/{name}/resume")
    route.outcome(answer)
    wait_for_samples(own_local, open_breakers=0, backlog=0, oldest_held_seconds=0)


def test_metrics_are_for_the_deployments_own_account(local):
    reader = local.api("POST", "/tokens", {"name": "prometheus", "access": "read_only"}).json()
    assert scrape(local, reader["token"]).status == 200
    assert scrape(local, Account(local).token).status == 403
    assert local.fetch("GET", "/metrics").status == 401


def fail_one_event(deployment, receiver, name):
    """Returns its id, and what no log may hold."""
    connection = {"url": receiver.url(f"/{name}?key=in-the-url"), "retry": {"attempts": 1}}
    route = Route(deployment, receiver, name).apply({"secrets": [SECRET]}, connection=connection)
    receiver.script(route.path, 400)
    answer = route.post({"email": PRIVATE}, SIGNED)
    route.outcome(answer, "failed")
    return event_id(answer), (PRIVATE, SECRET, route.url[-64:], "in-the-url", deployment.token)


def test_serve_logs_an_events_steps_as_json_and_nothing_private(receiver, name, tmp_path):
    with closing(Local(tmp_path, "--log-format", "json", "--log-events")) as server:
        event, private = fail_one_event(server, receiver, name)
        server.stop()

    log = server.log.read_text()
    steps = {(x["message"], x.get("status")) for x in json_lines(log) if x.get("event") == event}
    assert {("accepted", None), ("an attempt failed", None), ("recorded", "failed")} <= steps
    assert [text for text in private if text in log] == []


def test_the_functions_log_the_event_id_and_report_a_failed_delivery(aws, receiver, name):
    since = time.time() - 1
    event, private = fail_one_event(aws, receiver, name)

    def logs():
        # The emulator may file a function's last lines under its next invocation.
        aws.invoke("consumer", {"Records": []})
        log = "\n".join(aws.function_log(function, since) for function in ("ingest", "consumer"))
        steps = {x["message"] for x in json_lines(log) if x.get("event") == event}
        return {"accepted", "recorded"} <= steps and "FailedDeliveries" in log and log

    log = wait_until(logs, "the event's lines")
    metric = [line for line in json_lines(log) if "FailedDeliveries" in line][-1]
    [directive] = metric["_aws"]["CloudWatchMetrics"]
    assert (directive["Namespace"], directive["Dimensions"]) == ("Hookweir", [["Stack"]])
    assert (metric["Stack"], metric["FailedDeliveries"] > 0) == ("hookweir", True)
    assert [text for text in private if text in log] == []
