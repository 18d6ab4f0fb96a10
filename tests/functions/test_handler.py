"""What `app.wsgi` and `app.asgi` answer, which is the wire format of docs/reference/functions.md."""

import asyncio
import json
import subprocess
import sys
import threading
import time
from uuid import UUID
from wsgiref.validate import validator

import httpx
import pytest

import workly
from tests.harness import DEADLINE, ROOT, SIGNING_SECRET
from workly.sdk.functions import handler

USER = str(UUID(int=7))


def body_of(function="greet", **changes):
    call = {"workly": 1, "app": "shop", "function": function, "input": {"user": USER}}
    return json.dumps(call | changes).encode()


def signed(body, secret=SIGNING_SECRET, at=None):
    return workly.sign(body, secret, at, task_id="task_1") | {"Workly-Attempt": "3"}


def asgi_client(app):
    return httpx.AsyncClient(transport=httpx.ASGITransport(app.asgi), base_url="http://app")


@pytest.fixture(params=["wsgi", "asgi"])
def post(request, app):
    def send(body, headers=None, method="POST"):
        options = {"content": body, "headers": signed(body) if headers is None else headers}
        if request.param == "asgi":
            return asyncio.run(asgi_client(app).request(method, "/", **options))
        with httpx.Client(transport=httpx.WSGITransport(validator(app.wsgi))) as client:
            return client.request(method, "http://app/", **options)

    return send


@pytest.fixture
def greeted(app):
    users = []

    @app.task
    def greet(user: UUID):
        users.append(user)

    return users


@pytest.mark.parametrize("is_async", [False, True])
def test_a_result_is_json_and_a_context_alone_calls_no_server(app, post, is_async):
    def plain(ctx: workly.Context, user: UUID):
        return {"to": user, "by": [ctx.task_id, ctx.attempt]}

    async def awaited(ctx: workly.Context, user: UUID):
        return plain(ctx, user)

    app.task(name="greet")(awaited if is_async else plain)
    reply = post(body_of(newer_key=True))
    assert (reply.status_code, reply.json()) == (200, {"to": USER, "by": ["task_1", 3]})
    assert (reply.headers["Content-Type"], reply.headers["Workly-Result"]) == ("application/json", "whole")


def test_a_request_that_is_not_a_signed_call_runs_nothing(post, greeted, monkeypatch):
    body = body_of()
    good = signed(body)
    assert post(body, method="GET").status_code == 405
    forgeries = {
        "unsigned": {"Workly-Task-Id": "task_1"},
        "another secret": signed(body, "guessed"),
        "another body": signed(body_of(input={"user": str(UUID(int=8))})),
        "an hour old": signed(body, at=int(time.time()) - 3600),
        "a time of its own": good | {"Workly-Timestamp": str(int(time.time()) + 60)},
        "a webhook": good | {"webhook-id": "task_1"},
    }
    assert {name: post(body, each).status_code for name, each in forgeries.items()} == dict.fromkeys(
        forgeries, 401
    )
    for headers in (workly.sign(body, SIGNING_SECRET), good | {"Workly-Attempt": "x"}):
        assert post(body, headers).status_code == 400
    for meant_for_another_url in (b"", b"\xff", b"[" * 5000, b"[]", b'{"function": "greet", "app": "shop"}'):
        assert post(meant_for_another_url).status_code == 400
    monkeypatch.setattr(handler, "MAX_BODY_BYTES", len(body))
    assert post(body + b" ").status_code == 413
    assert greeted == []
    assert post(body).status_code == 200
    assert greeted == [UUID(USER)]


async def test_a_body_in_chunks_is_limited_too(app, greeted, monkeypatch):
    async def chunks(*parts):
        for part in parts:
            yield part

    body, client = body_of(), asgi_client(app)
    monkeypatch.setattr(handler, "MAX_BODY_BYTES", len(body))
    assert (await client.post("/", content=chunks(body[:9], body[9:]), headers=signed(body))).is_success
    assert (await client.post("/", content=chunks(body, b" "), headers=signed(body))).status_code == 413


