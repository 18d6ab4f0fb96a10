"""Addresses, errors and retries, against an endpoint that plays the server."""

import pickle

import httpx
import pytest

import workly
from tests.harness import Reply, closed_port_url
from tests.sdk.conftest import answer, refusal
from workly import Workly

NO_QUEUES = answer({"queues": []})


def hang_up(handler):
    handler.close_connection = True


def test_the_environment_names_the_server_and_the_key(connect, endpoint, monkeypatch):
    server = endpoint(NO_QUEUES)
    monkeypatch.setenv("WORKLY_URL", f"{server.origin}/")
    monkeypatch.setenv("WORKLY_API_KEY", "from-a-file\n")
    assert connect().url == server.origin
    for key in (None, "given", ""):
        connect(api_key=key).queues.list()
    sent = [request.headers["Authorization"] for request in server.requests]
    assert sent == ["Bearer from-a-file", "Bearer given", None]
    assert server.requests[0].headers["User-Agent"] == f"workly-python/{workly.__version__}"


def test_an_http_client_of_your_own_is_used_and_left_open(endpoint):
    server = endpoint(NO_QUEUES)
    with httpx.Client(headers={"X-Mine": "yes"}) as http:
        with Workly(server.origin, http_client=http) as client:
            client.queues.list()
        assert not http.is_closed
    assert server.requests[0].headers["X-Mine"] == "yes"


def test_a_name_cannot_reach_another_route(connect, endpoint):
    server = endpoint(204)
    client = connect(server.origin)
    client.tasks.delete("../queues/emails?x#y")
    for name in ("", ".", ".."):
        with pytest.raises(workly.NotFoundError):
            client.lanes.pause("emails", name)
    assert [request.target for request in server.requests] == ["/v1/tasks/..%2Fqueues%2Femails%3Fx%23y"]


def test_a_list_checks_its_arguments_at_once_and_fetches_when_read(connect, endpoint):
    server = endpoint(answer({"tasks": []}))
    client = connect(server.origin)
    with pytest.raises(TypeError, match="status"):
        client.tasks.list(status="failed")
    tasks = client.tasks.list()
    assert server.count() == 0
    assert (list(tasks), server.count()) == ([], 1)


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        (400, workly.BadRequestError),
        (401, workly.AuthenticationError),
        (403, workly.PermissionDeniedError),
        (404, workly.NotFoundError),
        (409, workly.ConflictError),
        (413, workly.PayloadTooLargeError),
        (429, workly.RateLimitError),
        (500, workly.APIError),
    ],
)
def test_a_refusal_has_its_class_and_survives_pickling(endpoint, status, kind):
    with Workly(endpoint(refusal(status)).origin, max_retries=0) as client, pytest.raises(kind) as caught:
        client.queues.list()
    error = pickle.loads(pickle.dumps(caught.value))
    assert (type(error), error.status, error.code, error.message) == (kind, status, "refused", "No.")
    assert str(error) == f"refused: No. (HTTP {status})"


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Reply(500, b"<h1>Oops</h1>"), "is not Workly's: HTTP 500 <h1>Oops</h1>"),
        (Reply(200, b"<!doctype html>"), "is not Workly's: HTTP 200 <!doctype html>"),
        (answer({}), "is not Workly's"),
        (answer({"queues": [{"name": "half"}]}), "is not Workly's"),
        (answer({"error": "no"}, 404), "is not Workly's"),
        (Reply(308, headers={"Location": "/elsewhere"}), "redirects to /elsewhere"),
    ],
)
def test_a_reply_from_something_else_is_named_as_such(endpoint, reply, said):
    with Workly(endpoint(reply).origin) as client, pytest.raises(workly.APIError, match=said) as caught:
        client.queues.list()
    assert caught.value.code == "unknown"


def test_keys_from_a_newer_server_are_ignored(connect, endpoint):
    server = endpoint(answer({"role": "auditor", "since": "tomorrow"}))
    assert connect(server.origin).whoami() == workly.Identity("auditor", None)


