"""One transaction, and all that follows from what it does to tasks.

Every ending of a task that has a group, a callback or a place in an ordered lane goes through here, so these
move in the same commit as the task does. Locks are taken in one order: queues, groups, lanes, tasks.
"""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from typing import TypeVar

from workly.domain import ids
from workly.domain.gates import Gate
from workly.domain.groups import Group
from workly.domain.queues import CALLBACKS, Queue, QueueSettings
from workly.domain.tasks import NO_LANE, Draft, Entry, OpenAttempt, Request, Task
from workly.operations.engine import callbacks
from workly.operations.engine.context import Context
from workly.operations.engine.relay import Offer
from workly.store import groups, insertion, lanes, outbox, queues, rollups, schedules, tasks
from workly.store.lanes import Place
from workly.store.sql import Sql
from workly.wire.groups import callback_of
from workly.wire.requests import lane_of_host

T = TypeVar("T")


async def apply(context: Context, work: Callable[["Change"], Awaitable[T]]) -> T:
    """After a deadlock `work` runs again, so it must change nothing outside the transaction."""

    async def attempt(sql: Sql) -> tuple[Change, T]:
        change = Change(context, sql)
        result = await work(change)
        await change.write_consequences()
        return change, result

    change, result = await context.db.transact(attempt)
    change.announce()
    return result


