"""Shapes of tasks, runs and their attempts."""

from itertools import compress
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from workly.domain import tasks
from workly.domain.clock import LATEST_MS, show_time, show_time_if, to_ms, to_seconds
from workly.domain.detached import read_progress
from workly.domain.labels import (
    KEY_PATTERN,
    MAX_LABELS,
    MAX_VALUE_BYTES,
    check_labels,
    parse_label,
    read_labels,
    stored_labels,
)
from workly.domain.outcomes import Outcome
from workly.domain.queues import MaxAttempts, Shape, Timeout
from workly.domain.step_requests import STEP_HEADER, STEP_ID_HEADER, WORKFLOW_HEADER
from workly.domain.targets import check_path
from workly.domain.tasks import Phase, Request, RunState, SkipReason, TaskState, Trigger
from workly.domain.text import check_lane, check_text
from workly.domain.workflow_runs import RunStatus
from workly.domain.workflows import workflow_in
from workly.wire.requests import RequestFields, ShownRequest, check_destination, shown_request
from workly.wire.values import Paging, Reply, Time, TimeOrDate, parse_time

MAX_BATCH = 100
NO_DESTINATION = "lacks the field `url` or `target`, and its queue has no target"
Seconds = Annotated[float, Meta(ge=0, le=LATEST_MS // 1000)]
Sort = Literal["created_at", "run_at", "last_attempt_at", "attempt_count"]
Status = Annotated[int, Meta(ge=100, le=999)]
Labels = Annotated[
    dict[str, str],
    Meta(max_length=MAX_LABELS, extra_json_schema={"propertyNames": {"pattern": f"^{KEY_PATTERN}$"}}),
]


class NewTask(RequestFields, kw_only=True):
    delay_seconds: Annotated[Seconds, Meta(description="Wait this long before the first attempt.")] | None = (
        None
    )
    run_at: Annotated[Time, Meta(description="Wait until this time.")] | None = None
    idempotency_key: Annotated[str, Meta(description="A repeat returns the first task.")] | None = None
    max_attempts: MaxAttempts | None = None
    timeout_seconds: Timeout | None = None
    group_id: Annotated[str, Meta(min_length=1, description="An open group to join.")] | None = None
    lane: Annotated[str, Meta(description="A part of the queue, usually one customer's.")] | None = None
    priority: Annotated[int, Meta(ge=-100, le=100, description="Higher goes first within a lane.")] = 0
    expires_at: Annotated[Time, Meta(description="No attempt starts after this time.")] | None = None
    expires_in_seconds: Annotated[Seconds, Meta(description="The same, counted from now.")] | None = None
    debounce_key: Annotated[str, Meta(description="Replaces a waiting task with this key.")] | None = None
    labels: (
        Annotated[
            Labels, Meta(description=f"To find or erase it by. A value has 1 to {MAX_VALUE_BYTES} bytes.")
        ]
        | None
    ) = None

    def __post_init__(self) -> None:
        RequestFields.__post_init__(self)
        if any(values := _option_values(self)):
            for name in compress(OPTIONS, values):
                if isinstance(value := getattr(self, name), str):
                    check_text(name, value)
        if self.lane is not None:
            check_lane(self.lane)
        if self.labels:
            check_labels(self.labels)
        if self.debounce_key and (self.idempotency_key or self.group_id):
            raise ValueError("debounce_key: cannot go with idempotency_key or group_id")

    def _check_destination(self) -> None:
        if self.url is not None or self.target is not None:
            check_destination(self.url, self.target, self.path)
        elif self.path is not None:  # Its queue may have a target.
            check_path(self.path)

    def to_task(self, task_id: str, request: Request, now_ms: int) -> tasks.Task:
        """The task has no queue yet. Raises ValueError if its times make no sense."""
        task = tasks.Task(task_id, 0, now_ms, now_ms)
        if _times_given(self) != _NO_TIMES:
            task.run_at, task.expires_at = self.times(now_ms)
        task.size, task.has_callback, task.target = request.size, request.on_complete is not None, self.target
        if self.timeout_seconds:
            task.timeout_ms = to_ms(self.timeout_seconds)
        if self.labels:
            task.labels = stored_labels(self.labels)
        _copy_options(self, task)
        return task

    def times(self, now_ms: int) -> tuple[int, int | None]:
        """When it is due and when it expires. Raises ValueError if they make no sense."""
        run_at = _moment("run_at", self.run_at, "delay_seconds", self.delay_seconds, now_ms)
        run_at = now_ms if run_at is None else run_at
        expires_at = _moment(
            "expires_at", self.expires_at, "expires_in_seconds", self.expires_in_seconds, now_ms
        )
        if expires_at is not None and expires_at < run_at:
            field = "expires_at" if self.expires_at else "expires_in_seconds"
            raise ValueError(f"{field}: is before run_at{', which is now' if run_at == now_ms else ''}")
        return run_at, expires_at


# An option is a field that `NewTask` and the stored task both have. It is stored as it is given, and shown in
# replies as it is stored. Times and labels are no options, since they change their type on the way.
# The target is part of the request.
OPTIONS = {
    field.name: field.type
    for field in msgspec.structs.fields(tasks.Task)
    if field.name in NewTask.__struct_fields__
    and not field.name.endswith("_at")
    and field.name not in ("labels", "target")
}
_option_values = attrgetter(*OPTIONS)
_times_given, _NO_TIMES = (
    attrgetter("run_at", "delay_seconds", "expires_at", "expires_in_seconds"),
    (None,) * 4,
)


def _copy_options(source: object, target: object) -> None:
    """An option that is empty, zero or false counts as not given."""
    if any(values := _option_values(source)):
        for name in compress(OPTIONS, values):
            setattr(target, name, getattr(source, name))


def _moment(
    time_field: str, time: str | None, span_field: str, span: float | None, now_ms: int
) -> int | None:
    if span is None:
        return None if time is None else parse_time(time_field, time)
    if time is not None:
        raise ValueError(f"{span_field}, {time_field}: give only one of them")
    if now_ms + to_ms(span) > LATEST_MS:
        raise ValueError(f"{span_field}: ends after the year 9999")
    return now_ms + to_ms(span)


class NewTasks(Shape, kw_only=True):
    tasks: Annotated[list[NewTask], Meta(min_length=1, max_length=MAX_BATCH)]


class Progress(ShownRequest, kw_only=True):
    """What tasks and runs have in common."""

    id: str
    run_at: Time
    attempt_count: int
    created_at: Time
    updated_at: Time
    started_at: Time | None = None
    last_status: int | None = None
    last_outcome: Outcome | None = None
    last_error: str | None = None
    last_attempt_at: Time | None = None
    last_duration_ms: int | None = None
    finished_at: Time | None = None
    retried_at: Time | None = None
    callback_task_id: str | None = None
    progress: (
        Annotated[float, Meta(description="From 0 to 1, as its latest attempt has reported.")] | None
    ) = None
    progress_message: str | None = None
    waiting_for: Annotated[str, Meta(description="The `Workly-Resume-On` that suspends it.")] | None = None


if TYPE_CHECKING:

    class _ProgressAndOptions(Progress):
        def __getattr__(self, option: str) -> Any: ...

else:
    _ProgressAndOptions = msgspec.defstruct(
        "_ProgressAndOptions",
        [(name, kind | None, None) for name, kind in OPTIONS.items()],
        bases=(Progress,),
        kw_only=True,
    )


class StepOfTask(Reply, kw_only=True):
    id: str
    name: str
    workflow: str
    run_id: str


class Task(_ProgressAndOptions, kw_only=True):
    queue: str
    state: TaskState
    timeout_seconds: float | None = None
    expires_at: Time | None = None
    labels: dict[str, str] | None = None
    workflow_step: StepOfTask | None = None
    event_id: Annotated[str, Meta(description="The event that it was published for.")] | None = None


class Run(Progress, kw_only=True):
    schedule: str
    state: RunState
    trigger: Trigger
    scheduled_for: Time
    skip_reason: SkipReason | None = None
    callback_state: TaskState | None = None
    workflow: str | None = None
    workflow_run_id: str | None = None
    workflow_run_status: RunStatus | None = None


def _progress(task: tasks.Task, request: Request) -> dict[str, Any]:
    fields = shown_request(request, task.target)
    fields["id"], fields["state"], fields["attempt_count"] = task.id, task.shown_state, task.attempt_count
    fields["run_at"] = show_time(task.run_at)
    fields["created_at"] = fields["updated_at"] = show_time(task.created_at)
    if task.updated_at or task.finished_at:  # A task that was just enqueued has none of these.
        fields.update(
            updated_at=show_time(task.updated_at or task.created_at),
            started_at=show_time_if(task.started_at),
            last_status=task.last_status,
            last_outcome=task.last_outcome,
            last_error=task.last_error,
            last_attempt_at=show_time_if(task.last_attempt_at),
            last_duration_ms=task.last_duration_ms,
            finished_at=show_time_if(task.finished_at),
            retried_at=show_time_if(task.retried_at),
            callback_task_id=task.callback_task_id,
            waiting_for=None if task.token else task.waiting_for,
        )
    if task.progress:
        fields["progress"], fields["progress_message"] = msgspec.structs.astuple(read_progress(task.progress))
    return fields


def show_task(task: tasks.Task, request: Request, queue: str) -> Task:
    shown = Task(queue=queue, **_progress(task, request))
    if task.timeout_ms:
        shown.timeout_seconds = to_seconds(task.timeout_ms)
    if task.expires_at is not None:
        shown.expires_at = show_time(task.expires_at)
    if task.labels:  # A task of an event always has some.
        shown.labels, shown.event_id = read_labels(task.labels), task.event_id
    if task.workflow_run_id:
        id, name, workflow = (
            shown.headers.get(one, "") for one in (STEP_ID_HEADER, STEP_HEADER, WORKFLOW_HEADER)
        )
        shown.workflow_step = StepOfTask(id=id, name=name, workflow=workflow, run_id=task.workflow_run_id)
    _copy_options(task, shown)
    return shown


def naming_workflow(shown: dict[str, Any]) -> dict[str, Any]:
    """For the request of a schedule or of its run, whose stored URL may stand for a workflow."""
    workflow = workflow_in(shown["url"])
    return shown | {"url": "", "workflow": workflow} if workflow else shown


def show_run(run: tasks.Task, request: Request, schedule: str) -> Run:
    assert run.run_trigger is not None and run.scheduled_for is not None
    return Run(
        schedule=schedule,
        trigger=run.run_trigger,
        scheduled_for=show_time(run.scheduled_for),
        skip_reason=run.skip_reason,
        **naming_workflow(_progress(run, request)),
    )


class Enqueued(Reply, kw_only=True):
    created: bool
    task: Task


class EnqueuedBatch(Reply, kw_only=True):
    results: list[Enqueued]


class QueueTasksQuery(Paging, kw_only=True):
    state: TaskState | None = None
    last_error: Annotated[str, Meta(description="The exact error text.")] = ""
    last_status: Status | None = None
    lane: str = ""
    target: str = ""
    label: Annotated[
        list[str], Meta(max_length=MAX_LABELS, description="Each is `key:value`, and a task must have all.")
    ] = []  # noqa: RUF012 (msgspec makes a new one for each instance)
    sort: Sort = "created_at"
    order: (
        Annotated[Literal["asc", "desc"], Meta(description="By default asc for run_at, else desc.")] | None
    ) = None

    def __post_init__(self) -> None:
        for text in self.label:
            parse_label(text)


class TasksQuery(QueueTasksQuery, kw_only=True):
    phase: Annotated[Phase, Meta(description="Only the unfinished tasks that a figure counts.")] | None = None
    queue: str = ""
    group_id: str = ""
    idempotency_key: str = ""
    created_after: TimeOrDate = ""
    created_before: TimeOrDate = ""


class ScheduleRunsQuery(Paging, kw_only=True):
    state: RunState | None = None


class RunsQuery(ScheduleRunsQuery, kw_only=True):
    schedule: str = ""


class TaskPage(Reply, kw_only=True):
    tasks: list[Task]
    next_cursor: str | None = None


class RunPage(Reply, kw_only=True):
    runs: list[Run]
    next_cursor: str | None = None


class Attempt(Reply, kw_only=True):
    id: str
    number: int
    started_at: Time
    finished_at: Time
    duration_ms: int
    outcome: Outcome
    response_headers: dict[str, str]
    status_code: int | None = None
    error: str | None = None
    response_body: str | None = None
    response_truncated: Annotated[bool, Meta(description="It was cut, stalled or broke off.")] | None = None
    retried_at: Annotated[Time, Meta(description="On the first attempt after a manual retry.")] | None = None
    task_id: str | None = None
    queue: str | None = None


class AttemptsQuery(Paging, kw_only=True):
    queue: str = ""


class Attempts(Reply, kw_only=True):
    attempts: list[Attempt]
    next_cursor: str | None = None


_CountedAt = Annotated[Time, Meta(description="When a dry run counted.")]
_Given = Annotated[str, Meta(min_length=1)]


class RetryCondition(Shape, kw_only=True):
    if_state: Annotated[RunState, Meta(description="Refuse, unless it is in this state.")] | None = None
    if_attempt_count: (
        Annotated[int, Meta(ge=0, description="Refuse, unless it has had this many.")] | None
    ) = None


class BulkFilter(Shape, kw_only=True):
    lane: _Given | UnsetType = UNSET
    target: _Given | UnsetType = UNSET
    group_id: _Given | UnsetType = UNSET
    last_status: Status | UnsetType = UNSET
    last_error: _Given | UnsetType = UNSET
    created_after: Annotated[Time, Meta(min_length=1)] | UnsetType = UNSET
    created_before: Annotated[Time, Meta(min_length=1)] | UnsetType = UNSET
    labels: Annotated[Labels, Meta(min_length=1, description="A task must have all.")] | UnsetType = UNSET
    dry_run: Annotated[bool, Meta(description="Only count the matches.")] = False

    def __post_init__(self) -> None:
        for field, value in msgspec.structs.asdict(self).items():
            if isinstance(value, str):
                check_text(field, value, 4096)
        if self.labels:
            check_labels(self.labels)


class BulkCancel(BulkFilter, kw_only=True):
    """Which tasks to act on. Nothing here may be null or empty, since that would widen the action."""

    as_of: (
        Annotated[Time, Meta(min_length=1, description="A dry run's `as_of`, to touch only what it counted.")]
        | UnsetType
    ) = UNSET


class BulkRetry(BulkCancel, kw_only=True):
    spread_seconds: Annotated[
        float, Meta(ge=0, le=604_800, description="Pace the replay over this long.")
    ] = 0
    include_expired: Annotated[bool, Meta(description="Also replay tasks that are past their expiry.")] = (
        False
    )


class BulkErase(BulkFilter, kw_only=True):
    """Which tasks to erase. Give at least one condition. None may be null or empty."""

    queue: Annotated[_Given, Meta(description="Without it, every queue.")] | UnsetType = UNSET

    def __post_init__(self) -> None:
        super().__post_init__()
        conditions = [name for name in self.__struct_fields__ if name != "dry_run"]
        if all(getattr(self, name) is UNSET for name in conditions):
            raise ValueError(f"{', '.join(conditions)}: give at least one, or every task would be erased")


class Retried(Reply, kw_only=True):
    retried: int
    matched: int | None = None
    as_of: _CountedAt | None = None


class Cancelled(Reply, kw_only=True):
    cancelled: int
    matched: int | None = None
    as_of: _CountedAt | None = None


class Erased(Reply, kw_only=True):
    matched: int
    erased: Annotated[int, Meta(description="With those that go once their attempt has ended.")]
