"""Servers that share a database but not a broker: one delivers, and the others accept tasks and wait."""

import signal

import pytest

from tests.faults.ledger import AFTER_A_CRASH, LONGEST_TIMEOUT, outcomes
from tests.harness import Postgres, Redis, eventually

pytestmark = pytest.mark.slow

WAITING = "Another server delivers through another broker"


def epochs_begun(server):
    return server.log().count("rebuild finished")


def test_two_databases_of_one_redis_are_two_brokers(start_server, run, ledger):
    database, address = run(Postgres(fsync="off")), f"redis://127.0.0.1:{run(Redis()).port}"
    first, second = (
        start_server("serve", WORKLY_DATABASE_URL=database.url, WORKLY_REDIS_URL=f"{address}/{number}")
        for number in (0, 1)
    )
    assert WAITING in second.log()
    queue = second.api.create_queue()
    ledger.wait_for(ledger.enqueue(second.api, queue))
    assert epochs_begun(second) == 0

    assert first.stop() == 0
    ledger.wait_for(ledger.enqueue(second.api, queue))
    ledger.audit(second.api)


def test_one_broker_is_in_use_until_its_servers_die(start_server, run, ledger):
    database = run(Postgres(fsync="off"))
    first = start_server("serve", WORKLY_DATABASE_URL=database.url)
    second = start_server("serve", WORKLY_DATABASE_URL=database.url, WORKLY_REDIS_URL=None)
    assert WAITING in second.log()
    narrow = second.api.create_queue(max_concurrency=2, **LONGEST_TIMEOUT)
    held = ledger.enqueue(second.api, narrow, 4, held=1)
    interrupted = eventually(lambda: ledger.arrived(held), lambda arrived: len(arrived) == 2, AFTER_A_CRASH)

    with ledger.load(second):
        # While the database is away, the first server's silence says nothing about it.
        database.signal_all(signal.SIGSTOP)
        eventually(lambda: ledger.refusals, timeout=AFTER_A_CRASH)
        first.signal_all(signal.SIGSTOP)
        database.signal_all(signal.SIGCONT)
        ledger.wait_for_more_acknowledged(1)
        first.signal_all(signal.SIGCONT)
        ledger.wait_for_flow()
        assert (epochs_begun(second), ledger.arrived(held)) == (0, interrupted)

        first.kill()
        ledger.release(held)
        ledger.wait_for(interrupted, attempt=2)
        first.start()
        assert WAITING in first.log()
        ledger.wait_for_flow()

    # A server that is stopped hands over.
    assert second.stop() == 0
    ledger.wait_for(ledger.enqueue(first.api, narrow))
    ledger.audit(first.api)
    assert [outcomes(first.api, task_id) for task_id in interrupted] == [["lost", "success"]] * 2
