import base64
from datetime import datetime, timedelta, timezone
from types import MappingProxyType

import pytest

import workly
from tests.harness import LONG_BACKOFF, now
from workly import Callback, RawJSON


def test_a_task_is_delivered_and_remembered(client, queue, hook):
    trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
    headers = MappingProxyType({"X-Tenant": "acme"})
    task = client.tasks.enqueue(
        queue, url=hook.url, method="PUT", payload={"name": "Zoë"}, headers=headers, traceparent=trace
    )

    done = client.tasks.wait(task.id)
    (request,) = hook.requests
    assert (done.state, done.last_status, done.payload) == ("succeeded", 200, {"name": "Zoë"})
    assert done.created_at <= done.started_at <= done.finished_at <= now()
    assert (done.body, done.lane, done.last_error) == (None, None, None)
    assert (request.method, request.body) == ("PUT", '{"name":"Zoë"}'.encode())
    assert (request.headers["X-Tenant"], request.headers["Traceparent"]) == ("acme", trace)
    (attempt,) = client.tasks.attempts(task.id)
    assert (attempt.number, attempt.outcome) == (1, "success")
    assert client.tasks.delivery(task.id).body == '{"name":"Zoë"}'
    assert [(each.id, each.task_id) for each in client.attempts.list(queue=queue)] == [(attempt.id, task.id)]


@pytest.mark.parametrize(
    ("fields", "delivered"),
    [
        ({"payload": RawJSON('{ "b": 1.10, "a": 1e400 }')}, b'{ "b": 1.10, "a": 1e400 }'),
        ({"payload": False}, b"false"),
        ({"payload": [2**70, "cut \ud83d"]}, b'[1180591620717411303424,"cut \\ud83d"]'),
        ({"body": "a=1&b=é", "content_type": "application/x-www-form-urlencoded"}, "a=1&b=é".encode()),
        ({"body": b"\x00\xff"}, b"\x00\xff"),
    ],
)
def test_the_body_arrives_exactly(client, queue, hook, fields, delivered):
    client.tasks.enqueue(queue, url=hook.url, **fields)
    assert hook.wait()[0].body == delivered


def test_every_enqueue_field_comes_back(client, paused_queue, hook):
    at = datetime(2040, 1, 31, 9, tzinfo=timezone(timedelta(hours=5, minutes=30)))
    fields = {
        "run_at": at,
        "expires_at": at + timedelta(days=1),
        "lane": "acme",
        "priority": -3,
        "debounce_key": "cart-7",
        "max_attempts": 2,
        "timeout_seconds": 1.5,
        "on_complete": Callback(url=hook.url, headers={"X-A": "1"}),
        "body_base64": base64.b64encode(b"\xff").decode(),
    }
    task = client.tasks.get(client.tasks.enqueue(paused_queue, url=hook.url, **fields).id)
    assert {name: getattr(task, name) for name in fields} == fields


def test_lists_follow_pages_and_filters(client, paused_queue, hook):
    specs = [{"url": hook.url, "lane": "a & b" if n % 2 else "c"} for n in range(7)]
    ids = [result.task.id for result in client.tasks.enqueue_many(paused_queue, specs)]

    def found(**query):
        return [task.id for task in client.tasks.list(queue=paused_queue, page_size=2, **query)]

    assert found() == ids[::-1]
    assert found(lane="a & b", order="asc") == ids[1::2]
    an_hour_on = now().astimezone(timezone(timedelta(hours=2))) + timedelta(hours=1)
    assert (found(created_after=an_hour_on), found(created_before=an_hour_on)) == ([], ids[::-1])
    first = client.tasks.list_page(queue=paused_queue, limit=5)
    last = client.tasks.list_page(queue=paused_queue, cursor=first.next_cursor)
    assert ([task.id for task in last.tasks], last.next_cursor) == ([ids[1], ids[0]], None)


