"""The smaller subjects: queues, gates, groups, schedules, the outbox, the installation, alerts and keys."""

from tests.store.rows import NOW, REQUEST, add_queue, old_task_ids, store, task_of
from workly.domain.gates import WHOLE_QUEUE, Gate
from workly.domain.groups import Group
from workly.domain.queues import QueueSettings
from workly.domain.schedules import Schedule
from workly.domain.shards import Shard
from workly.store import (
    alerts,
    api_keys,
    groups,
    installation,
    lanes,
    old,
    outbox,
    queues,
    removal,
    schedules,
)
from workly.store.alerts import Channel, PendingAlert
from workly.store.outbox import OutboxRow


async def test_a_queue_gets_new_versions_and_its_id_is_never_used_again(db):
    first = await add_queue(db)
    assert await add_queue(db) is None
    settings = QueueSettings(rate_per_second=0.5)
    await db.transact(lambda sql: queues.revise(sql, first, settings, True, NOW))
    found = await queues.lock_for_change(db, "queue", "q")
    assert found.version == first.version + 1
    assert (found.settings, found.paused, found.updated_at) == (settings, True, NOW + 1)

    await queues.mark_deleted(db, first.id, NOW)
    assert await queues.deleted_ids(db) == [first.id]
    assert not await queues.by_name(db, ["q"], lock=True)
    assert not await queues.by_id(db, [first.id], lock=True)
    await lanes.save_gates(db, [Gate(first.id, "a", paused=True)])
    await removal.remove_empty_queue(db, first.id)
    assert await queues.deleted_ids(db) == await lanes.gates_after(db, (0, ""), 10) == []
    assert (await add_queue(db)).id > first.id
    assert first.version > NOW // 1000, "a queue that a failover lost had an earlier one"


async def test_queues_are_listed_by_name_apart_from_schedules(db):
    for name, kind in (("a_b", "queue"), ("ab", "queue"), ("a-c", "queue"), ("ab", "schedule")):
        await add_queue(db, name, kind)
    assert [[queue.name for queue in page] async for page in queues.pages(db, "queue", size=2)] == [
        ["a-c", "a_b"],
        ["ab"],
    ]


async def test_gates_are_kept_for_as_long_as_they_say_something(db):
    whole = Gate(1, WHOLE_QUEUE, False, 1, 0.25, 2, 3, 4, 5, "down", 6, 7)
    paused, held, blank = Gate(1, "a", paused=True), Gate(1, "b", held_until=NOW + 1), Gate(2, "a")
    await lanes.save_gates(db, [Gate(1, "a", max_concurrency=5)])
    await lanes.save_gates(db, [whole, paused, held, blank])
    assert await lanes.gates_at(db, [(1, "a"), (1, "z")]) == {(1, "a"): paused, (1, "z"): Gate(1, "z")}
    assert await lanes.gates_after(db, (1, "a"), 10) == [held, blank]
    assert await lanes.auto_pauses(db, [1, 2]) == {1: whole}
    assert sorted(await lanes.failing_gates(db, 1)) == [(1, WHOLE_QUEUE), (1, "b")]
    assert await lanes.gated_names(db, 1, "", 10) == ["a"]

    assert await lanes.any_gate_to_forget(db, NOW)
    assert await lanes.forget_gates(db, NOW, 10) == [(2, "a")]
    assert not await lanes.any_gate_to_forget(db, NOW)
    assert await lanes.forget_gates(db, NOW + 1, 10) == [(1, "b")]


async def test_groups(db):
    a, b, c = Group("grp_a", NOW, "x", "k", "{}"), Group("grp_b", NOW, "y"), Group("grp_c", NOW, "x")
    assert [await groups.add(db, one) for one in (a, b, c, Group("grp_d", NOW, None, "k"))] == [1, 1, 1, 0]
    b.status, b.total, b.failed, b.callback_task_id, b.closed_at, b.finished_at = "failed", 2, 2, "t", 5, NOW
    await groups.save(db, [b], NOW)
    assert await groups.by_id(db, [b.id, a.id], lock=True) == [a, b]
    assert (await groups.by_key(db, 0, "k"), await groups.by_key(db, 0, "other")) == (a, None)
    assert await groups.page(db, 0, "", "", "", 2) == [c, b]
    assert await groups.page(db, 0, "failed", "", "", 9) == [b]
    assert await groups.page(db, 0, "open", "x", c.id, 9) == [a]
    assert await old.groups(db, old.Cursor(), 9, before=NOW) == []
    assert await old.groups(db, old.Cursor(), 9, before=NOW + 1) == [old.Old(b.id, NOW, is_spared=False)]
    assert await removal.remove_groups(db, [b.id, "grp_none"]) == {b.id}


