"""Presets against signatures made here from the providers' documents, and `hookweir send`."""

import base64
import json
import secrets
import time
from contextlib import closing

import pytest

from harness import signatures
from harness.inbound_route import Route, apply_routes, error_of
from harness.receiver import Receiver
from harness.signatures import FORM, JSON, SECRET, mac_base64, mac_hex

OTHER = "whsec_" + base64.b64encode(b"somebody-else's-secret!!").decode()
BODY = json.dumps(
    {
        "type": "a.type",
        "event": "an.event",
        "topic": "a.topic",
        "event_type": "an.event_type",
        "action": "an_action",
        "object_kind": "a_kind",
        "message": {"text": "hi"},
        "meta": {"event_name": "a_name"},
        "data": {"events": [{"eventType": "an.eventType"}]},
        "events": [{"eventCategory": "INVOICE", "eventType": "CREATE"}],
    }
).encode()


def zendesk(body, secret):
    at = signatures.rfc3339()
    return {
        "X-Zendesk-Webhook-Signature": mac_base64(at.encode() + body, secret),
        "X-Zendesk-Webhook-Signature-Timestamp": at,
    }


def standard(body, secret):
    message, at = secrets.token_hex(8), str(int(time.time()))
    signature = mac_base64(f"{message}.{at}.".encode() + body, base64.b64decode(secret[6:]))
    return {"webhook-id": message, "webhook-timestamp": at, "webhook-signature": f"v1,{signature}"}


def header(name, sign, prefix="", **others):
    extra = {key.replace("_", "-"): value for key, value in others.items()}
    return lambda body, secret: {name: prefix + sign(body, secret), **extra}


def token(_, secret):
    return secret


def sha1_hex(body, secret):
    return mac_hex(body, secret, "sha1")


# The forms that no SDK's test vectors cover: preset, signer, `_event.type` of BODY.
UNVECTORED = [
    ("bearer", header("Authorization", token, "Bearer "), "a.type"),
    ("bitbucket", header("X-Hub-Signature", mac_hex, "sha256=", X_Event_Key="a:key"), "a:key"),
    ("docusign", header("X-Docusign-Signature-1", mac_base64), "an.event"),
    ("docusign", header("X-Docusign-Signature-2", mac_base64), "an.event"),
    ("dropbox", header("X-Dropbox-Signature", mac_hex), None),
    ("gitlab", header("X-Gitlab-Token", token), "a_kind"),
    ("gitlab", standard, "a_kind"),
    ("intercom", header("X-Hub-Signature", sha1_hex, "sha1="), "a.topic"),
    ("lemon_squeezy", header("X-Signature", mac_hex), "a_name"),
    ("okta", header("Authorization", token), "an.eventType"),
    ("pagerduty", header("X-PagerDuty-Signature", mac_hex, f"v1={'0' * 64},v1="), None),
    (
        "sentry",
        header("Sentry-Hook-Signature", mac_hex, Sentry_Hook_Resource="issue"),
        "issue.an_action",
    ),
    ("shopify", header("Shopify-Hmac-Sha256", mac_base64, Shopify_Topic="a/b"), "a/b"),
    ("telegram", header("X-Telegram-Bot-Api-Secret-Token", token), "message"),
    ("twitch", signatures.twitch, "channel.follow"),
    ("typeform", header("Typeform-Signature", mac_base64, "sha256="), "an.event_type"),
    ("vercel", header("x-vercel-signature", sha1_hex), "a.type"),
    ("woocommerce", header("X-WC-Webhook-Signature", mac_base64, X_WC_Webhook_Topic="a.b"), "a.b"),
    ("xero", header("x-xero-signature", mac_base64), "INVOICE.CREATE"),
    ("zendesk", zendesk, "a.type"),
]

