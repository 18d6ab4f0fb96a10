"""Putting the entries of expired tasks last."""

import pytest

from tests.broker.rig import STEP_MS, ids, make_queue

QUEUE = make_queue()


async def demote(rig, entries):
    first = entries[0]
    await rig.broker.demote([(first.queue_id, first.priority, ",".join(e.id for e in entries), first.lane)])


@pytest.mark.parametrize("lane", ["", "a lane, with spaces"])
async def test_demoted_tasks_go_after_the_lowest_priority(rig, lane):
    expired = await rig.add(QUEUE, 3, lanes=[lane], priority=100)
    fresh = await rig.add(QUEUE, lanes=[lane], priority=-100, delay_ms=-1)
    await demote(rig, expired)
    assert ids(await rig.drain()) == [entry.id for entry in fresh + expired]
    assert await rig.keys() == set()


async def test_tasks_that_came_due_unseen_are_demoted_too(rig):
    promoted = await rig.add(QUEUE, lanes="a", priority=-5)
    delayed = await rig.add(QUEUE, 2500, lanes="a", priority=-5, delay_ms=STEP_MS)
    rig.jump(2 * STEP_MS)
    await demote(rig, promoted + delayed)
    fresh = await rig.add(QUEUE, lanes="a", priority=-5, delay_ms=-1)
    assert ids(await rig.drain()) == [entry.id for entry in fresh + promoted + delayed]
    assert await rig.keys() == set()


async def test_a_task_that_has_no_entry_gets_none(rig):
    claimed = await rig.add(QUEUE)
    await rig.drain()
    await demote(rig, claimed)
    assert await rig.keys() == set()


async def test_an_offer_undoes_a_demotion(rig):
    replayed, other = await rig.add(QUEUE, 2)
    await demote(rig, [replayed])
    await rig.offer(QUEUE, replayed)
    assert ids(await rig.drain()) == [replayed.id, other.id]


async def test_nothing_is_promoted_between_the_pages_of_a_demotion_until_those_stop_coming(rig):
    rig.rewrite("DEMOTING_MS = ", f"DEMOTING_MS = {STEP_MS // 2} + ")  # Or real time could end the wait.
    delayed = await rig.add(QUEUE, 2010, delay_ms=STEP_MS)
    rig.jump(2 * STEP_MS)
    await demote(rig, delayed[:5])
    fresh = await rig.add(QUEUE, delay_ms=-1)
    assert ids(await rig.drain()) == [entry.id for entry in fresh + delayed[:5]]
    rig.jump(STEP_MS)
    assert len(await rig.drain()) == 2005