async def test_schedules(db):
    hidden = [await add_queue(db, name, "schedule") for name in "abc"]
    due, later, paused = (
        Schedule(queue.id, "@daily", "UTC", "skip", "skip", at, None if at else NOW, REQUEST)
        for queue, at in zip(hidden, (NOW, NOW + 1, None), strict=True)
    )
    for schedule in (due, later, paused):
        await schedules.save(db, schedule)
    assert await schedules.due(db, NOW, [], 9) == [(due.queue_id, len(REQUEST.body))]
    assert await schedules.due(db, NOW, [due.queue_id], 9) == []
    assert await schedules.lock_unless_locked(db, [due.queue_id]) == [due]

    runs = [task_of(hidden[0], state="succeeded", finished_at=NOW + n, run_trigger="manual") for n in (1, 2)]
    await store(db, hidden[0], *runs)
    due.next_run_at, due.last_run_id = NOW + 9, runs[1].id
    await schedules.save_progress(db, [due])
    assert not await schedules.due(db, NOW, [], 9)
    assert await schedules.by_queue(db, [due.queue_id], lock=True) == {due.queue_id: due}
    assert await old_task_ids(db, due.queue_id, NOW + 9) == [runs[0].id]

    await db.fetch("UPDATE schedules SET on_complete = '{}' WHERE queue_id = :id", id=paused.queue_id)
    assert await schedules.callbacks(db, [queue.id for queue in hidden]) == {paused.queue_id: "{}"}
    await schedules.remove(db, later.queue_id)
    assert await schedules.health(db, 9) == [("a", False, NOW + 2), ("c", True, None)]


async def test_the_outbox(db):
    a, b, c = (
        OutboxRow("a", 1, ["t1", "t2"], []),
        OutboxRow("b", 1, [], ["x y", "."]),
        OutboxRow("c", 2, ["t3"], []),
    )
    assert await outbox.oldest(db) is None
    await outbox.add(db, [a, b, c], NOW)
    assert await outbox.oldest(db) == NOW
    assert await outbox.left_behind(db, Shard(), "", "c", (), 9) == [a, b]
    assert await outbox.left_behind(db, Shard(), "", "d", [1], 9) == [b, c]
    assert await outbox.left_behind(db, Shard(), "", "d", (), 1) == [a]
    assert await outbox.left_behind(db, Shard(), "a", "d", (), 9) == [b, c]

    stored = await installation.read(db)
    await installation.replace_epoch(db, stored, "2", "redis")
    await outbox.remove(db, ["a"], {stored.id: "1"})
    await outbox.remove(db, ["b"], {stored.id: "2"})
    assert await outbox.left_behind(db, Shard(), "", "d", (), 9) == [a, c]


async def test_of_two_who_replace_an_epoch_one_wins(db):
    seen = await installation.read(db)
    assert [await installation.replace_epoch(db, seen, epoch, "redis") for epoch in "12"] == [True, False]
    assert [await installation.mark_rebuilt(db, {seen.id: epoch}) for epoch in "21"] == [False, True]
    for epoch in "21":
        await installation.beat(db, epoch, 0)
    await installation.release_broker(db, "another")
    expected = (seen.id, "1", "redis", seen.broker_beat + 1, True, True, seen.database_identity)
    assert await installation.read(db) == expected
    await installation.release_broker(db, "redis")
    assert (await installation.read(db)).broker is None


async def test_a_lock_is_its_holders_until_it_lapses_or_is_released(db):
    takes = [("a", 0), ("b", 9), ("a", 5), ("b", 14), ("b", 15)]
    assert [await installation.take_lock(db, "chore", *take, 10) for take in takes] == [1, 0, 1, 0, 1]
    for holder, is_free in (("a", False), ("b", True), (None, True)):
        await installation.release_locks(db, holder)
        assert await installation.take_lock(db, "chore", f"after {holder}", 16, 10) == is_free


async def test_an_alert_needs_a_channel_and_goes_to_one_sender_at_a_time(db):
    channel, alert = (
        Channel("ach_1", "slack", "http://127.0.0.1/", NOW, 0),
        PendingAlert("n2", "Subject", "Body", NOW, 0),
    )
    await alerts.add_pending(db, [alert._replace(id="n1")])
    await alerts.add_channel(db, channel)
    assert await alerts.channels(db, 0) == [channel]
    await alerts.add_pending(db, [alert])
    assert [await alerts.take_pending(db, NOW + n, NOW + 2, []) for n in range(3)] == [alert, None, alert]
    await alerts.remove_pending(db, alert.id)
    assert await alerts.take_pending(db, NOW + 9, NOW + 9, []) is None
    assert [await alerts.remove_channel(db, 0, channel.id) for _ in range(2)] == [channel, None]


async def test_failures_are_reported_once_and_after_a_quiet_time(db):
    queue = await add_queue(db)
    await add_queue(db, "healthy")
    await store(db, queue, *(task_of(queue, state="failed", finished_at=at) for at in (10, 30)))
    await alerts.add_channel(db, Channel("ach_1", "slack", "http://127.0.0.1/1", 11, 0))
    assert await alerts.unreported(db, 20, 5) == {}
    await alerts.add_channel(db, Channel("ach_2", "slack", "http://127.0.0.1/2", 1, 0))
    assert await alerts.unreported(db, 20, 5) == {queue.id: 1}
    await alerts.mark_reported(db, [queue.id], 20)
    assert await alerts.unreported(db, 30, 5) == await alerts.unreported(db, 40, 21) == {}
    assert await alerts.unreported(db, 40, 20) == {queue.id: 20}


async def test_api_keys(db):
    keys = [api_keys.ApiKey(f"key_{n}", "name", "enqueue", "a b", NOW, f"hash {n}", 0) for n in range(2)]
    for key in keys:
        await api_keys.add(db, key)
    assert [await api_keys.remove(db, 0, "key_0") for _ in range(2)] == [keys[0], None]
    assert await api_keys.every(db) == [(keys[1], "default")]
