"""Giving the steps that are ready their tasks: new ones, or after a retry of the run those that they had."""

from collections import deque
from collections.abc import AsyncIterator, Collection, Sequence
from typing import NamedTuple

from workly.domain import ids, transitions
from workly.domain.queues import WORKFLOWS, Queue
from workly.domain.results import as_json
from workly.domain.step_requests import StepContext, step_request
from workly.domain.tasks import FullTask, Request, Task
from workly.domain.workflow_runs import StepState, WorkflowRun
from workly.domain.workflows import Step
from workly.domain.workspaces import full_name
from workly.engine.target_lanes import assign_target_lanes, in_lane_of_host
from workly.engine.transaction import Transaction
from workly.store import erasures, results, tasks, workflow_runs
from workly.store.sql import Sql

# Each step gets a copy of its run's input, so a batch's requests are made and written in parts of this size.
_BYTES_AT_ONCE = 8 << 20


class _Ready(NamedTuple):
    run: WorkflowRun
    step: Step

    @property
    def state(self) -> StepState:
        return self.run.steps[self.step.name]

    @property
    def queue_name(self) -> str:
        return full_name(self.run.record.workspace_id, self.step.queue)


async def launch_ready_steps(transaction: Transaction, locked: Collection[WorkflowRun]) -> list[FullTask]:
    """Return the tasks that are new."""
    ready = [_Ready(run, step) for run in locked for step in run.ready_steps()]
    if not ready:
        return []
    queues = await _lock_queues(transaction, ready)
    for one in ready:
        if one.queue_name not in queues and one.run.is_going:
            one.run.fail_to_start(one.step.name, f"there is no queue {one.step.queue!r}", transaction.now)
    former = await _lock_former_tasks(transaction, ready)
    # A task that was cancelled in flight is reused once its attempt has ended, so that no two overlap.
    in_flight = {task.id for task in former.values() if task.token}
    ready = [one for one in ready if one.run.is_going and one.state.task_id not in in_flight]
    made = []
    async for part in _with_requests(transaction, ready):
        new, reused = [], []
        for one, request in part:
            if not (task := former.get(one.state.task_id or "")):
                new.append(_new_task(transaction, one, request, queues[one.queue_name]))
                task = new[-1].task
            else:
                reused.append((task, request))
            one.run.start_step(one.step.name, task.id, transaction.now)
        await assign_target_lanes(transaction.sql, new)
        await transaction.create_despite_keys(new)
        await _replay(transaction, reused)
        made += new
    return made


async def _lock_queues(transaction: Transaction, ready: Sequence[_Ready]) -> dict[str, Queue]:
    """By full name. Only the default queue is made on demand."""
    found = {queue.full_name: queue for queue in transaction.queues.values() if queue.kind == "queue"}
    wanted = [one for one in ready if one.queue_name not in found]
    if names := {one.queue_name for one in wanted if one.step.queue != WORKFLOWS}:
        found |= await transaction.lock_queues_named(names)
    if names := {one.queue_name for one in wanted if one.step.queue == WORKFLOWS}:
        found |= (await transaction.lock_or_create_queues(names)).found
    return found


async def _lock_former_tasks(transaction: Transaction, ready: Sequence[_Ready]) -> dict[str, Task]:
    """Leave out those that are on their way out: of a deleted queue, or to be erased."""
    if not (task_ids := [one.state.task_id for one in ready if one.state.task_id]):
        return {}
    locked = await transaction.lock_tasks(await tasks.by_id(transaction.sql, task_ids))
    doomed = await erasures.actions(transaction.sql, task_ids)
    return {
        id: task
        for id, task in locked.items()
        if task.queue_id in transaction.queues and (task.token or id not in doomed)
    }


async def _with_requests(
    transaction: Transaction, ready: Sequence[_Ready]
) -> AsyncIterator[list[tuple[_Ready, Request]]]:
    with_context = [one for one in ready if not one.step.has_body]
    sql = transaction.sql
    inputs = await workflow_runs.inputs(sql, {one.run.id for one in with_context if one.run.record.has_input})
    parent_ids = [one.run.steps[name].task_id or "" for one in with_context for name in one.step.depends_on]
    parents_results, part, size = _ResultReader(sql, parent_ids), [], 0
    for one in ready:
        context = None
        if not one.step.has_body:
            context = StepContext(one.run, one.step, inputs.get(one.run.id), transaction.max_payload_bytes)
            await parents_results.add_to(context, one.step.depends_on)
        part.append((one, step_request(one.run, one.step, context)))
        size += part[-1][1].size
        if size >= _BYTES_AT_ONCE or one is ready[-1]:
            yield part
            part, size = [], 0


class _ResultReader:
    """Gives the results of tasks in turn, as JSON. It reads as many at once as their size allows.

    Many steps may have the same parents, so it does not read again what the last one got or what cannot fit.
    """

    def __init__(self, sql: Sql, task_ids: list[str]) -> None:
        self._sql, self._left = sql, deque(task_ids)
        self._page: dict[str, bytes | None] = {}
        self._last_given: dict[str, bytes | None] = {}
        self._sizes: dict[str, int] = {}

    async def add_to(self, context: StepContext, parents: Sequence[str]) -> None:
        """These are the names of the steps whose tasks come next."""
        given = {}
        for name in parents:
            task_id = self._left[0]
            if context.has_room_for(self._sizes.get(task_id, 0)):
                result = await self._result_of(task_id)
                if context.has_room_for(self._sizes[task_id]):
                    context.add_result(name, result)
                    given[task_id] = result
            self._left.popleft()
        self._last_given = given

    async def _result_of(self, task_id: str) -> bytes | None:
        if task_id in self._last_given:
            return self._last_given[task_id]
        if task_id not in self._page:
            found = await results.of_tasks(self._sql, dict.fromkeys(self._left), most_bytes=_BYTES_AT_ONCE)
            self._page = {id: as_json(result) for id, result in found.items()}
            self._sizes |= {id: len(result or b"") for id, result in self._page.items()}
        return self._page[task_id]


def _new_task(transaction: Transaction, ready: _Ready, request: Request, queue: Queue) -> FullTask:
    task = Task(
        transaction.new_id(ids.TASK),
        queue.id,
        created_at=transaction.now,
        run_at=transaction.now,
        max_attempts=ready.step.max_attempts,
        timeout_ms=ready.step.timeout_ms,
        idempotency_key=ready.state.id,
        workflow_run_id=ready.run.id,
        target=ready.step.target,
        size=request.size,
    )
    return in_lane_of_host(FullTask(task, request, queue))


async def _replay(transaction: Transaction, locked: Sequence[tuple[Task, Request]]) -> None:
    replays = [transitions.retry(task, transaction.now, transaction.now) for task, _ in locked]
    await transaction.apply(replays)
    await tasks.rewrite_requests(transaction.sql, {task.id: request for task, request in locked})
