"""Concurrency, rates, gates and the reserve."""

from collections import Counter

import pytest

from tests.broker.rig import ONE_PER_STEP, STEP_MS, lanes, make_queue
from workly.broker.broker import Demand
from workly.broker.encoding import lane_key_of
from workly.domain.gates import WHOLE_QUEUE


def limited(scope, **limits):
    return make_queue(**limits) if scope == "queue" else make_queue(lanes=limits)


@pytest.fixture(params=["queue", "lane"])
def scope(request):
    return request.param


async def test_concurrency_holds_until_a_slot_is_freed(rig, scope):
    await rig.add(limited(scope, max_concurrency=3), 10, lanes=["a" if scope == "lane" else ""])
    first = await rig.claim()
    assert (len(first.leases), first.wait_ms) == (3, None)
    assert await rig.take() == []
    assert len(await rig.take(freed=first.leases[:2])) == 2
    assert await rig.take(freed=first.leases[:2], ended=first.leases[:2]) == [], "a slot is freed once"


@pytest.mark.parametrize(("of_queue", "of_lane"), [(1, 1), (3, 1), (10, 5)])
async def test_by_default_a_lane_holds_half_of_its_queue(rig, of_queue, of_lane):
    await rig.add(make_queue(max_concurrency=of_queue), 20, lanes="a")
    assert len(await rig.take()) == of_lane


async def test_lane_limits_are_each_lanes_own_and_spare_tasks_with_no_lane(rig):
    await rig.add(make_queue(1, lanes={"max_concurrency": 2}), 5, lanes=["a", "b", ""])
    assert Counter(lanes(await rig.take())) == {"a": 2, "b": 2, "": 5}
    await rig.add(make_queue(2, lanes={"rate_per_second": ONE_PER_STEP}), 5, lanes=["a", "b", ""])
    assert Counter(lanes(await rig.take())) == {"a": 1, "b": 1, "": 5}


@pytest.mark.parametrize(("limit", "most"), [({"max_concurrency": 4}, 4), ({"rate_per_second": 30}, 3)])
async def test_a_queues_limits_hold_over_all_its_lanes(rig, limit, most):
    await rig.add(make_queue(**limit), 5, lanes="abcdef")
    leases = await rig.take()
    assert len(set(lanes(leases))) == len(leases) == most


@pytest.mark.parametrize(("rate", "burst"), [(1e-300, 1), (0.5, 1), (10, 1), (11, 2), (250, 25)])
async def test_a_burst_is_a_tenth_of_a_seconds_worth(rig, scope, rate, burst):
    await rig.add(limited(scope, rate_per_second=rate), 30, lanes="a")
    assert len(await rig.take()) == burst


