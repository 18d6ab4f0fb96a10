"""Postgres crashes, hangs, sits behind a pooler, or cannot keep up."""

import json
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.faults.ledger import AFTER_POSTGRES_RETURNS
from tests.harness import Postgres, closed_port_url, eventually
from tests.harness.pgbouncer import PgBouncer

# Twice what docs/guarantees.md states, in seconds.
TO_REFUSE_WHEN_DOWN, TO_REFUSE_WHEN_HUNG, TO_ACCEPT_AGAIN = 4, 20, 10
MEGABYTE = 1_000_000


def assert_told_to_come_back(responses, verdicts=frozenset({(503, "unavailable")})):
    assert {response.verdict for response in responses} == verdicts
    assert all(int(response.headers["Retry-After"]) > 0 for response in responses)


@pytest.mark.slow
def test_postgres_crashes_and_later_hangs(start_server, run, ledger):
    database = run(Postgres())
    server = start_server("serve", WORKLY_DATABASE_URL=database.url)
    children = server.child_pids()

    def send(number):
        return lambda: database.signal_all(number)

    with ledger.load(server):
        for begin, end, patience in [
            (database.kill, database.start, TO_REFUSE_WHEN_DOWN),
            (send(signal.SIGSTOP), send(signal.SIGCONT), TO_REFUSE_WHEN_HUNG),
        ]:
            answered_meanwhile, answered_afterwards = ledger.hold(server.api), ledger.hold(server.api)
            ledger.refusals.clear()
            begin()
            ledger.release(answered_meanwhile)
            assert_told_to_come_back(eventually(ledger.refusals.copy, timeout=patience))
            assert server.api.get("/healthz").status == 200
            end()
            ledger.wait_for_more_acknowledged(1, TO_ACCEPT_AGAIN)
            ledger.wait_for_flow(AFTER_POSTGRES_RETURNS)
            ledger.release(answered_afterwards)
            assert_told_to_come_back(ledger.refusals)

    assert not ledger.audit(server.api)
    assert server.child_pids() == children


@pytest.mark.slow
def test_what_a_failover_lost_is_forgotten_though_its_ids_and_versions_come_again(
    start_server, run, endpoint
):
    database, lost, kept = run(Postgres(fsync="off")), endpoint(200), endpoint(200)
    server = start_server("serve", WORKLY_DATABASE_URL=database.url, WORKLY_API_PROCESSES=1)
    api, behind, epochs = server.api, database.folder / "behind", {""}
    api.put("/v1/queues/old", {}).expect(201)
    api.put("/v1/targets/shop", {"url": closed_port_url()}).expect(201)

    def restart_database(change_files):
        epochs.add(database.sql("SELECT epoch FROM installation"))
        database.kill()
        change_files()
        database.start()
        eventually(lambda: database.sql("SELECT epoch FROM installation WHERE rebuilt") not in epochs)

    def fall_back():
        shutil.rmtree(database.data)
        behind.rename(database.data)

    restart_database(lambda: subprocess.run(["cp", "-a", database.data, behind], check=True))
    api.put("/v1/targets/shop", {"url": lost.url}).expect(200)
    api.deliver("invoices", None, target="shop")
    restart_database(fall_back)

    api.put("/v1/targets/shop", {"url": kept.url}).expect(200)
    api.put("/v1/queues/emails", {}).expect(201)
    task = api.deliver("invoices", None, target="shop")

    assert (task["queue"], lost.count(), kept.count()) == ("invoices", 1, 1)


def test_pgbouncer_in_transaction_mode(start_server, run, postgres, database_url, ledger):
    pooler = run(PgBouncer(postgres))
    server = start_server("serve", WORKLY_DATABASE_URL=pooler.url_for(database_url))
    with ledger.load(server):
        ledger.wait_for_more_acknowledged(40)
        assert not ledger.refusals
        pooler.restart()
        ledger.wait_for_flow(AFTER_POSTGRES_RETURNS)

    assert not ledger.audit(server.api)


@pytest.mark.slow
def test_more_is_enqueued_than_postgres_takes(start_server, run, ledger):
    database = run(Postgres(fsync="off"))
    server = start_server("serve", WORKLY_DATABASE_URL=database.url, WORKLY_API_PROCESSES=1)
    api, queue = server.api, server.api.create_queue()
    ledger.wait_for(ledger.enqueue(api, queue))
    process = psutil.Process(*server.role_pids("api"))
    large = ledger.task()
    large["payload"]["padding"] = "x" * MEGABYTE
    body, before, peak, requests = json.dumps(large).encode(), process.memory_info().rss, 0, 400

    database.signal_all(signal.SIGSTOP)
    with ThreadPoolExecutor(requests) as clients:
        calls = [clients.submit(api.post, f"/v1/queues/{queue}/tasks", body) for _ in range(requests)]
        while not all(call.done() for call in calls):
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    database.signal_all(signal.SIGCONT)

    assert_told_to_come_back([call.result() for call in calls], {(429, "overloaded"), (503, "unavailable")})
    assert peak - before < 300 * MEGABYTE
    eventually(server.ready, timeout=TO_ACCEPT_AGAIN)
    ledger.wait_for(ledger.enqueue(api, queue), timeout=AFTER_POSTGRES_RETURNS)
    assert not ledger.audit(api)
