import asyncio
import email
import email.policy
import json

import pytest
import trustme
from aiosmtpd.smtp import SMTP, AuthResult

from tests.delivery.peers import SILENCE, response, tunnel_to
from workly.delivery import mail, notices
from workly.delivery.headers import as_dict
from workly.delivery.mail import Mailer
from workly.delivery.notices import post_slack, post_webhook
from workly.delivery.signing import Signer
from workly.domain.errors import AlertFailed
from workly.wire.admin import NewChannel, shown_target

SIGNER = Signer("secret")
SENDER = "Workly Alerts <alerts@example.com>"
PASSWORD, USERINFO = "p@ss/w#rd", "ann:p%40ss%2Fw%23rd"


async def failure_of(sending):
    with pytest.raises(AlertFailed) as caught:
        await sending
    return str(caught.value)


async def test_slack_gets_text_that_mentions_nobody(client, serve):
    peer = await serve()
    await post_slack(client, f"{peer.url}/services/T/B/key", "HTTP 500 <!channel> & 'å'")
    [request] = peer.requests
    assert request.line == "POST /services/T/B/key HTTP/1.1"
    assert request.headers["Content-Type"] == "application/json"
    assert json.loads(request.body) == {"text": "HTTP 500 &lt;!channel&gt; &amp; 'å'", "unfurl_links": False}


@pytest.mark.parametrize(
    ("status", "cause"),
    [
        ("204 No Content", "HTTP 204"),
        ("302 Found", "HTTP 302 Found (redirects are not followed)"),
        ("404 Not Found", "HTTP 404 Not Found"),
    ],
)
async def test_slack_must_answer_200(client, serve, status, cause):
    peer = await serve(response(status))
    assert (
        await failure_of(post_slack(client, f"{peer.url}/key", "x"))
        == f"Slack did not take the alert: {cause}"
    )


@pytest.mark.parametrize("host", ["hooks.slack.com", "hooks.slack-gov.com"])
async def test_either_slack_is_taken_masked_and_reached(make_client, serve, certified, host):
    slack = await serve(
        response(body=b"ok"), response("410 Gone", body=b"channel_is_archived"), tls=certified(host)
    )
    client = make_client(HTTPS_PROXY=(await serve(tunnel_to(slack))).url)
    url = NewChannel(type="slack", target=f"https://{host}/services/T1/B2/secret1234").target
    assert shown_target("slack", url) == f"https://{host}/services/…1234"
    await post_slack(client, url, "5 tasks failed")
    assert (slack.requests[0].headers["Host"], json.loads(slack.requests[0].body)["text"]) == (
        host,
        "5 tasks failed",
    )
    assert (await failure_of(post_slack(client, url, "x"))).endswith("HTTP 410 Gone (channel_is_archived)")


def test_a_host_that_only_begins_like_slack_s_is_refused():
    with pytest.raises(ValueError, match="a Slack webhook begins with"):
        NewChannel(type="slack", target="https://hooks.slack-gov.com.shop.test/services/x")


async def test_a_webhook_is_signed_like_a_delivery(client, serve):
    peer = await serve(response("204 No Content"))
    await post_webhook(client, SIGNER, peer.url, "5 tasks failed")
    [request] = peer.requests
    assert json.loads(request.body) == {"text": "5 tasks failed", "unfurl_links": False}
    signed = as_dict(SIGNER.lines(int(request.headers["Workly-Timestamp"]), request.body))
    assert signed.items() <= request.headers.items()


async def test_a_webhook_is_guarded_like_a_delivery(make_client, serve):
    peer = await serve()
    message = await failure_of(post_webhook(make_client(deny="127.0.0.1"), SIGNER, f"{peer.url}/key", "x"))
    assert message == f"The webhook did not take the alert: destination blocked ({peer.endpoint})"


