"""Workly's own processes are killed, frozen and stopped. test_limits.py kills a replica."""

import os
import signal

import psutil
import pytest

from tests.faults.ledger import AFTER_A_CRASH, outcomes
from tests.harness import eventually

pytestmark = pytest.mark.slow


def assert_lost_and_then_delivered(api, ids):
    assert [outcomes(api, task_id) for task_id in ids] == [["lost", "success"]] * len(ids)


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("mode", ["dev", "serve"])
def test_a_server_without_redis_is_killed_and_started_again(start_server, mode, ledger):
    server = start_server(mode, WORKLY_REDIS_URL=None)
    assert not server.child_pids()
    with ledger.load(server):
        interrupted = ledger.hold(server.api)
        server.kill()
        server.start()
        ledger.wait_for(interrupted, attempt=2)
        ledger.wait_for_flow()

    ledger.audit(server.api)
    assert_lost_and_then_delivered(server.api, interrupted)
    assert ("embedded broker" in server.log()) == (mode == "serve")


def test_children_are_killed_and_then_their_parent(start_server, ledger):
    server = start_server("serve", WORKLY_API_PROCESSES=1, WORKLY_DISPATCHER_PROCESSES=1)
    with ledger.load(server):
        interrupted, first_children = ledger.hold(server.api), server.child_pids()
        for pid in first_children:
            os.kill(pid, signal.SIGKILL)
        ledger.wait_for(interrupted, attempt=2)
        ledger.wait_for_flow()
    ledger.audit(server.api)
    assert_lost_and_then_delivered(server.api, interrupted)

    children = server.role_pids("api") + server.role_pids("dispatcher")
    assert len(set(children) - set(first_children)) == 2
    server.signal(signal.SIGKILL)
    eventually(lambda: not any(map(is_alive, children)), timeout=AFTER_A_CRASH)


def test_a_frozen_replica_is_taken_over_and_its_late_results_change_nothing(start_server, ledger):
    sleeper = start_server("serve")
    # The sleeper's result is a final failure. It comes after the next attempt, or during it.
    finished, unfinished = (ledger.hold(sleeper.api, held=held, replies=[400]) for held in (1, 2))
    other = start_server("serve", **sleeper.storage)
    with ledger.load(other):
        sleeper.signal_all(signal.SIGSTOP)
        ledger.release(finished + unfinished)
        ledger.wait_for(finished + unfinished, attempt=2)
        before = [other.api.wait({"id": task_id}, state="succeeded") for task_id in finished]
        sleeper.signal_all(signal.SIGCONT)
        ledger.wait_for_flow()
        assert sleeper.stop() == 0  # By now it has tried to record all that it had.
    ledger.release(unfinished, attempt=2)

    ledger.audit(other.api)
    assert [other.api.refresh(task) for task in before] == before
    assert_lost_and_then_delivered(other.api, finished + unfinished)


def test_a_stop_lets_attempts_end_and_cuts_off_those_that_outlast_the_timeout(start_server, ledger):
    server = start_server("serve", WORKLY_SHUTDOWN_TIMEOUT="5s")
    with ledger.load(server):
        ending, hanging, children = ledger.hold(server.api), ledger.hold(server.api), server.child_pids()
        server.signal(signal.SIGTERM)
        eventually(lambda: not server.ready())
        ledger.release(ending)
        assert server.wait_exit() == 0
        assert not any(map(is_alive, children))
        server.start()
        ledger.wait_for_flow()

    assert ledger.audit(server.api) == set(hanging)
    errors = {server.api.attempts({"id": task_id})[0]["error"] for task_id in hanging}
    assert errors == {"delivery interrupted by dispatcher shutdown"}
