"""What can go wrong with a request. Only the API knows which status each kind gets."""

from typing import Literal

Store = Literal["database", "redis"]


class WorklyError(Exception):
    code = "internal"


class Invalid(WorklyError):
    code = "invalid_request"


class EmailUnavailable(Invalid):
    code = "email_unavailable"


class TooLarge(WorklyError):
    code = "payload_too_large"


class Unauthorized(WorklyError):
    code = "unauthorized"


class Forbidden(WorklyError):
    code = "forbidden"


class QuotaExceeded(Forbidden):
    code = "quota_exceeded"


class NotFound(WorklyError):
    code = "not_found"


class Missing(NotFound):
    """A workspace, queue, task, run, group, schedule, alert channel or API key that does not exist."""

    def __init__(self, kind: str, name: str | None) -> None:
        """The name is None if it has gone with the thing itself."""
        super().__init__(
            f"The {kind} has been deleted." if name is None else f"There is no {kind} {name[:80]!r}."
        )
        self.code = f"{kind.lower().replace(' ', '_')}_not_found"


class Conflict(WorklyError):
    code = "invalid_state"


class GroupClosed(Conflict):
    code = "group_closed"

    def __init__(self, group_id: str) -> None:
        super().__init__(f"Group {group_id} is closed. Add tasks before closing, or make a new group.")


class ResultTruncated(Conflict):
    code = "result_truncated"

    def __init__(self, noun: str) -> None:
        super().__init__(
            f"This {noun} succeeded, but its response broke off or was longer than max_result_bytes. To keep "
            "more, raise that setting of the queue, or reply with `Workly-Result: whole`."
        )


class StaleAttempt(Conflict):
    code = "stale_attempt"

    def __init__(self, number: int) -> None:
        super().__init__(f"Attempt {number} is not open, or its task is cancelled. Its handler should stop.")


class ChannelExists(Conflict):
    code = "alert_channel_exists"


class AlertFailed(WorklyError):
    code = "alert_failed"


class Overloaded(WorklyError):
    code = "overloaded"


class RateExceeded(Overloaded):
    def __init__(self, rate: float, wait_seconds: float) -> None:
        super().__init__(f"max_enqueues_per_second: this workspace may enqueue {rate:.12g} tasks a second.")
        self.wait_seconds = wait_seconds


class Unavailable(WorklyError):
    """The database or Redis did not do what it was asked. The subclass says why."""

    code = "unavailable"
    kind: str  # The name of the subclass in logs and metrics.
    # The error's own text names hosts and users, which is for the log.
    for_clients = "The database is unavailable. Try again shortly."

    def __init__(self, message: str, store: Store = "database") -> None:
        super().__init__(message)
        self.store = store


class Outage(Unavailable):
    """The store cannot be reached. What was asked of it may have happened."""

    kind = "outage"


class NoAnswer(Outage):
    """The store said nothing before our deadline. What was asked of it may have happened."""

    kind = "timeout"


class StatementTimeout(Unavailable):
    """The database is up, and a statement or a transaction ran too long. Nothing was changed."""

    kind = "timeout"


class LockTimeout(Unavailable):
    """The database is up, and someone else kept a lock that we needed. Nothing was changed."""

    kind = "lock_wait"


class Refused(Unavailable):
    """The store is up, and refused the command: it is full or read-only, or we lack a permission."""

    kind = "refused"


class StartupError(Exception):
    """Why the server cannot start, in one line that holds no password."""
