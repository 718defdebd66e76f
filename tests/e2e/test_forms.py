"""What a browser meets: CORS, a redirect after posting, and the hosted form."""

from html.parser import HTMLParser
from typing import Any
from urllib.parse import urlencode

import pytest

from harness import offline
from harness.callers import named
from harness.client import Response
from harness.deployment import Deployment
from harness.doors import Door
from harness.inbound_route import Route, error_of
from harness.local import Local
from harness.receiver import Receiver
from harness.signatures import FORM

SITE = "https://example.com"
BROWSER = {**FORM, "Accept": "text/html,*/*;q=0.8", "Sec-Fetch-Mode": "navigate"}
HOSTILE = "\"'></textarea><script>alert(1)</script>"
CONTACT = {
    "type": "object",
    "required": ["email"],
    "properties": {
        "name": {"type": "string", "title": "Your name"},
        "email": {"type": "string", "format": "email"},
        "seats": {"type": "integer", "minimum": 1, "default": 2},
        "price": {"type": "number"},
        "topics": {"type": "array", "items": {"enum": ["sales", "help"]}},
        "message": {"type": "string", "maxLength": 300},
        "agree": {"type": "boolean"},
    },
}


class Page(HTMLParser):
    """The tags of a page, and the attributes of its controls by their names."""

    def __init__(self, answer: Response) -> None:
        super().__init__()
        self.tags: set[str] = set()
        self.controls: dict[str, dict[str, Any]] = {}
        self.text = ""
        assert answer.headers["Content-Type"].startswith("text/html")
        self.feed(answer.body.decode())

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.add(tag)
        if tag in ("input", "select", "textarea"):
            control = dict(attrs)
            name = str(control.pop("name"))
            self.controls[name] = {"tag": tag, **control}

    def handle_data(self, data: str) -> None:
        self.text += data


@pytest.fixture
def route(local: Local, receiver: Receiver, name: str) -> Route:
    return Route(local, receiver, name)


def allowed(answer: Response) -> str | None:
    return answer.headers.get("Access-Control-Allow-Origin")


def test_a_listed_origin_may_call_and_read_every_answer(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    route = Route(deployment, receiver, name).apply({"secrets": ["a-token"]}, cors=[f"{SITE}/"])
    origin = {"Origin": SITE}
    asks = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "x-webhook-secret",
    }
    # The emulator's gateway answers every OPTIONS itself, so this one goes to the function.
    preflight = Door(deployment, "http-api").send(route.url, b"", origin | asks, "OPTIONS")
    receipt = route.post({}, origin | {"X-Webhook-Secret": "a-token"})
    status = deployment.fetch("GET", receipt.json()["status_url"], None, origin)
    answers = [preflight, receipt, status, route.post({}, origin)]

    assert [answer.status for answer in answers] == [204, 200, 200, 401]
    assert {(allowed(answer), answer.headers["Vary"]) for answer in answers} == {(SITE, "origin")}
    assert preflight.headers["Access-Control-Allow-Methods"] == "POST"
    assert preflight.headers["Access-Control-Allow-Headers"] == "x-webhook-secret"
    assert "Access-Control-Allow-Credentials" not in preflight.headers
    assert len(route.events(count=2)) == 2


def test_other_origins_are_not_allowed(route: Route) -> None:
    assert allowed(route.apply().post({}, {"Origin": SITE})) is None
    route.apply(cors=SITE)
    for origin in (f"{SITE}.example.org", f"{SITE}:8443", "http://example.com", "null"):
        assert allowed(route.post({}, {"Origin": origin})) is None
    assert allowed(route.apply(cors="*").post({}, {"Origin": "null"})) == "*"