# Discord's pair is the first of RFC 8032. SendGrid's private key is 1, so its public key is the
# curve's generator.
P256 = "301306072a8648ce3d020106082a8648ce3d030107"
GENERATOR = (
    "6b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296"
    "4fe342e2fe1a7f9b8ee7eb4a7c0f9e162bce33576b315ececbb6406837bf51f5"
)
OWN_SECRETS = {
    "adyen": "ab" * 32,
    "basic": "user:pass:word",
    "discord": "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a",
    "sendgrid": base64.b64encode(bytes.fromhex(f"3059{P256}03420004{GENERATOR}")).decode(),
}
PRIVATE_KEYS = {
    "discord": "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60",
    "sendgrid": base64.b64encode(
        bytes.fromhex(f"3041020100{P256}042730250201010420{1:064x}")
    ).decode(),
}


@pytest.fixture(scope="module")
def routes(deployment):
    """One for each preset. Paddle's five seconds are too few for a busy machine."""
    names = [provider["name"] for provider in deployment.items("/providers")]
    sources = {
        name: {"provider": name, "secrets": [OWN_SECRETS.get(name, SECRET)]} for name in names
    }
    sources["paddle"]["window"] = "5m"
    settings = {name: {"source": source} for name, source in sources.items()}
    with closing(Receiver()) as receiver:
        yield apply_routes(deployment, receiver, f"t{secrets.token_hex(5)}", settings)


@pytest.fixture
def send(routes, tmp_path):
    def send(preset, payload):
        route, file = routes[preset], tmp_path / "body.json"
        file.write_text(json.dumps(payload))
        secret = (OWN_SECRETS | PRIVATE_KEYS).get(preset, SECRET)
        arguments = ["send", "--json", "--route", route.name, "--secret", secret, file]
        return json.loads(route.deployment.cli(*arguments).stdout)

    return send


@pytest.mark.parametrize(
    ("preset", "sign", "event_type"), UNVECTORED, ids=[case[0] for case in UNVECTORED]
)
def test_a_preset_takes_its_providers_signature_and_no_other(routes, preset, sign, event_type):
    route, body = routes[preset], BODY[:-1] + b',"nonce":"%b"}' % secrets.token_hex(8).encode()

    assert route.post(body, JSON | sign(body, OTHER)).status == 401
    event = route.outcome(route.post(body, JSON | sign(body, SECRET)))

    assert (event["verified"], event["type"]) == (True, event_type)
    assert body in [request.body for request in route.arrived()]


def test_send_signs_for_every_preset(deployment, routes, send):
    assert len(routes) >= 43 + len(["generic", "basic", "bearer"])
    payload = {
        "notificationItems": [{"NotificationRequestItem": {"pspReference": "1"}}],
        "value": [{"id": "1"}],
    }
    ids = {preset: send(preset, payload)["id"] for preset in routes}
    assert [p for p in ids if not deployment.wait_for(ids[p], "delivered")["verified"]] == []


def test_discord_gets_the_answers_that_it_asks_for(routes, send):
    assert send("discord", {"type": 1}) == {"id": None, "http_status": 200, "answer": '{"type":1}'}
    assert send("discord", {"type": 0}) == {"id": None, "http_status": 204, "answer": ""}
    event = send("discord", {"type": 1, "event": {"type": "APPLICATION_AUTHORIZED"}})
    assert (event["http_status"], bool(event["id"])) == (204, True)
    probe = {"X-Signature-Ed25519": "00" * 64, "X-Signature-Timestamp": "1"}
    assert routes["discord"].post({"type": 1}, probe).status == 401


def test_xero_gets_no_body_either_way(routes):
    sign = header("x-xero-signature", mac_base64)
    answers = [routes["xero"].post(BODY, sign(BODY, secret)) for secret in (SECRET, OTHER)]
    assert [(answer.status, answer.body) for answer in answers] == [(200, b""), (401, b"")]


def test_a_slash_command_gets_nothing_that_slack_would_show(routes):
    body = b"command=%2Fdeploy&text=now"
    answer = routes["slack"].post(body, FORM | signatures.slack(body))
    assert (answer.status, answer.body) == (200, b"")
    assert routes["slack"].outcome(answer)["type"] == "/deploy"


