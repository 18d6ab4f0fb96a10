"""One client in several processes, event loops and threads, and waits that meet an outage."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from types import SimpleNamespace

import pytest

import workly
from tests.harness import Reply
from tests.sdk.conftest import answer, refusal
from workly import AsyncWorkly, Workly

DOWN = refusal(503, "unavailable")


def client_ports(ports):
    def reply(handler):
        ports.append(handler.client_address[1])
        answer({"queues": []})(handler)

    return reply


def test_a_forked_worker_does_not_use_the_connection_of_its_parent(connect, endpoint, monkeypatch):
    ports = []
    client = connect(endpoint(client_ports(ports)).origin)
    client.queues.list()
    with monkeypatch.context() as forked:
        forked.setattr(os, "getpid", lambda: 0)
        client.queues.list()
        client.aclose() if hasattr(client, "aclose") else client.close()
    client.queues.list()
    assert ports[0] == ports[2] != ports[1]


def test_an_async_client_serves_one_event_loop_after_another(endpoint):
    ports = []
    client = AsyncWorkly(endpoint(client_ports(ports)).origin, max_retries=0)
    with asyncio.Runner() as first, asyncio.Runner() as second:
        for runner in first, second, first, second:
            runner.run(client.queues.list())
        for runner in first, second:
            runner.run(client.aclose())
    assert ports[0] == ports[2] != ports[1] == ports[3]


def test_callers_that_wait_leave_connections_for_the_others(endpoint):
    server = endpoint(Reply(200, b"1", held=True))
    with Workly(server.origin) as client, ThreadPoolExecutor(101) as threads:
        waits = [threads.submit(client.tasks.result, "task_1", wait=60) for _ in range(101)]
        try:
            server.wait(101)
        finally:
            server.release()
        assert {wait.result().json() for wait in waits} == {1}


async def test_a_burst_of_calls_shares_a_hundred_connections(endpoint):
    server = endpoint(Reply(held=True))
    async with AsyncWorkly(server.origin) as client:
        calls = [asyncio.create_task(client.queues.list()) for _ in range(101)]
        await asyncio.to_thread(server.wait, 100)
        _, waiting = await asyncio.wait(calls, timeout=0.1)
        assert (server.count(), len(waiting)) == (100, 101)
        for call in calls:
            call.cancel()
        await asyncio.wait(calls)


@pytest.fixture
def task(api, paused_queue, hook, monkeypatch):
    monkeypatch.setattr("workly.sdk.resources.waiting.SLOWEST_POLL_SECONDS", 0.01)
    return api.enqueue(paused_queue, hook.url)


def test_a_wait_goes_on_through_an_outage(connect, endpoint, task):
    server = endpoint(answer(task), DOWN, DOWN, answer(task | {"state": "succeeded"}))
    assert connect(server.origin, max_retries=0).tasks.wait(task["id"], timeout=None).state == "succeeded"

    server = endpoint(refusal(409, "invalid_state"), DOWN, answer(task), DOWN, answer(7))
    assert connect(server.origin, max_retries=0).tasks.result(task["id"], wait=None).json() == 7


@pytest.mark.parametrize("timeout", [5, None])
def test_a_wait_raises_an_outage_that_outlasts_it_or_comes_first(
    connect, endpoint, task, monkeypatch, timeout
):
    server = endpoint(answer(task), DOWN) if timeout else endpoint(DOWN)
    monkeypatch.setattr("workly.sdk.resources.waiting.time", SimpleNamespace(monotonic=count().__next__))
    with pytest.raises(workly.APIError, match="unavailable"):
        connect(server.origin, max_retries=0).tasks.wait(task["id"], timeout=timeout)
