"""Renewing, reaping and adopting."""

import pytest

from tests.broker.rig import STEP_MS, make_queue
from workly.broker import broker as broker_module
from workly.broker.encoding import lease_of

NARROW = make_queue(max_concurrency=2)
LEASE_MS = 6 * STEP_MS


@pytest.fixture(autouse=True)
def long_leases(monkeypatch):
    monkeypatch.setattr(broker_module, "LEASE_MS", LEASE_MS)


async def reaped_within(rig, steps, most=100):
    """Reap at every step, as dispatchers do, until some lease has lapsed."""
    for _ in range(steps):
        rig.jump(STEP_MS)
        if lapsed := await rig.broker.reap(most):
            return lapsed
    return []


async def test_a_lease_lapses_and_keeps_its_slot_until_the_reaper_ends_it(rig):
    await rig.add(NARROW, 4)
    leases = await rig.take()
    assert await reaped_within(rig, 5) == []
    assert await reaped_within(rig, 1) == leases
    assert await rig.take() == []
    assert len(await rig.take(freed=leases, ended=leases)) == 2


async def test_a_lapsed_lease_goes_to_one_reaper_and_to_another_if_that_one_dies(rig):
    await rig.add(NARROW, 2)
    leases = await rig.take()
    assert await reaped_within(rig, 6, most=1) == leases[:1]
    assert await rig.broker.reap(100) == leases[1:]
    assert await reaped_within(rig, 5) == []
    assert sorted(await reaped_within(rig, 1)) == leases


async def test_renewed_and_ended_leases_are_not_reaped(rig):
    await rig.add(make_queue(), 4)
    sending, recording, ended, abandoned = await rig.take()
    await rig.take(freed=[recording, ended, abandoned], ended=[ended])
    assert await reaped_within(rig, 3) == []
    await rig.broker.renew([sending], [recording])
    assert await reaped_within(rig, 3) == [abandoned]
    assert await reaped_within(rig, 3) == [sending, recording]


async def test_after_an_outage_holders_get_a_period_to_renew(rig):
    await rig.add(NARROW, 2)
    survivor, dead = await rig.take()
    rig.jump(10 * LEASE_MS)
    assert await reaped_within(rig, 6) == []
    await rig.broker.renew([survivor], [])
    assert await reaped_within(rig, 1) == [dead]


@pytest.mark.parametrize("lane", ["", "a"])
async def test_renewal_makes_a_missing_lease_again_with_its_slot_if_it_is_sending(rig, lane):
    await rig.add(make_queue(max_concurrency=6 if lane else 3), 9, lanes=[lane])
    sending, recording = lease_of("s", "token", 1, lane), lease_of("r", "token", 1, lane)
    await rig.broker.renew([sending], [recording])
    leases = await rig.take()
    assert len(leases) == 2
    await rig.finish(leases)
    assert await reaped_within(rig, 6) == [recording, sending]


async def test_a_renewal_that_crosses_the_freeing_does_not_leak_the_slot(rig):
    await rig.add(make_queue(max_concurrency=1), 2, lanes="a")
    leases = await rig.take()
    await rig.claim(0, freed=leases)
    await rig.broker.renew(leases, [])
    assert len(await rig.take(ended=leases)) == 1


async def test_a_stale_holder_cannot_end_the_next_claims_lease(rig):
    [entry] = await rig.add(make_queue(max_concurrency=1))
    stale = await rig.take()
    await rig.finish(stale)
    await rig.offer(make_queue(), entry, rig.entry(NARROW))
    current = await rig.take()
    assert await rig.take(freed=stale, ended=stale) == []
    assert await reaped_within(rig, 6) == current


async def test_adopting_gives_an_orphan_a_lease_and_prolongs_no_other(rig):
    await rig.add(NARROW)
    [held], orphan = await rig.take(), lease_of("orphan", "token", 1, "a b")
    assert await reaped_within(rig, 3) == []
    await rig.broker.adopt([held, orphan])
    assert await reaped_within(rig, 3) == [held]
    assert await reaped_within(rig, 3) == [orphan]
