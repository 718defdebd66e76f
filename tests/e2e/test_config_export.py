"""A config on its way into a deployment and out again."""

import json

from harness.deployment import Deployment
from harness.local import Local
from harness.receiver import Receiver
from harness.routing import outcome


def config(name: str, receiver: Receiver) -> str:
    return f"""
        connections:
          {name}:
            url: {receiver.url("/hunter2")}
            auth: {{ bearer: hunter2 }}
            headers: {{ X-Key: hunter2 }}
            secret: whsec_{"hunter2A" * 4}
            retry: {{ attempts: 2, delays: 90s }}
        routes:
          {name}:
            source: {{ secrets: [hunter2-token] }}
            branches:
              - when: {{ not: {{ path: 'a["b.c"]', op: equals, value: 9007199254740993 }} }}
                transform:
                  base: none
                  static: {{ z: 1.10, "no": "no", a: "007", nothing: null, t: "{{{{x}}}}: #é" }}
                to:
                  - {name}
                  - url: {receiver.url("/plain/hunter2")}
                    transform: {{ content_type: text/plain, template: " a\\n  {{{{x}}}}\\n\\n" }}
    """


def assert_delivers_as_written(deployment: Deployment, receiver: Receiver, name: str) -> None:
    outcome(deployment, name, {"x": 1}, headers={"X-Webhook-Secret": "hunter2-token"})
    [named], [plain] = receiver.requests("/hunter2"), receiver.requests("/plain/hunter2")
    assert named.body.decode() == '{"z":1.10,"no":"no","a":"007","nothing":null,"t":"1: #é"}'
    assert (named.headers["Authorization"], named.headers["X-Key"]) == ("Bearer hunter2", "hunter2")
    assert plain.body == b" a\n  1\n\n"


def test_an_export_holds_no_secret_and_applying_it_changes_nothing(
    own_local: Local, receiver: Receiver, name: str
) -> None:
    applied = own_local.apply(config(name, receiver)).stdout
    url, exported = own_local.route_url(name), own_local.cli("export").stdout
    assert "hunter2" not in applied + exported
    assert "9007199254740993" in exported
    for text in (exported, config(name, receiver)):
        assert "Nothing to change" in own_local.apply(text, "--prune").stdout
    assert own_local.route_url(name) == url
    assert_delivers_as_written(own_local, receiver, name)


def test_an_edited_export_keeps_the_secrets(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    deployment.apply(config(name, receiver))
    # Through text, since reading it as floats would lose digits.
    whole = json.loads(deployment.cli("export", "--json").stdout, parse_float=lambda n: f"<{n}>")
    own = {part: {name: whole[part][name]} for part in ("connections", "routes")}
    own["connections"][name]["timeout"] = "9s"
    own["routes"][name]["learning"] = False
    edited = json.dumps(own).replace('"<1.10>"', "1.10")
    assert "Changes made: 2" in deployment.apply(edited).stdout
    assert_delivers_as_written(deployment, receiver, name)

    own["connections"][name]["url"] = "http://127.0.0.1:9/"
    refused = deployment.apply(json.dumps(own), check=False)
    assert (refused.returncode, "clears its credentials" in refused.stderr) == (1, True)


def test_the_api_does_not_read_the_servers_environment_or_files(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    for reference in ({"env": "HOME"}, {"file": "serve.log"}):
        connection = {"url": receiver.url(), "auth": {"bearer": reference}}
        answer = deployment.api("PUT", "/config", {"config": {"connections": {name: connection}}})
        assert 400 <= answer.status < 500
        assert b"takes no `env` or `file`" in answer.body
