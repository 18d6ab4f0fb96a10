"""Every way in which a task can change, each as a function that returns a `Transition`.

    create          it is enqueued, or a schedule makes it
    close_attempt   an attempt succeeded, failed, was lost or suspended its task
    take_back       an attempt that has sent nothing is forgotten
    end             it is cancelled, has expired, or is a run that is skipped
    retry           it is made due now, or is replayed after its end
    purge           its queue was deleted

These functions decide, and write nothing. `engine/transaction.py` writes a transition, and runs the
reactions to it. Opening an attempt changes no state, and belongs to the statement in `store/attempts.py`.
"""

from collections.abc import Sequence
from operator import attrgetter, sub

import msgspec
from msgspec.structs import replace

from workly.domain.tasks import EndedAttempt, RunState, Task


class Transition(msgspec.Struct, gc=False):
    before: Task | None  # None if the task is new.
    task: Task  # The task as it is afterwards, or as it last was if it is purged.
    attempt: EndedAttempt | None = None  # The attempt that this closes.
    is_purge: bool = False
    detached_by: EndedAttempt | None = None  # The reply that has left the attempt open: see `detached.py`.

    @property
    def old_state(self) -> RunState | None:
        return self.before.state if self.before else None

    @property
    def new_state(self) -> RunState | None:
        return None if self.is_purge else self.task.state

    @property
    def is_ending(self) -> bool:
        """Whether a pending task has come to a final state. A run that is skipped was never pending."""
        return self.old_state == "pending" and self.task.state != "pending"

    @property
    def clears_token(self) -> bool:
        """Whether it closes an attempt, or takes one back."""
        return bool(self.before and self.before.token and not self.task.token)


def create(task: Task) -> Transition:
    return Transition(None, task)


def end(before: Task, state: RunState, now_ms: int, error: str | None = None) -> Transition:
    """An attempt that is in flight goes on, and is closed later."""
    task = replace(before)
    task.last_error = error or task.last_error
    _finish(task, state, now_ms)
    return Transition(before, task)


def close_attempt(before: Task, attempt: EndedAttempt) -> Transition:
    task, result, now_ms = replace(before), attempt.result, attempt.finished_at
    task.token, task.updated_at, task.last_attempt_at = None, now_ms, now_ms
    task.last_outcome, task.last_status, task.last_error = result.outcome, result.status, result.error
    task.last_duration_ms, task.waiting_for = now_ms - attempt.started_at, None
    task.lease_ms = None
    if attempt.waited_ms:
        task.attempt_started_at = attempt.started_at
        if task.attempt_count == 1:
            task.started_at = attempt.started_at
    if result.outcome == "lost":
        task.lost_streak += 1
    else:
        task.spent, task.lost_streak = task.spent + 1, 0

    if task.state != "pending":  # It was cancelled in flight, so it takes the result and keeps its state.
        task.position = None
    elif result.outcome == "success":
        _finish(task, "succeeded", now_ms)
    elif result.outcome == "suspended":
        assert result.directives and result.directives.snooze_ms is not None
        task.run_at, task.waiting_for = now_ms + result.directives.snooze_ms, result.directives.resume_on
        task.spent = 0
    elif attempt.retry_at is None:
        _finish(task, "failed", now_ms)
    else:
        task.run_at = attempt.retry_at
    return Transition(before, task, attempt)


def is_first_success(attempt: EndedAttempt) -> bool:
    return attempt.task.attempt_count == 1 and attempt.result.outcome == "success"


def close_first_successes(attempts: Sequence[EndedAttempt]) -> dict[str, Sequence[object]]:
    """What `close_attempt` changes for such attempts, field by field, if their tasks are as they started."""
    count, ended_at = len(attempts), [one.finished_at for one in attempts]
    started_at = [(one.task.attempt_started_at or 0) + one.waited_ms for one in attempts]
    alike = {"state": "succeeded", "last_outcome": "success", "spent": 1, "token": None, "position": None}
    changes: dict[str, Sequence[object]] = {
        **{name: [value] * count for name, value in alike.items()},
        **dict.fromkeys(("finished_at", "updated_at", "last_attempt_at"), ended_at),
        "last_duration_ms": list(map(sub, ended_at, started_at)),
        "last_status": [one.result.status for one in attempts],
        "last_error": [one.result.error for one in attempts],
    }
    if any(map(attrgetter("waited_ms"), attempts)):
        changes |= dict.fromkeys(("started_at", "attempt_started_at"), started_at)
    return changes


def take_back(before: Task) -> Transition:
    """Undo a Start, as `store/attempts.py` does for the tasks that are pending and not locked."""
    task = replace(before, token=None, attempt_count=before.attempt_count - 1, attempt_started_at=None)
    if task.attempt_count:
        task.attempt_started_at = (task.last_attempt_at or 0) - (task.last_duration_ms or 0)
    else:
        task.started_at = None
    if task.state != "pending":
        task.position = None
    return Transition(before, task)


def retry(before: Task, run_at: int, now_ms: int, *, keeps_expiry: bool = False) -> Transition:
    """Make a task due. One that had ended gets a new budget of attempts, and loses its expiry."""
    task = replace(before)
    if task.state != "pending":
        task.state, task.finished_at, task.skip_reason = "pending", None, None
        task.spent, task.lost_streak, task.replayed = 0, 0, True
        if not keeps_expiry:
            task.expires_at = None
    task.run_at, task.retried_at, task.updated_at = run_at, now_ms, now_ms
    task.retried_after, task.waiting_for = task.attempt_count, None
    return Transition(before, task)


def purge(task: Task) -> Transition:
    return Transition(task, task, is_purge=True)


def _finish(task: Task, state: RunState, now_ms: int) -> None:
    task.state, task.finished_at, task.updated_at, task.behind = state, now_ms, now_ms, False
    task.waiting_for = None
    # An attempt in flight keeps the task at the head of its ordered lane, so that the next does not overlap.
    if task.token is None:
        task.position = None
