"""Beginning, losing and sweeping an epoch."""

import pytest

from tests.broker.rig import STEP_MS, make_queue
from workly.broker.broker import Broker, Demand
from workly.domain.clock import Clock
from workly.domain.errors import Outage
from workly.domain.gates import Gate
from workly.domain.tasks import Entry

QUEUE, ENTRY, LEASE = make_queue(), Entry("a", 1, "x", 0, 1), "a token 1 x"
CALLS = {
    "offer": lambda broker: broker.offer({QUEUE: [ENTRY]}),
    "withdraw": lambda broker: broker.withdraw([ENTRY]),
    "demote": lambda broker: broker.demote([(1, 0, ENTRY.id, ENTRY.lane)]),
    "set_gates": lambda broker: broker.set_gates([Gate(1, "x", paused=True)]),
    "drop_queue": lambda broker: broker.drop_queues([1]),
    "take_allowance": lambda broker: broker.take_allowance(7, 10, returned=0, needed=1, spare=0),
    "claim": lambda broker: broker.claim(Demand(1, 1, 0), [LEASE], [LEASE], [LEASE]),
    "renew": lambda broker: broker.renew([LEASE], []),
    "adopt": lambda broker: broker.adopt([LEASE]),
    "reap": lambda broker: broker.reap(1),
    "open_epoch": lambda broker: broker.open_epoch(),
    "sweep": lambda broker: broker.sweep(0),
}


async def sweep(broker):
    cursor = await broker.sweep(0)
    while cursor:
        cursor = await broker.sweep(cursor)


async def test_nothing_is_claimed_until_the_epoch_is_loaded_and_its_wait_is_over(rig):
    await rig.broker.begin_epoch(STEP_MS)
    await rig.add(QUEUE)
    claim = await rig.claim()
    assert (claim.leases, claim.wait_ms) == ([], None)
    await rig.broker.open_epoch()
    claim = await rig.claim()
    assert claim.leases == []
    assert STEP_MS / 2 < claim.wait_ms <= STEP_MS
    rig.jump(STEP_MS)
    assert len(await rig.take()) == 1


async def test_nothing_is_written_under_an_epoch_that_has_ended(broker):
    await broker.end_epoch()
    for call in CALLS.values():
        with pytest.raises(Outage, match="does not hold this epoch"):
            await call(broker)
    assert await broker.client.keys() == []


async def test_a_broker_with_no_epoch_is_down(broker):
    with pytest.raises(Outage, match="not in use"):
        await broker.at(None).reap(1)


async def test_every_script_is_sent_again_after_script_flush(broker):
    for call in CALLS.values():
        await call(broker)
        await broker.client.script_flush()
        await call(broker)
    await broker.offer({QUEUE: [ENTRY]})
    await broker.client.script_flush()
    assert len((await broker.claim(Demand(1, 1, 0))).leases) == 1


async def test_status_says_whether_the_marker_is_there_and_sets_the_clock(rig, backend):
    clock, embedded = Clock(), backend == "fakeredis"
    rig.jump(STEP_MS)
    status = await rig.broker.status(clock, embedded=embedded)
    assert (status.has_epoch, status.eviction_policy) == (True, "noeviction")
    assert status.version >= (6, 2)
    assert status.run_id == ("" if embedded else (await rig.client.info())["run_id"])
    assert clock.now_ms() == pytest.approx(rig.now_ms(), abs=STEP_MS / 10)
    await rig.client.flushall()
    assert not (await rig.broker.status(clock, embedded=embedded)).has_epoch


@pytest.mark.parametrize("separator", ["-", ":"])
async def test_a_sweep_takes_only_this_installations_earlier_epochs(rig, separator):
    client = rig.client
    current = rig.broker.at(f"10000{separator}abc")
    for kept in current, rig.broker.at(f"10001{separator}0"), Broker(client, "install2", "1-a"):
        await kept.begin_epoch(0)
        await kept.offer({QUEUE: [ENTRY]})
    await client.set("another application's", 1)
    await rig.broker.end_epoch()
    others = set(await client.keys())

    await rig.broker.begin_epoch(0)
    await rig.add(QUEUE, lanes=[f"}}:99999{n}" for n in range(2500)])
    await sweep(current)
    assert set(await client.keys()) == others
