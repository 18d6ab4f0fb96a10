"""Taking rows to Workly. Any number of processes may do so at once, since each row has an idempotency key."""

import copy
import math
import time
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import call as call_here
from typing import Any

import httpx

from workly.sdk import batching, encoding
from workly.sdk.client import Workly
from workly.sdk.errors import APIError, AuthenticationError, WorkspaceNotFoundError
from workly.sdk.functions.outbox.entry import Blocking
from workly.sdk.functions.outbox.table import NAME, Row, Table, timestamp
from workly.sdk.functions.outcomes import log
from workly.sdk.transport import Steps

# A commit waits for the send, so there is one short try. The next sweep is the retry.
TIMEOUT_SECONDS = 5.0


class Sender:
    """One pass over some rows. It raises if Workly can take none, and leaves them as they are."""

    def __init__(
        self, client: Workly, table: Table, blocking: Blocking = call_here, seconds: float = math.inf
    ) -> None:
        self._transport: Any = copy.copy(client._transport)
        self._transport._max_retries = 0
        self._table, self._blocking = table, blocking
        self._deadline = time.monotonic() + seconds
        self.task_ids: dict[str, str] = {}  # By the id of each row that was sent.
        self.refusals: list[APIError] = []

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def sweep(self, app: str) -> bool:
        """Return whether every new row was tried. Those refused before come last, so they hold up none."""
        started = timestamp()
        if not self.send_pages(lambda: self._table.unsent(app)):
            return False
        while rows := self._table.refused(app, before=started):
            sent_before = len(self.task_ids)
            self._send_singly(rows)
            if self.is_out_of_time or len(self.task_ids) == sent_before:
                break
        return True

    def send_pages(self, first_page: Callable[[], list[Row]]) -> bool:
        """Return whether there was time for all. A cursor would pass over the first rows of a late commit."""
        tried: list[Row] = []
        while rows := first_page():
            if rows == tried:
                raise RuntimeError(f"Rows that were sent stay in {NAME}. Does row-level security keep them?")
            self.send(tried := rows)
            if self.is_out_of_time:
                return False
        return True

    def send(self, rows: list[Row]) -> None:
        for batch in _batches(rows):
            if self._try(batch) and len(batch) > 1:  # A batch is all or nothing.
                self._send_singly(batch)
            if self.is_out_of_time:
                return

    def _send_singly(self, rows: list[Row]) -> None:
        for row in rows:
            self._try([row])
            if self.is_out_of_time:
                return

    def _try(self, batch: list[Row]) -> APIError | None:
        tasks = [batching.EncodedTask(row.request.encode(), has_key=True) for row in batch]
        try:
            results = self._run(batching.enqueue_all(self._transport, batch[0].queue, tasks))
        except APIError as error:
            if not _may_be_the_rows_fault(error) or (
                error.code == "unknown" and not self._reaches(batch[0].queue)
            ):
                raise
            if len(batch) == 1:
                self._keep(batch[0], error)
            return error
        # Send before deleting. A crash between the two repeats the send, and the key gets the same task.
        self._table.delete([row.id for row in batch])
        self.task_ids |= {row.id: result.task.id for row, result in zip(batch, results, strict=True)}
        return None

    def _reaches(self, queue: str) -> bool:
        """A gateway may object to a row, or be cut off from Workly. A batch of no rows tells which."""
        path = encoding.path("/queues/{}/tasks:batch", queue)
        try:
            self._run(self._transport.call(dict, "POST", path, body=b'{"tasks":[]}'))
        except APIError as error:
            return error.code != "unknown" or error.status == 400  # That is Workly's, under any page.
        return True

    def _run(self, steps: Steps[Any]) -> Any:
        return self._blocking(lambda: self._transport.run(_in_haste(steps)))

    def _keep(self, row: Row, refusal: APIError) -> None:
        log.error("Workly refused the outbox's row %s, which stays: %s", row.id, refusal)
        self._table.mark_refused(row.id, str(refusal).encode("unicode_escape").decode())
        self.refusals.append(refusal)


def _batches(rows: list[Row]) -> Iterator[list[Row]]:
    by_queue = sorted(rows, key=lambda row: row.queue)  # The order within a queue stays.
    return (list(batch) for _, batch in groupby(by_queue, lambda row: row.queue))


def _may_be_the_rows_fault(error: APIError) -> bool:
    if isinstance(error, AuthenticationError | WorkspaceNotFoundError):
        return False
    return error.status != 429 and error.status <= 500


def _in_haste(steps: Steps[Any]) -> Steps[Any]:
    """The same steps with our timeout, whatever the client's own."""
    outcome = None
    while True:
        try:
            step = steps.send(outcome)
        except StopIteration as end:
            return end.value
        if isinstance(step, httpx.Request):
            step.extensions["timeout"] = httpx.Timeout(TIMEOUT_SECONDS).as_dict()
        outcome = yield step
