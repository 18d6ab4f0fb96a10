"""Shapes of workflows. Those of their runs are in `workflow_runs.py`."""

from typing import Annotated

import msgspec
from msgspec import Meta

from workly.domain import workflows
from workly.domain.clock import show_time, to_ms, to_seconds
from workly.domain.errors import Invalid, TooLarge
from workly.domain.queues import NAME_PATTERN, WORKFLOWS, MaxAttempts, Shape, Timeout, check_name, is_name
from workly.domain.workflows import MAX_STEPS, check_graph
from workly.wire.requests import BareRequestFields, ShownRequest, shown_request
from workly.wire.target_checks import refuse_hidden_in
from workly.wire.values import Reply, Time
from workly.wire.workflow_runs import WorkflowRun

DEFAULT_DURATION_SECONDS, _TEN_YEARS = 86_400, 315_576_000
_Name = Annotated[str, Meta(extra_json_schema={"pattern": f"^{NAME_PATTERN}$"})]


class NewStep(BareRequestFields, kw_only=True):
    """Without a payload or a body, a step is sent its run's input and the results that it depends on."""

    name: _Name
    depends_on: Annotated[list[str], Meta(description="Steps that must succeed first.")] = []  # noqa: RUF012
    queue: Annotated[str, Meta(description="Any other must exist when the step starts.")] = WORKFLOWS
    max_attempts: MaxAttempts | None = None
    timeout_seconds: Timeout | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        refuse_hidden_in(self)
        if not is_name(self.name):
            raise ValueError("name: a name is 1 to 64 lower-case letters, digits, dashes or underscores")
        self.depends_on, self.queue = list(dict.fromkeys(self.depends_on)), self.queue or WORKFLOWS
        if self.queue != WORKFLOWS:
            try:
                check_name("queue", self.queue)
            except Invalid as error:
                raise ValueError(str(error)) from None

    def to_step(self, max_body_bytes: int) -> workflows.Step:
        request = self.to_request(max_body_bytes)
        # The order of the headers must not make a new version.
        request.headers = msgspec.json.encode(msgspec.json.decode(request.headers), order="sorted").decode()
        return workflows.Step(
            self.name,
            request,
            has_body=bool(self.payload) or self.body is not None or self.body_base64 is not None,
            depends_on=tuple(self.depends_on),
            target=self.target,
            queue=self.queue,
            max_attempts=self.max_attempts,
            timeout_ms=to_ms(self.timeout_seconds) if self.timeout_seconds else None,
        )


class WorkflowDefinition(Shape, kw_only=True):
    steps: Annotated[list[NewStep], Meta(min_length=1, max_length=MAX_STEPS)]
    max_duration_seconds: Annotated[
        float, Meta(ge=1, le=_TEN_YEARS, description="A run that takes longer fails.")
    ] = DEFAULT_DURATION_SECONDS

    def __post_init__(self) -> None:
        check_graph([(step.name, step.depends_on) for step in self.steps])

    def to_steps(self, max_body_bytes: int) -> list[workflows.Step]:
        steps = []
        for index, step in enumerate(self.steps):
            try:
                steps.append(step.to_step(max_body_bytes))
            except (ValueError, TooLarge) as error:
                kind = TooLarge if isinstance(error, TooLarge) else Invalid
                raise kind(f"steps[{index}]: {error}") from None
        return steps


class WorkflowStep(ShownRequest, kw_only=True):
    name: str
    queue: str
    headers: dict[str, str] = {}  # noqa: RUF012 (msgspec makes a new one for each instance)
    depends_on: list[str] | None = None
    max_attempts: int | None = None
    timeout_seconds: float | None = None


class Workflow(Reply, kw_only=True):
    name: str
    steps: list[WorkflowStep]
    max_duration_seconds: float
    version: int
    created_at: Time
    updated_at: Time
    last_run: WorkflowRun | None = None


class Workflows(Reply, kw_only=True):
    workflows: list[Workflow]
    next_cursor: str | None = None


def show_workflow(workflow: workflows.Workflow, last_run: WorkflowRun | None = None) -> Workflow:
    return Workflow(
        name=workflow.name,
        steps=list(map(show_step, workflow.steps)),
        max_duration_seconds=to_seconds(workflow.max_duration_ms),
        version=workflow.version,
        created_at=show_time(workflow.created_at),
        updated_at=show_time(workflow.updated_at),
        last_run=last_run,
    )


def show_step(step: workflows.Step) -> WorkflowStep:
    shown = WorkflowStep(
        name=step.name,
        queue=step.queue,
        depends_on=list(step.depends_on) or None,
        max_attempts=step.max_attempts,
        timeout_seconds=step.timeout_ms and to_seconds(step.timeout_ms),
        **shown_request(step.request, step.target),
    )
    if step.has_body and not step.request.body:
        shown.body = ""
    return shown
