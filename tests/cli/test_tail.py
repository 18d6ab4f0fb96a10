import json
import re
import signal

import pytest

from tests.harness import WORKLY, Process, clean_environment, eventually


class Tail(Process):
    def __init__(self, url, *flags):
        super().__init__()
        self.flags = ("--url", url, *flags)

    def command(self):
        return [WORKLY, "tasks", "tail", *self.flags]

    def spawn_options(self):
        # A test run in the background ignores SIGINT, and its children would inherit that.
        return {
            "env": clean_environment(),
            "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        }

    def ready(self):
        return "Following" in self.log()

    def task_ids(self, count):
        return eventually(lambda: re.findall(r"task_\w{26}", self.log()), lambda ids: len(ids) >= count, 30)


def test_each_attempt_is_shown_once_until_ctrl_c(run, api, queue, hook):
    before = [api.deliver(queue, hook.url)["id"] for _ in range(3)]
    tail = run(Tail(api.url, "--queue", queue, "-n", 2, "--json"))
    assert tail.task_ids(2) == before[1:]

    tail.signal(signal.SIGSTOP)  # So that more than a page of attempts waits for it.
    api.deliver(api.create_queue(), hook.url)
    burst = [task for _ in range(3) for task in api.enqueue_batch(queue, [{"url": hook.url}] * 80)]
    hook.wait(244, timeout=60)
    tail.signal(signal.SIGCONT)
    tail.task_ids(242)
    last = api.deliver(queue, hook.url)
    assert sorted(tail.task_ids(243)) == sorted([*before[1:], *(task["id"] for task in burst), last["id"]])

    tail.signal(signal.SIGINT)
    assert tail.wait_exit() == 0
    assert json.loads(tail.log().splitlines()[-1])["outcome"] == "success"


@pytest.mark.slow
def test_it_outlasts_a_restart_of_the_server(run, start_server, hook):
    server = start_server("dev")
    tail = run(Tail(server.url))
    server.kill()
    eventually(lambda: "Still trying" in tail.log(), timeout=30)
    server.start()
    task = server.api.deliver("emails", hook.url)
    assert tail.task_ids(1) == [task["id"]]
    assert re.search(r"emails +1 +success +200", tail.log())
