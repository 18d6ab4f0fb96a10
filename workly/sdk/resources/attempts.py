from workly.sdk.binding import Async, Blocking, Pages, Resource, listing, operation
from workly.sdk.results import Attempt, AttemptPage
from workly.sdk.transport import Steps


class AttemptOperations(Resource):
    @listing
    def list(self, *, queue: str | None = None, page_size: int | None = None) -> Pages[Attempt]:
        """The finished attempts of all tasks, latest first, each with its `task_id` and `queue`."""
        return self._pages(AttemptPage, "attempts", "/attempts", {"queue": queue, "limit": page_size})

    @operation
    def list_page(
        self, *, queue: str | None = None, cursor: str | None = None, limit: int | None = None
    ) -> Steps[AttemptPage]:
        """One page of `list`."""
        return self._call(
            AttemptPage, "GET", "/attempts", query={"queue": queue, "cursor": cursor, "limit": limit}
        )


class Attempts(AttemptOperations, Blocking):
    """`Workly.attempts`."""


class AsyncAttempts(AttemptOperations, Async):
    """`AsyncWorkly.attempts`."""
