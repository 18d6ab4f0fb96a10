"""Beginning runs of workflows. Those that are asked for together share a commit, as enqueues do."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import msgspec

from workly.domain import ids
from workly.domain.errors import Missing, QuotaExceeded, Unavailable, WorklyError
from workly.domain.outcomes import Outcome, Result
from workly.domain.queues import Queue
from workly.domain.tasks import FullTask, Task
from workly.domain.workflow_runs import RunRecord, StepState, WorkflowRun
from workly.domain.workflows import Workflow
from workly.domain.workspaces import Workspace, full_name
from workly.engine.locks import until_unlocked
from workly.engine.quotas import EnqueueRates, UnfinishedCounts
from workly.engine.runtime.batcher import WEIGHT_OF_A_TASK, Batcher
from workly.engine.runtime.problems import Problems
from workly.engine.transaction import Transaction, Transactions
from workly.engine.workflows.progress import advance
from workly.metrics import Meter
from workly.store import workflow_runs, workflows, workspaces


class StartRequest(NamedTuple):
    workspace_id: int
    workflow: str
    input: bytes | None  # JSON.
    idempotency_key: str | None
    schedule_run: Task | None = None  # A schedule's start is never refused by a quota.
    is_paid_for: bool = False  # Under its workspace's `max_enqueues_per_second`.

    @property
    def key(self) -> workflow_runs.Key:
        return self.workspace_id, self.workflow, self.idempotency_key or ""


class Started(NamedTuple):
    run_id: str
    new: WorkflowRun | None = None  # None if the key has matched an earlier run.
    tasks: Sequence[FullTask] = ()


# A workspace is one whose rate must be paid first. None says that another commit has just taken the key.
_Answer = Started | Workspace | WorklyError | None


class WorkflowStarter:
    def __init__(
        self,
        transactions: Transactions,
        rates: EnqueueRates,
        unfinished: UnfinishedCounts,
        problems: Problems,
    ) -> None:
        self._transactions, self._rates, self._unfinished = transactions, rates, unfinished
        self._problems = problems
        self._batcher = Batcher[StartRequest, Started | Workspace | None](
            self._commit, key=lambda request: (request.workspace_id, request.workflow)
        )
        self._for_schedules: set[asyncio.Task[None]] = set()  # The event loop keeps no reference to them.

    async def start(self, request: StartRequest) -> Started:
        weight = len(request.input or b"") + WEIGHT_OF_A_TASK
        while True:
            answer = await until_unlocked(
                partial(self._batcher.submit, request, weight, request.workspace_id)
            )
            if isinstance(answer, Started):
                return answer
            if answer:
                await self._rates.spend(answer, 1)
                request = request._replace(is_paid_for=True)

    def start_for_schedule(
        self, workflow: str, input: bytes, run: Task, queue: Queue, done: Callable[[Result], None]
    ) -> None:
        """This stands in for the request of a schedule's run. Its key makes a repeat harmless."""
        request = StartRequest(queue.workspace.id, workflow, input or None, run.id, run)

        async def attempt() -> None:
            done(await self._as_result(request))

        starting = asyncio.create_task(attempt())
        self._for_schedules.add(starting)
        starting.add_done_callback(self._for_schedules.discard)

    async def _as_result(self, request: StartRequest) -> Result:
        try:
            started = await self.start(request)
        except Missing:
            return Result("network_error", error=f"there is no workflow {request.workflow!r}")
        except Exception as error:
            self._problems.report("schedules", "a schedule cannot start its workflow", error)
            # An outage is no fault of the run's, so it must not spend the run's attempts.
            outcome: Outcome = "lost" if isinstance(error, Unavailable) else "network_error"
            return Result(outcome, error="the workflow could not be started")
        body = msgspec.json.encode({"workflow_run_id": started.run_id, "workflow": request.workflow})
        return Result("success", response_body=body.decode())

    async def _commit(self, requests: list[StartRequest]) -> Sequence[_Answer]:
        return await self._transactions.run(partial(self._start_all, requests))

    async def _start_all(self, requests: list[StartRequest], transaction: Transaction) -> list[_Answer]:
        sql = transaction.sql
        spaces = await workspaces.by_id(sql, {one.workspace_id for one in requests}, lock=True)
        found = await workflows.current(sql, {(one.workspace_id, one.workflow) for one in requests})
        earlier = await workflow_runs.ids_by_key(sql, {one.key for one in requests if one.idempotency_key})
        counts = Counter(one.workspace_id for one in requests if one.workspace_id in spaces)
        await self._unfinished.refresh(sql, [(spaces[id], count) for id, count in counts.items()])

        answers: list[_Answer] = []
        for one in requests:
            workspace, workflow = spaces.get(one.workspace_id), found.get((one.workspace_id, one.workflow))
            # A schedule's run that is tried again has done its work, even if the workflow has gone since.
            if workspace and one.key in earlier and (workflow or one.schedule_run):
                answers.append(Started(earlier[one.key]))
            elif not (workspace and workflow):
                answers.append(Missing("workflow", one.workflow))
            else:
                answers.append(self._check_quotas(one, workspace) or _new_run(transaction, workflow, one))
        return await _store(transaction, requests, answers)

    def _check_quotas(self, request: StartRequest, workspace: Workspace) -> Workspace | WorklyError | None:
        if request.schedule_run:
            return None
        try:
            self._unfinished.require_room(workspace, 1)
        except QuotaExceeded as error:
            return error
        if workspace.settings.max_enqueues_per_second and not request.is_paid_for:
            return workspace
        self._unfinished.add(workspace, 1)
        return None


