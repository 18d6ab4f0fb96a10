"""What must not pile up or run out: rows, keys and descriptors."""

import asyncio
import contextlib
import resource

import pytest

from tests.faults.footprint import assert_no_work_is_left
from tests.faults.ledger import AFTER_A_CRASH, listing, wait_until_drained
from tests.harness import eventually, next_millisecond


def enqueue_keyed(api, queue, count, **fields):
    for first in range(0, count, 100):
        tasks = [
            {"idempotency_key": f"key-{n}", "lane": f"lane-{n % 50}", **fields} for n in range(first, count)
        ]
        api.post(f"/v1/queues/{queue}/tasks:batch", {"tasks": tasks[:100]}).expect(200)


def test_finished_work_leaves_no_key_in_redis(start_server, endpoint):
    server = start_server("serve")
    api, redis = server.api, server.redis
    succeeding, failing = api.create_queue(rate_per_second=1000), api.create_queue(lanes={"ordered": True})
    cancelled, expiring, deleted = (api.create_queue(paused=True) for _ in range(3))
    url = endpoint(200).url
    enqueue_keyed(api, succeeding, 200, url=url)
    enqueue_keyed(api, failing, 200, url=endpoint(400).url)
    enqueue_keyed(api, cancelled, 1100, url=url, delay_seconds=3600)
    enqueue_keyed(api, expiring, 200, url=url, expires_in_seconds=1)
    enqueue_keyed(api, deleted, 200, url=url)
    api.post(f"/v1/queues/{deleted}/lanes/lane-1/pause").expect(200)

    assert api.post(f"/v1/queues/{cancelled}/tasks:cancel", {}).expect(200)["cancelled"] == 1100
    api.delete(f"/v1/queues/{deleted}").expect(204)
    for queue in succeeding, failing, expiring:
        wait_until_drained(api, queue)
    assert_no_work_is_left(redis)

    for queue in succeeding, failing, cancelled, expiring:
        api.delete(f"/v1/queues/{queue}").expect(204)
    eventually(lambda: redis.call("DBSIZE"), lambda keys: keys == 1)


@pytest.mark.slow
def test_retention_clears_a_backlog_and_keeps_up(start_server, mode, endpoint, ledger):
    server = start_server(mode, WORKLY_RETENTION="2s", WORKLY_FAILED_RETENTION="1h")
    api, hook = server.api, endpoint(200)
    old, kept = api.create_queue(paused=True), api.create_queue()
    enqueue_keyed(api, old, 1200, url=hook.url)
    failed = api.deliver(kept, endpoint(400).url, until="failed")
    waiting = api.enqueue(kept, hook.url, delay_seconds=3600)
    open_group, ended_group = api.create_group(), api.create_group()
    api.act(ended_group, "close").expect(200)
    schedule = api.create_schedule(hook.url)
    api.wait(api.trigger(schedule), state="succeeded")  # If it ended last, it would be kept.
    next_millisecond()
    newest_run = api.trigger(schedule)
    (cancelled_in_flight,) = ledger.hold(api, count=1)
    ledger.cancel(api, [cancelled_in_flight])

    def wait_until_left(*ids):
        eventually(lambda: {task["id"] for task in api.search(limit=4)}, set(ids).__eq__, AFTER_A_CRASH)

    with ledger.load(server):
        api.post(f"/v1/queues/{old}/tasks:cancel", {}).expect(200)
        eventually(lambda: not api.search(queue=old, limit=1), timeout=AFTER_A_CRASH)
        delivered = ledger.wait_for_more_acknowledged()[0]
        eventually(lambda: api.get(f"/v1/tasks/{delivered}").status == 404, timeout=AFTER_A_CRASH)
    wait_until_left(failed["id"], waiting["id"], cancelled_in_flight)
    ledger.release([cancelled_in_flight])
    wait_until_left(failed["id"], waiting["id"])

    assert not ledger.refusals
    assert ledger.arrived(ledger.acknowledged) == ledger.acknowledged.keys()
    assert [attempt["task_id"] for attempt in listing(api, "attempts", "")] == [failed["id"]]
    assert [run["id"] for run in api.runs(schedule)] == [newest_run["id"]]
    assert [group["id"] for group in api.get("/v1/groups").expect(200)["groups"]] == [open_group["id"]]
    api.enqueue(old, hook.url, idempotency_key="key-0")  # The key is free again.


async def test_a_thousand_endpoints_keep_their_connections_open(start_server, with_file_limit):
    # Without Redis the API shares the dispatcher's process, and so its descriptors.
    server = start_server("serve", binary=with_file_limit(256), WORKLY_REDIS_URL=None)
    api, ports_reached = server.api, []

    async def answer(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while await reader.readuntil(b"\r\n\r\n"):
                ports_reached.append(writer.get_extra_info("sockname")[1])
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

    def deliver_to(ports):
        queue = api.create_queue(paused=True, max_concurrency=1000, max_attempts=1)
        for first in range(0, len(ports), 100):
            api.enqueue_batch(queue, [{"url": f"http://127.0.0.1:{port}/"} for port in ports[first:][:100]])
        api.resume(queue)
        eventually(lambda: api.get("/readyz").expect(200) and len(ports_reached) >= len(ports), timeout=60)
        wait_until_drained(api, queue)
        assert {task["state"] for task in listing(api, "tasks", queue)} == {"succeeded"}
        assert server.stop() == 0

    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    async with contextlib.AsyncExitStack() as stack:
        listeners = [await asyncio.start_server(answer, "127.0.0.1", 0) for _ in range(1000)]
        for listener in listeners:
            stack.callback(listener.close)
        ports = [listener.sockets[0].getsockname()[1] for listener in listeners]
        await asyncio.to_thread(deliver_to, ports)

    assert sorted(ports_reached) == sorted(ports)
    assert "open file limit of 256" in server.log()