def test_cancel_replay_and_erase(client, queue, hook):
    task = client.tasks.enqueue(queue, url=hook.url, delay_seconds=600)
    with pytest.raises(workly.ConflictError):
        client.tasks.delete(task.id)
    assert client.tasks.cancel(task.id).state == client.tasks.wait(task.id).state == "cancelled"
    client.tasks.retry(task.id)
    assert client.tasks.wait(task.id).state == "succeeded"

    assert client.tasks.delete(task.id) is None
    with pytest.raises(workly.NotFoundError) as caught:
        client.tasks.get(task.id)
    assert (caught.value.status, caught.value.code) == (404, "task_not_found")


def test_a_wait_that_runs_out_names_the_last_error(client, api, endpoint):
    task = api.enqueue(api.create_queue(**LONG_BACKOFF), endpoint(500).url)
    api.wait(task, state="pending", last_status=500)
    with pytest.raises(TimeoutError, match=r"still pending after 0\.05 s.*HTTP 500") as caught:
        client.tasks.wait(task["id"], timeout=0.05)
    assert isinstance(caught.value, workly.WaitTimeoutError)


def test_a_key_that_the_server_ignores_is_a_warning(client, paused_queue, hook):
    with pytest.warns(UserWarning, match="ignored unknown keys: .*delay"):
        client.tasks.enqueue_many(paused_queue, [{"url": hook.url, "delay": 60}])


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"payload": 1, "body": "x"}, ValueError, "payload or body"),
        ({"delay_seconds": 0, "run_at": now()}, ValueError, "delay_seconds or run_at"),
        ({"expires_in_seconds": 5, "expires_at": now()}, ValueError, "expires_in_seconds or expires_at"),
        ({"run_at": datetime(2040, 1, 1)}, ValueError, "run_at has no time zone"),
        ({"payload": float("nan")}, ValueError, "JSON"),
        ({"payload": {"tags": {1}}}, TypeError, "set cannot be sent"),
        ({"delay": 5}, TypeError, "unexpected keyword argument 'delay'"),
    ],
)
def test_a_bad_argument_sends_nothing(connect, hook, fields, error, message):
    with pytest.raises(error, match=message):
        connect(hook.origin).tasks.enqueue("emails", url=hook.url, **fields)
    assert hook.count() == 0


@pytest.mark.parametrize(
    "text", ['1,"url":"http://127.0.0.1/"', "", "NaN", "[" * 100_000], ids=lambda t: t[:8]
)
def test_raw_json_must_be_one_value(text):
    with pytest.raises(ValueError):
        RawJSON(text)


def test_tasks_are_found_cancelled_and_erased_by_their_labels(client, paused_queue, hook):
    labels = {"who": paused_queue, "note": "a:b & c+d"}
    task = client.tasks.enqueue(paused_queue, url=hook.url, labels=MappingProxyType(labels))
    (other,) = client.tasks.enqueue_many(paused_queue, [{"url": hook.url, "labels": {"who": paused_queue}}])

    assert task.labels == labels
    assert list(client.tasks.list(labels=labels)) == client.tasks.list_page(labels=labels).tasks == [task]
    assert list(client.tasks.list(labels=labels, last_status=200)) == []
    assert client.queues.cancel_tasks(paused_queue, labels=labels).cancelled == 1
    assert client.tasks.erase(labels=labels, dry_run=True) == workly.BulkErase(matched=1, erased=0)
    assert client.tasks.erase(labels=labels, queue=paused_queue) == workly.BulkErase(matched=1, erased=1)
    for slip in ({}, {"labels": {}}, {"labels": None, "queue": paused_queue}):
        with pytest.raises(workly.BadRequestError):
            client.tasks.erase(**slip)
    with pytest.raises(TypeError, match="who"):
        client.tasks.list_page(labels={"who": None})
    with pytest.raises(ValueError, match="colon"):
        client.tasks.list_page(labels={"note:a": "b & c+d"})
    assert list(client.tasks.list(queue=paused_queue)) == [other.task]
