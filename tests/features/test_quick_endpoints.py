"""A queue with few slots and a quick endpoint, whose attempts are started ahead."""

import asyncio
import itertools
import re
import threading
import time

import pytest

from tests.harness import Api, eventually

TASKS, SLOTS = 1500, 3


class QuickEndpoint:
    """It answers a turn of its loop later, so that requests which overlap are seen together."""

    def __init__(self):
        self.arrived, self.open, self.most_open = [], 0, 0
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}/"
        self._thread, self._handlers = threading.Thread(target=self._loop.run_forever), []
        self._thread.start()

    async def _serve(self, reader, writer):
        self._handlers.append(asyncio.current_task())
        try:
            while head := await reader.read(4096):
                self.arrived.append(
                    (re.search(rb"Workly-Task-Id: (\w+)", head)[1].decode(), time.monotonic())
                )
                self.open += 1
                self.most_open = max(self.most_open, self.open)
                await asyncio.sleep(0)
                self.open -= 1
                writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        finally:
            writer.close()

    def wait(self, count):
        """A busy machine may be slow, so the deadline is for each hundred requests."""
        while (so_far := len(self.arrived)) < count:
            eventually(lambda: len(self.arrived), lambda now: now >= min(so_far + 100, count))

    async def _close(self):
        self._server.close()
        for handler in self._handlers:
            handler.cancel()
        await asyncio.gather(*self._handlers, return_exceptions=True)

    def close(self):
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


@pytest.fixture
def quick(exit_stack):
    exit_stack.callback((endpoint := QuickEndpoint()).close)
    return endpoint


def backlog(api, url):
    queue = api.create_queue(paused=True, max_concurrency=SLOTS)
    return queue, [
        one["id"] for _ in range(TASKS // 100) for one in api.enqueue_batch(queue, [{"url": url}] * 100)
    ]


def assert_each_sent_once_within_the_limit(api, queue, ids, quick):
    def recorded():
        return list(itertools.chain(*api.pages("/v1/attempts", "attempts", queue=queue, limit=100)))

    quick.wait(TASKS)
    attempts = eventually(recorded, lambda found: len(found) >= TASKS)
    assert sorted(id for id, _ in quick.arrived) == ids
    assert {(one["number"], one["outcome"]) for one in attempts} == {(1, "success")}
    assert quick.most_open <= SLOTS


def test_pauses_spend_no_attempt_and_the_limit_holds(api, quick):
    queue, ids = backlog(api, quick.url)
    for enough in range(100, TASKS, 400):
        api.resume(queue)
        quick.wait(enough)
        api.pause(queue)
        arrived = len(quick.arrived)
        eventually(lambda: api.search(queue=queue, state="running"), lambda running: not running)
        assert len(quick.arrived) <= arrived + SLOTS  # Those may have been on their way.
    api.resume(queue)
    assert_each_sent_once_within_the_limit(api, queue, ids, quick)


def test_two_dispatchers_keep_one_limit(start_server, quick):
    server = start_server("serve")
    start_server("serve", **server.storage)
    with Api(server.url) as api:
        queue, ids = backlog(api, quick.url)
        api.resume(queue)
        assert_each_sent_once_within_the_limit(api, queue, ids, quick)
