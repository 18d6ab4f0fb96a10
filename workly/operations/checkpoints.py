"""The checkpoints and signals of a task or a run."""

from workly.domain.checkpoints import MAX_VALUE_BYTES, SavedValue, ValueKind, check_room
from workly.domain.directives import Subject, check_name, parse_subject
from workly.domain.errors import Conflict, Invalid, Missing, StaleAttempt, TooLarge
from workly.domain.queues import Kind, Queue
from workly.domain.tasks import Task
from workly.engine.locks import QUEUE, TASK
from workly.engine.transaction import Transaction
from workly.operations import audit
from workly.operations.common import MaybeCreated, Operation
from workly.operations.context import Context
from workly.operations.scope import NOUNS
from workly.store import checkpoints, waits
from workly.wire.checkpoints import Checkpoint, Checkpoints, NewCheckpoint, NewSignal, show_checkpoint


async def task_checkpoints(context: Context, id: str) -> Checkpoints:
    """List a task's checkpoints and signals, oldest first."""
    return await _list(context, "queue", id)


async def run_checkpoints(context: Context, id: str) -> Checkpoints:
    """List a run's checkpoints and signals, oldest first."""
    return await _list(context, "schedule", id)


async def save_task_checkpoint(
    context: Context, id: str, name: str, body: NewCheckpoint
) -> MaybeCreated[Checkpoint]:
    """Save a value on a task, from its open attempt. If the name has one, that is returned."""
    return await _save_checkpoint(context, "queue", id, name, body)


async def save_run_checkpoint(
    context: Context, id: str, name: str, body: NewCheckpoint
) -> MaybeCreated[Checkpoint]:
    """Save a value on a run, from its open attempt. If the name has one, that is returned."""
    return await _save_checkpoint(context, "schedule", id, name, body)


async def delete_task_checkpoint(context: Context, id: str, name: str) -> None:
    """Delete a checkpoint of a task that has ended, and all later ones, so that a replay redoes them."""
    await _delete(context, delete_task_checkpoint, "queue", id, name)


async def delete_run_checkpoint(context: Context, id: str, name: str) -> None:
    """Delete a checkpoint of a run that has ended, and all later ones, so that a replay redoes them."""
    await _delete(context, delete_run_checkpoint, "schedule", id, name)


async def signal_task(context: Context, id: str, name: str, body: NewSignal) -> MaybeCreated[Checkpoint]:
    """Store a signal on a task, and wake the task if it waits for that. The first of a name stays."""
    return await _signal(context, "queue", id, name, body)


async def signal_run(context: Context, id: str, name: str, body: NewSignal) -> MaybeCreated[Checkpoint]:
    """Store a signal on a run, and wake the run if it waits for that. The first of a name stays."""
    return await _signal(context, "schedule", id, name, body)


async def _list(context: Context, kind: Kind, id: str) -> Checkpoints:
    await context.scope.task(context.db, id, kind)
    saved = await checkpoints.of_task(context.db, id)
    return Checkpoints(
        checkpoints=[show_checkpoint(one) for one in saved if one.kind == "checkpoint"],
        signals=[show_checkpoint(one) for one in saved if one.kind == "signal"],
    )


async def _save_checkpoint(
    context: Context, kind: Kind, id: str, name: str, body: NewCheckpoint
) -> MaybeCreated[Checkpoint]:
    new = _checked(context, "checkpoint", name, body)
    _, queue = await context.scope.task(context.db, id, kind)

    async def save(transaction: Transaction) -> MaybeCreated[Checkpoint]:
        task = await _lock(transaction, queue, id)
        if not task.has_open_attempt(body.attempt):
            raise StaleAttempt(body.attempt)
        return await _add_unless_there(transaction, queue, task, new)

    return await context.transactions.run(save)


async def _signal(
    context: Context, kind: Kind, id: str, name: str, body: NewSignal
) -> MaybeCreated[Checkpoint]:
    new = _checked(context, "signal", name, body)
    _, queue = await context.scope.task(context.db, id, kind)

    async def signal(transaction: Transaction) -> MaybeCreated[Checkpoint]:
        task = await _lock(transaction, queue, id)
        reply = await _add_unless_there(transaction, queue, task, new)
        if (
            task.is_waiting
            and task.waiting_for
            and parse_subject(task.waiting_for) == Subject("signal", name)
        ):
            entry = await waits.wake_task(transaction.sql, id, transaction.now)
            if task.belongs_in_broker(transaction.now):
                transaction.offer([entry])
        return reply

    return await context.transactions.run(signal)


async def _delete(context: Context, operation: Operation, kind: Kind, id: str, name: str) -> None:
    _check_name(name)
    _, queue = await context.scope.task(context.db, id, kind)

    async def delete(transaction: Transaction) -> None:
        if (await _lock(transaction, queue, id)).state == "pending":
            raise Conflict(f"A checkpoint can be deleted only once its {NOUNS[kind]} has ended.")
        if not (count := await checkpoints.remove_from(transaction.sql, id, name)):
            raise Missing("checkpoint", name)
        before = {"checkpoint": name, "later_checkpoints": count - 1}
        await audit.record(context, transaction, operation, f"{NOUNS[kind]}/{id}", before, {})

    await context.transactions.run(delete)


def _check_name(name: str) -> None:
    try:
        check_name(name)
    except ValueError as error:
        raise Invalid(f"name: {error}") from None


def _checked(context: Context, kind: ValueKind, name: str, body: NewSignal) -> SavedValue:
    _check_name(name)
    if len(value := body.stored_value) > MAX_VALUE_BYTES:
        raise TooLarge(f"value: at most {MAX_VALUE_BYTES} bytes")
    return SavedValue(kind, name, context.clock.now_ms(), value)


async def _lock(transaction: Transaction, queue: Queue, id: str) -> Task:
    """This changes no state, so it does without the locks of the group and the lane, which others share."""
    await transaction.lock([(QUEUE, queue.id), (TASK, id)])
    if queue.id in transaction.queues and (task := transaction.locked(TASK).get(id)):
        return task
    raise Missing(NOUNS[queue.kind], id)


async def _add_unless_there(
    transaction: Transaction, queue: Queue, locked: Task, new: SavedValue
) -> MaybeCreated[Checkpoint]:
    sql = transaction.sql
    if first := await checkpoints.named(sql, locked.id, new.kind, new.name):
        return MaybeCreated(show_checkpoint(first), created=False)
    if locked.state != "pending":
        raise Conflict(
            f"This {NOUNS[queue.kind]} has ended as {locked.state}, so it takes no new {new.kind}."
        )
    check_room(new.value, *await checkpoints.held_by(sql, locked.id))
    await checkpoints.add(sql, locked.id, new)
    is_run = queue.kind == "schedule"
    transaction.counts.append(lambda meter: meter.saved_value(is_run, queue.full_name, new.kind))
    return MaybeCreated(show_checkpoint(new), created=True)
