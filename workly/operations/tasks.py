"""One task or run at a time: reading it, cancelling it, retrying it and erasing it."""

import base64
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

import orjson

from workly.delivery.envelope import header_lines
from workly.delivery.headers import as_dict
from workly.domain import transitions
from workly.domain.clock import show_time, show_time_if
from workly.domain.errors import Conflict, Missing
from workly.domain.queues import Kind, Queue
from workly.domain.targets import HIDDEN
from workly.domain.tasks import FullTask, StoredAttempt, Task
from workly.domain.transitions import Transition
from workly.domain.workflows import workflow_in
from workly.engine import erasure
from workly.engine.locks import Lock
from workly.engine.transaction import Transaction
from workly.engine.workflows.progress import lock_runs
from workly.operations import audit
from workly.operations.common import Operation
from workly.operations.context import Context
from workly.operations.destinations import as_sent
from workly.operations.scope import NOUNS
from workly.store import attempts, erasures, tasks, workflow_runs
from workly.store.audit import ERASED_TASK
from workly.store.sql import Sql
from workly.wire import tasks as wire
from workly.wire.requests import Delivery
from workly.wire.schedules import LastRun

_ALWAYS = wire.RetryCondition()


async def get_task(context: Context, id: str) -> wire.Task:
    """Get a task."""
    return show_one_task(await _load(context, "queue", id))


async def get_run(context: Context, id: str) -> wire.Run:
    """Get a run of a schedule."""
    return await show_one_run(context, await _load(context, "schedule", id))


async def task_attempts(context: Context, id: str) -> wire.Attempts:
    """List a task's finished attempts, oldest first."""
    return await _attempts(context, "queue", id)


async def run_attempts(context: Context, id: str) -> wire.Attempts:
    """List a run's finished attempts, oldest first."""
    return await _attempts(context, "schedule", id)


async def task_delivery(context: Context, id: str) -> Delivery:
    """Show a task's request as it would be sent now, signed, without sending it."""
    return await _read_delivery(context, task_delivery, "queue", id)


async def run_delivery(context: Context, id: str) -> Delivery:
    """Show a run's request as it would be sent now, signed, without sending it."""
    return await _read_delivery(context, run_delivery, "schedule", id)


async def cancel_task(context: Context, id: str) -> wire.Task:
    """Cancel a task. An attempt in flight is not aborted, but is the last."""
    return show_one_task(await _change(context, cancel_task, "queue", id, _cancel))


async def cancel_run(context: Context, id: str) -> wire.Run:
    """Cancel a run. An attempt in flight is not aborted, but is the last."""
    return await show_one_run(context, await _change(context, cancel_run, "schedule", id, _cancel))


async def retry_task(context: Context, id: str, body: wire.RetryCondition = _ALWAYS) -> wire.Task:
    """Make a waiting task due now, or replay one that has ended with a new budget of attempts."""
    return show_one_task(await _change(context, retry_task, "queue", id, partial(_retry, body)))


async def retry_run(context: Context, id: str, body: wire.RetryCondition = _ALWAYS) -> wire.Run:
    """Make a waiting run due now, or replay one that has ended with a new budget of attempts."""
    return await show_one_run(
        context, await _change(context, retry_run, "schedule", id, partial(_retry, body))
    )


async def erase_task(context: Context, id: str) -> None:
    """Erase a task that has ended, with its payload, labels and attempts, and free its idempotency key.

    Its callback tasks stay, and are emptied once they have ended.
    """
    seen, _ = await context.scope.task(context.db, id)
    unrecorded = await erasure.find_unrecorded_callbacks(context.db.slow, [seen])

    async def erase(transaction: Transaction) -> None:
        task = (await lock_task(context, transaction, "queue", id)).task
        if task.is_live:
            raise Conflict("Only a task that has ended, with no attempt in flight, can be erased.")
        if task.workflow_run_id and any(
            run.is_going for run in await lock_runs(transaction, [task.workflow_run_id])
        ):
            raise Conflict("This task is a step of a workflow's run that is still going. Cancel that first.")
        await erasure.erase(transaction, [task], unrecorded)
        await audit.record(context, transaction, erase_task, ERASED_TASK)

    await context.transactions.run(erase)


async def _change(
    context: Context,
    operation: Operation,
    kind: Kind,
    id: str,
    act: Callable[[Transaction, FullTask], Awaitable[FullTask]],
) -> FullTask:
    async def change(transaction: Transaction) -> FullTask:
        found = await lock_task(context, transaction, kind, id)
        before = {"state": found.task.shown_state}
        changed = await act(transaction, found)
        after = {"state": changed.task.shown_state}
        await audit.record(context, transaction, operation, f"{NOUNS[kind]}/{id}", before, after)
        return changed

    return await context.transactions.run(change)


async def _cancel(transaction: Transaction, found: FullTask) -> FullTask:
    kind = found.queue.kind
    if found.task.state == "pending":
        return await _apply(transaction, found, transitions.end(found.task, "cancelled", transaction.now))
    if found.task.state != "cancelled":
        raise Conflict(f"This {NOUNS[kind]} has ended as {found.task.state}, so it cannot be cancelled.")
    return found


