"""What a step of a workflow's run is sent."""

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from workly.domain.tasks import Request
from workly.domain.workflow_runs import WorkflowRun
from workly.domain.workflows import Step

WORKFLOW_HEADER, STEP_HEADER = "Workly-Workflow", "Workly-Workflow-Step"
STEP_ID_HEADER = "Workly-Workflow-Step-Id"
_NULL = b"null"


class StepContext:
    """The body of a step that has none of its own. The input and the results are JSON."""

    def __init__(self, run: WorkflowRun, step: Step, input: bytes | None, max_bytes: int) -> None:
        self._results = dict.fromkeys(step.depends_on, Raw(_NULL))
        self._members = {
            "workflow_run_id": run.id,
            "workflow": run.workflow.name,
            "step": step.name,
            "step_id": run.steps[step.name].id,
            "run_attempt": run.record.attempt,
            "input": Raw(input or _NULL),
            "results": self._results,
        }
        self._room = max(0, max_bytes - len(self.encode()))

    def has_room_for(self, result_bytes: int) -> bool:
        """A result that would take the body past its limit stays null."""
        return result_bytes - len(_NULL) <= self._room

    def add_result(self, step_name: str, result: bytes | None) -> None:
        if result:
            self._results[step_name] = Raw(result)
            self._room -= len(result) - len(_NULL)

    def encode(self) -> bytes:
        return msgspec.json.encode(self._members)


def step_request(run: WorkflowRun, step: Step, context: StepContext | None) -> Request:
    request, headers = step.request, msgspec.json.decode(step.request.headers)
    if context:
        request = replace(request, body=context.encode(), body_kind="json")
        if "content-type" not in map(str.lower, headers):
            headers["Content-Type"] = "application/json"
    headers |= {
        WORKFLOW_HEADER: run.workflow.name,
        "Workly-Workflow-Run-Id": run.id,
        STEP_HEADER: step.name,
        STEP_ID_HEADER: run.steps[step.name].id,
        "Workly-Workflow-Run-Attempt": str(run.record.attempt),
    }
    return replace(request, headers=msgspec.json.encode(headers).decode())
