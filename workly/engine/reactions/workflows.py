"""A step of a workflow is a task. The commit that ends it moves its run on, and starts what it has freed."""

from collections.abc import Collection, Mapping, Sequence

from workly.domain.groups import Group
from workly.domain.queues import Queue
from workly.domain.tasks import Task
from workly.domain.transitions import Transition, end
from workly.domain.workflow_runs import WorkflowRun
from workly.domain.workspaces import full_name
from workly.engine.locks import QUEUE, Lock
from workly.engine.reaction import Reaction
from workly.engine.transaction import Transaction
from workly.engine.workflows.progress import RUN, advance, begin_waiting, follow_groups
from workly.store import queues, workflow_runs
from workly.store.sql import Sql


class Workflows(Reaction):
    task_field = "workflow_run_id"
    on_change = on_take_back = is_urgent = True

    def lock_for(self, task: Task, queue: Queue | None) -> Lock:
        return RUN, task.workflow_run_id

    async def late_locks(self, sql: Sql, ending: Sequence[Task]) -> Mapping[str, Collection[Lock]]:
        """The queues of the steps that follow. A run's version never changes, so this takes no lock."""
        runs = await workflow_runs.by_id(sql, {task.workflow_run_id or "" for task in ending})
        names = {
            task.id: {full_name(run.record.workspace_id, step.queue) for step in run.steps_after(task)}
            for task in ending
            if (run := runs.get(task.workflow_run_id or ""))
        }
        found = await queues.by_name(sql, set().union(*names.values()))
        return {id: [(QUEUE, found[name].id) for name in some & found.keys()] for id, some in names.items()}

    async def before_write(self, transaction: Transaction, transitions: Sequence[Transition]) -> None:
        """Cancel a task that would wait again after its run has ended, or as this batch ends it."""
        failing = {one.task.workflow_run_id for one in transitions if one.task.state == "failed"}
        for one in transitions:
            if one.clears_token and one.task.is_waiting:
                run = _run_of(transaction, one.task)
                if run is None or not run.is_going or run.id in failing:
                    one.task = end(one.task, "cancelled", transaction.now).task

    async def after_write(self, transaction: Transaction, transitions: Sequence[Transition]) -> None:
        changed, waits = dict[str, WorkflowRun](), []
        # A failure goes before the cancels that it has caused, so that the run's error names it.
        for one in sorted(transitions, key=lambda one: one.task.state == "cancelled"):
            if (run := _run_of(transaction, one.task)) and run.follow_task(one, transaction.now):
                changed[run.id] = run
                waiting = run.with_status("waiting").items()
                waits += [(run, name) for name, state in waiting if state.task_id == one.task.id]
        await begin_waiting(transaction, waits)
        await advance(transaction, changed.values())

    async def after_groups_end(self, transaction: Transaction, ended: Sequence[Group]) -> None:
        await follow_groups(transaction, ended)


def _run_of(transaction: Transaction, task: Task) -> WorkflowRun | None:
    """A task may outlive its run."""
    return transaction.locked(RUN).get(task.workflow_run_id or "")


REACTION = Workflows()
