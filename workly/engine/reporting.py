"""What the metrics and the log are told about tasks."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from workly.domain.outcomes import HEALTHY_OUTCOMES
from workly.domain.queues import Queue
from workly.domain.tasks import Task
from workly.domain.transitions import Transition
from workly.domain.workspaces import DEFAULT_NAME
from workly.metrics import Meter

log = logging.getLogger("workly.attempts")

SUMMARY_EVERY_SECONDS = 10.0
# In each such period, this many failures get a line of their own. The others are summed up by queue.
LINES_FOR_A_QUEUE, LINES_FOR_ALL_QUEUES = 100, 500
_MOST_SUMMARIES = 50
_COUNTED_STATES = ("succeeded", "failed", "skipped")


def count_transitions(meter: Meter, transitions: Sequence[Transition], queues: Mapping[int, Queue]) -> None:
    """Call this only after the commit."""
    moves = Counter([(one.task.queue_id, one.old_state, one.task.state) for one in transitions])
    durations: dict[tuple[int, str | None], list[int]] = defaultdict(list)
    for one in transitions:
        if one.attempt:
            task = one.task
            durations[task.queue_id, task.last_outcome].append(task.last_duration_ms or 0)
    for (queue_id, old_state, state), count in moves.items():
        if queue := queues.get(queue_id):
            if old_state is None and queue.kind == "queue":
                meter.enqueued(queue.full_name, count)
            elif state != old_state and state in _COUNTED_STATES:
                meter.completed(queue.kind == "schedule", queue.full_name, state, count)
    for (queue_id, outcome), durations_ms in durations.items():
        if queue := queues.get(queue_id):
            meter.attempted(queue.kind == "schedule", queue.full_name, str(outcome), *durations_ms)


def count_successes(meter: Meter, queue: Queue, durations_ms: Sequence[int]) -> None:
    """The same for attempts that have ended their tasks by succeeding."""
    meter.completed(queue.kind == "schedule", queue.full_name, "succeeded", len(durations_ms))
    meter.attempted(queue.kind == "schedule", queue.full_name, "success", *durations_ms)


class AttemptLog:
    """Gives each attempt a line, until so many fail that the lines would only repeat each other."""

    def __init__(self) -> None:
        self._lines = Counter[int]()  # By queue, in this period.
        self._total_lines = 0
        self._unlogged: dict[tuple[str, str, str], Counter[str | None]] = defaultdict(Counter)

    @property
    def logs_successes(self) -> bool:
        return log.isEnabledFor(logging.DEBUG)

    def add(self, queue: Queue, task: Task) -> None:
        """`task` is as its attempt has left it."""
        if task.last_outcome in HEALTHY_OUTCOMES:
            log.debug("delivered", extra=_fields(queue, task))
        elif self._lines[queue.id] < LINES_FOR_A_QUEUE and self._total_lines < LINES_FOR_ALL_QUEUES:
            self._lines[queue.id] += 1
            self._total_lines += 1
            log.info("attempt failed", extra=_fields(queue, task))
        else:
            self._unlogged[queue.workspace.name, queue.kind, queue.name][task.last_error] += 1

    async def sum_up_failures(self) -> float:
        by_count = sorted(self._unlogged.items(), key=lambda item: item[1].total(), reverse=True)
        for (workspace, kind, name), errors in by_count[:_MOST_SUMMARIES]:
            ((commonest, _),) = errors.most_common(1)
            fields = {kind: name, "count": errors.total(), "error": commonest}
            log.info("more attempts failed", extra=_workspace_field(workspace) | fields)
        if rest := by_count[_MOST_SUMMARIES:]:
            count = sum(errors.total() for _, errors in rest)
            log.info("more attempts failed", extra={"queues": len(rest), "count": count})
        self._lines.clear()
        self._unlogged.clear()
        self._total_lines = 0
        return SUMMARY_EVERY_SECONDS


def name_in_log(queue: Queue) -> str:
    workspace = queue.workspace.name
    return queue.name if workspace == DEFAULT_NAME else f"{queue.name} in workspace {workspace}"


def _workspace_field(name: str) -> dict[str, object]:
    return {} if name == DEFAULT_NAME else {"workspace": name}


def _fields(queue: Queue, task: Task) -> dict[str, object]:
    fields = {
        **_workspace_field(queue.workspace.name),
        queue.kind: queue.name,
        "task" if queue.kind == "queue" else "run": task.id,
        "attempt": task.attempt_count,
        "outcome": task.last_outcome,
        "status": task.last_status,
        "error": task.last_error,
        "duration_ms": task.last_duration_ms,
        "state": task.state,
    }
    return {name: value for name, value in fields.items() if value is not None}
