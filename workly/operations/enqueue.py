"""Accepting tasks.

Most need only one statement, shared with whoever else is enqueuing. Any that this cannot settle go on to
`admission`, which takes a transaction: a group, a debounce key, an ordered or unknown queue, or an
idempotency key that matched.
"""

from collections import defaultdict
from collections.abc import Sequence

from workly.domain import ids
from workly.domain.access import Caller
from workly.domain.clock import to_ms
from workly.domain.errors import Invalid, TooLarge
from workly.domain.queues import Queue, check_name
from workly.domain.tasks import NO_LANE, Draft, Request, Task
from workly.operations.admission import Accepted, Item, Order, admit, bind
from workly.operations.common import Made
from workly.operations.engine.batcher import Batcher
from workly.operations.engine.change import apply
from workly.operations.engine.context import Context
from workly.operations.engine.relay import Offer
from workly.store import insertion
from workly.wire import tasks as wire
from workly.wire.redaction import hide_request

_WEIGHT_OF_A_TASK = 2048
_UNBOUND = 0


async def enqueue(
    context: Context, caller: Caller, queue: str, body: wire.NewTask, traceparent: str | None = None
) -> Made[wire.Task]:
    """Enqueue a task. If its idempotency or debounce key matches an earlier one, that one is returned."""
    (result,) = await context.part(_Intake).accept(caller, queue, [body], traceparent, is_batch=False)
    return Made(result.task, result.created)


async def enqueue_batch(
    context: Context, caller: Caller, queue: str, body: wire.NewTasks, traceparent: str | None = None
) -> wire.EnqueuedBatch:
    """Enqueue up to 100 tasks, all or none."""
    results = await context.part(_Intake).accept(caller, queue, body.tasks, traceparent, is_batch=True)
    return wire.EnqueuedBatch(results=results)


class _Intake:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._plain = Batcher(self._insert)
        self._intricate = Batcher(self._admit)

    async def accept(
        self,
        caller: Caller,
        name: str,
        new: Sequence[wire.NewTask],
        traceparent: str | None,
        *,
        is_batch: bool,
    ) -> list[wire.Enqueued]:
        queue = self._context.catalog.by_name.get(name)
        if queue is None or name[0] == "_":
            check_name("queue", name)
        caller.require_queue(name)
        items = self._check(new, traceparent, is_batch)
        weight = sum([item.task.size for item in items]) + _WEIGHT_OF_A_TASK * len(items)

        accepted: list[Accepted | None] = [None] * len(items)
        if queue and (drafts := _plain_drafts(queue, items)):
            stored = await self._plain.submit(drafts, weight)
            accepted = [Accepted(draft, True) if draft.task.id in stored else None for draft in drafts]
        while None in accepted:
            left = [index for index, result in enumerate(accepted) if result is None]
            order = Order(name, [items[index] for index in left])
            for index, result in zip(left, await self._intricate.submit(order, weight), strict=True):
                accepted[index] = result
        return [_show(caller, result) for result in accepted if result]

    def _check(self, new: Sequence[wire.NewTask], traceparent: str | None, is_batch: bool) -> list[Item]:
        context, items = self._context, []
        now, most_bytes = context.clock.now_ms(), context.policy.max_payload_bytes
        for index, task_id in enumerate(context.ids.many(ids.TASK, now, len(new))):
            position = index if is_batch else None
            try:
                request = new[index].to_request(most_bytes, traceparent)
                items.append(Item(_task(new[index], task_id, request, now), request, position))
            except (ValueError, TooLarge) as error:
                kind = TooLarge if isinstance(error, TooLarge) else Invalid
                raise kind(Item.blame(position, error)) from None
        return items

    async def _insert(self, orders: list[list[Draft]]) -> list[set[str]]:
        context, drafts = self._context, [draft for order in orders for draft in order]
        inserted = await insertion.insert(context.db, drafts, context.new_id(), context.clock.now_ms())
        by_queue: dict[Queue, list[Task]] = defaultdict(list)
        for draft in drafts:
            if draft.task.id in inserted.task_ids:
                by_queue[draft.queue].append(draft.task)
        context.relay.tell(
            [Offer(inserted.outbox_ids[queue.id], queue, new) for queue, new in by_queue.items()]
        )
        for queue, new in by_queue.items():
            context.meter.enqueued(queue.name, len(new))
        return [inserted.task_ids] * len(orders)

    async def _admit(self, orders: list[Order]) -> list[list[Accepted | None] | Exception]:
        return await apply(self._context, lambda change: admit(change, orders))


def _task(new: wire.NewTask, task_id: str, request: Request, now: int) -> Task:
    run_at, expires_at = new.times(now)
    return Task(
        task_id,
        _UNBOUND,
        now,
        run_at,
        new.lane or NO_LANE,
        new.priority,
        max_attempts=new.max_attempts,
        timeout_ms=to_ms(new.timeout_seconds) if new.timeout_seconds else None,
        idempotency_key=new.idempotency_key or None,
        group_id=new.group_id,
        expires_at=expires_at,
        debounce_key=new.debounce_key or None,
        has_callback=request.on_complete is not None,
        size=request.size,
    )


def _plain_drafts(queue: Queue, items: list[Item]) -> list[Draft] | None:
    """None if they need a transaction. So does a refusal, since `queue` may be out of date."""
    if queue.lanes.ordered or any(item.task.group_id or item.task.debounce_key for item in items):
        return None
    try:
        return [bind(item, queue) for item in items]
    except Invalid:
        return None


def _show(caller: Caller, result: Accepted) -> wire.Enqueued:
    draft = result.draft
    shown = wire.show_task(draft.task, draft.request, draft.queue.name)
    if caller.role == "enqueue" and not result.created and draft.task.idempotency_key:
        hide_request(shown)
    return wire.Enqueued(created=result.created, task=shown)
