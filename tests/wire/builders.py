"""A request's way from bytes to what is stored, and from there to a reply."""

import json

import pytest

from workly.domain.errors import Invalid
from workly.domain.tasks import Task
from workly.wire.decoding import decode
from workly.wire.tasks import NewTask, show_task

URL = "https://shop.test/hook"


def task_source(**fields):
    return json.dumps({"url": URL} | fields).encode()


def with_payload(payload, more=b""):
    return b'{"url": "%b", "payload": %b %b}' % (URL.encode(), payload, more)


def stored(source, max_body_bytes=1 << 20):
    return decode(source, NewTask, []).to_request(max_body_bytes)


def shown(source):
    return show_task(Task("task_1", queue_id=1, created_at=0, run_at=0), stored(source), "orders")


def refusal(source, shape=NewTask):
    with pytest.raises(Invalid) as caught:
        decode(source, shape, [])
    return str(caught.value)