async def _retry(condition: wire.RetryCondition, transaction: Transaction, found: FullTask) -> FullTask:
    id, kind, now = found.task.id, found.queue.kind, transaction.now
    if condition.if_state not in (None, found.task.shown_state):
        raise Conflict(f"if_state: this {NOUNS[kind]} is {found.task.shown_state}, not {condition.if_state}.")
    if condition.if_attempt_count not in (None, found.task.attempt_count):
        counts = f"{found.task.attempt_count}, not {condition.if_attempt_count}"
        raise Conflict(f"if_attempt_count: the number of this {NOUNS[kind]}'s attempts is now {counts}.")
    if run_id := found.task.workflow_run_id:
        raise Conflict(f"This task is a step of a workflow. Retry its run, {run_id}, instead.")
    if found.task.token:
        raise Conflict(f"An attempt of this {NOUNS[kind]} is in flight. Retry once it has ended.")
    if found.task.state == "cancelled" and (await erasures.actions(transaction.sql, [id])).get(id) == "erase":
        raise Conflict("This task is being erased, so it cannot be replayed.")
    return await _apply(transaction, found, transitions.retry(found.task, now, now))


async def _apply(transaction: Transaction, found: FullTask, transition: Transition) -> FullTask:
    await transaction.apply([transition])
    return FullTask(transition.task, found.request, found.queue)


async def _load(context: Context, kind: Kind, id: str) -> FullTask:
    return await _with_request(context.db, *await context.scope.task(context.db, id, kind))


async def lock_task(
    context: Context, transaction: Transaction, kind: Kind, id: str, beside: Sequence[Lock] = ()
) -> FullTask:
    seen, _ = await context.scope.task(transaction.sql, id, kind)
    task, queue = (
        (await transaction.lock_tasks([seen], beside)).get(id),
        transaction.queues.get(seen.queue_id),
    )
    if not (task and queue):
        raise Missing(NOUNS[kind], id)
    return await _with_request(transaction.sql, task, queue)


async def _with_request(sql: Sql, task: Task, queue: Queue) -> FullTask:
    if request := (await tasks.requests(sql, [task.id])).get(task.id):
        return FullTask(task, request, queue)
    raise Missing(NOUNS[queue.kind], task.id)


def show_one_task(found: FullTask) -> wire.Task:
    return wire.show_task(found.task, found.request, found.queue.name)


async def show_one_run(context: Context, found: FullTask) -> wire.Run:
    return (await show_runs(context, [found]))[0]


async def show_runs(context: Context, found: Sequence[FullTask]) -> list[wire.Run]:
    runs = [wire.show_run(run.task, run.request, run.queue.name) for run in found]
    if callback_ids := [run.callback_task_id for run in runs if run.callback_task_id]:
        states: dict[Any, Any] = {
            task.id: task.shown_state for task in await tasks.by_id(context.db, callback_ids)
        }
        for run in runs:
            run.callback_state = states.get(run.callback_task_id)
    await add_workflow_runs(context.db, [run for run in runs if run.workflow])
    return runs


async def add_workflow_runs(sql: Sql, shown: Sequence[wire.Run | LastRun]) -> None:
    """Say which run of a workflow each of these runs of schedules has started."""
    started = await workflow_runs.started_by(sql, [run.id for run in shown])
    for run in shown:
        if record := started.get(run.id):
            run.workflow_run_id, run.workflow_run_status = record.id, record.status


async def _attempts(context: Context, kind: Kind, id: str) -> wire.Attempts:
    await _load(context, kind, id)
    return wire.Attempts(
        attempts=[show_attempt(attempt) for attempt in await attempts.of_task(context.db, id)]
    )


def show_attempt(attempt: StoredAttempt) -> wire.Attempt:
    return wire.Attempt(
        id=attempt.id,
        number=attempt.number,
        started_at=show_time(attempt.started_at),
        finished_at=show_time(attempt.finished_at),
        duration_ms=attempt.finished_at - attempt.started_at,
        outcome=attempt.outcome,
        response_headers=orjson.loads(attempt.response_headers or "{}"),
        status_code=attempt.status,
        error=attempt.error,
        response_body=attempt.response_body or None,
        response_truncated=True if attempt.response_truncated else None,
        retried_at=show_time_if(attempt.retried_at),
    )


async def _read_delivery(context: Context, operation: Operation, kind: Kind, id: str) -> Delivery:
    """It has the request's credentials and a signature that a receiver accepts, so it counts as a secret."""
    shown = await _delivery(context, await _load(context, kind, id))
    await audit.record(context, context.db, operation, f"{NOUNS[kind]}/{id}")
    return shown


async def _delivery(context: Context, found: FullTask) -> Delivery:
    task, request = found.task, found.request
    if workflow_in(request.url):
        raise Conflict("This run starts a workflow, and sends no request.")
    number, now = max(1, task.attempt_count + task.is_waiting), context.clock.now_ms()
    url, target = await as_sent(context, task.target, request.url) if task.target else (request.url, None)
    lines = header_lines(
        await context.signers.load(found.queue.workspace, now),
        found.queue,
        task,
        number,
        url,
        request.headers,
        request.traceparent,
        request.body,
        now,
        target,
    )
    headers = as_dict(lines)
    is_given = "accept-encoding" in map(str.lower, orjson.loads(request.headers))
    if not is_given and headers["Accept-Encoding"] != HIDDEN:
        del headers["Accept-Encoding"]
    shown = Delivery(method=request.method, url=url, headers=headers, body="")
    if request.body_kind == "binary":
        shown.body_base64 = base64.b64encode(request.body).decode()
    else:
        shown.body = request.body.decode()
    return shown