def test_twilio_signs_the_public_url_and_gets_twiml(deployment, receiver, name):
    source = {"provider": "twilio", "secrets": [SECRET], "public_url": "https://hooks.example.com"}
    route = Route(deployment, receiver, name).apply(source)
    body, fields = b"To=%2B15550100&Body=a+b", {"To": "+15550100", "Body": "a b"}

    answer = route.post(body, FORM | signatures.twilio(route.view()["url"], fields))

    assert route.view()["url"].startswith("https://hooks.example.com/in/")
    assert (answer.headers["Content-Type"], answer.body) == ("text/xml", b"<Response/>")
    assert route.post(body, FORM | signatures.twilio(route.url, fields)).status == 401
    assert "public_url" in route.events("rejected", 1)[0]["reason"]


def test_basic_takes_the_right_user_and_password(routes):
    def status(credentials):
        presented = base64.b64encode(credentials).decode()
        return routes["basic"].post({}, {"Authorization": f"Basic {presented}"}).status

    assert [status(each) for each in (b"user:pass:word", b"user:pass", b"")] == [200, 401, 401]


def test_adyens_platform_form_uses_a_hex_key(routes):
    keys = (bytes.fromhex(OWN_SECRETS["adyen"]), OWN_SECRETS["adyen"])
    answers = [routes["adyen"].post(BODY, {"HmacSignature": mac_base64(BODY, key)}) for key in keys]
    assert [answer.status for answer in answers] == [200, 401]


def test_each_item_from_graph_must_hold_the_secret(routes):
    good = {"clientState": SECRET}
    batches = [[good, good], [good, {"clientState": OTHER}], [good, {}], []]
    answers = [routes["microsoft_graph"].post({"value": items}) for items in batches]
    assert [answer.status for answer in answers] == [200, 401, 401, 401]


def test_an_unlisted_provider_can_be_described(deployment, receiver, name, tmp_path):
    provider = {
        "signature": {
            "header": "X-Acme-Signature",
            "prefix": "sha512=",
            "content": "{timestamp}.{body}",
            "algorithm": "hmac-sha512",
            "encoding": "base64",
            "timestamp": {"header": "X-Acme-Time", "window": "5m"},
        },
        "delivery_id": "_request.headers.x-acme-delivery",
        "event_type": "topic",
        "forward": ["X-Acme-Delivery"],
    }
    route, source = Route(deployment, receiver, name), {"provider": provider, "secrets": [SECRET]}
    route.apply(source)

    def post(age):
        at = str(int(time.time()) - age)
        signature = "sha512=" + mac_base64(f"{at}.".encode() + BODY, digest="sha512")
        headers = {"X-Acme-Signature": signature, "X-Acme-Time": at, "X-Acme-Delivery": "1"}
        return route.post(BODY, headers)

    assert error_of(post(age=400)) == (401, "invalid_signature")
    assert route.outcome(post(age=0))["type"] == "a.topic"
    route.outcome(post(age=0), "duplicate")
    assert [request.headers["X-Acme-Delivery"] for request in route.arrived()] == ["1"]

    config, file = tmp_path / "hookweir.yaml", tmp_path / "body.json"
    config.write_text(json.dumps(route.config(source)))
    file.write_bytes(BODY)
    deployment.cli("send", "--route", name, "--config", config, "--wait", file)
    assert len(route.arrived()) == 2


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("secret: [abc]", "`secrets`"),
        ("branches: []", "branches"),
        ('secrets: ["abc "]', "space"),
        ('secrets: ["v1,abc"]', "paste the secret alone"),
        ("provider: strip", "`stripe`"),
    ],
)
def test_a_slip_in_a_source_is_refused_with_its_line(local, name, line, hint):
    done = local.apply(f"routes:\n  {name}:\n    source:\n      {line}\n", check=False)
    assert done.returncode
    assert ".yaml:4" in done.stderr
    assert hint in done.stderr