async def test_a_rate_gives_one_token_at_a_time_and_saves_none_up(rig, scope):
    await rig.add(limited(scope, rate_per_second=ONE_PER_STEP), 10, lanes="a")
    first = await rig.claim()
    assert (len(first.leases), first.wait_ms) == (1, pytest.approx(STEP_MS, abs=1))
    rig.jump(STEP_MS // 2)
    second = await rig.claim(freed=first.leases, ended=first.leases)
    assert second.leases == []
    assert second.now_ms + second.wait_ms == pytest.approx(first.now_ms + STEP_MS, abs=2)
    rig.jump(STEP_MS // 2)
    assert len(await rig.take_all()) == 1
    rig.jump(5 * STEP_MS)
    assert len(await rig.take_all()) == 1


async def test_a_rate_is_reached_and_not_passed(rig, scope):
    await rig.add(limited(scope, rate_per_second=100), 2000, lanes="a")
    first = last = await rig.claim()
    count = len(first.leases)
    for _ in range(40):
        rig.jump(25)
        last = await rig.claim()
        count += len(last.leases)
    assert 109 <= count <= 10 + (last.now_ms + 1 - first.now_ms) / 10


async def test_a_lane_that_runs_empty_keeps_its_spent_bucket(rig, scope):
    queue = limited(scope, rate_per_second=ONE_PER_STEP)
    await rig.add(queue, lanes="a")
    assert len(await rig.drain()) == 1
    await rig.add(queue, lanes="a")
    assert await rig.take() == []


async def test_a_refused_claim_gets_its_tokens_back(rig):
    rate = {"rate_per_second": ONE_PER_STEP}
    await rig.add(make_queue(**rate, lanes=rate), 5, lanes="a")
    refused = await rig.take()
    assert len(await rig.take(freed=refused, ended=refused, refunded=refused)) == 1
    assert await rig.take() == []


async def test_a_refund_does_not_overfill_a_bucket(rig, scope):
    await rig.add(limited(scope, rate_per_second=ONE_PER_STEP), 5, lanes="a")
    refused = await rig.take()
    rig.jump(STEP_MS)
    assert len(await rig.take(freed=refused, ended=refused, refunded=refused)) == 1


async def test_a_paused_queue_gives_nothing_until_newer_settings_resume_it(rig):
    await rig.add(make_queue(version=2, paused=True), 2)
    await rig.offer(make_queue(version=1))
    claim = await rig.claim()
    assert (claim.leases, claim.wait_ms) == ([], None)
    await rig.offer(make_queue(version=10))
    claim = await rig.claim()
    assert (len(claim.leases), claim.stamps) == (2, ["1:10"])


async def test_new_settings_apply_at_once_to_lanes_that_were_waiting(rig):
    await rig.add(make_queue(lanes={"rate_per_second": ONE_PER_STEP}), 9, lanes="a")
    held = await rig.take()
    for version, concurrency, more in [(2, 3, 2), (3, 5, 2), (4, 2, 0)]:
        await rig.offer(make_queue(version=version, lanes={"max_concurrency": concurrency}))
        leases = await rig.take()
        assert len(leases) == more
        held += leases
    assert await rig.take(freed=held[:3]) == []
    assert len(await rig.take(freed=held[3:])) == 2


async def test_a_paused_lane_holds_back_only_itself(rig):
    queue = make_queue()
    await rig.gate(queue, "a", paused=True)
    await rig.add(queue, 2, lanes="ab")
    claim = await rig.claim()
    assert (lanes(claim.leases), claim.wait_ms) == (["b", "b"], None)
    await rig.gate(queue, "a")
    assert lanes(await rig.take()) == ["a", "a"]


async def test_a_lanes_overrides_replace_the_queues_lane_settings(rig):
    queue = make_queue(lanes={"max_concurrency": 2})
    await rig.add(queue, 9, lanes=["plain", "wide", "narrow", "slow"])
    await rig.gate(queue, "wide", max_concurrency=5)
    await rig.gate(queue, "narrow", max_concurrency=1)
    await rig.gate(queue, "slow", rate_per_second=ONE_PER_STEP)
    assert Counter(lanes(await rig.take())) == {"plain": 2, "wide": 5, "narrow": 1, "slow": 1}


async def test_a_held_lane_opens_by_itself(rig):
    queue, until = make_queue(), rig.now_ms() + STEP_MS
    await rig.add(queue, 3, lanes="a")
    await rig.gate(queue, "a", held_until=until)
    claim = await rig.claim()
    assert (claim.leases, claim.now_ms + claim.wait_ms) == ([], pytest.approx(until, abs=1))
    rig.jump(STEP_MS)
    assert len(await rig.take()) == 3


@pytest.mark.parametrize("gate", ["a", WHOLE_QUEUE])
async def test_an_auto_pause_lets_one_probe_through_when_it_is_time(rig, gate):
    queue = make_queue()
    await rig.add(queue, 5, lanes="a")
    await rig.gate(queue, gate, auto_paused_since=1, next_probe_at=rig.now_ms() + STEP_MS)
    assert await rig.take() == []
    rig.jump(STEP_MS)
    assert len(await rig.take_all()) == 1
    await rig.gate(queue, gate)
    assert len(await rig.take()) == 4


async def test_the_reserve_goes_only_to_queues_with_little_in_flight(rig):
    await rig.add(make_queue(1), 100)
    claim = await rig.broker.claim(Demand(wanted=30, unreserved=20, small=3))
    assert len(claim.leases) == 20
    assert claim.wait_ms > 0, "or its dispatcher would spin"
    await rig.add(make_queue(2), 100)
    claim = await rig.broker.claim(Demand(wanted=10, unreserved=0, small=3))
    assert Counter(lane_key_of(lease)[0] for lease in claim.leases) == {2: 3}
    rig.jump(claim.wait_ms + 50)
    assert Counter(lane_key_of(lease)[0] for lease in await rig.take(10)) == {1: 5, 2: 5}


async def test_a_queue_that_a_full_dispatcher_passes_over_is_there_for_the_next(rig):
    await rig.add(make_queue(), 5)
    assert len((await rig.broker.claim(Demand(wanted=10, unreserved=0, small=1))).leases) == 1
    assert len(await rig.take()) == 4


@pytest.mark.parametrize("workspaces", [(0, 0), (0, 1), (1, 0), (1, 2), (1, 1, 1, 2)])
async def test_queues_and_workspaces_take_turns_at_the_slots_of_a_full_dispatcher(rig, workspaces):
    for id, workspace in enumerate(workspaces, 1):
        await rig.add(make_queue(id, workspace=workspace), 50)
    await rig.take(2 * len(workspaces))  # Now none of them may use the reserve.
    served, freed = [], []
    for _ in range(12):
        freed = (await rig.broker.claim(Demand(wanted=11, unreserved=1, small=1), freed, freed)).leases
        served += [lane_key_of(lease)[0] for lease in freed]
    assert Counter(served) == ({1: 6, 2: 6} if len(workspaces) == 2 else {1: 2, 2: 2, 3: 2, 4: 6})


async def test_a_queue_that_one_dispatcher_skips_keeps_its_turn(rig):
    for id in (1, 2):
        await rig.add(make_queue(id), 2)
    claim = await rig.broker.claim(Demand(10, 10, 0, skipped_queues=[1]))
    assert [lane_key_of(lease)[0] for lease in claim.leases] == [2, 2]
    assert claim.wait_ms != 0, "the dispatcher would spin"
    assert [lane_key_of(lease)[0] for lease in await rig.take()] == [1, 1]


@pytest.mark.parametrize(
    ("limit", "lane"), [({"max_concurrency": 3}, ""), ({"lanes": {"max_concurrency": 3}}, "a")]
)
async def test_a_claim_says_whether_it_left_a_task_waiting_for_a_slot(rig, limit, lane):
    queue = make_queue(**limit)
    await rig.add(queue, 2, lanes=[lane])
    assert not (await rig.claim()).lacked_slots

    await rig.add(queue, 2, lanes=[lane])
    assert (await rig.claim()).lacked_slots


@pytest.mark.parametrize(
    "demand",
    [
        pytest.param(Demand(wanted=10, unreserved=3, small=1), id="the reserve"),
        pytest.param(Demand(wanted=10, unreserved=10, small=1, share=3), id="its workspace's share"),
    ],
)
async def test_a_task_that_waits_for_the_dispatchers_own_slots_lacks_one_too(rig, demand):
    await rig.add(make_queue(workspace=1), 5)
    claim = await rig.broker.claim(demand)
    assert len(claim.leases) == 3
    assert claim.lacked_slots, "or its dispatcher would rest although these attempts have ended"
