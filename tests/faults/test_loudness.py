"""Failures show in the log and in the metrics, and a log that nobody reads stops nothing."""

import asyncio
import os
import subprocess

import asyncpg
import pytest

from tests.faults.ledger import AFTER_A_CRASH, WIDE
from tests.harness import Server, eventually
from tests.metrics.scraping import scrape

# What Postgres raises when its disk is full. A test cannot mount a small disk to fill.
FILL_THE_DISK = """
    CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device'; END $$;
    CREATE TRIGGER no_room BEFORE INSERT ON live_tasks EXECUTE FUNCTION no_room()"""


def problems(server, source):
    return [record for record in server.log_records() if record.get("source") == source]


@pytest.mark.slow
def test_a_full_disk_and_a_locked_group_are_logged_once_with_their_causes(start_server, postgres, ledger):
    server = start_server("serve", WORKLY_API_PROCESSES=1)
    api, url = server.api, server.storage["WORKLY_DATABASE_URL"]
    queue, group = api.create_queue(paused=True, **WIDE), api.create_group()
    ledger.enqueue(api, queue, 5, group_id=group["id"])

    postgres.sql(FILL_THE_DISK, url)
    for _ in range(20):
        assert api.post(f"/v1/queues/{queue}/tasks", ledger.task()).verdict == (503, "unavailable")
    postgres.sql("DROP TRIGGER no_room ON live_tasks", url)

    with asyncio.Runner() as runner:
        connection = runner.run(asyncpg.connect(url))
        runner.run(connection.execute("BEGIN; SELECT FROM task_groups FOR UPDATE"))
        api.resume(queue)
        (warning,) = eventually(lambda: problems(server, "record"), timeout=AFTER_A_CRASH)
        assert (warning["level"], warning["kind"]) == ("WARN", "lock_wait")
        assert group["id"] in warning["error"]
        eventually(lambda: scrape(api)("stalled_seconds", source="record"))
        api.wait({"id": ledger.enqueue(api, queue)[0]}, state="succeeded")
        runner.run(connection.close())

    assert not ledger.audit(api)
    began, ended = eventually(lambda: problems(server, "requests"), lambda seen: len(seen) > 1, AFTER_A_CRASH)
    assert (began["level"], began["kind"], ended["count"]) == ("WARN", "refused", 20)
    assert "No space left on device" in began["error"]
    assert scrape(api)("errors_total", source="requests", kind="refused") == 20


class UnreadServer(Server):
    def spawn_options(self):
        return super().spawn_options() | {"stderr": subprocess.PIPE, "pipesize": os.sysconf("SC_PAGESIZE")}


def test_deliveries_go_on_while_nobody_reads_the_log(run, endpoint):
    server, hook = run(UnreadServer("dev", WORKLY_LOG_LEVEL="debug")), endpoint(200)
    queue = server.api.create_queue(**WIDE)
    for _ in range(13):
        server.api.enqueue_batch(queue, [{"url": hook.url}] * 100)
    hook.wait(1300, AFTER_A_CRASH)
    eventually(lambda: scrape(server.api)("log_lines_dropped_total"))
    assert server.stop() == 0
    server.child.stderr.close()
