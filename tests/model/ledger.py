"""What should have happened, kept beside what did.

After every piece of work the ledger reads the tasks, and each difference from its last reading must be one
that this piece of work had a right to make. From those differences it keeps its own groups, ordered lanes
and callbacks, and never relies on the columns by which the server keeps them.
"""

import json
import math
from collections import Counter, defaultdict
from typing import NamedTuple

from workly.domain.retry import MAX_LOST_IN_A_ROW
from workly.domain.tasks import EXPIRED, StoredAttempt, Task
from workly.store import attempts, groups, queues
from workly.store.places import TASK

_WRITES = {f"after {name}" for name in ("transaction", "insert", "replace", "start", "save_columns")}


class Intent(NamedTuple):
    """What a request asked for: which tasks it may touch, and for an enqueue the bodies that it brings."""

    touches: object = lambda task: False
    bodies: tuple = ()


class Ledger:
    def __init__(self, world):
        self.world = world
        self.is_calm = True  # Nothing has been broken or interrupted so far.
        self.tasks, self.bodies, self.queues, self.paused_lanes = {}, {}, {}, set()
        self.names = {}  # Of every queue that there has been, by id.
        self.lines = defaultdict(list)
        self.group_counts, self.finished_groups = defaultdict(Counter), set()
        self.failures, self.losses = Counter(), Counter()
        self.sent, self.recorded = {}, {}
        self.seen = Counter()
        self._used_bodies, self._unreported = set(), Counter()
        self._starts, self._opened = defaultdict(list), {}
        self._read_points, self._redis_is_complete = {}, True

    async def watch(self, run):
        points = run.points[self._read_points.get(run, 0) :]
        self._read_points[run] = len(run.points)
        if _WRITES.intersection(points):
            await self._read(run)
        for delivery in self.world.receiver.deliveries[len(self.sent) :]:
            self._check_delivery(delivery)
        if "after remove" in points or _WRITES.intersection(points):
            self._redis_is_complete = not await self.world.column("SELECT id FROM outbox")

    async def _read(self, run):
        db, before = self.world.db, self.tasks
        rows = await db.fetch(
            f"SELECT {TASK}, body FROM live_tasks UNION ALL SELECT {TASK}, body FROM history ORDER BY id"
        )
        self.tasks = {row[0]: Task(*tuple(row)[:-1]) for row in rows}
        if run.intent or run.name == "record" or run.name == "expire" or run.name.startswith("purge"):
            self.queues = {queue.id: queue for queue in await queues.page(db, "queue", "", 100)}
            self.names |= {queue.id: queue.name for queue in self.queues.values()}
        if run.name.endswith("_lane"):
            self.paused_lanes = set(
                map(tuple, await db.fetch("SELECT queue_id, lane FROM gates WHERE paused"))
            )
        if run.name == "record":
            for row in await db.fetch(attempts.of_tasks("> ''", "TRUE")):
                self.recorded[row[0], row[1]] = StoredAttempt(*row)

        for task_id in before.keys() - self.tasks.keys():
            self._check_removal(run, before[task_id])
        for task in self.tasks.values():
            if task.id in before and task != before[task.id]:
                self._check_change(run, before[task.id], task, before)
        for row in rows:
            if row[-1] != self.bodies.get(row[0]):
                self._check_new_body(run, before.get(row[0]), self.tasks[row[0]], row[-1])
        if run.name != "dispatch":
            await self._check_groups()
        assert not any(self._unreported.values()), f"endings less their callbacks: {dict(self._unreported)}"
        self._check_keys()

    # Tasks

    def _check_new_body(self, run, old, task, body):
        self.bodies[task.id], content = body, json.loads(body)
        if "state" in content or "status" in content:
            self.seen["callback"] += 1
            self._unreported[content.get("task_id") or content["group_id"]] -= 1
        else:
            assert body in run.intent.bodies and body not in self._used_bodies, f"{task.id} was made twice"
            self._used_bodies.add(body)
        if old:
            self.seen["debounced"] += 1
            assert task.debounce_key and old.is_waiting and not old.attempt_count and not old.replayed
        else:
            assert task.is_waiting
            assert task.group_id not in self.finished_groups
            self._count(task, None, "pending")
            self._join_line(task)

    def _check_removal(self, run, task):
        if task.queue_id in self.queues:
            assert run.name == "erase_task" and run.intent.touches(task), f"{task.id} was lost"
            assert task.state != "pending" and not task.token
        else:
            self._count(task, task.state, None)

    def _check_change(self, run, old, new, before):
        if new.token and new.token != old.token:
            self._check_start(old, new, before)
        elif old.token and not new.token:
            self._check_result(old, new)
        else:
            assert new.attempt_count == old.attempt_count
            if new.state != old.state:
                self._check_request(run, old, new)
        if new.state != old.state:
            self.seen[new.state] += 1
            self._count(new, old.state, new.state)
            if new.state != "pending" and new.has_callback and new.queue_id in self.queues:
                self._unreported[new.id] += 1
        if new.state != "pending" and not new.token and new.id in self.lines[new.queue_id, new.lane]:
            self.lines[new.queue_id, new.lane].remove(new.id)

    def _check_request(self, run, old, new):
        if new.state == "failed":
            self.seen["expired"] += 1
            assert run.name == "expire" and old.is_waiting and new.last_error == EXPIRED
            assert old.expires_at < self.world.clock.now_ms
            return
        assert run.intent and run.intent.touches(old), f"{run.name} changed {old.id}"
        if new.state == "cancelled":
            assert run.name.startswith("cancel") and old.state == "pending"
        else:
            assert run.name.startswith("retry") and new.state == "pending" and not old.token
            self.failures[new.id] = self.losses[new.id] = 0
            self._join_line(new)

    def _check_start(self, old, new, before):
        place, at = (new.queue_id, new.lane), new.attempt_started_at
        assert old.is_waiting and new.state == "pending" and new.attempt_count == old.attempt_count + 1
        assert old.run_at <= at <= (old.expires_at or at), f"{new.id} started out of its time"
        queue = self._opened[new.id, new.attempt_count] = self.queues[new.queue_id]
        assert not queue.paused and place not in self.paused_lanes, f"{new.id} started in a pause"
        if queue.lanes.ordered:
            self.seen["ordered"] += 1
            assert self.lines[place][0] == new.id, f"{new.id} jumped the line {self.lines[place]}"
        elif self.is_calm and self._redis_is_complete:
            for rival in self.tasks.values():
                if (rival.queue_id, rival.lane) == place and rival.belongs_in_broker(at + 100):
                    assert rival.run_at > at or rival.priority <= new.priority, f"{rival.id} was overtaken"

    def _check_result(self, old, new):
        allowed = self._states_after(old, self.recorded[new.id, new.attempt_count])
        assert new.state in ({"cancelled"} if old.state == "cancelled" else allowed), (old, new)

    def _states_after(self, task, attempt):
        """Count the attempt, and return the states in which it may leave a task that is not cancelled."""
        if attempt.outcome == "lost":
            assert not self.is_calm, f"an attempt of {task.id} was lost with no fault"
            self.seen["lost"] += 1
            self.losses[task.id] += 1
            return {"failed" if self.losses[task.id] == MAX_LOST_IN_A_ROW else "pending"}
        assert attempt.status == self.sent[task.id, attempt.number].status
        self.losses[task.id] = 0
        self.failures[task.id] += 1
        is_last = attempt.status == 404 or self.failures[task.id] >= (task.max_attempts or 5)
        return {"succeeded" if attempt.status == 200 else "failed" if is_last else "pending"}

    def _join_line(self, task):
        if self.queues[task.queue_id].lanes.ordered:
            self.lines[task.queue_id, task.lane].append(task.id)

    def _check_keys(self):
        keys = [(t.queue_id, t.idempotency_key) for t in self.tasks.values() if t.idempotency_key] + [
            (t.queue_id, t.lane, t.debounce_key)
            for t in self.tasks.values()
            if t.debounce_key and t.is_waiting and not t.attempt_count and not t.replayed
        ]
        assert len(keys) == len(set(keys)), f"two tasks share a key: {keys}"

    # Groups

    def _count(self, task, old_state, new_state):
        if task.group_id and task.group_id not in self.finished_groups:
            self.group_counts[task.group_id].update({old_state: -1, new_state: 1})

    async def _check_groups(self):
        for group in await groups.page(self.world.db, 0, "", "", "", 1000):
            counts = self.group_counts[group.id]
            stored = group.remaining, group.succeeded, group.failed, group.cancelled
            assert stored == tuple(counts[state] for state in ("pending", "succeeded", "failed", "cancelled"))
            assert bool(group.finished_at) == (group.status != "open" and not counts["pending"])
            if group.finished_at and group.id not in self.finished_groups:
                self.seen["finished group"] += 1
                self.finished_groups.add(group.id)
                self._unreported[group.id] += group.on_complete is not None

    # Requests

    def _check_delivery(self, delivery):
        key = delivery.task_id, delivery.number
        assert key not in self.sent, f"{delivery} was sent twice"
        assert key in self._opened, f"{delivery} was sent with no attempt"
        assert delivery.body == self.bodies[delivery.task_id], f"{delivery} has a body that was replaced"
        self.sent[key] = delivery
        task, queue = self.tasks.get(delivery.task_id), self._opened[key]
        delivery.place = task and (queue.id, task.lane)
        if task and _keeps_its_lease(delivery):
            self._check_limits(task, queue)

    def _check_limits(self, task, queue):
        """Against the loosest limits that the histories set, but for the queue's own concurrency."""
        held = [
            delivery.place
            for delivery in self.sent.values()
            if delivery.place and not delivery.ended.is_set() and _keeps_its_lease(delivery)
            if delivery.place[0] == queue.id
        ]
        assert len(held) <= queue.settings.max_concurrency, f"too many at once in {queue.name}"
        if task.lane:
            assert held.count((queue.id, task.lane)) <= queue.lane_concurrency, "too many at once in a lane"
        if rate := queue.settings.rate_per_second:
            starts = self._starts[queue.id, sum(node.lapses for node in self.world.nodes), *self.world.nodes]
            starts.append(task.attempt_started_at)
            for count, since in enumerate(sorted(starts, reverse=True), 1):
                assert count <= math.ceil(rate / 10) + rate * (max(starts) - since + 1) / 1000, "too fast"

    def check_history(self):
        """At the end: every request has its attempt, and every attempt that was not lost had its request."""
        for task in self.tasks.values():
            numbers = sorted(number for task_id, number in self.recorded if task_id == task.id)
            assert numbers == list(range(1, task.attempt_count + 1))
        for key in self.sent:
            assert key in self.recorded or self._opened[key].id not in self.queues


def _keeps_its_lease(delivery):
    """A process that froze or died may exceed a limit by what it held."""
    return delivery.run.lapses_at_start == delivery.node.lapses
