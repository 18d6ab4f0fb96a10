"""What is left for a workspace beside another that floods many queues."""

import asyncio

import pytest

from tests.broker.rig import make_queue
from tests.engine.test_batcher import Commits
from tests.production.test_admission import HEAVY, LIGHT, flooded, waiting
from workly.domain.tasks import Task
from workly.engine import record
from workly.engine.memory import BUDGET_BYTES, MemoryBudget
from workly.engine.result_memory import ResultMemory, Room
from workly.engine.results import PendingResult
from workly.engine.runtime.batcher import BATCH_WEIGHT
from workly.engine.sharing import Sharing, slots_for
from workly.metrics import Gauges, Meter, Registry

FLOODED = [f"7/q{number}" for number in range(50)]


@pytest.mark.parametrize(
    ("in_flight", "free", "expected"),
    [
        pytest.param(9000, 1000, 500, id="all but what is kept"),
        pytest.param(9500, 500, 0, id="none of what is kept"),
        pytest.param(0, 500, 100, id="a fifth of it for a newcomer"),
        pytest.param(100, 400, 0, id="and no more"),
        pytest.param(0, 1, 1, id="the last for one that has none"),
    ],
)
def test_slots(in_flight, free, expected):
    assert slots_for(in_flight, free, kept=500) == expected


@pytest.mark.parametrize(("of_first", "of_second", "expected"), [(255, 1, 64), (128, 128, 256), (9, 1, 256)])
def test_claims_are_small_only_beside_a_flood(of_first, of_second, expected):
    sharing, queues = Sharing(sql=None), {id: make_queue(id, workspace=id) for id in (7, 8)}
    sharing.note_claim(["task token 7 "] * of_first + ["task token 8 "] * of_second, queues)
    assert sharing.limit_claim(256) == expected


def test_memory():
    budget = MemoryBudget(0, Sharing(sql=None))
    for queue_id in range(500):
        if budget.allows(task := Task("task", queue_id, 0, 0, size=BUDGET_BYTES // 128), 7):
            budget.take(task, 7)
    assert not budget.allows(task, 7)
    assert budget.allows(task, 8)


def fill(budget, queue_id, lane, size):
    while budget.allows(task := Task("task", queue_id, 0, 0, size=size, lane=lane), 7):
        budget.take(task, 7)


def test_memory_for_a_lane_and_a_queue_that_have_none_in_a_workspace_that_has_much():
    budget, size = MemoryBudget(0, Sharing(sql=None)), BUDGET_BYTES // 128
    for lane in "ab":
        fill(budget, 1, lane, size)
    assert budget.allows(Task("task", 1, 0, 0, size=size, lane="idle"), 7)
    fill(budget, 2, "a", size)
    assert budget.allows(Task("task", 3, 0, 0, size=size), 7)


def test_memory_for_results_in_a_lane_beside_one_whose_bodies_stall():
    memory, queue = ResultMemory(), make_queue()
    stalled = [memory.ask(f"task_{number}", Room(queue, (1, "bad"), 1 << 20), None) for number in range(100)]
    assert stalled.count(True) == 32
    assert memory.ask("task_good", Room(queue, (1, "good"), 1 << 20), None)


def test_the_recorders_backlog(monkeypatch):
    monkeypatch.setattr(record, "MOST_WAITING", 10)
    recorder, light = record.Recorder(None, None, None, None), make_queue(1000, workspace=8)
    recorder.plain.results += [PendingResult("", light, None, ())] * 2
    flood = [PendingResult("", make_queue(id, workspace=7), None, ()) for id in range(100)]
    recorder.plain.results += flood[:10]
    assert light.id not in recorder.backlog(is_shared=True).queues
    recorder.plain.results += flood[10:]
    assert recorder.backlog(is_shared=True) == record.Backlog(workspaces={7})


def test_room_in_admission():
    assert flooded(*FLOODED).try_enter("8/light", LIGHT)


async def test_turns_in_admission():
    gate = flooded(*FLOODED, "8/q")
    crowd = [await waiting(gate, queue) for queue in FLOODED]
    other = await waiting(gate, "8/q")
    for _ in range(3):
        gate.leave(FLOODED[0], HEAVY)
    await other
    assert sum(one.done() for one in crowd) <= 3
    for one in crowd:
        one.cancel()
    await asyncio.wait(crowd)


async def test_accepts_batches():
    commits = Commits()
    answers = await commits.behind("first", *"abcdef", weight=BATCH_WEIGHT // 2)
    await commits.results([*answers, commits.batcher.submit("light", 1, workspace_id=8)])
    assert commits.batches[1:] == [["a", "light", "b"], ["c", "d"], ["e", "f"]]


def test_series_beyond_the_limit_are_summed_in_each_workspace():
    meter = Meter()
    meter.limit_series_to(set())
    for queue in ("a", "7/a", "7/b", "8/a"):
        meter.enqueued(queue, 1)
    pieces = Registry(meter, None, leads=bool).render(Gauges(0, subjects=set(), workspaces={7: "staging"}))
    samples = [line for line in b"".join(pieces).decode().splitlines() if not line.startswith("#")]
    assert samples == ['workly_tasks_enqueued_total{workspace="staging",queue="(other)"} 2']
