import json
import os
import signal
import sys
from pathlib import Path

import psutil
import pytest

from tests.harness import Process, eventually
from workly.server.supervisor import restart_delay


class Supervised(Process):
    def __init__(self, *roles, grace=60):
        super().__init__()
        self.arguments = [grace, *roles]

    def command(self):
        return [sys.executable, Path(__file__).with_name("supervised.py"), *self.arguments]

    def ready(self):
        return bool(self.said("process started"))

    def said(self, message):
        records = [json.loads(line) for line in self.log().split("\n")[:-1] if line.startswith("{")]
        return [record for record in records if record["message"] == message]

    def wait_said(self, message, times):
        return eventually(lambda: self.said(message), lambda records: len(records) >= times)


@pytest.mark.parametrize("stop", ["SIGTERM", "Ctrl-C"])
def test_a_stop_reaches_every_child_once(run, stop):
    parent = run(Supervised("api", "api", "dispatcher"))
    children = {record["by"]: record["role"] for record in parent.wait_said("ready", 3)}

    os.killpg(parent.pid, signal.SIGINT) if stop == "Ctrl-C" else parent.signal(signal.SIGTERM)

    assert parent.wait_exit() == 0
    assert {record["pid"]: record["role"] for record in parent.said("process started")} == children
    assert sorted(record["role"] for record in parent.said("finishing")) == ["api", "api", "dispatcher"]
    assert "Traceback" not in parent.log()


def test_a_child_that_outstays_the_grace_is_killed(run):
    parent = run(Supervised("stubborn", grace=0.1))
    [child] = parent.wait_said("ready", 1)

    assert parent.stop() == 0
    assert not psutil.pid_exists(child["by"])


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
def test_a_dead_or_frozen_child_is_replaced_and_the_others_run_on(run, number):
    parent = run(Supervised("api", "dispatcher"))
    first = {record["role"]: record["by"] for record in parent.wait_said("ready", 2)}

    os.kill(first["dispatcher"], number)

    successor = parent.wait_said("ready", 3)[-1]
    assert successor["role"] == "dispatcher"
    assert sorted(parent.child_pids()) == sorted([first["api"], successor["by"]])


def test_a_child_that_cannot_start_says_why_and_is_tried_again(run):
    parent = run(Supervised("buggy", "refusing"))

    parent.wait_said("process failed", 2)
    parent.wait_said("the database is gone", 2)

    assert parent.stop() == 0
    assert "ZeroDivisionError" in parent.log()
    assert "StartupError" not in parent.log()


def test_children_notice_that_the_parent_was_killed(run):
    parent = run(Supervised("api", "dispatcher"))
    parent.wait_said("ready", 2)
    assert parent.said("orphaned") == []

    parent.signal(signal.SIGKILL)

    parent.wait_said("orphaned", 2)


@pytest.mark.parametrize(
    ("last_delay", "lived", "delay"),
    [
        pytest.param(0, 1, 0.1, id="the first death"),
        pytest.param(0.4, 1, 0.8, id="doubles while children die young"),
        pytest.param(8, 1, 10, id="stops at the cap"),
        pytest.param(8, 60, 0.1, id="starts over after a steady life"),
    ],
)
def test_restart_delay(last_delay, lived, delay):
    assert restart_delay(last_delay, lived) == delay
