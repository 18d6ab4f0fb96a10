"""Enqueuing that depends on what is stored already: keys, groups, debouncing and ordered lanes."""

from collections import defaultdict
from copy import copy
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from workly.domain.errors import GroupClosed, Invalid, Missing, WorklyError
from workly.domain.queues import Queue
from workly.domain.tasks import Draft, Request, Task
from workly.operations.engine.change import Change
from workly.store import tasks
from workly.wire.requests import lane_of_host

# A match takes these from the new task, along with its whole request.
_DEBOUNCED_FIELDS = ("run_at", "max_attempts", "timeout_ms", "expires_at", "has_callback", "size")


class Item(msgspec.Struct, gc=False):
    """A task that is valid in itself, and has yet to be checked against its queue."""

    task: Task
    request: Request
    index: int | None  # In its batch.

    @staticmethod
    def blame(index: int | None, error: object) -> str:
        return str(error) if index is None else f"tasks[{index}]: {error}"


class Order(NamedTuple):
    """One caller's tasks, which are stored all or none."""

    queue: str
    items: list[Item]


class Accepted(msgspec.Struct, gc=False):
    draft: Draft
    created: bool


def bind(item: Item, queue: Queue) -> Draft:
    task = replace(item.task, queue_id=queue.id)
    try:
        if queue.lanes.by_host and not task.lane:
            task.lane = lane_of_host(item.request.url)
        if queue.lanes.ordered and (task.priority or task.debounce_key):
            raise ValueError(
                f"{'priority' if task.priority else 'debounce_key'}: not allowed in an ordered lane"
            )
    except ValueError as error:
        raise Invalid(Item.blame(item.index, error)) from None
    return Draft(task, item.request, queue)


async def admit(change: Change, orders: list[Order]) -> list[list[Accepted | None] | Exception]:
    """For each order its results, or why it is refused. None is a key taken meanwhile: ask again."""
    queues = {name: await change.hold_queue_named(name) for name in sorted({order.queue for order in orders})}
    await change.lock_groups(item.task.group_id for order in orders for item in order.items)

    results: dict[int, list[Accepted] | Exception] = {}
    bound: dict[int, list[Draft]] = {}
    for number, order in enumerate(orders):
        try:
            queue = queues[order.queue] = queues[order.queue] or await _create_queue(change, order)
            bound[number] = [bind(item, queue) for item in order.items]
        except WorklyError as error:
            results[number] = error

    desk = _Desk(change)
    await desk.look_up([draft for drafts in bound.values() for draft in drafts])
    for number, drafts in bound.items():
        try:
            results[number] = desk.take(drafts)
        except WorklyError as error:
            results[number] = error
    beaten = await desk.store()
    return [
        result
        if isinstance(result, Exception)
        else [None if r.draft.task.id in beaten else r for r in result]
        for _, result in sorted(results.items())
    ]


async def _create_queue(change: Change, order: Order) -> Queue:
    if not change.context.policy.auto_create_queues:
        raise Missing("queue", order.queue)
    for item in order.items:  # A request that is refused creates nothing.
        _check_group(change, item.task)
    return await change.hold_or_create_queue(order.queue)


def _check_group(change: Change, task: Task) -> None:
    if task.group_id and task.group_id not in change.groups:
        raise Missing("group", task.group_id)
    if task.group_id and change.groups[task.group_id].status != "open":
        raise GroupClosed(task.group_id)


def _key_of(task: Task) -> tuple[int, str | None, str] | None:
    """Tasks with the same key are one task. A debounce key holds within a lane."""
    if task.idempotency_key:
        return task.queue_id, None, task.idempotency_key
    return (task.queue_id, task.lane, task.debounce_key) if task.debounce_key else None


class _Desk:
    """Matches tasks against those stored, and against those that came before them in this commit."""

    def __init__(self, change: Change) -> None:
        self._change = change
        self._by_key: dict[object, Draft] = {}
        self._new: dict[str, Draft] = {}
        self._replaced: dict[str, Request] = {}

    async def look_up(self, drafts: list[Draft]) -> None:
        change, sql = self._change, self._change.sql
        keys, debounce_keys = defaultdict(set), defaultdict(set)
        for task in (draft.task for draft in drafts):
            if task.idempotency_key:
                keys[task.queue_id].add(task.idempotency_key)
            elif task.debounce_key:
                debounce_keys[task.queue_id].add(task.debounce_key)
        # A debounce key is locked as if it were a lane, since its task may not exist yet.
        debounced = [(queue_id, key) for queue_id, some in debounce_keys.items() for key in some]
        await change.lock_lanes({(draft.task.queue_id, draft.task.lane) for draft in drafts}, also=debounced)
        found: list[Task] = []
        for queue_id, some in keys.items():
            found += await tasks.by_key(sql, queue_id, some)
        for queue_id, some in sorted(debounce_keys.items()):
            found += await tasks.lock_debounced(sql, queue_id, some)
        requests = await tasks.requests(sql, [task.id for task in found]) if found else {}
        for task in found:
            if task.id in requests:
                self._by_key[_key_of(task)] = Draft(task, requests[task.id], change.queues[task.queue_id])

    def take(self, drafts: list[Draft]) -> list[Accepted]:
        for draft in drafts:
            if _key_of(draft.task) not in self._by_key:
                _check_group(self._change, draft.task)
        accepted = [self._take_one(draft) for draft in drafts]
        for one in accepted:
            # A later caller in this commit may replace it again, and this one must not be shown that request.
            if one.draft.task.debounce_key:
                one.draft = Draft(copy(one.draft.task), one.draft.request, one.draft.queue)
        return accepted

    def _take_one(self, draft: Draft) -> Accepted:
        key = _key_of(draft.task)
        match = self._by_key.setdefault(key, draft) if key else draft
        if match is draft:
            self._new[draft.task.id] = draft
        elif draft.task.debounce_key:
            match.request = draft.request
            for field in _DEBOUNCED_FIELDS:
                setattr(match.task, field, getattr(draft.task, field))
            if match.task.id not in self._new:
                match.task.revision += 1
                match.task.updated_at = self._change.now
                self._replaced[match.task.id] = draft.request
                self._change.changed(match.task, "pending")
        return Accepted(match, created=match is draft)

    async def store(self) -> set[str]:
        """Return the ids of those whose key another commit took first."""
        await tasks.save_requests(self._change.sql, self._replaced)
        return self._new.keys() - await self._change.add(list(self._new.values()))