class Change:
    def __init__(self, context: Context, sql: Sql) -> None:
        self.context, self.sql, self.now = context, sql, context.clock.now_ms()
        # What is held or locked. A queue that has been deleted is missing.
        self.queues: dict[int, Queue] = {}
        self.groups: dict[str, Group] = {}
        self._ordered_lanes: set[Place] = set()

        self._changed: dict[str, Task] = {}
        self._to_report: list[Task] = []
        self._moves = Counter[rollups.Move]()
        self._added = Counter[rollups.Move]()
        self._to_mirror: dict[int, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        self._offers: list[Offer] = []
        self._notes: list[outbox.Note] = []
        self.auto_paused: list[Queue] = []

    async def hold_queues(self, queue_ids: Iterable[int]) -> None:
        if wanted := set(queue_ids) - self.queues.keys():
            self.queues |= await queues.by_id(self.sql, wanted, hold=True)

    async def hold_queue_named(self, name: str) -> Queue | None:
        if queue := await queues.named(self.sql, "queue", name, hold=True):
            self.queues[queue.id] = queue
        return queue

    async def hold_or_create_queue(self, name: str) -> Queue:
        while not (queue := await self.hold_queue_named(name)):
            await queues.create(self.sql, "queue", name, QueueSettings(), self.now)
        return queue

    async def lock_groups(self, group_ids: Iterable[str | None]) -> None:
        if wanted := {id for id in group_ids if id and id not in self.groups}:
            self.groups |= {group.id: group for group in await groups.by_id(self.sql, wanted, lock=True)}

    async def lock_lanes(self, places: Iterable[Place], also: Iterable[Place] = ()) -> None:
        """Those of `places` that are in ordered queues, and all of `also`."""
        ordered = {
            place for place in places if place[0] in self.queues and self.queues[place[0]].lanes.ordered
        }
        await lanes.lock(self.sql, ordered - self._ordered_lanes | set(also))
        self._ordered_lanes |= ordered

    async def lock_around(self, some: Sequence[Task | OpenAttempt], gates: Iterable[Place] = ()) -> None:
        """Lock all that these tasks belong to, which never changes and so may be read without a lock."""
        await self.hold_queues(task.queue_id for task in some)
        await self.lock_groups(task.group_id for task in some)
        await self.lock_lanes({(task.queue_id, task.lane) for task in some}, also=gates)

    async def lock_tasks(self, task_ids: Collection[str]) -> list[Task]:
        await self.lock_around(await tasks.by_id(self.sql, task_ids))
        return await tasks.by_id(self.sql, task_ids, lock=True)

    async def revise_queue(self, locked: Queue, settings: QueueSettings, *, paused: bool) -> Queue:
        queue = self.queues[locked.id] = await queues.revise(self.sql, locked, settings, paused, self.now)
        self.mirror(queue.id)
        return queue

    async def save_gates(self, locked: Collection[Gate]) -> None:
        if locked:
            await lanes.save_gates(self.sql, locked)
        for gate in locked:
            self.mirror(gate.queue_id, lanes=[gate.lane])

    def mirror(self, queue_id: int, task_ids: Iterable[str] = (), lanes: Iterable[str] = ()) -> None:
        """Have Redis hear of a queue, and of these tasks and gates of it."""
        for names, more in zip(self._to_mirror[queue_id], (task_ids, lanes), strict=True):
            names.extend(more)

    async def add(self, drafts: Sequence[Draft]) -> set[str]:
        """Return the ids of those that were stored, which are all but any whose key is taken."""
        if not drafts:
            return set()
        await self.join_lines([draft.task for draft in drafts])
        inserted = await insertion.insert(self.sql, drafts, self.context.new_id(), self.now)
        entries: dict[int, list[Task]] = defaultdict(list)
        for task in (draft.task for draft in drafts if draft.task.id in inserted.task_ids):
            self._added[task.queue_id, None, task.state] += 1
            self.count_in_group(task.group_id, None, task.state)
            if task.is_waiting and not task.behind:
                entries[task.queue_id].append(task)
        self._offers += [
            Offer(note, self.queues[id], entries[id]) for id, note in inserted.outbox_ids.items()
        ]
        return inserted.task_ids

    async def join_lines(self, joining: Sequence[Task]) -> None:
        """Put those that are in ordered queues at the tails of their lanes, in this order."""
        joining = [task for task in joining if self.queues[task.queue_id].lanes.ordered]
        if places := {(task.queue_id, task.lane) for task in joining}:
            await self.lock_lanes(places)
            last = await lanes.last_positions(self.sql, places)
            for task in joining:
                last[task.queue_id, task.lane] += 1
                task.position, task.behind = last[task.queue_id, task.lane], True

    def changed(self, locked: Task, old_state: str) -> None:
        """Save a task that the caller has changed, with all that follows from its new state."""
        self._changed[locked.id] = locked
        self.mirror(locked.queue_id, [locked.id])
        if locked.state != old_state:
            self._moves[locked.queue_id, old_state, locked.state] += 1
            self.count_in_group(locked.group_id, old_state, locked.state)
            if locked.state != "pending":
                self.report_ending(locked)

    def count_in_group(self, group_id: str | None, old_state: str | None, new_state: str | None) -> None:
        if group_id in self.groups:
            self.groups[group_id].move(old_state, new_state)

    def report_ending(self, locked: Task) -> None:
        if locked.has_callback and locked.queue_id in self.queues:
            self._to_report.append(locked)

    async def write_consequences(self) -> None:
        await self._add_task_callbacks()
        for group in self.groups.values():
            if group.finish_if_done(self.now):
                await self._add_group_callback(group)
        await tasks.save(self.sql, list(self._changed.values()))
        await groups.save(self.sql, self.groups.values())
        await rollups.note_moves(self.sql, self._moves, self.now)

        heads: dict[int, list[Entry]] = defaultdict(list)
        for head in await lanes.release_heads(self.sql, self._ordered_lanes):
            heads[head.queue_id].append(head)
        of_heads = [self._note(id, [head.id for head in some], []) for id, some in heads.items()]
        self._offers += [
            Offer(note.id, self.queues[note.queue_id], heads[note.queue_id]) for note in of_heads
        ]
        self._notes = [self._note(queue_id, *named) for queue_id, named in self._to_mirror.items()]
        await outbox.add(self.sql, of_heads + self._notes, self.now)

    def announce(self) -> None:
        """Once it is committed."""
        meter = self.context.meter
        self.context.catalog.remember(self.queues.values())
        self.context.relay.tell(self._offers, self._notes)
        for paused in self.auto_paused:
            meter.auto_paused(paused.name)
        for (queue_id, old_state, new_state), count in (self._added + self._moves).items():
            if queue := self.queues.get(queue_id):
                if old_state is None and queue.kind == "queue":
                    meter.enqueued(queue.name, count)
                elif new_state in ("failed", "skipped"):
                    meter.completed(queue.kind == "schedule", queue.name, new_state, count)

    def _note(self, queue_id: int, task_ids: list[str], lanes: list[str]) -> outbox.Note:
        return outbox.Note(self.context.new_id(), queue_id, task_ids, lanes)

    async def _add_task_callbacks(self) -> None:
        if not self._to_report:
            return
        # A run calls back where its schedule says now, not where it said when the run was made.
        own = await tasks.requests(self.sql, [task.id for task in self._to_report if not task.run_trigger])
        of_schedule = await schedules.callbacks(
            self.sql, {t.queue_id for t in self._to_report if t.run_trigger}
        )
        drafts, queue = [], None
        for task in self._to_report:
            if (
                on_complete := of_schedule.get(task.queue_id)
                if task.run_trigger
                else own[task.id].on_complete
            ):
                queue = queue or await self.hold_or_create_queue(CALLBACKS)
                drafts.append(
                    self._draft(queue, callbacks.for_task(task, self.queues[task.queue_id], on_complete))
                )
                task.callback_task_id = drafts[-1].task.id
                self._changed[task.id] = task
        await self.add(drafts)

    async def _add_group_callback(self, group: Group) -> None:
        if callback := callback_of(group):
            draft = self._draft(
                await self.hold_or_create_queue(callback.queue), callbacks.for_group(group, callback)
            )
            group.callback_task_id = draft.task.id
            # If the application has used the group's id as a key already, the callback goes without it.
            for draft.task.idempotency_key in (group.id, None):
                if await self.add([draft]):
                    break

    def _draft(self, queue: Queue, request: Request) -> Draft:
        lane = NO_LANE
        if queue.lanes.by_host:
            with contextlib.suppress(ValueError):
                lane = lane_of_host(request.url)
        task = Task(self.context.new_id(ids.TASK), queue.id, self.now, self.now, lane, size=request.size)
        return Draft(task, request, queue)