class Mailbox:
    """The handler of an SMTP server."""

    def __init__(self):
        self.messages = []
        self.logins = []

    def authenticate(self, server, session, envelope, mechanism, given):
        self.logins.append(given.login)
        return AuthResult(success=given.password == PASSWORD.encode(), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        message.envelope = envelope
        message.encrypted = server.transport.get_extra_info("ssl_object") is not None
        self.messages.append(message)
        return "250 OK"


@pytest.fixture
async def smtp():
    """Starts SMTP servers, with TLS from the start (`implicit`), on request (`starttls`) or not at all."""
    servers = []

    async def start(implicit=None, starttls=None, host="127.0.0.1"):
        mailbox = Mailbox()
        options = {"tls_context": starttls, "authenticator": mailbox.authenticate, "auth_require_tls": False}
        loop = asyncio.get_running_loop()
        servers.append(
            await loop.create_server(
                lambda: SMTP(mailbox, hostname="mail.test", **options), host, 0, ssl=implicit
            )
        )
        mailbox.endpoint = f"{host}:{servers[-1].sockets[0].getsockname()[1]}"
        return mailbox

    yield start
    for server in servers:
        server.close()


async def test_an_email(smtp):
    mailbox, text = await smtp(), f"Queue för 🙂\n.\n{'long ' * 400}\n"
    await Mailer(f"smtp://{mailbox.endpoint}", SENDER).send(
        "ops@example.com", "Queue emails: 5 tasks failed", text
    )
    [message] = mailbox.messages
    assert (message.envelope.mail_from, message.envelope.rcpt_tos) == (
        "alerts@example.com",
        ["ops@example.com"],
    )
    assert (message["From"], message["To"]) == (SENDER, "ops@example.com")
    assert (message["Subject"], message["Auto-Submitted"]) == (
        "Queue emails: 5 tasks failed",
        "auto-generated",
    )
    assert message["Date"].datetime and message["Message-ID"].endswith("@example.com>")
    assert message.get_content_type() == "text/plain"
    assert message.get_content().splitlines() == text.splitlines()


@pytest.mark.parametrize(
    ("sender", "name"),
    [
        (" alerts@example.com\n", ""),
        ("Acme Inc. <alerts@example.com>", "Acme Inc."),
        ('"Jobs, Acme" <alerts@example.com>', "Jobs, Acme"),
        ("Kö <alerts@example.com>", "Kö"),
    ],
)
async def test_senders(smtp, sender, name):
    mailbox = await smtp()
    await Mailer(f"smtp://{mailbox.endpoint}", sender).send("ops@example.com", "s", "t")
    [address] = mailbox.messages[0]["From"].addresses
    assert (address.display_name, address.addr_spec) == (name, "alerts@example.com")


@pytest.mark.parametrize("subject", ["å\r\nBcc: x@example.com", "=?utf-8?q?a=0D=0ABcc:_x@example.com?="])
async def test_a_subject_stays_one_header(smtp, subject):
    mailbox = await smtp()
    await Mailer(f"smtp://{mailbox.endpoint}", SENDER).send("ops@example.com", subject, "text")
    [message] = mailbox.messages
    assert "Bcc" not in message
    assert message["Subject"].isprintable()


@pytest.mark.parametrize(("scheme", "tls"), [("smtps", "implicit"), ("smtp", "starttls")])
@pytest.mark.parametrize(
    ("host", "is_trusted", "option"),
    [
        pytest.param("127.0.0.2", True, "", id="another host with a good certificate"),
        pytest.param("127.0.0.2", False, "?verify=false", id="another host that is not to be verified"),
        pytest.param("localhost", False, "", id="a self-signed relay on this machine"),
    ],
)
@pytest.mark.filterwarnings("ignore:Session.login_data")
async def test_logging_in_over_tls(smtp, certified, scheme, tls, host, is_trusted, option):
    context = certified(host) if is_trusted else certified("relay.test", issuer=trustme.CA())
    mailbox = await smtp(**{tls: context}, host=host.replace("localhost", "127.0.0.1"))
    port = mailbox.endpoint.rpartition(":")[2]
    await Mailer(f"{scheme}://{USERINFO}@{host}:{port}/{option}", SENDER).send("ops@example.com", "s", "t")
    assert (mailbox.logins, mailbox.messages[0].encrypted) == ([b"ann"], True)


@pytest.mark.filterwarnings("ignore:Session.login_data")
async def test_logging_in_on_this_machine_needs_no_tls(smtp):
    mailbox = await smtp()
    await Mailer(f"smtp://{USERINFO}@{mailbox.endpoint}/", SENDER).send("ops@example.com", "s", "t")
    assert (mailbox.logins, mailbox.messages[0].encrypted) == ([b"ann"], False)


async def test_a_password_goes_to_no_other_host_in_the_clear(smtp):
    mailbox = await smtp(host="127.0.0.2")
    mailer = Mailer(f"smtp://{USERINFO}@{mailbox.endpoint}", SENDER)
    assert "STARTTLS" in await failure_of(mailer.send("ops@example.com", "s", "t"))
    assert mailbox.logins == []


@pytest.mark.parametrize(("scheme", "tls"), [("smtps", "implicit"), ("smtp", "starttls")])
async def test_another_host_s_certificate_is_checked(smtp, certified, caplog, scheme, tls):
    caplog.set_level("CRITICAL", "mail.log")  # The server complains of the failed handshake.
    mailbox = await smtp(**{tls: certified("127.0.0.2", issuer=trustme.CA())}, host="127.0.0.2")
    mailer = Mailer(f"{scheme}://{USERINFO}@{mailbox.endpoint}", SENDER)
    assert "TLS certificate refused" in await failure_of(mailer.send("ops@example.com", "s", "t"))
    assert mailbox.logins == []


@pytest.mark.parametrize(
    ("userinfo", "to", "cause"),
    [
        ("ann:wrong@", "ops@example.com", "the user or password was refused (535)"),
        ("", "nobody@example.com", "550 No such user"),
        ("", "a@example.com\r\nBcc: b@example.com", "the recipient must be an email address"),
        ("", "a@", "the recipient must be an email address"),
        ("", "", "the recipient must be an email address"),
    ],
)
async def test_a_refused_email(smtp, userinfo, to, cause):
    mailbox = await smtp()
    message = await failure_of(Mailer(f"smtp://{userinfo}{mailbox.endpoint}", SENDER).send(to, "s", "t"))
    assert message.startswith(f"Email through {mailbox.endpoint} failed: {cause}")
    assert mailbox.messages == []


async def test_a_mail_server_that_is_down(refusing_endpoint):
    message = await failure_of(
        Mailer(f"smtp://{refusing_endpoint}", SENDER).send("ops@example.com", "s", "t")
    )
    assert message == f"Email through {refusing_endpoint} failed: connection refused"


async def test_an_email_that_was_accepted_has_not_failed_if_its_quit_is_not_answered(smtp, monkeypatch):
    async def never_answer(self, *args):
        await asyncio.Event().wait()

    monkeypatch.setattr(Mailbox, "handle_QUIT", never_answer, raising=False)
    monkeypatch.setattr(mail, "_QUIT_SECONDS", 3)
    monkeypatch.setattr(mail, "TIMEOUT_SECONDS", 2.5)
    mailbox = await smtp()
    await Mailer(f"smtp://{mailbox.endpoint}", SENDER).send("ops@example.com", "s", "t")
    assert len(mailbox.messages) == 1


async def test_no_channel_is_waited_on_for_ever(client, serve, monkeypatch):
    for module in (mail, notices):
        monkeypatch.setattr(module, "TIMEOUT_SECONDS", 1)
    peer = await serve(SILENCE)
    messages = await asyncio.gather(
        failure_of(Mailer(f"smtp://{peer.endpoint}", SENDER).send("ops@example.com", "s", "t")),
        failure_of(post_slack(client, peer.url, "t")),
        failure_of(post_webhook(client, SIGNER, peer.url, "t")),
    )
    assert [message.endswith(" within 1s") for message in messages] == [True] * 3


@pytest.mark.parametrize(
    "url",
    [
        "",
        "mail.test:25",
        "http://mail.test:25",
        "smtp://",
        "smtp://mail.test:x",
        "smtp://mail.test?verify=no",
        "smtp://ann:secret#1@mail.test",
    ],
)
def test_a_bad_smtp_url(url):
    with pytest.raises(ValueError, match=r"^the SMTP URL must look like") as caught:
        Mailer(url, SENDER)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    "sender", ["", "alerts", "alerts@", "Workly <>", "a@[", "a@example.com, b@example.com"]
)
def test_a_bad_sender(sender):
    with pytest.raises(ValueError, match=r"^the sender must be an email address"):
        Mailer("smtp://mail.test", sender)
