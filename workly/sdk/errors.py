"""Everything the SDK raises, apart from ValueError and TypeError for bad arguments."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workly.sdk.results import EnqueueResult


class WorklyError(Exception):
    """The base of all SDK errors."""

    enqueued: Sequence["EnqueueResult"] = ()
    """From a call that enqueues many tasks: the results of those that went in before the failure."""


class APIConnectionError(WorklyError):
    """No usable reply came. Unless the connection itself failed, the call may have taken effect."""


class SignatureVerificationError(WorklyError):
    """The request was not signed with this secret, or not recently."""


class WaitTimeoutError(WorklyError, TimeoutError):
    """A task or run had not ended when the wait ran out. It carries on."""


class TaskFailed(WorklyError):
    """A function's task has no result to give: it failed or was cancelled, or its result was cut."""

    def __init__(
        self, message: str, task_id: str | None = None, state: str | None = None, error: str | None = None
    ) -> None:
        super().__init__(message)
        self.task_id = task_id
        self.state = state
        self.error = error
        """The task's `last_error`: for an exception, the name of its type."""


class APIError(WorklyError):
    """The server refused. `code` is stable; `message` is for people."""

    retry_after_seconds: float | None = None
    """How long the server asked the caller to wait, if it did."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(f"{code}: {message} (HTTP {status})")
        self.status = status
        self.code = code
        self.message = message

    def __reduce__(self) -> tuple[Any, ...]:
        # Process pools pickle exceptions, and the default would call __init__ with the text alone.
        return type(self), (self.status, self.code, self.message), vars(self)


class BadRequestError(APIError):
    """HTTP 400."""


class AuthenticationError(APIError):
    """HTTP 401: the API key is missing or wrong."""


class PermissionDeniedError(APIError):
    """HTTP 403: the key's role does not allow this."""


class QuotaExceededError(PermissionDeniedError):
    """HTTP 403: the workspace has all the queues or unfinished tasks that it may. Nothing was stored."""


class NotFoundError(APIError):
    """HTTP 404."""


class WorkspaceNotFoundError(NotFoundError):
    """HTTP 404: it is the workspace that is missing, whatever the call asked for."""


class ConflictError(APIError):
    """HTTP 409: not possible in the present state."""


class StaleAttemptError(ConflictError):
    """HTTP 409: the attempt has ended, or its task is cancelled. Its handler should stop."""


class PayloadTooLargeError(APIError):
    """HTTP 413."""


class RateLimitError(APIError):
    """HTTP 429: the server is busy, or the workspace enqueues faster than its quota allows."""


def is_outage(error: WorklyError) -> bool:
    """Whether the same call may well succeed later."""
    if isinstance(error, APIError):
        return error.status == 429 or error.status >= 500
    return isinstance(error, APIConnectionError)


ERROR_BY_STATUS: dict[int, type[APIError]] = {
    400: BadRequestError,
    401: AuthenticationError,
    403: PermissionDeniedError,
    404: NotFoundError,
    409: ConflictError,
    413: PayloadTooLargeError,
    429: RateLimitError,
}
ERROR_BY_CODE: dict[tuple[int, str], type[APIError]] = {
    (403, "quota_exceeded"): QuotaExceededError,
    (409, "stale_attempt"): StaleAttemptError,
    (404, "workspace_not_found"): WorkspaceNotFoundError,
}
