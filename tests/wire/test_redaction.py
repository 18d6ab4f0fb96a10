import json
import random

import msgspec
import pytest

from tests.wire.builders import shown, task_source
from workly.domain.groups import Group
from workly.wire.admin import Channel, Channels, shown_target
from workly.wire.groups import show_group
from workly.wire.redaction import hide_request, hide_secrets, url_without_secrets
from workly.wire.tasks import TaskPage

SECRET_REQUEST = {"url": "https://ann:secret@shop.test/a?key=secret", "headers": {"X-Key": "secret"}}


def as_read(reply):
    hide_secrets(reply)
    return msgspec.json.encode(reply).decode()


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://shop.test:81/a@b:c", "https://shop.test:81/a@b:c"),
        ("https://ann:p@ss:word@shop.test/", "https://[hidden]@shop.test/"),
        ("https://sk_live_X:@shop.test/", "https://[hidden]@shop.test/"),
        ("HTTP://key:x@shop.test//a@b", "HTTP://[hidden]@shop.test//a@b"),
        ("https://token@shop.test:81/", "https://[hidden]@shop.test:81/"),
        ("https://shop.test?next=https://a:b@c/", "https://shop.test?[hidden]"),
        ("https://shop.test/#token", "https://shop.test/#[hidden]"),
    ],
)
def test_urls(url, expected):
    assert json.loads(as_read(shown(task_source(url=url))))["url"] == expected


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("/login?token=secret", "/login?[hidden]"),
        ("//key:@shop.test/a#secret", "//[hidden]@shop.test/a#[hidden]"),
        ("../people/ann@shop.test", "../people/ann@shop.test"),
    ],
)
def test_relative_urls(location, expected):
    assert url_without_secrets(location) == expected


def test_no_spelling_of_a_password_or_query_gets_through():
    chance = random.Random(1)

    def secret(marks):
        return "secret".join(chance.choices(["", *marks], k=3))

    for _ in range(500):
        url = f"https://{secret(':@%&=')}@shop.test{chance.choice(['', '/', '/a@b'])}?{secret(':@/?#')}"
        assert "secret" not in as_read(shown(task_source(url=url))), url


def test_a_reader_sees_payloads_but_no_secret_at_any_depth():
    source = task_source(**SECRET_REQUEST, on_complete=SECRET_REQUEST, payload={"order": 42})
    page = as_read(TaskPage(tasks=[shown(source), shown(source)]))
    assert "secret" not in page
    task = json.loads(page)["tasks"][1]
    assert task["headers"] == {"X-Key": "[hidden]", "Content-Type": "application/json"}
    assert task["payload"] == {"order": 42}
    assert shown(source).headers["X-Key"] == "secret", "the next reply is not affected"


def test_a_group_s_callback_is_hidden_too():
    text = as_read(show_group(Group("grp_1", created_at=0, on_complete=json.dumps(SECRET_REQUEST))))
    assert "shop.test" in text and "secret" not in text


@pytest.mark.parametrize(
    ("kind", "target", "expected"),
    [
        ("email", "ops@example.com", "ops@example.com"),
        ("webhook", "https://shop.test/secret", "[hidden]"),
        (
            "slack",
            "https://hooks.slack.com/services/T1/B2/secret1234",
            "https://hooks.slack.com/services/…1234",
        ),
    ],
)
def test_alert_targets(kind, target, expected):
    channel = Channel(id="ach_1", type=kind, target=shown_target(kind, target), created_at="")
    hide_secrets(Channels(channels=[channel], email_enabled=True))
    assert channel.target == expected


@pytest.mark.parametrize("body", [{"payload": "secret"}, {"body": "secret"}, {"body_base64": "/w=="}])
def test_a_producer_sees_nothing_of_another_s_request(body):
    task = shown(task_source(**SECRET_REQUEST, on_complete=SECRET_REQUEST, labels={"a": "b"}, **body))
    hide_request(task)
    reply = json.loads(msgspec.json.encode(task))
    assert (reply["url"], reply["headers"]) == ("[hidden]", {})
    assert not reply.keys() & {*body, "on_complete", "labels"}
