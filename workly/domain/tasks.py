"""Tasks, from the draft that is about to be stored to the record of what became of it."""

from typing import Literal

import msgspec

from workly.domain.outcomes import Outcome, Result
from workly.domain.queues import Queue

FinalState = Literal["succeeded", "failed", "cancelled"]
TaskState = Literal["pending", "running", FinalState]
RunState = Literal[TaskState, "skipped"]
BodyKind = Literal["json", "text", "binary"]
Trigger = Literal["schedule", "manual"]
SkipReason = Literal["overlap", "missed"]

NO_LANE = ""
EXPIRED = "expired"


class Request(msgspec.Struct, gc=False):
    """What to send. It is stored apart from the task, whose row changes often."""

    method: str
    url: str
    headers: str  # A JSON object.
    body: bytes
    body_kind: BodyKind
    traceparent: str | None = None
    on_complete: str | None = None  # A JSON object.

    @property
    def size(self) -> int:
        return len(self.url) + len(self.headers) + len(self.body)


class Task(msgspec.Struct, gc=False):
    """A task or a run, field for field as it is stored. Times are Unix milliseconds."""

    id: str
    queue_id: int
    created_at: int
    run_at: int
    lane: str = NO_LANE
    priority: int = 0
    state: RunState = "pending"  # Never "running": that follows from the token.
    max_attempts: int | None = None
    timeout_ms: int | None = None
    idempotency_key: str | None = None
    group_id: str | None = None
    expires_at: int | None = None
    debounce_key: str | None = None
    has_callback: bool = False
    position: int | None = None  # Its number in an ordered lane, for as long as it is live.
    behind: bool = False  # It waits for an earlier task of its ordered lane.
    run_trigger: Trigger | None = None
    scheduled_for: int | None = None
    skip_reason: SkipReason | None = None
    finished_at: int | None = None
    size: int = 0  # Of its request, in bytes.
    # The fields above are given when it is made, and those below only later.
    updated_at: int | None = None
    token: str | None = None  # Of the claim whose attempt is open.
    attempt_started_at: int | None = None
    spent: int = 0  # Attempts that count against `max_attempts`.
    lost_streak: int = 0
    revision: int = 0  # How often a debounce has replaced its request.
    replayed: bool = False
    retried_after: int | None = None  # The `attempt_count` at `retried_at`.
    attempt_count: int = 0
    started_at: int | None = None
    last_status: int | None = None
    last_outcome: Outcome | None = None
    last_error: str | None = None
    last_attempt_at: int | None = None
    last_duration_ms: int | None = None
    retried_at: int | None = None
    callback_task_id: str | None = None

    @property
    def shown_state(self) -> RunState:
        return "running" if self.token and self.state == "pending" else self.state

    @property
    def is_waiting(self) -> bool:
        return self.state == "pending" and self.token is None

    def has_expired(self, now_ms: int) -> bool:
        return self.expires_at is not None and self.expires_at < now_ms

    def belongs_in_broker(self, now_ms: int) -> bool:
        return self.is_waiting and not self.behind and not self.has_expired(now_ms)

    def end(self, state: FinalState, now_ms: int) -> None:
        """End it by something other than an attempt. One in flight keeps its place in an ordered lane."""
        self.state, self.finished_at, self.updated_at, self.behind = state, now_ms, now_ms, False
        if self.token is None:
            self.position = None

    def retry(self, run_at: int, now_ms: int) -> None:
        """Make it due. One that had ended gets a new budget of attempts."""
        if self.state != "pending":
            self.state, self.finished_at, self.skip_reason = "pending", None, None
            self.spent, self.lost_streak, self.replayed = 0, 0, True
        self.run_at, self.retried_at, self.updated_at = run_at, now_ms, now_ms
        self.retried_after = self.attempt_count


class OpenAttempt(msgspec.Struct, gc=False):
    """An attempt that has started: what it takes to decide the task's fate when it ends."""

    task_id: str
    queue_id: int
    lane: str
    priority: int
    token: str
    number: int
    started_at: int
    run_at: int
    spent: int  # Earlier attempts that count against `max_attempts`.
    lost_streak: int
    max_attempts: int | None
    timeout_ms: int | None
    group_id: str | None
    has_callback: bool
    position: int | None
    scheduled_for: int | None
    retried_at: int | None = None  # Only for the first attempt after a manual retry.


class Draft(msgspec.Struct, gc=False):
    """A task that is about to be stored, and the queue that it was checked against."""

    task: Task
    request: Request
    queue: Queue


class StoredAttempt(msgspec.Struct, gc=False):
    task_id: str
    number: int
    id: str
    queue_id: int
    started_at: int
    finished_at: int
    outcome: Outcome
    status: int | None
    error: str | None
    response_body: str | None
    response_headers: str | None  # A JSON object.
    retried_at: int | None


class EndedAttempt(msgspec.Struct, gc=False):
    attempt: OpenAttempt
    result: Result
    finished_at: int
    retry_at: int | None  # None if the task ends here.

    @property
    def next_state(self) -> TaskState:
        if self.result.outcome == "success":
            return "succeeded"
        return "failed" if self.retry_at is None else "pending"

    @property
    def duration_ms(self) -> int:
        return max(0, self.finished_at - self.attempt.started_at)


class Entry(msgspec.Struct, gc=False, array_like=True):
    """A task as the broker knows it. Only `run_at` ever changes."""

    id: str
    queue_id: int
    lane: str
    priority: int
    run_at: int