def _new_run(transaction: Transaction, workflow: Workflow, request: StartRequest) -> Started:
    record = RunRecord(
        id=transaction.new_id(ids.WORKFLOW_RUN),
        workspace_id=workflow.workspace_id,
        workflow=workflow.name,
        version=workflow.version,
        version_id=workflow.id,
        created_at=transaction.now,
        deadline_at=transaction.now + workflow.max_duration_ms,
        idempotency_key=request.idempotency_key,
        has_input=request.input is not None,
    )
    if request.schedule_run:
        record.schedule_id, record.schedule_run_id = request.schedule_run.queue_id, request.schedule_run.id
    steps = [StepState(transaction.new_id(ids.WORKFLOW_STEP)) for _ in workflow.steps]
    return Started(record.id, WorkflowRun(record, workflow, steps))


async def _store(
    transaction: Transaction, requests: list[StartRequest], answers: list[_Answer]
) -> list[_Answer]:
    """Store the runs that are new and start their first steps. Return the answers with those tasks."""
    new, inputs = dict[str, WorkflowRun](), dict[str, bytes | None]()
    for request, answer in zip(requests, answers, strict=True):
        if isinstance(answer, Started) and answer.new:
            new[answer.run_id], inputs[answer.run_id] = answer.new, request.input
    stored_ids = await workflow_runs.add(transaction.sql, new.values(), inputs)
    stored = {id: run for id, run in new.items() if id in stored_ids}
    tasks: dict[str | None, list[FullTask]] = defaultdict(list)
    for made in await advance(transaction, stored.values()):
        tasks[made.task.workflow_run_id].append(made)
    transaction.counts.append(partial(_count_starts, stored))

    def with_tasks(answer: _Answer) -> _Answer:
        if not (isinstance(answer, Started) and answer.new):
            return answer
        return answer._replace(tasks=tasks[answer.run_id]) if answer.run_id in stored else None

    return list(map(with_tasks, answers))


def _count_starts(runs: Mapping[str, WorkflowRun], meter: Meter) -> None:
    for run in runs.values():
        meter.workflow_started(full_name(run.record.workspace_id, run.record.workflow))
