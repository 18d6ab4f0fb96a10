import asyncio
import functools
import inspect
import json
from collections.abc import AsyncIterator
from contextlib import ExitStack

import pytest

from tests.conftest import start_workly
from tests.harness import Reply
from tests.harness.api import unique_name
from workly import AsyncWorkly, Workly
from workly.sdk import transport
from workly.sdk.binding import Resource

ROOT_KEY = "the-root-key"


@pytest.fixture
def mode():
    """A client cannot tell the modes apart; tests/interop makes a round in each."""
    return "dev"


@pytest.fixture(autouse=True)
def no_certificates(monkeypatch, tmp_path):
    """Nothing here uses TLS, and loading the usual certificates is most of the cost of making a client."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))


class Awaited:
    """Makes an async client look like a blocking one, so that one test covers both."""

    def __init__(self, target, runner):
        self._target, self._runner = target, runner

    def __getattr__(self, name):
        member = getattr(self._target, name)
        if isinstance(member, Resource):
            return Awaited(member, self._runner)
        return functools.partial(self._call, member) if callable(member) else member

    def _call(self, method, /, *args, **kwargs):
        result = method(*args, **kwargs)
        if inspect.iscoroutine(result):
            return self._runner.run(result)
        assert isinstance(result, AsyncIterator)
        return self._iterate(result)

    def _iterate(self, items):
        async def take():
            return await anext(items, None)

        while (item := self._runner.run(take())) is not None:
            yield item


@pytest.fixture(params=["blocking", "async"])
def connect(request, exit_stack):
    """Makes clients: a test that uses it runs once with `Workly`, and once with `AsyncWorkly`."""
    if request.param == "blocking":
        return lambda *args, **options: exit_stack.enter_context(Workly(*args, **options))
    runner = exit_stack.enter_context(asyncio.Runner())

    def connect_async(*args, **options):
        client = Awaited(AsyncWorkly(*args, **options), runner)
        exit_stack.callback(client.aclose)
        return client

    return connect_async


@pytest.fixture
def client(connect, api):
    return connect(api.url)


@pytest.fixture(scope="session")
def keyed_server(request):
    """A shared server that has a root key, which `dev` cannot have. Tests leave its `default` empty."""
    with ExitStack() as stack:
        yield start_workly(request, stack, "serve", may_fork=False, WORKLY_API_KEY=ROOT_KEY)


@pytest.fixture
def workspace(keyed_server):
    """The name of a new workspace there."""
    name = unique_name()
    keyed_server.api.put(f"/v1/workspaces/{name}", {}).expect(201)
    yield name
    keyed_server.api.delete(f"/v1/workspaces/{name}")


@pytest.fixture
def waits(monkeypatch):
    """The waits that the SDK chose between its retries. They are recorded instead of slept."""
    chosen, choose = [], transport._wait_seconds
    monkeypatch.setattr(transport, "_wait_seconds", lambda *args: chosen.append(choose(*args)) or 0)
    return chosen


def answer(value, status=200, **headers):
    return Reply(status, json.dumps(value).encode(), headers)


def refusal(status, code="refused", message="No.", **headers):
    return answer({"error": {"code": code, "message": message}}, status, **headers)
