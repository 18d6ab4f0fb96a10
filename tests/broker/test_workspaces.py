"""Turns between workspaces, and their allowance of enqueues."""

from collections import Counter

import pytest

from tests.broker.rig import ONE_PER_STEP, STEP_MS, make_queue
from workly.broker.broker import Demand
from workly.broker.encoding import lane_key_of
from workly.domain.clock import Clock


def queues_of(leases):
    return [lane_key_of(lease)[0] for lease in leases]


@pytest.mark.parametrize(("crowded", "light"), [(0, 7), (7, 0), (7, 8)])
async def test_one_queue_gets_as_much_as_another_workspaces_many(rig, crowded, light):
    for id in range(2, 22):
        await rig.add(make_queue(id, workspace=crowded), 5)
    await rig.add(make_queue(1, workspace=light), 50)

    assert queues_of(await rig.take(20)).count(1) == 10
    singly = Counter([queue for _ in range(10) for queue in queues_of(await rig.take(1))])
    assert singly.pop(1) == 5
    assert set(singly.values()) == {1}


@pytest.mark.parametrize("workspace", [0, 7])
async def test_a_workspace_at_its_share_keeps_its_turn_for_another_dispatcher(rig, workspace):
    await rig.add(make_queue(workspace=workspace), 5)
    assert len((await rig.broker.claim(Demand(10, 10, 0, share=2))).leases) == 2
    claim = await rig.broker.claim(Demand(10, 10, 0, shares={workspace: 0}))
    assert not claim.leases
    assert claim.wait_ms > 0
    assert len(await rig.take()) == 3


async def test_a_skipped_queue_keeps_its_turn_and_its_workspaces(rig):
    await rig.add(make_queue(workspace=7))
    assert (await rig.broker.claim(Demand(10, 10, 0, skipped_queues=[1]))).wait_ms > 0
    assert len(await rig.take()) == 1


async def test_work_in_a_workspace_keeps_dispatchers_awake_and_leaves_nothing(rig):
    withdrawn = await rig.add(make_queue(1, workspace=7))
    await rig.add(make_queue(2, workspace=8))
    assert (await rig.broker.status(Clock(), embedded=True)).has_work
    await rig.broker.withdraw(withdrawn)
    await rig.broker.drop_queues([2])
    assert await rig.keys() == set()


async def test_an_allowance_may_be_overdrawn_once(rig):
    async def take(needed, workspace=7):
        return await rig.broker.take_allowance(workspace, ONE_PER_STEP, returned=0, needed=needed, spare=5)

    assert await take(3) == (3, 0)
    taken, wait_ms = await take(1)
    assert (taken, round(wait_ms / STEP_MS)) == (0, 3)
    assert await take(1, workspace=8) == (1, 0)
    rig.jump(3 * STEP_MS + 1)
    assert await take(1) == (1, 0)


async def test_many_workspaces_that_come_due_together_are_promoted_by_short_claims(rig):
    for id in range(1, 9):
        await rig.add(make_queue(id, workspace=id), 1000, delay_ms=STEP_MS)
    rig.jump(2 * STEP_MS)

    first = await rig.take(8)
    still_delayed = [key for key in await rig.keys() if key.endswith(":delayed")]
    assert len(still_delayed) == 4
    assert set(queues_of(first + await rig.take(8) + await rig.take(8))) == set(range(1, 9))
