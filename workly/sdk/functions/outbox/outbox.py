"""An app's outbox."""

import time
from collections.abc import Callable
from operator import call as call_here
from typing import TYPE_CHECKING, Any, TypeVar

import httpx

from workly.sdk.errors import APIConnectionError, APIError, WorklyError
from workly.sdk.functions.backend import Call
from workly.sdk.functions.handle import Handle
from workly.sdk.functions.outbox.connections import adapter, on_new_connection
from workly.sdk.functions.outbox.entry import Blocking, Entry, new_row_id
from workly.sdk.functions.outbox.handle import OutboxHandle
from workly.sdk.functions.outbox.sending import Sender
from workly.sdk.functions.outbox.table import NAME, PAGE_ROWS, Table
from workly.sdk.functions.outcomes import Snooze
from workly.sdk.functions.testing.server import MemoryServer

if TYPE_CHECKING:
    from workly.sdk.functions.app import App
    from workly.sdk.functions.function import Function

R = TypeVar("R")

SWEEP_FUNCTION = "workly-outbox"
# With one more request, this fits in the 30 s that a run, and a worker of gunicorn, have by default.
SWEEP_SECONDS = 20.0
# After a timeout commits do not try for this long, or a Workly that hangs would slow every one of them.
REST_SECONDS = 30.0


class Outbox:
    def __init__(self, app: "App", open_connection: Callable[[], Any]) -> None:
        # sqlite3's connections are callable too.
        if not callable(open_connection) or hasattr(open_connection, "cursor"):
            raise TypeError("outbox must be a function that opens a connection, such as engine.connect.")
        self._app, self._open_connection, self.app_name = app, open_connection, app.name
        self._rest_until = 0.0
        # The next minute's run is the retry. One that waited to retry would make that one skip.
        app.task(name=SWEEP_FUNCTION, cron="* * * * *", max_attempts=1)(self._scheduled_sweep)

    def create_table(self) -> None:
        try:
            on_new_connection(self._open_connection, Table.create)
        except TypeError:  # What `outbox` gave is no connection.
            raise
        except Exception as error:  # Each driver has errors of its own.
            raise WorklyError(f"Cannot make the outbox's table: {error}") from error

    def enqueue(self, function: "Function[..., R]", call: Call, row_id: str = "") -> Handle[R]:
        entry = self._entry(function, call, row_id or new_row_id())
        adapter(function._options["connection"]).write(entry)
        return OutboxHandle(entry, function._load_result)

    async def aenqueue(self, function: "Function[..., R]", call: Call) -> Handle[R]:
        entry = self._entry(function, call, new_row_id())
        await adapter(function._options["connection"]).awrite(entry)
        return OutboxHandle(entry, function._load_result)

    def sweep(self) -> int:
        if isinstance(server := self._app._backend, MemoryServer):
            before = len(server.unsent)
            server.sweep()
            return before - len(server.unsent)

        def sweep_all(table: Table) -> int:
            sender = Sender(self._app.client, table)
            sender.sweep(self.app_name)
            return len(sender.task_ids)

        return on_new_connection(self._open_connection, sweep_all)

    def send(self, table: Table, entries: list[Entry], blocking: Blocking = call_here) -> list[APIError]:
        """Send those whose rows are in the table, and return the refusals."""
        refusals = []
        for start in range(0, len(entries), PAGE_ROWS):
            by_id = {entry.id: entry for entry in entries[start : start + PAGE_ROWS]}
            rows = table.rows(list(by_id))
            for row in rows:
                if by_id[row.id].in_memory:
                    by_id[row.id].enqueue_in_memory()
                    table.delete([row.id])
            if real := [row for row in rows if not by_id[row.id].in_memory]:
                sender = Sender(self._app.client, table, blocking)
                sender.send(real)
                refusals += sender.refusals
                for row_id, task_id in sender.task_ids.items():
                    by_id[row_id].task_id = task_id
        return refusals

    def send_after_commit(self, table: Table, entries: list[Entry], blocking: Blocking) -> None:
        if time.monotonic() < self._rest_until:
            return
        try:
            self.send(table, entries, blocking)
        except APIConnectionError as error:
            if isinstance(error.__cause__, httpx.TimeoutException):
                self._rest_until = time.monotonic() + REST_SECONDS
            raise

    def send_apart(self, entry: Entry) -> None:
        """Send one if another connection sees its row, after those ahead of it. Raises its refusal."""

        def send_in_turn(table: Table) -> list[APIError]:
            if not (rows := table.rows([entry.id])):
                return []
            if not entry.in_memory:
                Sender(self._app.client, table).send_pages(
                    lambda: table.unsent_before(self.app_name, rows[0])
                )
            return self.send(table, [entry])

        try:
            refusals = on_new_connection(self._open_connection, send_in_turn)
        except Exception as error:
            if entry.in_memory and NAME in str(error):  # A test makes the table in the row's transaction.
                return
            raise
        if refusals:
            raise refusals[0]

    def _scheduled_sweep(self) -> dict[str, int]:
        def sweep_a_while(table: Table) -> dict[str, int] | None:
            sender = Sender(self._app.client, table, seconds=SWEEP_SECONDS)
            is_done = sender.sweep(self.app_name)
            return {"sent": len(sender.task_ids), "refused": len(sender.refusals)} if is_done else None

        if (counts := on_new_connection(self._open_connection, sweep_a_while)) is None:
            raise Snooze(0)
        return counts

    def _entry(self, function: "Function[..., Any]", call: Call, row_id: str) -> Entry:
        if call.fields.get("debounce_key"):
            raise ValueError(
                "debounce_key cannot go with connection: an outbox's row has an idempotency key."
            )
        key = call.fields.get("idempotency_key") or function._own_key(f"outbox:{row_id}")
        return Entry(
            self, self._app._backend, row_id, Call(call.queue, call.fields | {"idempotency_key": key})
        )


def outbox_of(app: "App") -> Outbox:
    if app._outbox is None:
        raise ValueError("The app has no outbox. Pass App(outbox=...) a function that opens a connection.")
    return app._outbox