def test_a_browser_is_redirected_once_its_form_is_stored(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    route = Route(deployment, receiver, name).apply(form={"redirect": f"{SITE}/grüße?a=1"})
    answer = route.post("name=you", BROWSER)

    assert (answer.status, answer.headers["Location"]) == (303, f"{SITE}/gr%C3%BC%C3%9Fe?a=1")
    assert deployment.wait_for(named(answer), "delivered")["body"] == "name=you"


def test_scripts_and_refused_posts_are_not_redirected(route: Route) -> None:
    route.apply(form={"redirect": SITE}, schema={"required": ["a"]})
    answers = [
        route.post({"a": 1}),
        route.post("a=1", FORM | {"Accept": "application/json"}),
        route.post("a=1", FORM | {"Sec-Fetch-Mode": "cors"}),
        route.post("b=1", BROWSER),
    ]
    assert [answer.status for answer in answers] == [200, 200, 200, 400]


def test_a_hosted_form_is_drawn_from_the_schema_and_can_be_posted(
    deployment: Deployment, receiver: Receiver, name: str
) -> None:
    route = Route(deployment, receiver, name)
    route.apply(schema=CONTACT, form={"hosted": True, "title": "Write to <us>"})
    answer = deployment.fetch("GET", route.url)
    page = Page(answer)

    assert list(page.controls) == list(CONTACT["properties"])
    assert page.controls == {
        "name": {"tag": "input", "type": "text", "value": ""},
        "email": {"tag": "input", "type": "email", "required": None, "value": ""},
        "seats": {"tag": "input", "type": "number", "min": "1", "value": "2"},
        "price": {"tag": "input", "type": "number", "step": "any", "value": ""},
        "topics": {"tag": "select", "multiple": None},
        "message": {"tag": "textarea", "rows": "6", "maxlength": "300"},
        "agree": {"tag": "input", "type": "checkbox", "value": "true"},
    }
    assert "Write to <us>" in page.text
    assert "Your name" in page.text
    assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
    assert answer.headers["Referrer-Policy"] == "no-referrer"

    body = "name=&email=a%40example.com&seats=2&price=&topics=help&message=&agree=true"
    posted = route.post(body, BROWSER)
    assert "Thank you" in Page(posted).text
    assert route.outcome(posted)["body"] == body
    assert len(route.events()) == 1


def test_a_form_with_errors_comes_back_filled_in_and_escaped(route: Route) -> None:
    route.apply(schema=CONTACT, form={"hosted": True})
    body = urlencode({"name": HOSTILE, "message": HOSTILE, "seats": 0, "agree": "true"})
    answer = route.post(body, BROWSER)
    page = Page(answer)

    assert answer.status == 400
    assert "script" not in page.tags
    assert page.controls["name"]["value"] == HOSTILE
    assert "checked" in page.controls["agree"]
    for text in (HOSTILE, "less than the minimum of 1", '"email" is a required property'):
        assert text in page.text
    assert error_of(route.post(body, FORM | {"Accept": "application/json"}))[1] == "invalid_body"


@pytest.mark.parametrize(
    ("fields", "errors"),
    [
        ("seats=3&price=-1.5&agree=on&topics=sales&topics=help", []),
        ("seats=007&price=.5", []),
        ("message=" + "123456789%0D%0A" * 30, []),
        ("seats=1.5&price=NaN&agree=maybe", ["seats", "price", "agree"]),
        ("topics=spam", ["topics.0"]),
    ],
    ids=["typed", "as-people-type", "line-breaks", "wrong-types", "wrong-choice"],
)
def test_fields_are_checked_as_the_schemas_types(fields: str, errors: list[str]) -> None:
    config, body = {"routes": {"r": {"schema": CONTACT}}}, f"email=a%40example.com&{fields}"
    verdict = offline.judge(config, body, content_type=offline.FORM)
    assert [error["path"] for error in verdict["errors"]] == errors


def test_a_multipart_form_is_checked_too(route: Route) -> None:
    def post(seats: str) -> Response:
        part = '--b\r\nContent-Disposition: form-data; name="{}"\r\n\r\n{}\r\n'
        body = part.format("email", "a@example.com") + part.format("seats", seats) + "--b--\r\n"
        return route.post(body, {"Content-Type": "multipart/form-data; boundary=b"})

    route.apply(schema=CONTACT, form={"redirect": SITE})
    assert (post("2").status, post("two").status) == (303, 400)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"cors": "example.com"}, "list origins like https://example.com"),
        ({"cors": "https://*.example.com"}, "list origins like"),
        ({"cors": f"{SITE}/page"}, "list origins like"),
        ({"form": {"redirect": "/thanks"}}, "write `redirect` like"),
        ({"form": {"redirect": "javascript:alert(1)"}}, "write `redirect` like"),
        ({"form": {"hosted": True}}, "drawn from the route's `schema`"),
        ({"form": {"hosted": True}, "schema": {}, "source": {"secrets": "a"}}, "remove `secrets`"),
    ],
)
def test_mistakes_are_named(keys: Any, message: str) -> None:
    assert message in offline.problems({"routes": {"r": keys}})
