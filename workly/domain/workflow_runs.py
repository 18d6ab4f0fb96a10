"""Every way in which a run of a workflow can change. These methods decide, and write nothing.

A step is `blocked` until it gets its task, and `pending` until that ends. It is `waiting` if the task's reply
has named a group. `engine/workflows/` makes and cancels the tasks that a run's state calls for.
"""

from collections.abc import Container, Sequence
from typing import Literal

import msgspec

from workly.domain.directives import WAIT_FOR, parse_subject
from workly.domain.groups import Group
from workly.domain.tasks import Task
from workly.domain.transitions import Transition
from workly.domain.workflows import Step, Workflow

RunStatus = Literal["running", "succeeded", "failed", "cancelled"]
StepStatus = Literal["blocked", "pending", "waiting", "succeeded", "failed", "skipped"]

DEADLINE_EXCEEDED = "deadline exceeded"


class StepState(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """A run stores these as one JSON text, so a new field goes last, with a default."""

    id: str
    status: StepStatus = "blocked"
    task_id: str | None = None
    ready_at: int | None = None
    http_done_at: int | None = None
    finished_at: int | None = None
    group_id: str | None = None  # The group that it waits for, or did.
    error: str | None = None

    def end(self, status: StepStatus, now: int, error: str | None = None) -> None:
        self.status, self.finished_at, self.error = status, now, error

    def block(self) -> None:
        """Let it run again. It keeps its task, for reuse."""
        self.status, self.group_id, self.error = "blocked", None, None
        self.ready_at = self.http_done_at = self.finished_at = None


class RunRecord(msgspec.Struct, kw_only=True):
    """A run without its steps, field for field as it is stored."""

    id: str
    workspace_id: int
    workflow: str
    version: int
    version_id: str
    created_at: int
    deadline_at: int
    idempotency_key: str | None = None
    schedule_id: int | None = None
    schedule_run_id: str | None = None
    has_input: bool = False
    status: RunStatus = "running"
    attempt: int = 1
    finished_at: int | None = None
    retried_at: int | None = None
    error: str | None = None


class WorkflowRun:
    def __init__(self, record: RunRecord, workflow: Workflow, steps: Sequence[StepState]) -> None:
        self.record, self.workflow, self.id = record, workflow, record.id
        self.steps = {step.name: state for step, state in zip(workflow.steps, steps, strict=True)}
        self.has_just_ended = False  # Whoever counts its end clears this.
        self._just_detached: set[str] = set()  # The ids of tasks.

    @property
    def is_going(self) -> bool:
        return self.record.status == "running"

    def with_status(self, *statuses: StepStatus) -> dict[str, StepState]:
        return {name: state for name, state in self.steps.items() if state.status in statuses}

    def blockers_of(self, step: Step) -> list[str]:
        return [name for name in step.depends_on if self.steps[name].status != "succeeded"]

    def ready_steps(self) -> list[Step]:
        """A run that has ended has no blocked steps, and so none that are ready."""
        blocked = self.with_status("blocked")
        return [step for step in self.workflow.steps if step.name in blocked and not self.blockers_of(step)]

    def steps_after(self, task: Task) -> list[Step]:
        """Those that depend on the step of this task."""
        name = self._step_of(task)
        return [step for step in self.workflow.steps if name in step.depends_on]

    def must_cancel(self, task: Task) -> bool:
        """Whether the task of a pending step is not left to end, now that the run has ended."""
        if not task.is_detached:
            return task.is_waiting
        is_cut_short = self.record.status == "cancelled" or self.record.error == DEADLINE_EXCEEDED
        return is_cut_short or task.id in self._just_detached

    def start_step(self, name: str, task_id: str, now: int) -> None:
        state = self.steps[name]
        state.status, state.task_id, state.ready_at = "pending", task_id, now

    def fail_to_start(self, name: str, reason: str, now: int) -> None:
        self.steps[name].ready_at = now
        self._fail_step(name, reason, now)

    def follow_task(self, transition: Transition, now: int) -> bool:
        """Take in a transition of a step's task. Return whether the run needs attention."""
        task = transition.task
        name = self._step_of(task)
        if name is None:  # A retry has given the step another task.
            return False
        state = self.steps[name]
        if state.status != "pending":
            return state.status == "blocked"  # A retry may be waiting for this task's last attempt to end.
        if transition.old_state == transition.new_state == "cancelled":
            return False  # That attempt has ended in the commit in which a retry has replayed its task.
        if transition.is_purge:
            self._fail_step(name, "its queue was deleted", now)
        elif task.state == "pending":
            if transition.detached_by:
                self._just_detached.add(task.id)
            return not self.is_going
        elif task.state == "succeeded":
            state.http_done_at = now
            directives = transition.attempt.result.directives if transition.attempt else None
            self._take_reply(name, directives.wait_for if directives else None, now)
        elif task.state == "failed":
            self._fail_step(name, task.last_error or "its task failed", now)
        elif self.is_going:
            self._fail_step(name, "its task was cancelled", now)
        else:
            state.end("skipped", now)
        return True

    def follow_group(self, name: str, group: Group | None, now: int) -> None:
        """Give a waiting step the result of its group, if that has one. None is a group that is unknown."""
        state = self.steps[name]
        if state.status != "waiting":  # Another step has just failed the run.
            return
        if group is None:
            self._fail_step(name, f"{WAIT_FOR}: there is no group {state.group_id}", now)
        elif group.status == "succeeded":
            self._succeed(name, now)
        elif group.status == "failed":
            counts = f"{group.failed} failed and {group.cancelled} cancelled, of {group.total} tasks"
            self._fail_step(name, f"group {group.id} failed: {counts}", now)

    def cancel(self, now: int) -> None:
        self._end("cancelled", now, "cancelled")

    def pass_deadline(self, now: int) -> None:
        for state in self.with_status("waiting").values():
            state.end("failed", now, DEADLINE_EXCEEDED)
        self._end("failed", now, DEADLINE_EXCEEDED)

    def retry(self, unfailed_group_ids: Container[str], now: int) -> None:
        """A step that is still pending has a request in flight, and is left to end."""
        record = self.record
        record.status, record.attempt, record.retried_at = "running", record.attempt + 1, now
        record.deadline_at, record.finished_at, record.error = now + self.workflow.max_duration_ms, None, None
        for state in self.with_status("failed", "skipped").values():
            if state.group_id and state.group_id in unfailed_group_ids:
                state.status, state.finished_at, state.error = "waiting", None, None
            else:
                state.block()
        self._end_if_done(now)

    def _step_of(self, task: Task) -> str | None:
        return next((name for name, state in self.steps.items() if state.task_id == task.id), None)

    def _take_reply(self, name: str, wait_for: str | None, now: int) -> None:
        state = self.steps[name]
        if wait_for is None:
            self._succeed(name, now)
        elif not (group_id := group_in(wait_for)):
            self._fail_step(name, f"{WAIT_FOR}: must be one value, group/ID", now)
        else:
            state.status, state.group_id = "waiting", group_id
            if not self.is_going:
                state.end("skipped", now)

    def _succeed(self, name: str, now: int) -> None:
        self.steps[name].end("succeeded", now)
        self._end_if_done(now)

    def _end_if_done(self, now: int) -> None:
        if self.is_going and all(state.status == "succeeded" for state in self.steps.values()):
            self._end("succeeded", now, None)

    def _fail_step(self, name: str, reason: str, now: int) -> None:
        self.steps[name].end("failed", now, reason)
        if self.is_going:
            self._end("failed", now, f'step "{name}" failed: {reason}')

    def _end(self, status: RunStatus, now: int, error: str | None) -> None:
        """What becomes of a pending step depends on whether its task is in flight."""
        self.record.status, self.record.finished_at, self.record.error = status, now, error
        self.has_just_ended = True
        for state in self.with_status("blocked", "waiting").values():
            state.end("skipped", now)


def group_in(wait_for: str) -> str | None:
    """The id in a `Workly-Wait-For`, unless that is malformed."""
    try:
        subject = parse_subject(wait_for)
    except ValueError:
        return None
    return subject.key if subject.kind == "group" else None
