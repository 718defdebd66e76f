"""Templates: their language, their escaping and their bounds."""

import hashlib
import json
from urllib.parse import parse_qs, unquote, urlsplit
from xml.etree import ElementTree

import pytest

from harness.offline import FORM, NOWHERE, delivery, failure, problems, route, sent

DATA = """{"name":"Ada Lovelace","p":1.10,"total":"199.00","cents":123456,"n":null,"yes":true,
"at":1700000000,"long":0.1234567890123456789012,"first-name":"Ada","a.b":"dot",
"items":[{"sku":"A","p":2.50},{"sku":"B","p":3}]}"""
AWKWARD = "q\" \\ \r\nX-New: 1 <a>&amp; 's' {{name}} {% if %} é😀 /../?a=b#c%20+"


def text(template: str, body: object = DATA, *flags: str) -> str:
    return sent({"template": template, "content_type": "text/plain"}, body, *flags)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{name}} {{ p }} {{yes}} [{{n}}{{missing.deep}}]", "Ada Lovelace 1.10 true []"),
        ('{{first-name}} {{ ["a.b"] }} {{items.1.sku}} {{items.*.p}}', "Ada dot B [2.50,3]"),
        ("{% if cents > 100 %}big{% else %}small{% endif %}", "big"),
        ("{% if long < 1 %}small{% endif %}", "small"),
        ("{% for i in items %}{{loop.index}}:{{i.sku}}={{i.p}} {% endfor %}", "1:A=2.50 2:B=3 "),
        ("{% for i in n %}x{% else %}none{% endfor %}", "none"),
        ("{% set who = name | upper %}{{who}}", "ADA LOVELACE"),
        ("{% raw %}{{name}}{% endraw %}{# note #}", "{{name}}"),
        ("a {{- first-name -}} b", "aAdab"),
        ("{{ cents - 6 }} {{ total | float * 2 }}", "123450 398.0"),
        ('{{ items | map(attribute="sku") | join(", ") }} {{ items | length }}', "A, B 2"),
        ('{{ n | default("-") }}{{ missing | default("-") }}{{ 0 | default("-") }}', "--0"),
        ('{{ items.*.sku | join(", ") }} {{ n | length }} {{ n is none }}', "A, B 0 true"),
        ("{{ p | default(0) }} {{ p | tojson }}", "1.10 1.10"),
        ('[{{ n | upper }}{{ n | trim }}{{ n ~ "" }}{{ n | date }}{{ n | money }}]', "[]"),
        ("{{ at | date }}", "2023-11-14T22:13:20+00:00"),
        ('{{ (at * 1000) | date("%d %b %H:%M", "Asia/Tokyo") }}', "15 Nov 07:13"),
        ('{{ "2024-01-02T23:00:00-05:00" | date("%F") }}', "2024-01-03"),
        ('{{ total | money("eur") }} {{ -1234.565 | money }}', "199.00 EUR -1,234.57"),
        ('{{ cents | money("usd", minor=true) }}', "1,234.56 USD"),
        ('{{ cents | money("jpy", minor=true) }}', "123,456 JPY"),
        ('{{ cents | money("kwd", minor=true) }}', "123.456 KWD"),
        ("{{ name | truncate(5) }} {{ name | truncate(12) }}", "Ada … Ada Lovelace"),
        ("{{ name | sha256 }}", hashlib.sha256(b"Ada Lovelace").hexdigest()),
        ("{{ name | base64 }} {{ name | urlencode }}", "QWRhIExvdmVsYWNl Ada%20Lovelace"),
    ],
)
def test_a_template_renders(template: str, expected: str) -> None:
    assert text(template) == expected


def test_a_header_is_read_by_its_name() -> None:
    template = "{{_request.headers.x-shop}} {{ _request.headers.x-shop | upper }}"
    assert text(template, {}, "--header", "X-Shop: north") == "north NORTH"


