"""Enqueuing: from the API's shapes to the engine's, and back. `engine/accept.py` stores the tasks."""

from collections.abc import Awaitable, Sequence

from workly.domain import ids
from workly.domain.access import Caller
from workly.domain.errors import Invalid, TooLarge
from workly.domain.queues import check_name
from workly.engine.accept import Candidate, blame
from workly.engine.matching import Accepted
from workly.operations.common import MaybeCreated
from workly.operations.context import Context
from workly.operations.destinations import show_urls_of
from workly.operations.enqueue_by_target import accept_by_target
from workly.wire import tasks as wire
from workly.wire.redaction import hide_request


async def enqueue(
    context: Context, queue: str, body: wire.NewTask, traceparent: str | None = None
) -> MaybeCreated[wire.Task]:
    """Enqueue a task. If its idempotency or debounce key matches an earlier one, that one is returned."""
    (accepted,) = await _accept(context, queue, [body], traceparent, is_batch=False)
    return await show_one(context, accepted)


async def show_one(context: Context, accepted: Accepted) -> MaybeCreated[wire.Task]:
    shown = show_accepted(context.caller, accepted)
    if shown.target:
        await show_urls_of(context, [shown])
    return MaybeCreated(shown, accepted.created)


async def enqueue_batch(
    context: Context, queue: str, body: wire.NewTasks, traceparent: str | None = None
) -> wire.EnqueuedBatch:
    """Enqueue up to 100 tasks, all or none."""
    accepted = await _accept(context, queue, body.tasks, traceparent, is_batch=True)
    caller = context.caller
    results = [wire.Enqueued(created=one.created, task=show_accepted(caller, one)) for one in accepted]
    if by_target := [one.task for one in results if one.task.target]:
        await show_urls_of(context, by_target)
    return wire.EnqueuedBatch(results=results)


def _accept(
    context: Context, queue: str, new: Sequence[wire.NewTask], traceparent: str | None, *, is_batch: bool
) -> Awaitable[list[Accepted]]:
    full_name, candidates = check_queue(context, queue), _candidates(context, new, traceparent, is_batch)
    if any(map(needs_target, new)):
        return accept_by_target(context, queue, candidates)
    return context.acceptor.accept(full_name, candidates)


def needs_target(new: wire.NewTask) -> bool:
    return new.url is None or bool(new.on_complete and new.on_complete.target)


def check_queue(context: Context, name: str) -> str:
    """Return its full name."""
    full_name = context.scope.full_name(name)
    if not full_name or name[0] == "_":
        check_name("queue", name)
    context.caller.require_queue(name)
    return full_name


def _candidates(
    context: Context, new: Sequence[wire.NewTask], traceparent: str | None, is_batch: bool
) -> list[Candidate]:
    now, most_bytes, candidates = context.clock.now_ms(), context.policy.max_payload_bytes, []
    for index, task_id in enumerate(context.ids.many(ids.TASK, now, len(new))):
        position = index if is_batch else None
        try:
            candidates.append(candidate_of(new[index], task_id, now, most_bytes, traceparent, position))
        except (ValueError, TooLarge) as error:
            kind = TooLarge if isinstance(error, TooLarge) else Invalid
            raise kind(blame(position, error)) from None
    return candidates


def candidate_of(
    new: wire.NewTask, id: str, now: int, most_bytes: int, traceparent: str | None, index: int | None = None
) -> Candidate:
    request = new.to_request(most_bytes, traceparent)
    return Candidate(new.to_task(id, request, now), request, index)


def show_accepted(caller: Caller, accepted: Accepted) -> wire.Task:
    stored = accepted.stored
    shown = wire.show_task(stored.task, stored.request, stored.queue.name)
    if caller.role == "enqueue" and not accepted.created and stored.task.idempotency_key:
        hide_request(shown)
    return shown
