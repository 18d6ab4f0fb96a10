"""Joining the claims of shards, each on a real Redis of its own, while one of them is slow or refuses."""

import asyncio
import contextlib
from unittest.mock import AsyncMock

import pytest

from tests.broker.rig import EPOCH, Rig, make_queue
from tests.harness import Redis
from workly.broker.broker import Broker, Demand
from workly.broker.connection import connect, redis_address
from workly.broker.encoding import lane_key_of
from workly.domain.clock import Clock
from workly.domain.errors import LockTimeout
from workly.domain.shards import Shard
from workly.domain.workspaces import DEFAULT_ID
from workly.engine.leases import BrokerLeases
from workly.engine.runtime.link import BrokerLink, BrokerLinks
from workly.engine.runtime.problems import Problems
from workly.engine.runtime.queue_cache import QueueCache
from workly.engine.runtime.wakeup import Wakeup
from workly.engine.shards.claims import ShardedClaims
from workly.engine.shards.leases import ShardedLeases
from workly.metrics import Meter

TROUBLED, WELL = 2, 1  # The ids of a queue on each shard.


@pytest.fixture
async def two_shards(run):
    servers, has_work, shards = [run(Redis()) for _ in range(2)], Wakeup(), []
    async with contextlib.AsyncExitStack() as stack:
        for number, (server, queue_id) in enumerate(zip(servers, (TROUBLED, WELL), strict=True)):
            client = await stack.enter_async_context(contextlib.aclosing(connect(redis_address(server.url))))
            broker = Broker(client, "install", EPOCH)
            await broker.begin_epoch(0)
            await broker.open_epoch()
            await Rig(broker, None).add(make_queue(queue_id), 50)
            links = BrokerLinks(client, "install", embedded=False)
            link = BrokerLink(links, Shard(number, 2), broker, Wakeup(has_work))
            shards.append(BrokerLeases(link, None, None, Clock()))
        cache = QueueCache(None)
        cache.remember(map(make_queue, (TROUBLED, WELL)))
        yield servers[0], shards[0], ShardedLeases(shards, cache, has_work, Problems(Meter()), 1000)


async def claim_until(leases, wanted, queue_id):
    """Return every lease that came until one of that queue did."""
    claimed = []
    async with asyncio.timeout(10):
        while queue_id not in [lane_key_of(lease)[0] for lease in claimed]:
            claimed += (await leases.claim(Demand(wanted, wanted, 0))).leases
            await asyncio.sleep(0)
    return claimed


async def test_a_late_claim_is_given_up_while_nothing_can_be_started(two_shards):
    server, slow, leases = two_shards
    server.call("CLIENT", "PAUSE", 60_000, "WRITE")
    started = await claim_until(leases, 10, WELL)
    server.call("CLIENT", "UNPAUSE")
    async with asyncio.timeout(10):
        while not slow.sending:
            await asyncio.sleep(0.01)

    await leases.hand_back()
    assert (leases.count_sending, leases.count_recording) == (len(started), 0)


@pytest.mark.parametrize(("share", "shares", "kept"), [(2, {}, 2), (4, {DEFAULT_ID: 1}, 1), (None, {}, 5)])
async def test_a_late_claim_is_cut_to_the_share_that_its_workspace_has_by_then(
    two_shards, monkeypatch, share, shares, kept
):
    server, slow, leases = two_shards
    server.call("CLIENT", "PAUSE", 60_000, "WRITE")
    await claim_until(leases, 10, WELL)
    server.call("CLIENT", "UNPAUSE")
    async with asyncio.timeout(10):
        while not slow.sending:
            await asyncio.sleep(0.01)
    late = set(slow.sending)
    monkeypatch.setattr(slow, "sync_and_end", offered_again := AsyncMock())  # There is no database here.

    claim = await leases.claim(Demand(9, 9, 0, share=share, shares=shares))
    assert (len(claim.leases), set(claim.leases)) == (kept, slow.sending)
    assert {lease for call in offered_again.call_args_list for lease in call.args[0]} == late - slow.sending


async def test_shards_take_turns_at_the_slots_of_a_full_dispatcher(two_shards, monkeypatch):
    monkeypatch.setattr("workly.engine.shards.calls._PATIENCE_SECONDS", 60)
    _, _, leases = two_shards
    await claim_until(leases, 2, WELL)  # Now neither queue may use the reserve.
    served = []
    while len(served) < 20:
        freed = (await leases.claim(Demand(wanted=11, unreserved=1, small=1))).leases
        leases.free_slots(freed)
        served += [lane_key_of(lease)[0] for lease in freed]
    assert served.count(WELL) == served.count(TROUBLED)


async def test_a_claim_whose_queues_cannot_be_read_is_left_to_start(two_shards, monkeypatch):
    monkeypatch.setattr("workly.engine.shards.calls._PATIENCE_SECONDS", 60)
    monkeypatch.setattr(QueueCache, "at_least", AsyncMock(side_effect=LockTimeout("It is locked.")))
    _, _, leases = two_shards
    assert len((await leases.claim(Demand(4, 4, 0, share=4))).leases) == leases.count_sending == 4


async def test_a_shard_that_refuses_claims_takes_no_demand_from_the_others(two_shards):
    server, _, leases = two_shards
    for lease in await claim_until(leases, 10, TROUBLED):
        leases.free_slots([lease])  # So that it always has something to hand back.
    server.call("CONFIG", "SET", "min-replicas-to-write", 1)
    for _ in range(5):
        await claim_until(leases, 1, WELL)


@pytest.mark.parametrize(("share", "shards", "parts"), [(3, 2, [1, 2]), (4, 3, [1, 1, 2]), (1, 2, [1, 1])])
def test_a_share_is_dealt_to_the_shards_and_not_rounded_up_for_each(share, shards, parts):
    claims, demand = ShardedClaims([], None, None), Demand(9, 9, 1, share=share)
    assert sorted(claims._part_of_shares(demand, place, shards).share for place in range(shards)) == parts
