"""E-mail: SMTP against a server on loopback, and SES on the emulator."""

import json
from contextlib import closing

import pytest

from harness.account import ONE_ATTEMPT, Account, refusal
from harness.aws import Aws
from harness.client import request
from harness.inbound_route import QUICK_RETRY
from harness.local import Local
from harness.mailbox import Certificate, Mailbox
from harness.offline import problems
from harness.sources import configure_as_admin

EMAIL = {"from": "Shop <shop@example.com>", "to": ["ops@example.com", "sales@example.com"]}
LOGIN = "shop%40example.com:hunter2%2F%23"
IDENTITY = "arn:aws:ses:us-east-1:000000000000:identity/"
HTML = {"template": "<b>{{name}}</b>", "content_type": "text/html"}


@pytest.fixture
def mailbox():
    with closing(Mailbox()) as server:
        yield server


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("certificate"))


@pytest.fixture(scope="module")
def trusting(tmp_path_factory, certificate):
    env = {"SSL_CERT_FILE": str(certificate.file)}
    with closing(Local(tmp_path_factory.mktemp("local"), env=env)) as server:
        yield server


def config(connection, branch=None, **email):
    return {
        "connections": {"mail": {"kind": "email", "email": EMAIL | email, **connection}},
        "routes": {"shop": {"branches": [{"to": ["mail"], **(branch or {})}]}},
    }


def mailing(deployment, url, branch=None, retry=None, **email):
    account = Account(deployment)
    connection = {"url": url, **({"retry": retry} if retry else ONE_ATTEMPT)}
    configure_as_admin(account, config(connection, branch, **email))
    return account


def outcome(account, body, status="delivered", headers=()):
    return account.wait_for(account.send("shop", body, headers=headers)[0], status)


def test_json_is_mailed_as_readable_text_with_a_login(deployment, mailbox):
    account = mailing(deployment, f"smtp://{LOGIN}@{mailbox.address}", subject="Für {{name}}")
    event = outcome(account, {"name": "Zoë", "order": {"id": 9007199254740993}})

    [mail] = mailbox.mails
    assert (mail.sender, mail.recipients) == ("shop@example.com", EMAIL["to"])
    assert mail.login == ("shop@example.com", "hunter2/#")
    assert (mail.message["from"], mail.message["subject"]) == (EMAIL["from"], "Für Zoë")
    assert mail.message["hookweir-event-id"] == event["id"]
    assert mail.text == 'name: "Zoë"\norder: { id: 9007199254740993 }'
    assert event["deliveries"][0]["attempts"][0]["status"] == 250


@pytest.mark.parametrize(
    ("url", "mechanism"), [("smtps://{}", "PLAIN"), ("smtp://{}?tls=required", "LOGIN")]
)
def test_tls_comes_before_the_login(trusting, local, mailbox, certificate, url, mechanism):
    mailbox.certificate, mailbox.mechanism = certificate, mechanism
    mailbox.tls_at_once = url.startswith("smtps")
    url = url.format(f"{LOGIN}@{mailbox.address}")

    assert "certificate" in outcome(mailing(local, url), {}, "failed")["reason"]
    assert "AUTH" not in mailbox.verbs

    outcome(mailing(trusting, url), {})
    [mail] = mailbox.mails
    assert (mail.is_encrypted, mail.login) == (True, ("shop@example.com", "hunter2/#"))


def test_a_server_without_starttls_gets_no_password(local, mailbox):
    account = mailing(local, f"smtp://{LOGIN}@{mailbox.address}?tls=required")
    assert "STARTTLS" in outcome(account, {}, "failed")["reason"]
    assert "AUTH" not in mailbox.verbs


def test_a_refused_login_shows_the_servers_words_and_never_the_password(local, mailbox):
    mailbox.refusals["AUTH"] = ["535 5.7.8 wrong password"] * 2
    account = mailing(local, f"smtp://{LOGIN}@{mailbox.address}")
    event = outcome(account, {}, "failed")
    tested = account.cli("connections", "test", "mail", check=False)

    assert "5.7.8 wrong password" in event["deliveries"][0]["attempts"][0]["reply"]
    assert (tested.returncode, "535" in tested.stdout) == (3, True)
    shown = [json.dumps(event), tested.stdout, local.log.read_text()]
    shown += [account.cli(*command).stdout for command in (["export"], ["connections", "list"])]
    assert not any("hunter2" in text for text in shown)

    account.cli("connections", "test", "mail")
    assert mailbox.mails[0].message["subject"].endswith("hookweir.test")


def test_a_retry_has_the_same_message_id(local, mailbox):
    mailbox.refusals = {"RCPT": ["450 greylisted"], ".": ["451 try later"]}
    event = outcome(mailing(local, f"smtp://{mailbox.address}", retry=QUICK_RETRY), {})
    [delivery] = event["deliveries"]
    assert [attempt["status"] for attempt in delivery["attempts"]] == [450, 451, 250]
    first, second = (mail.message["message-id"] for mail in mailbox.mails)
    assert first == second
    assert delivery["webhook_id"] in first