@pytest.mark.parametrize("x", [AWKWARD, "\x00\x01v1\x01\u2028", 5, None, True, ["a"], {"k": '"'}])
@pytest.mark.parametrize("spelling", ["{{x}}", "{{ x if true else 0 }}"])
def test_json_is_valid_for_any_value_inside_or_outside_quotes(x: object, spelling: str) -> None:
    template = '{"bare": X, "quoted": "Hi \\"X\\""}'.replace("X", spelling)
    compact = "" if x is None else json.dumps(x, separators=(",", ":"))
    as_text = x if isinstance(x, str) else compact
    result = json.loads(sent({"template": template}, {"x": x, "name": "second rendering"}))
    assert result == {"bare": x, "quoted": f'Hi "{as_text}"'}


def test_a_static_value_stays_text() -> None:
    result = sent({"base": "none", "static": {"a": "Hi {{x}}"}}, {"x": AWKWARD})
    assert json.loads(result) == {"a": f"Hi {AWKWARD}"}


def test_a_form_is_escaped_once() -> None:
    transform = {"template": "a={{x}}&b={{ x | urlencode }}\n", "content_type": FORM}
    assert parse_qs(sent(transform, {"x": AWKWARD})) == {"a": [AWKWARD], "b": [AWKWARD]}


def test_xml_is_well_formed() -> None:
    transform = {"template": "<a b=\"{{x}}\" c='{{x}}'>{{x}}</a>", "content_type": "text/xml"}
    found = delivery(route({"transform": transform}), {"x": "\x00<b>\"&'"})
    element = ElementTree.fromstring(found["body"])
    assert {element.text, *element.attrib.values()} == {"<b>\"&'"}
    assert found["request"]["headers"]["content-type"] == "text/xml"


def test_a_value_cannot_add_a_header_a_segment_or_a_parameter() -> None:
    config = route({}, url=NOWHERE + "/{{x}}/end?q={{x}}", headers={"X-Name": "{{x}}"})
    request = delivery(config, {"x": AWKWARD})["request"]
    url = urlsplit(request["url"])
    assert [unquote(part) for part in url.path.split("/")] == ["", "hook", AWKWARD, "end"]
    assert (parse_qs(url.query), url.fragment) == ({"q": [AWKWARD]}, "")
    assert request["headers"]["x-name"] == AWKWARD.replace("\r\n", "  ")


@pytest.mark.parametrize(("x", "reason"), [("..", "`..`"), ("a" * 9000, "8 KB")], ids=range(2))
def test_a_value_that_would_misdirect_or_swell_the_url_fails(x: str, reason: str) -> None:
    assert reason in failure(route({}, url=NOWHERE + "/{{x}}/end"), {"x": x})


@pytest.mark.parametrize(
    "url", ["{{x}}", "http://{{x}}/", "http://127.0.0.1{{x}}", "http://127.0.0.1:{{x}}/a"]
)
def test_a_template_cannot_choose_the_host(url: str) -> None:
    assert "connections.c.url" in problems(route({}, url=url))


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "work"),
        ('{{ "a" * 10000000000 }}', "work"),
        ('{% set a = "aaaaaaaa" %}' + "{% set a = a ~ a %}" * 40, "work"),
        ('{{ ("a" * 100000) | replace("a", "a" * 100000) }}', "work"),
        ('"{% for a in range(9000) %}{{ "a" * 1000 }}{% endfor %}"', "8 MB"),
        ("{{ 1 / 0 }}", "line 1"),
        ("\n{{ name | date }}", "line 2"),
        ("Hello {{name}}", "content_type"),
    ],
    ids=range(8),
)
def test_a_template_that_cannot_finish_fails_with_the_reason(template: str, reason: str) -> None:
    assert reason in failure(route({"transform": {"template": template}}), DATA)


@pytest.mark.parametrize(
    ("template", "advice"),
    [
        ("{{ name | uper }}", "did you mean `upper`"),
        ("{{ name | safe }}", "escaped for where they land"),
        ('{% include "other" %}', "not available"),
        ("{% if name %}", "syntax error"),
        ("{{_request.header.a}}", "did you mean `headers`"),
        ("{{name", "syntax error"),
    ],
)
def test_a_faulty_template_is_refused_before_any_event(template: str, advice: str) -> None:
    assert advice in problems(route({"transform": {"template": template}}))
