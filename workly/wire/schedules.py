"""Shapes of schedules and of cron previews."""

from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from msgspec import Meta

from workly.domain.clock import show_time, show_time_if
from workly.domain.cron import Timetable
from workly.domain.errors import Invalid
from workly.domain.queues import MAX_CONCURRENCY, QueueSettings, RetryPolicy
from workly.domain.schedules import Missed, Overlap
from workly.domain.tasks import Request, RunState, Task, Trigger
from workly.domain.workflow_runs import RunStatus
from workly.domain.workflows import SCHEME
from workly.wire.queues import PausedBy
from workly.wire.requests import RequestFields, ShownRequest
from workly.wire.target_checks import refuse_hidden_in
from workly.wire.values import Query, Reply, Time, TimeOrDate

_DEFAULT_POLICY = RetryPolicy(max_attempts=3, min_backoff_seconds=5, max_backoff_seconds=300)

if TYPE_CHECKING:

    class _RequestAndPolicy(RequestFields, RetryPolicy): ...

    class _ShownRequestAndPolicy(ShownRequest, RetryPolicy): ...

else:
    # A struct can have only one base with fields, so the policy's are copied in rather than restated.
    _POLICY = [(field.name, field.type) for field in msgspec.structs.fields(RetryPolicy)]
    _RequestAndPolicy = msgspec.defstruct(
        "_RequestAndPolicy",
        [(name, kind, getattr(_DEFAULT_POLICY, name)) for name, kind in _POLICY],
        bases=(RequestFields,),
        kw_only=True,
    )
    _ShownRequestAndPolicy = msgspec.defstruct("_ShownPolicy", _POLICY, bases=(ShownRequest,), kw_only=True)


def policy_fields(source: RetryPolicy) -> dict[str, Any]:
    return {name: getattr(source, name) for name in RetryPolicy.__struct_fields__}


class ScheduleSettings(_RequestAndPolicy, kw_only=True):
    cron: Annotated[str, Meta(description="Five fields, or a macro such as @daily.")]
    timezone: Annotated[str, Meta(description="An IANA name, such as Europe/Lisbon.")] = "UTC"
    overlap: Annotated[Overlap, Meta(description="What a slot does while a run is unfinished.")] = "skip"
    missed: Annotated[Missed, Meta(description="What a slot does when it is over a minute late.")] = "skip"
    workflow: (
        Annotated[str, Meta(description="Start this instead of calling a URL. The payload is its input.")]
        | None
    ) = None

    def __post_init__(self) -> None:
        RequestFields.__post_init__(self)
        RetryPolicy.__post_init__(self)
        refuse_hidden_in(self)
        if self.on_complete:
            refuse_hidden_in(self.on_complete, "on_complete.")
        self.cron = self.cron.strip()
        try:
            Timetable.parse(self.cron, self.timezone)
        except Invalid as error:
            raise ValueError(str(error)) from None

    def _check_destination(self) -> None:
        if not self.workflow:
            if self.url is None and self.target is None:
                raise ValueError("lacks the field `url`, `target` or `workflow`")
            RequestFields._check_destination(self)
        elif self.url or self.target is not None or self.path is not None:
            raise ValueError("workflow: cannot go with url, target or path")
        elif self.body is not None or self.body_base64 is not None:
            raise ValueError("body, body_base64: cannot go with workflow, whose input is the payload")

    def to_request(self, max_body_bytes: int, traceparent: str | None = None) -> Request:
        request = RequestFields.to_request(self, max_body_bytes, traceparent)
        if self.workflow:
            request.url, request.body_kind = SCHEME + self.workflow, "json" if self.payload else "text"
        return request

    def queue_settings(self) -> QueueSettings:
        """The settings of the schedule's hidden queue."""
        return QueueSettings(
            max_concurrency=MAX_CONCURRENCY, target=self.target or msgspec.UNSET, **policy_fields(self)
        )


class LastRun(Reply, kw_only=True):
    id: str
    state: RunState
    trigger: Trigger
    scheduled_for: Time
    finished_at: Time | None = None
    last_status: int | None = None
    last_error: str | None = None
    workflow_run_id: str | None = None
    workflow_run_status: RunStatus | None = None


def show_last_run(run: Task) -> LastRun:
    assert run.run_trigger is not None and run.scheduled_for is not None
    return LastRun(
        id=run.id,
        state=run.shown_state,
        trigger=run.run_trigger,
        scheduled_for=show_time(run.scheduled_for),
        finished_at=show_time_if(run.finished_at),
        last_status=run.last_status,
        last_error=run.last_error,
    )


class Schedule(_ShownRequestAndPolicy, kw_only=True):
    name: str
    cron: str
    timezone: str
    overlap: Overlap
    missed: Missed
    paused: bool
    next_runs: list[Time]
    created_at: Time
    updated_at: Time
    next_run_at: Time | None = None
    paused_at: Time | None = None
    paused_by: PausedBy | None = None
    next_runs_if_resumed: list[Time] | None = None
    last_run: LastRun | None = None
    workflow: str | None = None


class Schedules(Reply, kw_only=True):
    schedules: list[Schedule]
    next_cursor: str | None = None


class PreviewQuery(Query, kw_only=True):
    cron: str
    timezone: str = ""
    start: TimeOrDate = msgspec.field(default="", name="from")
    until: TimeOrDate = ""


class Span(Reply, kw_only=True):
    """A stretch of evenly spaced slots."""

    start: Time
    every_seconds: int
    count: int


class Preview(Reply, kw_only=True):
    next_runs: list[Time]
    interval_seconds: int
    spans: list[Span] | None = None
