"""`aresult`, against an endpoint that plays the server."""

import asyncio

import httpx
import pytest

import workly
from tests.harness import Reply
from tests.sdk.conftest import answer, no_certificates  # noqa: F401


def handle_on(client):
    return workly.App(client=client).task(name="count")(lambda: 7).handle("task_1")


@pytest.mark.parametrize("kind", [workly.Workly, workly.AsyncWorkly])
async def test_the_server_holds_one_call_with_the_clients_key_and_workspace(endpoint, kind):
    server = endpoint(answer(7))
    assert await handle_on(kind(server.origin, "key", workspace="shop")).aresult(timeout=600) == 7
    (request,) = server.requests
    assert request.target == "/v1/tasks/task_1/result?wait_seconds=15.0"
    assert (request.headers["Authorization"], request.headers["Workly-Workspace"]) == ("Bearer key", "shop")


async def test_a_wait_that_is_held_can_be_cancelled(endpoint, run):
    server = endpoint(Reply(held=True))
    waiting = asyncio.create_task(handle_on(run(workly.Workly(server.origin))).aresult(timeout=None))
    await asyncio.to_thread(server.wait)
    waiting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await waiting


async def test_an_http_client_of_your_own_is_not_passed_by(endpoint, run):
    server = endpoint(answer(7))
    client = workly.Workly(server.origin, http_client=run(httpx.Client(headers={"X-Mine": "yes"})))
    assert await handle_on(client).aresult() == 7
    assert server.requests[0].headers["X-Mine"] == "yes"


async def test_a_page_that_is_not_the_apps_is_no_result(endpoint, run):
    handle = handle_on(run(workly.Workly(endpoint(Reply(200, b"<h1>Back soon</h1>")).origin)))
    with pytest.raises(workly.TaskFailed, match="may not have run"):
        await handle.aresult()
