import builtins
from datetime import datetime
from types import NoneType
from typing import Unpack

from workly.sdk.binding import Async, Blocking, Resource, operation
from workly.sdk.choices import ActivityRange
from workly.sdk.encoding import body, body_with_nulls, given, path
from workly.sdk.inputs import BulkFilter, QueueSpec
from workly.sdk.results import (
    BulkCancel,
    BulkRetry,
    FailureGroup,
    Queue,
    QueueActivity,
    QueuePage,
    Series,
    Trouble,
)
from workly.sdk.transport import Steps


class QueueOperations(Resource):
    @operation
    def list(self) -> Steps[builtins.list[Queue]]:
        """Every queue, by name, with its counts."""
        return self._call(list[Queue], "GET", "/queues", under="queues")

    @operation
    def list_page(self, *, cursor: str | None = None, limit: int | None = None) -> Steps[QueuePage]:
        """One page of `list`. With no limit, that is all the rest."""
        return self._call(QueuePage, "GET", "/queues", query={"cursor": cursor, "limit": limit})

    @operation
    def get(self, name: str) -> Steps[Queue]:
        """One queue, with its counts."""
        return self._call(Queue, "GET", path("/queues/{}", name))

    @operation
    def put(self, name: str, **settings: Unpack[QueueSpec]) -> Steps[Queue]:
        """Create a queue or replace its settings. Those left out go back to their defaults."""
        return self._call(Queue, "PUT", path("/queues/{}", name), body=body(settings))

    @operation
    def patch(self, name: str, **settings: Unpack[QueueSpec]) -> Steps[Queue]:
        """Change these settings and keep the others. None resets one, inside `lanes` too."""
        return self._call(Queue, "PATCH", path("/queues/{}", name), body=body_with_nulls(settings))

    @operation
    def delete(self, name: str) -> Steps[None]:
        """Delete a queue with all its tasks."""
        return self._call(NoneType, "DELETE", path("/queues/{}", name))

    @operation
    def pause(self, name: str) -> Steps[Queue]:
        """Start no more attempts. Enqueuing still works."""
        return self._call(Queue, "POST", path("/queues/{}/pause", name))

    @operation
    def resume(self, name: str) -> Steps[Queue]:
        """End a pause or an auto-pause."""
        return self._call(Queue, "POST", path("/queues/{}/resume", name))

    @operation
    def failures(
        self, name: str, *, limit: int | None = None, lane: str | None = None
    ) -> Steps[builtins.list[FailureGroup]]:
        """Failed tasks, grouped by their last error, biggest group first."""
        where = path("/queues/{}/failures", name)
        return self._call(
            list[FailureGroup], "GET", where, query={"limit": limit, "lane": lane}, under="groups"
        )

    @operation
    def trouble(self, *, queue: str | None = None, lane: str | None = None) -> Steps[Trouble]:
        """Whatever is failing or stopped that no count shows: everywhere, or in one queue or lane."""
        return self._call(Trouble, "GET", "/trouble", query={"queue": queue, "lane": lane})

    @operation
    def activity(self, name: str, *, since: datetime | None = None) -> Steps[QueueActivity]:
        """How many tasks have ended since a time (by default, seven days ago), and how."""
        return self._call(QueueActivity, "GET", path("/queues/{}/activity", name), query={"since": since})

    @operation
    def series(self, name: str, *, range: ActivityRange | None = None) -> Steps[Series]:
        """Counts and durations over time, for a chart."""
        return self._call(Series, "GET", path("/queues/{}/series", name), query={"range": range})

    @operation
    def cancel_pending(self, name: str) -> Steps[int]:
        """Cancel every pending task, and return how many there were."""
        return self._call(int, "POST", path("/queues/{}/cancel-pending", name), under="cancelled")

    @operation
    def retry_failed(self, name: str, *, last_error: str | None = None) -> Steps[int]:
        """Replay every failed task, or those with exactly this error, and return how many there were."""
        where = path("/queues/{}/retry-failed", name)
        return self._call(int, "POST", where, query={"last_error": last_error}, under="retried")

    @operation
    def retry_tasks(
        self,
        name: str,
        *,
        dry_run: bool = False,
        spread_seconds: float | None = None,
        include_expired: bool | None = None,
        **matching: Unpack[BulkFilter],
    ) -> Steps[BulkRetry]:
        """Replay the failed tasks that match, oldest first, spread evenly over `spread_seconds`."""
        options = {"dry_run": dry_run, "spread_seconds": spread_seconds, "include_expired": include_expired}
        request = body_with_nulls({**matching, **given(options)})
        where = path("/queues/{}/tasks:retry", name)
        return self._call(BulkRetry, "POST", where, body=request, repeatable=dry_run)

    @operation
    def cancel_tasks(
        self, name: str, *, dry_run: bool = False, **matching: Unpack[BulkFilter]
    ) -> Steps[BulkCancel]:
        """Cancel the pending tasks that match."""
        request = body_with_nulls({**matching, "dry_run": dry_run})
        where = path("/queues/{}/tasks:cancel", name)
        return self._call(BulkCancel, "POST", where, body=request, repeatable=dry_run)


class Queues(QueueOperations, Blocking):
    """`Workly.queues`."""


class AsyncQueues(QueueOperations, Async):
    """`AsyncWorkly.queues`."""