@pytest.mark.parametrize(
    ("body", "error"),
    [
        (body_of("gone"), "unknown function gone"),
        (body_of("a\r\nb é"), r"unknown function a\r\nb \xe9"),
        (body_of(["greet"]), "unknown function ['greet']"),
        (body_of(app="blog"), "unknown app blog: this is shop"),
        (body_of(workly=2), "unknown version 2 of the format"),
        (body_of(input={"user": 42}), "greet: argument user: expected a UUID"),
        (body_of(input=None), "greet: argument user: it is missing"),
        (body_of(input={"user": USER, "x": 1}), "greet: argument x: there is no such parameter"),
        (body_of(input=[USER]), "greet: input: expected an object of arguments by name"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_call_that_this_deploy_cannot_run_waits_for_the_next(post, greeted, body, error):
    reply = post(body)
    assert (reply.status_code, reply.headers["Retry-After"], greeted) == (500, "60", [])
    assert reply.headers["Workly-Error"] == error


class Declined(workly.Fail):
    pass


@pytest.mark.parametrize(
    ("error", "status", "headers"),
    [
        (json.JSONDecodeError("a\nsecret", "", 0), 500, {"workly-error": "JSONDecodeError"}),
        (StopIteration(), 500, {"workly-error": "StopIteration"}),
        (type("失敗", (Exception,), {})(), 500, {"workly-error": r"\u5931\u6557"}),
        (SystemExit(), 500, {"workly-error": "SystemExit"}),
        (asyncio.CancelledError(), 500, {"workly-error": "CancelledError"}),
        (Declined("no funds"), 500, {"workly-error": "Declined", "workly-retry": "never"}),
        (ExceptionGroup("", [Declined()]), 500, {"workly-error": "Declined", "workly-retry": "never"}),
        (BaseExceptionGroup("", [workly.Snooze(1), OSError()]), 500, {"workly-error": "BaseExceptionGroup"}),
        (workly.Snooze(0.0001), 200, {"workly-snooze": "0.000"}),
        (workly.Snooze(1e12), 200, {"workly-snooze": "31536000.000"}),
    ],
    ids=repr,
)
def test_what_a_function_raises_is_in_the_reply(app, post, caplog, error, status, headers):
    @app.task
    def greet(user):
        raise error

    reply = post(body_of())
    said = {name: value for name, value in reply.headers.items() if name.startswith("workly-")}
    assert (reply.status_code, said) == (status, headers)
    if status == 500:
        name = headers["workly-error"].encode().decode("unicode_escape")
        assert name in reply.text and "greet failed in task_1" in caplog.text


def test_a_traceback_begins_at_the_function(app, post):
    @app.task
    def greet(user):
        raise KeyError(user)

    first_frame = post(body_of()).text.partition('File "')[2].partition("\n")[0]
    assert first_frame.startswith(__file__) and first_frame.endswith("in greet")


def test_the_secret_is_read_at_first_use(monkeypatch):
    monkeypatch.delenv("WORKLY_SIGNING_SECRET", raising=False)
    app = workly.App(name="shop")
    app.task(name="greet")(lambda user: user)
    client, body = httpx.Client(transport=httpx.WSGITransport(app.wsgi)), body_of()
    assert client.post("http://app/", content=body, headers=signed(body, "")).status_code == 500
    monkeypatch.setenv("WORKLY_SIGNING_SECRET", "set later")
    assert client.post("http://app/", content=body, headers=signed(body, "set later")).json() == USER


async def test_plain_functions_block_neither_the_loop_nor_each_other(app):
    count = 50  # More than the threads of asyncio's pool, and of Starlette's.
    together = threading.Barrier(count, timeout=DEADLINE)
    app.task(name="greet")(lambda user: together.wait())
    body, client = body_of(), asgi_client(app)
    replies = await asyncio.gather(
        *(client.post("/", content=body, headers=signed(body)) for _ in range(count))
    )
    assert sorted(reply.json() for reply in replies) == list(range(count))


def test_calling_a_function_just_runs_it(app):
    @app.task
    def add(a: int, b: int) -> int:
        """Adds."""
        return a + b

    assert (add(1, b=2), add.using(lane="a")(2, 3), add.__doc__, add.name) == (3, 5, "Adds.", "add")


@pytest.mark.parametrize(
    ("declare", "said"),
    [
        (lambda app: app.task(name="greet")(print), "called greet already"),
        (lambda app: app.task(lambda: None), "'<lambda>' is not. Pass name="),
        (lambda app: app.task("greet"), "keyword arguments only"),
        (lambda app: app.task(max_attemps=1), "unexpected keyword argument 'max_attemps'"),
        (lambda app: app.task(print).using(url="x"), "unexpected keyword argument 'url'"),
        (lambda app: app.task(print).using(delay=1, delay_seconds=1), "delay or delay_seconds, not both"),
        (lambda app: app.task(labels={"function": "x"})(print), "'function' is taken"),
        (lambda app: app.task(timezone="UTC")(print), "timezone needs cron"),
        (lambda app: app.task(name="n" * 60, cron="@daily")(print), "over 64 characters"),
        (lambda app: workly.App(name="My:App"), "An app's name is"),
        (lambda app: workly.App("http://a", target="b"), "url or target, not both"),
        (lambda app: workly.App("http://a", path="/b"), "path goes with target"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_mistake_in_a_declaration_raises_at_once(app, greeted, declare, said):
    with pytest.raises((TypeError, ValueError), match=said):
        declare(app)


def test_nothing_is_imported_before_it_is_used():
    program = """
import sys, workly
assert [name for name in sys.modules if name.startswith(("workly.sdk", "httpx"))] == []
workly.Workly
assert "workly.sdk.functions" not in sys.modules
workly.App()
assert not {"django", "flask", "starlette", "pydantic", "sqlalchemy"} & sys.modules.keys()
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0
