"""Explanations, and the samples to try rules on."""

import json
from typing import Any

import pytest

from harness.deployment import Deployment
from harness.offline import NOWHERE, check, judge, problems, route, run
from harness.receiver import Receiver
from harness.routing import outcome
from harness.wait import wait_until

ORDER = '{"type":"paid","data":{"object":{"amount_total":1.10}},"items":[{"sku":"A"}]}'
TOO_SMALL = {"path": "data.object.amount_total", "op": "greater_than", "value": 5}
MISSPELT = {"path": "data.object.amount_totl", "op": "exists"}


def test_every_condition_shows_its_path_its_value_and_its_verdict() -> None:
    when = [TOO_SMALL, {"not": {"path": "items.*.sku", "op": "equals", "value": "B"}}]
    first, group = judge(route({"when": when}), ORDER)["branches"][0]["conditions"]
    assert first == {**TOO_SMALL, "value": "5", "found": "1.10", "matched": False}
    [inner] = group["conditions"]
    assert (group["matched"], inner["matched"], inner["found"]) == (True, False, '["A"]')


@pytest.mark.parametrize(
    ("path", "nearest"),
    [
        ("data.object.amount_totl", "data.object.amount_total"),
        ("Data.object.amountTotal", "data.object.amount_total"),
        ("amount_total", "data.object.amount_total"),
        ("data.amount_total", "data.object.amount_total"),
        ("items.sku", "items.*.sku"),
        ("_request.headers.x-shopp", "_request.headers.x-shop"),
    ],
)
def test_a_missing_path_suggests_the_nearest(path: str, nearest: str) -> None:
    verdict = judge(route({"when": {"path": path, "op": "exists"}}), ORDER, "-H", "X-Shop: north")
    assert verdict["branches"][0]["conditions"][0]["suggestion"] == nearest


def test_a_branch_says_why_it_was_skipped_and_a_condition_why_it_found_nothing() -> None:
    config = route({"enabled": False}, {"fallback": True}, {"when": MISSPELT}, {})
    off, fallback, blind, _ = judge(config, '{"a":', content_type="application/json")["branches"]
    assert "switched off" in off["skipped"]
    assert "another branch matched" in fallback["skipped"]
    assert "not valid JSON" in blind["conditions"][0]["note"]


def test_the_request_is_shown_with_its_credentials_masked_unless_revealed() -> None:
    config = route(
        {"when": MISSPELT},
        {},
        url=NOWHERE + "/HIDDEN/{{type}}",
        auth={"bearer": "HIDDEN"},
        headers={"X-Key": "HIDDEN"},
    )
    masked, revealed = (
        run(config, "test", "--route", "r", *flags, "-", body=ORDER.encode()).stdout.decode()
        for flags in ([], ["--reveal"])
    )
    assert "HIDDEN" not in masked
    assert revealed.count("HIDDEN") == 3
    assert "data.object.amount_total" in masked.split("To c")[0]


def test_the_flow_log_and_the_api_explain_as_the_offline_test_does(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    shaped = {"to": receiver.url("/a"), "transform": {"base": "none", "map": {"t": "type"}}}
    rules = {"branches": [{"when": [TOO_SMALL, MISSPELT], "to": receiver.url("/b")}, shaped]}
    deployment.apply(json.dumps({"routes": {name: rules}}))
    event = outcome(deployment, name, ORDER)
    trial = {"options": {"route": name, "event": event["id"]}}
    preview = deployment.api("POST", "/preview", trial).json()
    offline = judge({"routes": {"r": rules}}, ORDER)

    assert event["branches"] == preview["branches"] == offline["branches"]
    [arrived] = receiver.requests()
    for view in (event, preview, offline):
        assert view["deliveries"][0]["body"] == arrived.body.decode()
    for header, value in event["deliveries"][0]["request"]["headers"].items():
        assert arrived.headers[header] == value
    shown = deployment.cli("events", "show", event["id"]).stdout
    assert "amount_totl" in shown
    assert "1.10" in shown


def test_a_new_route_learns_the_fields_of_its_latest_fifty_payloads(
    deployment: Deployment, name: str
) -> None:
    deployment.apply(f"routes: {{ {name}: {{}} }}")
    url = deployment.route_url(name)
    deployment.post(url, {"forgotten": True})
    ids = [
        deployment.post(url, {"n": n if n % 2 else None, "items": [{"a.b": "x"}]}).json()["id"]
        for n in range(50)
    ]

    def learned() -> Any:
        found = deployment.api("GET", f"/routes/{name}/samples").json()
        return found if {sample["id"] for sample in found["samples"]} == set(ids) else None

    fields = {field["path"]: field for field in wait_until(learned, "50 samples", 90)["fields"]}
    assert set(fields) == {"n", "items", "items.*", 'items.*["a.b"]'}
    assert (sorted(fields["n"]["types"]), fields["n"]["seen_in"]) == (["null", "number"], 50)
    assert fields['items.*["a.b"]']["examples"] == ['"x"']
    assert "50/50" in deployment.cli("routes", "samples", name).stdout

    deployment.apply(f"routes: {{ {name}: {{ learning: false }} }}")
    assert deployment.api("GET", f"/routes/{name}/samples").json()["samples"] == []


def with_sample(**sample: Any) -> dict[str, Any]:
    when = [{"path": p, "op": "exists"} for p in ("_request.headers.x-a", "_request.query.q")]
    config = route({"name": "big", "when": when, "transform": {"base": "none", "map": {"b": "a"}}})
    request = {"name": "one", "headers": {"X-A": "1"}, "query": "q=1", "body": {"a": "5"}}
    config["routes"]["r"]["samples"] = [request | sample]
    return config


@pytest.mark.parametrize("body", [{"b": "5"}, '{"b":"5"}'])
def test_check_runs_the_samples_in_the_config(body: object) -> None:
    expect = {"branches": ["big"], "deliveries": [{"destination": "c", "body": body}]}
    code, printed = check(with_sample(expect=expect))
    assert (code, "Samples passed: 1" in printed) == (0, True)


@pytest.mark.parametrize(
    ("expect", "cause"),
    [
        ({"branches": []}, "[big] matched"),
        ({"deliveries": []}, "expected 0 deliveries"),
        ({"deliveries": [{"destination": "other"}]}, "it goes to `c`"),
        ({"deliveries": [{"body": {"b": "6"}}]}, 'is sent {"b":"5"}'),
        ({"deliveries": [{"body": {"b": 5}}]}, 'is sent {"b":"5"}'),
    ],
)
def test_a_sample_that_gives_another_result_fails_the_check(expect: object, cause: str) -> None:
    printed = problems(with_sample(expect=expect))
    assert "sample `one` fails" in printed
    assert cause in printed


def test_written_samples_never_fire(deployment: Deployment, receiver: Receiver, name: str) -> None:
    rules = {"branches": [{"to": receiver.url()}], "samples": [{"body": {"sample": True}}]}
    deployment.apply(json.dumps({"routes": {name: rules}}))
    outcome(deployment, name, {"real": True})
    assert [request.json() for request in receiver.requests()] == [{"real": True}]
    assert len(deployment.items(f"/events?route={name}")) == 1