@pytest.mark.parametrize("subject", [None, "New: {{type}}"])
@pytest.mark.parametrize(
    "value", ["a\r\nBcc: x@example.com\r\n\r\nb", "=?utf-8?q?a=0D=0ABcc:_x?=", "é" * 3000]
)
def test_a_payload_cannot_break_out_of_the_subject(local, mailbox, subject, value):
    outcome(mailing(local, f"smtp://{mailbox.address}", subject=subject), {"type": value})
    [mail] = mailbox.mails
    assert (mail.recipients, mail.message["bcc"]) == (EMAIL["to"], None)
    assert mail.message["subject"].isprintable()
    assert len(mail.message["subject"]) <= 201
    assert mail.text.startswith("type: ")


def test_a_payload_cannot_end_the_message(local, mailbox):
    account = mailing(local, f"smtp://{mailbox.address}")
    text = "first\n.\nMAIL FROM:<x@example.com>\n..last"
    outcome(account, text, headers={"Content-Type": "text/plain"})
    outcome(account, "a\r.\rb", headers={"Content-Type": "text/plain"})
    assert [mail.text for mail in mailbox.mails] == [text, "a\r.\rb"]
    assert b"\r.\r" not in mailbox.mails[1].data
    assert "not text" in outcome(account, b"\xff\xd8", "failed")["reason"]


@pytest.mark.parametrize(
    ("transform", "content_type", "text"),
    [
        (HTML, "text/html", "<b>&lt;i&gt;</b>"),
        ({"template": '{"a": 1}', "content_type": "text/plain"}, "text/plain", '{"a": 1}'),
        ({"redact": {"card": "remove"}}, "text/plain", 'name: "<i>"'),
    ],
)
def test_a_transform_writes_the_mail(local, mailbox, transform, content_type, text):
    account = mailing(local, f"smtp://{mailbox.address}", {"transform": transform})
    outcome(account, {"name": "<i>", "card": "4242"})
    [mail] = mailbox.mails
    assert (mail.message.get_content_type(), mail.text) == (content_type, text)


def test_a_senders_html_is_mailed_as_text(local, mailbox):
    account = mailing(local, f"smtp://{mailbox.address}")
    outcome(account, "<a href=x>pay here</a>", headers={"Content-Type": "text/html"})
    assert mailbox.mails[0].message.get_content_type() == "text/plain"


def test_the_guard_covers_mail_servers(tmp_path, mailbox):
    with closing(Local(tmp_path, allow_private=None)) as server:
        event = outcome(mailing(server, f"smtp://{mailbox.address}"), {}, "failed")
    assert "--allow-private" in event["reason"]
    assert mailbox.verbs == []


@pytest.mark.parametrize(
    ("url", "email", "advice"),
    [
        ("smtp://shop:hunter2/x@127.0.0.1:9", {}, "percent-encoded"),
        ("http://shop:hunter2@127.0.0.1:9", {}, "like smtp://"),
        (None, {"to": []}, "1 to 50"),
        (None, {"to": "a@example.com, b@example.com"}, "not an address"),
        (None, {"to": "a@example.com\r\nBcc: b@example.com"}, "not an address"),
        (None, {"to": "{{user}}@example.com"}, "no template"),
        (None, {"from": "Shop, Berlin <a@example.com>"}, "double quotes"),
        (None, {"subject": "{{"}, "syntax error"),
    ],
)
def test_a_mistake_is_named_without_repeating_the_password(url, email, advice):
    printed = problems(config({"url": url or "smtp://shop:hunter2@127.0.0.1:9"}, **email))
    assert advice in printed
    assert "hunter2" not in printed


def test_a_mail_servers_answer_is_not_for_a_caller():
    branch = {"respond": {"pass_on": True}}
    assert "not e-mail" in problems(config({"url": "smtp://127.0.0.1:9"}, branch))


def test_ses_on_aws_needs_an_admin_and_a_grant(aws):
    granted, other = (config({"kind": "ses", "arn": IDENTITY + name}) for name in ("granted", "x"))
    account = Account(aws)
    assert refusal(account.api("PUT", "/config", {"config": granted})) == (403, "forbidden")
    assert b"DestinationArns" in account.as_admin("PUT", "/config", {"config": other}).body
    configure_as_admin(account, granted)


def test_ses_on_aws_sends_the_mail(tmp_path):
    # The emulator checks SES's rights against `*`, and not against the identity.
    with closing(Aws(tmp_path, DestinationArns="*")) as aws:
        ses = aws.client("ses")
        ses.verify_domain_identity(Domain="example.com")
        connection = {"kind": "ses", "arn": f"{IDENTITY}example.com"}
        account = Account(aws)
        configure_as_admin(account, config(connection, {"transform": HTML}, subject="For {{name}}"))
        outcome(account, {"name": "Zoë"})
        outbox = request("GET", f"{ses.meta.endpoint_url}/_ministack/ses/messages").json()

    [[mail]] = outbox["messages"].values()
    assert (mail["Source"], mail["To"]) == (EMAIL["from"], EMAIL["to"])
    assert (mail["Subject"], mail["BodyHtml"]) == ("For Zoë", "<b>Zoë</b>")
