"""Accepting tasks that name a target, or that leave it to their queue."""

from contextlib import suppress

from msgspec.structs import replace

from workly.domain.callbacks import read_callback
from workly.domain.errors import Invalid, Missing
from workly.domain.queues import Queue
from workly.domain.targets import Address
from workly.domain.tasks import FullTask
from workly.engine.accept import Candidate, blame
from workly.engine.matching import Accepted
from workly.operations.context import Context
from workly.operations.destinations import require_targets
from workly.wire.tasks import NO_DESTINATION


class _DefaultChanged(Invalid):
    """The queue's default target is no longer the one that a task was given."""


class ByTarget(Candidate, gc=False):
    address: Address  # Of the target that its task names, or else of its queue's.

    def in_queue(self, queue: Queue) -> FullTask:
        if self.task.target is None and queue.settings.target != self.address.name:
            raise _DefaultChanged
        task = replace(self.task, queue_id=queue.id, target=self.address.name)
        task.lane = task.lane or self.address.default_lane(by_host=queue.lanes.by_host)
        return FullTask(task, self.request, queue)


async def accept_by_target(context: Context, queue: str, candidates: list[Candidate]) -> list[Accepted]:
    full_name = context.scope.full_name(queue)

    async def accept(default: str | None) -> list[Accepted]:
        return await context.acceptor.accept(full_name, await _addressed(context, candidates, default))

    if not (first := next(filter(_leaves_it_to_the_queue, candidates), None)):
        return await accept(None)
    if (cached := context.queue_cache.by_name.get(full_name)) and cached.settings.target:
        with suppress(_DefaultChanged, Missing):  # A cached queue may be out of date, so it cannot refuse.
            return await accept(cached.settings.target)
    while found := await context.scope.queue_if_any(context.db, queue):
        context.queue_cache.remember([found])
        found.require_readable()
        if not found.settings.target:
            break
        with suppress(_DefaultChanged):
            return await accept(found.settings.target)
    raise Invalid(blame(first.index, NO_DESTINATION))


def addressed_at_once(context: Context, full_name: str, candidate: Candidate) -> ByTarget | None:
    """Return None unless it needs only its own target, and this process has just read that."""
    queue = context.queue_cache.by_name.get(full_name)
    name = _target_of(candidate, queue.settings.target or None if queue else None)
    if not name or _target_of_callback(candidate):
        return None
    address = context.target_addresses.at_hand((context.scope.workspace_id, name))
    return address and ByTarget(candidate.task, candidate.request, candidate.index, address)


async def accept_left_out(context: Context, queue: Queue, candidate: Candidate) -> Accepted:
    """For a task that a plain batch has not stored, which may be since its queue has another target now."""
    try:
        return await context.acceptor.accept_left_out(queue, candidate)
    except _DefaultChanged:
        return (await accept_by_target(context, queue.name, [candidate]))[0]


def _leaves_it_to_the_queue(candidate: Candidate) -> bool:
    # Its request then holds a path, or nothing.
    return candidate.task.target is None and candidate.request.url[:1] in ("", "/")


def _target_of(candidate: Candidate, default: str | None) -> str | None:
    return default if _leaves_it_to_the_queue(candidate) else candidate.task.target


def _target_of_callback(candidate: Candidate) -> str | None:
    callback = candidate.request.on_complete and read_callback(candidate.request.on_complete)
    return callback.target if callback else None


async def _addressed(context: Context, candidates: list[Candidate], default: str | None) -> list[Candidate]:
    names = [_target_of(one, default) for one in candidates]
    of_callbacks = [_target_of_callback(one) for one in candidates if one.request.on_complete]
    found = await require_targets(context, names + of_callbacks)
    return [
        ByTarget(one.task, one.request, one.index, found[name]) if name else one
        for one, name in zip(candidates, names, strict=True)
    ]