CALLS = {
    "a read": (lambda c: c.queues.list(), True),
    "a keyed enqueue": (lambda c: c.tasks.enqueue("q", url="u", idempotency_key="k"), True),
    "a keyed batch": (lambda c: c.tasks.enqueue_many("q", [{"url": "u", "idempotency_key": "k"}]), True),
    "a dry run": (lambda c: c.queues.retry_tasks("q", dry_run=True), True),
    "an enqueue": (lambda c: c.tasks.enqueue("q", url="u", idempotency_key=""), False),
    "a batch with a keyless task": (
        lambda c: c.tasks.enqueue_many("q", [{"url": "u", "idempotency_key": "k"}, {"url": "u"}]),
        False,
    ),
    "a new group": (lambda c: c.groups.create(), False),
    "a replay": (lambda c: c.tasks.retry("t"), False),
    "a bulk replay": (lambda c: c.queues.retry_tasks("q"), False),
    "a trigger": (lambda c: c.schedules.trigger("s"), False),
    "a new API key": (lambda c: c.api_keys.create("k", role="read"), False),
}


@pytest.mark.parametrize(("call", "is_repeatable"), CALLS.values(), ids=CALLS)
def test_only_what_is_safe_is_sent_again(connect, endpoint, waits, call, is_repeatable):
    server = endpoint(refusal(429), hang_up, refusal(503), refusal(500), 200)
    with pytest.raises(workly.APIError if is_repeatable else workly.APIConnectionError):
        call(connect(server.origin, max_retries=9))
    assert server.count() == (4 if is_repeatable else 2)
    assert len({request.body for request in server.requests}) == 1


def test_a_refused_connection_is_retried_with_growing_waits(connect, waits):
    url = closed_port_url()
    client = connect(url.replace("//", "//user:hunter2@"), max_retries=6)
    with pytest.raises(workly.APIConnectionError, match=url) as caught:
        client.tasks.enqueue("emails", url=url)
    assert "hunter2" not in str(caught.value)
    assert all(top / 2 <= wait <= top for wait, top in zip(waits, (0.5, 1, 2, 4, 8, 8), strict=True))


def test_retry_after_is_followed_up_to_a_limit(connect, endpoint, waits):
    server = endpoint(*(refusal(429, **{"Retry-After": asked}) for asked in ("1.5", "3600")), NO_QUEUES)
    assert connect(server.origin).queues.list() == []
    assert waits == [1.5, 8]


def test_a_server_that_does_not_answer_times_out(connect, endpoint):
    client = connect(endpoint(Reply(held=True)).origin, timeout=0.05, max_retries=0)
    with pytest.raises(workly.APIConnectionError, match=r"(?i)time"):
        client.queues.list()


def test_a_url_without_a_scheme_is_shown_without_its_password(connect):
    with pytest.raises(workly.APIConnectionError, match=r"No reply from 127\.0\.0\.1:1") as caught:
        connect("ada:hunter2@127.0.0.1:1").queues.list()
    assert "hunter2" not in str(caught.value)


def test_a_batch_that_is_refused_says_how_long_to_wait(connect, endpoint):
    client = connect(endpoint(refusal(429, **{"Retry-After": "20"})).origin, max_retries=0)
    with pytest.raises(workly.RateLimitError) as caught:
        client.tasks.enqueue_many("emails", [{"url": "http://127.0.0.1:1"}])
    assert caught.value.retry_after_seconds == 20


def test_an_argument_of_the_wrong_kind_is_named(connect):
    client = connect(closed_port_url())
    with pytest.raises(TypeError, match="a name or an id, which is text, and not a NoneType"):
        client.tasks.get(None)
    with pytest.raises(TypeError, match="a list of tasks"):
        client.tasks.enqueue_many("emails", {"url": "http://127.0.0.1:1"})
