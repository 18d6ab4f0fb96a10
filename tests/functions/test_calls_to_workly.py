"""What the handler asks of Workly, for which a scripted endpoint stands in."""

import json
import os

import httpx
import pytest

import workly
from tests.functions.test_handler import body_of, signed
from tests.harness import SIGNING_SECRET
from tests.sdk.conftest import answer, no_certificates, refusal  # noqa: F401
from workly.sdk.functions import remote

NOW = "2030-01-01T00:00:00Z"
NOTHING_SAVED = answer({"checkpoints": [], "signals": []})
DOWN = refusal(503, "unavailable")


def saved(value):
    return answer({"name": "any", "value": value, "created_at": NOW})


@pytest.fixture
def deliver(endpoint, exit_stack):
    """Deliver a call of the function, and give the reply and the stand-in."""

    def deliver(function, *replies, **options):
        server = endpoint(*replies)
        client = exit_stack.enter_context(workly.Workly(server.origin, max_retries=0))
        app = workly.App(name="shop", client=client, secret=SIGNING_SECRET)
        app.task(name="greet", **options)(function)
        body, web = body_of(input={}), httpx.Client(transport=httpx.WSGITransport(app.wsgi))
        return web.post("http://app/", content=body, headers=signed(body)), server

    return deliver


def calls(requests):
    return [f"{each.method} {each.target.removeprefix('/v1/tasks/task_1/')}" for each in requests]


def two_steps(ctx: workly.Context):
    return [ctx.step("a", lambda: "ours"), ctx.step("b", lambda: "ours")]


def test_checkpoints_are_read_once_and_the_first_write_wins(deliver):
    reply, server = deliver(two_steps, NOTHING_SAVED, saved("an earlier attempt's"), saved("ours"))
    assert reply.json() == ["an earlier attempt's", "ours"]
    assert calls(server.requests) == ["GET checkpoints", "PUT checkpoints/a", "PUT checkpoints/b"]
    assert json.loads(server.requests[1].body) == {"attempt": 3, "value": "ours"}


@pytest.mark.parametrize(
    ("refused", "status", "retry"),
    [(refusal(409, "stale_attempt"), 409, None), (DOWN, 500, None), (refusal(413), 500, "never")],
)
def test_a_step_that_is_not_saved_ends_the_attempt(deliver, refused, status, retry):
    reply, server = deliver(two_steps, NOTHING_SAVED, refused)
    assert (reply.status_code, reply.headers.get("Workly-Retry"), server.count()) == (status, retry, 2)


def test_progress_that_cannot_be_saved_does_not_fail_the_work(deliver):
    def working(ctx: workly.Context):
        ctx.progress(0.5)
        return "done"

    assert deliver(working, DOWN)[0].json() == "done"


def test_a_detached_function_waits_out_an_outage_and_its_own_202(deliver, monkeypatch):
    monkeypatch.setattr(remote, "OUTAGE_POLL_SECONDS", 0)
    script = [
        DOWN,
        NOTHING_SAVED,
        saved(1),
        DOWN,
        saved(2),
        refusal(413),
        DOWN,
        refusal(409, "stale_attempt"),
    ]
    reply, server = deliver(two_steps, *script, detached=True)
    assert (reply.status_code, reply.headers["Workly-Lease"]) == (202, "30")
    requests = server.wait(len(script))
    steps = ["PUT checkpoints/a", *2 * ["PUT checkpoints/b"]]
    assert calls(requests) == [*2 * ["GET checkpoints"], *steps, *3 * ["POST complete"]]
    assert json.loads(requests[-1].body) == {"attempt": 3, "result": [1, 2]}


def test_the_client_is_made_at_first_use_and_anew_after_a_fork(monkeypatch):
    app = workly.App()
    monkeypatch.setenv("WORKLY_URL", "http://127.0.0.1:1/set-later")
    first = app.client
    assert (first.url, app.client) == ("http://127.0.0.1:1/set-later", first)
    with monkeypatch.context() as forked:
        forked.setattr(os, "getpid", lambda: 0)
        assert app.client is not first


def test_a_client_that_was_given_shares_no_connection_with_a_forked_worker(endpoint, exit_stack, monkeypatch):
    server = endpoint(NOTHING_SAVED)
    given = exit_stack.enter_context(workly.Workly(server.origin, "the-key", timeout=7))
    app = workly.App(client=given)
    assert app.client is given
    with monkeypatch.context() as forked:
        forked.setattr(os, "getpid", lambda: 0)
        http = exit_stack.enter_context(app.client._transport.http)
        app.client.tasks.checkpoints("task_1")
    assert http is not given._transport.http and http.timeout.read == 7
    assert server.requests[0].headers["authorization"] == "Bearer the-key"
