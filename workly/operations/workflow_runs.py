"""The runs of workflows: starting, reading, cancelling and retrying them."""

from collections.abc import Awaitable, Callable

from workly.domain.errors import Conflict, Missing
from workly.domain.workflow_runs import WorkflowRun
from workly.engine.reactions.groups import GROUP
from workly.engine.transaction import Transaction
from workly.engine.workflows import progress
from workly.engine.workflows.starting import StartRequest
from workly.operations import audit
from workly.operations.common import MaybeCreated, Operation, cursor_id, next_cursor
from workly.operations.context import Context
from workly.store import tasks, workflow_runs
from workly.wire import workflow_runs as wire


async def trigger_workflow(
    context: Context, workflow: str, body: wire.NewWorkflowRun
) -> MaybeCreated[wire.WorkflowRun]:
    """Start a run of a workflow. If its idempotency key matches an earlier run, that one is returned."""
    context.caller.require_queue(workflow)
    if not context.scope.full_name(workflow):
        raise Missing("workflow", workflow)
    input = body.stored_input(context.policy.max_payload_bytes)
    request = StartRequest(context.scope.workspace_id, workflow, input, body.idempotency_key or None)
    started = await context.workflow_starter.start(request)
    if not started.new:
        return MaybeCreated(await get_workflow_run(context, started.run_id), created=False)
    context.signals.note_change()
    first_tasks = {one.task.id: one.task for one in started.tasks}
    return MaybeCreated(wire.show_run(started.new, input, first_tasks, context.clock.now_ms()), created=True)


async def list_workflow_runs(context: Context, query: wire.WorkflowRunsQuery) -> wire.WorkflowRunPage:
    """List the runs of workflows, newest first, without their steps and input."""
    before = cursor_id(query.cursor, "workflow runs")
    found = await workflow_runs.page(
        context.db.slow, context.scope.workspace_id, query.workflow, query.status, before, query.limit + 1
    )
    shown = [wire.show_record(run, context.clock.now_ms()) for run in found[: query.limit]]
    return wire.WorkflowRunPage(
        workflow_runs=shown, next_cursor=next_cursor(found, query.limit, "workflow runs")
    )


async def get_workflow_run(context: Context, id: str) -> wire.WorkflowRun:
    """Get a run of a workflow, with its input and the state of each step."""
    return await _show(context, await context.scope.workflow_run(context.db, id))


async def cancel_workflow_run(context: Context, id: str) -> wire.WorkflowRun:
    """Cancel a run of a workflow. Requests in flight are not aborted, but start nothing further."""

    async def cancel(transaction: Transaction, run: WorkflowRun) -> None:
        transaction.may_forbid_sending = True  # Also if another call has cancelled it a moment ago.
        if run.is_going:
            run.cancel(transaction.now)
            await progress.advance(transaction, [run])
        elif run.record.status != "cancelled":
            raise Conflict(f"This run has ended as {run.record.status}, so it cannot be cancelled.")

    return await _change(context, cancel_workflow_run, id, cancel)


async def retry_workflow_run(context: Context, id: str) -> wire.WorkflowRun:
    """Go on with a run that has failed or was cancelled. Steps that have succeeded are not repeated."""

    async def retry(transaction: Transaction, run: WorkflowRun) -> None:
        if run.record.status not in ("failed", "cancelled"):
            raise Conflict(f"Only a failed or cancelled run can be retried. This one is {run.record.status}.")
        await progress.retry(transaction, run)

    return await _change(context, retry_workflow_run, id, retry)


async def _change(
    context: Context,
    operation: Operation,
    id: str,
    act: Callable[[Transaction, WorkflowRun], Awaitable[None]],
) -> wire.WorkflowRun:
    async def change(transaction: Transaction) -> WorkflowRun:
        seen = await context.scope.workflow_run(transaction.sql, id)
        # These rank before the run, so they are locked as far as they can be known without its lock.
        await transaction.lock_queues_named({context.scope.full_name(s.queue) for s in seen.workflow.steps})
        await transaction.lock((GROUP, state.group_id) for state in seen.steps.values() if state.group_id)
        for run in await progress.lock_runs(transaction, [id]):
            before = {"status": run.record.status}
            await act(transaction, run)
            after = {"status": run.record.status}
            await audit.record(context, transaction, operation, f"workflow_run/{id}", before, after)
            return run
        raise Missing("workflow run", id)

    return await _show(context, await context.transactions.run(change))


async def _show(context: Context, run: WorkflowRun) -> wire.WorkflowRun:
    inputs = await workflow_runs.inputs(context.db, [run.id] if run.record.has_input else [])
    found = await tasks.by_id(context.db, [state.task_id for state in run.steps.values() if state.task_id])
    return wire.show_run(run, inputs.get(run.id), {task.id: task for task in found}, context.clock.now_ms())
