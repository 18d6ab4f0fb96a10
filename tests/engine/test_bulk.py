"""What happens between the batches of a bulk cancel or replay."""

import pytest

from tests.engine.world import TICK_MS
from workly.operations import bulk, group_cancel
from workly.wire.tasks import BulkCancel, BulkRetry


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(bulk, "_BATCH", 2)
    monkeypatch.setattr(group_cancel, "_BATCH", 2)


@pytest.mark.parametrize("by", ["filter", "group"])
async def test_cancelling_an_ordered_lane_releases_none_of_its_tasks(world, by):
    await world.put_queue(lanes={"ordered": True}, min_backoff_seconds=600, max_backoff_seconds=600)
    group_id = await world.open_group()
    ids = [await world.enqueue(lane="acme", group_id=group_id) for _ in range(5)]
    await world.work(500)
    call = (
        (bulk.cancel_matching, "q", BulkCancel()) if by == "filter" else (group_cancel.cancel_group, group_id)
    )

    cancelling = await world.api.ask(*call, until="after transaction")
    await world.work()
    await cancelling.go()

    assert [(await world.task(id)).state for id in ids] == ["cancelled"] * 5
    assert [id for id in world.sent if id in ids] == ids[:1]


async def test_a_replay_skips_the_tasks_that_expire_while_it_runs(world):
    await world.put_queue(max_attempts=1)
    ids = [await world.enqueue(expires_in_seconds=TICK_MS / 1000) for _ in range(4)]
    await world.work(500)

    replaying = await world.api.ask(bulk.retry_matching, "q", BulkRetry(), until="after transaction")
    world.clock.now_ms += 2 * TICK_MS
    counts = (await replaying.go()).result

    assert (counts.matched, counts.retried) == (4, 2)
    assert all([(await world.task(id)).expires_at for id in ids])
