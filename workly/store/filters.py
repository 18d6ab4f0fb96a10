"""What a list or a bulk call asks of tasks, as conditions in SQL."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

from workly.domain.queues import Kind
from workly.domain.tasks import FINISHED_STATES, Phase, RunState, Task
from workly.domain.workspaces import DEFAULT_ID
from workly.store import labels
from workly.store.places import LIVE, Place

# A pending task whose last attempt failed, unless someone has replayed it since.
RETRYING = "last_error IS NOT NULL AND last_attempt_at > COALESCE(retried_at, 0)"
# The filters that have an index of their own in the history: its first column, and the value to find there.
INDEXED = {
    "group_id": ("group_id", ":group_id::text"),
    "target": ("target", ":target::text"),
    "lane": ("lane", ":lane::text"),
    "last_error": ("substr(last_error, 1, 200)", "substr(:last_error, 1, 200)"),
    "last_status": ("last_status", ":last_status::integer"),
}
# The other filters, and what else those need.
_CONDITIONS = {
    "lane": "lane <> ''",
    "idempotency_key": "idempotency_key = :idempotency_key",
    "last_error": "(length(:last_error::text) < 200 OR last_error = :last_error)",
    "created_after": "created_at >= :created_after",
    "created_before": "created_at < :created_before",
    "unexpired_at": "(expires_at IS NULL OR expires_at >= :unexpired_at)",
    "without_steps": "workflow_run_id IS NULL",
    # It was neither made, nor ended, nor replayed after this time, and had no attempt in flight at it.
    "as_of": """created_at <= :as_of AND COALESCE(finished_at, 0) <= :as_of
                AND COALESCE(retried_at, 0) <= :as_of
                AND (attempt_started_at <= :as_of AND last_attempt_at > :as_of) IS NOT TRUE""",
}
_PHASES = {
    "due": ["token IS NULL", "run_at <= :now"],
    "scheduled": ["token IS NULL", "run_at > :now"],
    "retrying": [RETRYING],
    "unfinished": [],
}


@dataclass(frozen=True)
class Filter:
    kind: Kind = "queue"
    queue_id: int | None = None
    state: RunState | None = None
    lane: str | None = None
    target: str | None = None
    group_id: str | None = None
    idempotency_key: str | None = None
    last_status: int | None = None
    last_error: str | None = None
    created_after: int | None = None
    created_before: int | None = None
    unexpired_at: int | None = None
    as_of: int | None = None
    phase: Phase | None = None
    now: int | None = None  # What `phase` goes by.
    without_steps: Literal[True] | None = None  # Leave out the steps of workflows.
    labels: Mapping[str, str] | None = None
    workspace_id: int = DEFAULT_ID

    @property
    def label_values(self) -> dict[str, str]:
        pairs = (self.labels or {}).items()
        return {f"label_{number}": f"{key}:{value}" for number, (key, value) in enumerate(pairs)}

    @property
    def is_in_a_period(self) -> bool:
        return self.created_after is not None or self.created_before is not None

    @property
    def values(self) -> dict[str, Any]:
        plain = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "labels"}
        return plain | self.label_values

    def states_in(self, place: Place) -> list[RunState]:
        """The stored states that a match can have there."""
        wanted = "pending" if self.state == "running" else self.state
        possible: list[RunState] = ["pending", "cancelled"] if place == LIVE else FINISHED_STATES[self.kind]
        if self.phase:
            possible = [state for state in possible if state == "pending"]
        if self.last_error is not None or (self.last_status and self.last_status // 100 != 2):
            possible = [state for state in possible if state != "succeeded"]
        return [state for state in possible if wanted in (None, state)]

    def conditions(self, place: Place, but: str = "") -> list[str]:
        """All but the queue, the stored state and one of `INDEXED`, which choose the index."""
        chosen = [
            " = ".join(sides)
            for name, sides in INDEXED.items()
            if getattr(self, name) is not None and name != but
        ]
        chosen += [text for name, text in _CONDITIONS.items() if getattr(self, name) is not None]
        if self.as_of is not None:
            chosen += [
                _held_then(place, name, column)
                for name, column in (("last_status", "status"), ("last_error", "error"))
                if getattr(self, name) is not None
            ]
        if self.phase:
            chosen += _PHASES[self.phase]
        by_state = {"pending": ["token IS NULL"], "running": ["token IS NOT NULL"]}
        return chosen + by_state.get(self.state or "", []) + list(map(labels.is_on_task, self.label_values))


def _held_then(place: Place, name: str, column: str) -> str:
    """With `as_of`, a filter on the last result must also have held for the result that was the last then."""
    return f"""(COALESCE(last_attempt_at, 0) <= :as_of OR :{name} = (
        SELECT {column} FROM {place.attempts} AS earlier
        WHERE task_id = {place.tasks}.id AND earlier.finished_at <= :as_of ORDER BY number DESC LIMIT 1))"""


@dataclass(frozen=True)
class Order:
    by: Literal["created_at", "run_at", "last_attempt_at", "attempt_count"] = "created_at"
    descending: bool = True

    def key_of(self, task: Task) -> int:
        """What a cursor needs besides the id. A task that was never attempted counts as the oldest."""
        return 0 if self.by == "created_at" else getattr(task, self.by) or 0

    @property
    def key(self) -> str:
        """The same in SQL."""
        return {"created_at": "0", "last_attempt_at": "COALESCE(last_attempt_at, 0)"}.get(self.by, self.by)

    @property
    def direction(self) -> str:
        return "DESC" if self.descending else "ASC"
