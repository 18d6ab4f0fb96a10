"""Carrying out what the state of a run calls for, in the transaction that has changed it.

Every change to a run is made under the lock of its row. So of two parents that end together, the second to
get the lock sees that both have succeeded, and it alone starts their child.
"""

from collections.abc import Collection, Mapping
from functools import partial

from workly.domain import transitions
from workly.domain.directives import parse_subject
from workly.domain.groups import Group
from workly.domain.tasks import FullTask
from workly.domain.workflow_runs import RunRecord, WorkflowRun
from workly.domain.workspaces import full_name
from workly.engine.locks import LockKind
from workly.engine.reactions.groups import GROUP
from workly.engine.transaction import Transaction
from workly.engine.workflows.launching import launch_ready_steps
from workly.metrics import Meter
from workly.store import groups, tasks, workflow_runs
from workly.store.waits import mark_groups, owe

# The most runs that the end of groups moves on in its own commit, and about the most steps that it starts.
# That commit serves other queues too, so `maintenance/wakeups.py` does the rest.
FOLLOWED_AT_ONCE = 250
RUN = LockKind[str, WorkflowRun](
    "workflow run", 25, partial(workflow_runs.by_id, lock=True), workflow_runs.try_lock
)


async def lock_runs(transaction: Transaction, ids: Collection[str]) -> list[WorkflowRun]:
    """Return those that exist."""
    await transaction.lock((RUN, id) for id in ids)
    locked = transaction.locked(RUN)
    return [locked[id] for id in sorted(ids) if id in locked]


async def advance(transaction: Transaction, locked: Collection[WorkflowRun]) -> list[FullTask]:
    """Start the steps that are ready, stop those of runs that have ended, and save. Return the new tasks."""
    if not locked:
        return []
    new = await launch_ready_steps(transaction, locked)
    await _stop_steps(transaction, [run for run in locked if not run.is_going])
    await workflow_runs.save(transaction.sql, locked)
    for run in locked:
        if run.has_just_ended:
            run.has_just_ended = False
            transaction.counts.append(partial(_count_end, run.record))
    return new


async def begin_waiting(transaction: Transaction, waits: Collection[tuple[WorkflowRun, str]]) -> None:
    """Each is a run, and the name of a step of it that has come to wait for a group.

    Under the group's lock, either it has ended and the step takes its result, or its end will find the step.
    """
    awaited = await _lock_groups_of(transaction, waits)
    waiting = set()
    for run, name in waits:
        group = awaited.get(run.steps[name].group_id or "")
        if group and group.workspace_id != run.record.workspace_id:
            group = None
        run.follow_group(name, group, transaction.now)
        if group and run.steps[name].status == "waiting":
            waiting.add((group.id, run.id))
            group.is_awaited = True
    await mark_groups(transaction.sql, {group_id for group_id, _ in waiting})
    await workflow_runs.add_waits(transaction.sql, waiting)


async def follow_groups(transaction: Transaction, ended: Collection[Group], *, may_wait: bool = True) -> int:
    """Give the steps that wait for these groups their results. Return how many waits have ended."""
    if not (by_id := {group.id: group for group in ended if group.is_awaited}):
        return 0
    waits = await workflow_runs.waiting_for(transaction.sql, by_id, FOLLOWED_AT_ONCE)
    run_ids = {run_id for _, run_id in waits}
    left = set() if may_wait or not run_ids else await workflow_runs.try_lock(transaction.sql, run_ids)
    runs, followed, freed_steps = await lock_runs(transaction, run_ids - left), [], 0
    while runs and freed_steps < FOLLOWED_AT_ONCE:
        followed.append(run := runs.pop(0))
        for name, state in run.with_status("waiting").items():
            if state.group_id in by_id:
                run.follow_group(name, by_id[state.group_id], transaction.now)
        freed_steps += len(run.ready_steps())
    left |= {run.id for run in runs}
    over = [wait for wait in waits if wait[1] not in left]
    await workflow_runs.remove_waits(transaction.sql, over)
    if left or len(waits) == FOLLOWED_AT_ONCE:
        await owe(transaction.sql, [f"group/{id}" for id in by_id], transaction.new_id())
    await advance(transaction, followed)
    return len(over)


async def follow_owed(transaction: Transaction, subjects: Collection[str]) -> int:
    """Go on where `follow_groups` has had to stop. A group that has ended is frozen, so it needs no lock."""
    ids = [subject.key for subject in map(parse_subject, subjects) if subject.kind == "group"]
    ended = await groups.by_id(transaction.sql, ids) if ids else []
    return await follow_groups(transaction, ended, may_wait=False)


async def retry(transaction: Transaction, locked: WorkflowRun) -> None:
    awaited = await _lock_groups_of(transaction, [(locked, name) for name in locked.steps])
    unfailed = {
        group.id
        for group in awaited.values()
        if group.status != "failed" and group.workspace_id == locked.record.workspace_id
    }
    locked.retry(unfailed, transaction.now)
    await begin_waiting(transaction, [(locked, name) for name in locked.with_status("waiting")])
    await advance(transaction, [locked])


async def _lock_groups_of(
    transaction: Transaction, steps: Collection[tuple[WorkflowRun, str]]
) -> Mapping[str, Group]:
    await transaction.lock((GROUP, id) for run, name in steps if (id := run.steps[name].group_id))
    return transaction.locked(GROUP)


async def _stop_steps(transaction: Transaction, ended: list[WorkflowRun]) -> None:
    """Skip the pending steps and cancel their tasks, but for those that are left to end."""
    pending = {
        state.task_id or "": (run, state) for run in ended for state in run.with_status("pending").values()
    }
    if not pending:
        return
    cancels = []
    for task in (await transaction.lock_tasks(await tasks.live_by_id(transaction.sql, pending))).values():
        run, state = pending[task.id]
        transaction.may_forbid_sending |= bool(task.token)  # It may have been started ahead.
        if run.must_cancel(task):
            state.end("skipped", transaction.now)
            if task.queue_id in transaction.queues:  # Or it is about to be purged.
                cancels.append(transitions.end(task, "cancelled", transaction.now))
    await transaction.apply(cancels)


def _count_end(run: RunRecord, meter: Meter) -> None:
    duration_ms = (run.finished_at or 0) - (run.retried_at or run.created_at)
    meter.workflow_ended(full_name(run.workspace_id, run.workflow), run.status, duration_ms)
