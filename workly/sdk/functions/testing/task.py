"""A task in memory."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from workly.sdk.choices import TaskState
from workly.sdk.functions.backend import Saved

DEFAULT_MAX_ATTEMPTS = 5


@dataclass(eq=False)
class EnqueuedCall:
    """A call that a test's code enqueued, and what has become of it."""

    id: str
    function: str
    arguments: dict[str, Any]
    """By name, as the function gets them."""
    queue: str
    run_at: datetime
    options: dict[str, Any] = field(repr=False)
    """The enqueue fields, as they would be sent."""
    state: TaskState = "pending"
    attempt_count: int = 0
    last_error: str | None = None
    exception: BaseException | None = field(default=None, repr=False)
    """What the last attempt that failed raised."""
    waiting_for: str | None = None
    progress: float | None = None
    progress_message: str | None = None


@dataclass(eq=False)
class Task:
    """What the server knows beside that."""

    call: EnqueuedCall
    body: bytes
    expires_at: datetime | None
    is_by_real_clock: bool  # Its first `run_at` is, and so is ahead of the test's, which stands still.
    saved: Saved = field(default_factory=lambda: Saved({}, {}, {}))
    saved_bytes: int = 0
    result: bytes = b""
    failures: int = 0
    suspensions: int = 0

    @property
    def has_ended(self) -> bool:
        return self.call.state not in ("pending", "running")

    @property
    def max_attempts(self) -> int:
        return self.call.options.get("max_attempts") or DEFAULT_MAX_ATTEMPTS
