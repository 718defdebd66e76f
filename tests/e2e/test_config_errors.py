"""What `hookweir check` says of a faulty config, and what it forgives."""

import json
import re
import textwrap
from typing import Any

import pytest

from harness.offline import NOWHERE, check, judge, problems, route, run
from harness.tools import ROOT

MANY_MISTAKES = """\
connections:
  crm:
    url: https://crm.example.com/hooks
    timout: 5s
    retry: { delays: [30] }
routes:
  orders:
    provider: stripe
    source: { secrets: [{ env: NOT_SET_HERE }] }
    branches:
      - when:
          - { path: total, op: ">", value: 5 }
          - { path: type, op: regex, value: "(" }
        to: [crn]
"""


def test_every_problem_is_reported_at_once_with_its_line_and_fix() -> None:
    found = re.findall(r"^hookweir\.yaml:(\d+): (.*)", problems(MANY_MISTAKES), re.MULTILINE)
    expected = {
        4: "did you mean `timeout`?",
        5: "like 500ms, 30s",
        8: "it belongs under a route's `source`",
        9: "NOT_SET_HERE is not set",
        12: "did you mean `greater_than`?",
        13: "unclosed group",
        14: "did you mean `crm`?",
    }
    assert [int(line) for line, _ in found] == list(expected)
    for line, message in found:
        assert expected[int(line)] in message
    report = json.loads(run(MANY_MISTAKES, "check", "hookweir.yaml", "--json").stdout)
    assert [problem["line"] for problem in report["problems"]] == list(expected)


@pytest.mark.parametrize(
    ("branch", "advice"),
    [
        ({"when": {"path": "a", "op": "equals"}}, "needs a `value`"),
        ({"when": {"path": "a", "op": "exists", "value": False}}, "not_exists"),
        ({"when": {"path": "a", "op": "in_list", "value": "a, b"}}, "needs a list"),
        ({"when": {"path": "a", "op": "less_than", "value": "1,000"}}, "needs a number"),
        ({"when": {"path": "$.a", "op": "exists"}}, "without `$.`"),
        ({"when": {"path": "a..b", "op": "exists"}}, "a key is empty"),
        ({"when": {"path": "_request.header.a", "op": "exists"}}, "did you mean `headers`"),
        ({"when": {"path": "_request.headers.cookie", "op": "exists"}}, "credentials"),
        ({"when": {"any": []}}, "holds no conditions"),
        ({"map": {"a": "b"}}, "belongs under `transform`"),
        ({"transform": {"map": {"a": "{{b}}"}}}, "without braces"),
        ({"transform": {"map": {"a.*": "b"}}}, "wildcard"),
        ({"transform": {"redact": {"a": "hide"}}}, "mask, remove"),
        ({"transform": {"redact": {"_request.header.a": "mask"}}}, "did you mean `headers`"),
        ({"transform": {"template": "{}", "base": "none"}}, "the whole body"),
        ({"transform": {"content_type": "text/xml"}}, "goes with `template`"),
        ({"to": []}, "sends nowhere"),
        ({"to": {"route": "elsewhere"}}, "no route is named"),
        ({"to": "ftp://127.0.0.1/"}, "https://"),
    ],
)
def test_a_faulty_branch_is_refused_with_advice(branch: Any, advice: str) -> None:
    assert advice in problems(route(branch))


@pytest.mark.parametrize(
    ("connection", "advice"),
    [
        ({"kind": "slak"}, "did you mean `slack`"),
        ({"url": None}, "needs a `url`"),
        ({"method": "TRACE"}, "choose from"),
        ({"headers": {"Host": "a"}}, "sets this header itself"),
        ({"headers": {"X-A": "a\nb"}}, "line break"),
        ({"secret": []}, "1 to 10"),
        ({"secret": None}, "1 to 10"),
        ({"sign_as": "stripe"}, "add the `secret`"),
        ({"sign_as": "discord", "secret": "a"}, "private key"),
        ({"retry": {"attempts": 0}}, "from 1 to 50"),
        ({"auth": {"bearer": "${TOKEN}"}}, "{ env: NAME }"),
        ({"timeout": "5m"}, "60s"),
        ({"auth": {"bearer": {"env": "EMPTY"}}}, "EMPTY is empty"),
        ({"auth": {"bearer": {"file": "absent"}}}, "cannot read"),
    ],
)
def test_a_faulty_connection_is_refused_with_advice(connection: Any, advice: str) -> None:
    assert advice in problems(route({}, **connection), env={"EMPTY": ""})


@pytest.mark.parametrize(
    "line",
    [
        'secret: " whsec_c2VjcmV0hunter2A"',
        "secret: v1,whsec_c2VjcmV0hunter2A",
        'secret: "hunter2',
        "secret: !hunter2",
        "secret: { hunter2 }",
        "secret: { env: whsec_hunter2+/= }",
        "secert: hunter2",
        "auth: Bearer hunter2",
        "auth: { bearer:hunter2 }",
        "auth: { basic: user:hunter2 }",
        "headers: { Authorization Bearer hunter2 }",
        'headers: ["Authorization: hunter2"]',
    ],
)
def test_a_mistake_around_a_secret_gives_its_line_and_never_the_secret(line: str) -> None:
    printed = problems(f"connections:\n  c:\n    url: {NOWHERE}/hunter2\n    {line}\n")
    assert "hookweir.yaml:4:" in printed
    assert "hunter2" not in printed


def test_references_need_not_be_at_hand_for_a_check_in_ci() -> None:
    config = route({}, url={"env": "NOT_SET_HERE"})
    assert (check(config)[0], check(config, "--no-secrets")[0]) == (1, 0)


CLEAN = textwrap.dedent(f"""\
    routes:
      r:
        branches:
          - when: {{ path: a, op: equals, value: é }}
            to: {NOWHERE}
            transform:
              content_type: text/plain
              template: |
                one {{{{a}}}}
                two
    """)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "---\n# note\n" + CLEAN.replace("branches:\n", "branches:  \n\n") + "\n\n",
        CLEAN.replace("op: equals", "op: 'Equals '"),
    ],
    ids=["clean", "windows", "comments", "case"],
)
def test_a_config_reads_the_same_however_it_was_saved(text: str) -> None:
    [only] = judge(text.encode(), {"a": "é"})["deliveries"]
    assert only["body"] == "one é\ntwo\n"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        (CLEAN.encode("cp1252"), "save it as UTF-8"),
        (CLEAN.replace("    branches", "\tbranches").encode(), "tabs"),
        (CLEAN.replace("text/plain", "{{a}}").encode(), "quote"),
        ((CLEAN + "  r: {}\n").encode(), "duplicate"),
    ],
    ids=["utf-16", "cp1252", "tabs", "braces", "duplicate"],
)
def test_a_file_that_cannot_be_read_safely_is_refused_with_the_cause(
    text: bytes, advice: str
) -> None:
    assert advice in problems(text)


def test_the_reference_names_every_key_of_the_schema() -> None:
    schema = json.loads(run("", "schema").stdout)
    reference = (ROOT / "docs" / "config.md").read_text()
    parts = ("Connection", "Route", "Source", "Branch", "Condition", "Transform", "Sample")
    keys = {key for part in parts for key in schema["definitions"][part]["properties"]}
    assert {key for key in keys if f"`{key}`" not in reference} == set()
    assert "not_ends_with" in schema["definitions"]["Op"]["enum"]
