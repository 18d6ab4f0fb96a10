"""No batch's round trips grow with its number of groups, lanes or queues."""

import asyncio

import pytest

from tests.engine.world import OFFERING, TICK_MS
from workly.operations import enqueue, groups, queues

FEW, MANY = 2, 12
ORDERED, AUTO_PAUSED = {"lanes": {"ordered": True}}, {"auto_pause": {"after_failures": 1}}


async def counted(world, work):
    world.round_trips.clear()
    await work
    return list(world.round_trips)


def enqueue_at_once(world, requests):
    context = world.api.context
    return asyncio.gather(
        *(enqueue.enqueue(context, queue, world.new_task(**fields)) for queue, fields in requests)
    )


async def life_of_batches(world, count, settings, fields, status):
    """Return the round trips of each step, for two tasks in each of `count` queues, lanes and groups."""
    names = [f"q{count}-{number}" for number in range(count)]
    requests = []
    for name in names:
        if settings is not None:
            await world.put_queue(name, max_attempts=1, **settings)
        group = {"group_id": await world.open_group()} if "group_id" in fields else {}
        requests.append((name, {"lane": name} | fields | group))
    await world.api.do(*OFFERING)
    trips = {
        "accept": await counted(world, enqueue_at_once(world, requests)),
        "accept again": await counted(world, enqueue_at_once(world, requests)),
        "offer": await counted(world, world.api.do(*OFFERING)),
    }
    for _, request in requests:
        if "group_id" in request:
            await world.api.call(groups.close_group, request["group_id"])
    await world.wait(TICK_MS)
    for round_ in range(2):
        trips["dispatch", round_] = await counted(world, world.one.step("dispatch"))
        assert round_ or len(world.receiver.waiting) >= count
        await world.answer_all(status)
        trips["record", round_] = await counted(world, world.one.do("record", *OFFERING))
    for name in names:
        await world.api.call(queues.delete_queue, name)
    await world.drain()
    return trips


@pytest.mark.parametrize(
    ("settings", "fields", "status"),
    [
        pytest.param({}, {}, 200, id="plain"),
        pytest.param(None, {}, 200, id="new queues"),
        pytest.param({}, {"idempotency_key": "key"}, 200, id="idempotency keys"),
        pytest.param({}, {"debounce_key": "key"}, 200, id="debounce keys"),
        pytest.param({"max_concurrency": 4}, {"group_id": None}, 200, id="groups that call back"),
        pytest.param({"max_concurrency": 4}, {"on_complete": None}, 400, id="callbacks"),
        pytest.param(ORDERED, {}, 200, id="ordered lanes"),
        pytest.param(AUTO_PAUSED, {}, 500, id="queues that pause themselves"),
        pytest.param({"lanes": AUTO_PAUSED}, {}, 500, id="lanes that pause themselves"),
    ],
)
async def test_a_batch_takes_the_same_round_trips_however_many_it_spans(world, settings, fields, status):
    if "on_complete" in fields:
        fields = {"on_complete": {"url": world.receiver.url}}
    await world.put_queue("_callbacks", max_concurrency=100, max_attempts=1)
    await life_of_batches(world, 1, settings, fields, status)  # This fills the caches.
    few = await life_of_batches(world, FEW, settings, fields, status)
    assert await life_of_batches(world, MANY, settings, fields, status) == few


async def test_plain_tasks_take_one_statement_for_each_step(world):
    await world.put_queue(max_concurrency=MANY)
    assert await counted(world, enqueue_at_once(world, [("q", {})] * MANY)) == ["insert"]
    await world.api.do(*OFFERING)
    await world.one.engine.queue_cache.read(await world.column("SELECT id FROM queues"))
    assert await counted(world, world.one.step("dispatch")) == ["claim", "start"]
    await world.answer_all()
    assert await counted(world, world.one.step("record")) == ["save_columns"]


async def test_an_expiry_takes_the_same_round_trips_however_many_groups_end(world):
    async def expire(count):
        for number in range(count):
            group_id = await world.open_group()
            await world.enqueue(f"q{number}", group_id=group_id, expires_in_seconds=1, delay_seconds=1)
            await world.api.call(groups.close_group, group_id)
        await world.wait(TICK_MS)
        await world.one.step("lead")
        return await counted(world, world.one.step("expire"))

    await world.put_queue("_callbacks")
    assert await expire(FEW) == await expire(MANY)
    assert await world.column("SELECT status FROM task_groups") == ["failed"] * (FEW + MANY)


async def test_a_task_of_a_busy_ordered_lane_takes_four_round_trips(world):
    await world.put_queue(**ORDERED)
    task_ids = [await world.enqueue() for _ in range(3)]
    await world.one.step("dispatch")
    await world.answer_all()
    trips = await counted(world, world.one.do("record", "send_offers", "dispatch"))
    assert (trips, world.sent) == (["save_columns", "offer", "claim", "start"], task_ids[:2])


async def test_a_debounce_of_a_waiting_task_is_one_statement(world):
    task_id = await world.enqueue(debounce_key="key", delay_seconds=600, priority=5, payload="first")
    world.round_trips.clear()
    assert await world.enqueue(debounce_key="key", payload="last", offer=False) == task_id
    assert world.round_trips == ["replace"]

    await world.work()
    assert [delivery.body for delivery in world.receiver.deliveries] == [b'"last"']
    assert (await world.task(task_id)).priority == 5
    assert not await world.column("SELECT id FROM outbox")
