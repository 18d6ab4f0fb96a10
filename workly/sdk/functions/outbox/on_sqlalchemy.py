"""SQLAlchemy's connections and sessions.

Its `commit` event comes before the commit, and a session's `after_commit` may not run SQL. So rows are sent
as the connection goes back to its pool, which a session's commit does too. That takes no second connection,
for which every holder of a first one could be waiting.
"""

import asyncio
import copy
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine, event
from sqlalchemy.pool import Pool, PoolResetState, SingletonThreadPool, StaticPool
from sqlalchemy.util import await_only, greenlet_spawn

from workly.sdk.functions.outbox.connections import Adapter
from workly.sdk.functions.outbox.entry import WAITING, Entry, send_waiting
from workly.sdk.functions.outbox.table import Table
from workly.sdk.functions.threads import in_thread

T = TypeVar("T")

_DIALECT = "workly_dialect"


def sqlalchemy_adapter(connection: Any) -> Adapter | None:
    # By their attributes, since importing the async classes needs greenlet.
    if hasattr(connection, "session_factory"):  # A scoped session.
        connection = connection()
    if hasattr(connection, "run_sync"):
        return AsyncAdapter(connection)
    if isinstance(connection, Connection) or hasattr(connection, "get_bind"):
        return BlockingAdapter(connection)
    return None


class TransactionTable(Table):
    """Through SQLAlchemy, which must know that a transaction has begun in order to commit it."""

    def execute(self, sql: str, values: Sequence[str] = ()) -> list[Sequence[Any]]:
        self._connection.exec_driver_sql(self.in_paramstyle(sql), tuple(values))
        return []


class BlockingAdapter(Adapter):
    def write(self, entry: Entry) -> None:
        given = self.connection
        connection = given if isinstance(given, Connection) else given.connection()
        entry.insert(TransactionTable(connection, connection.dialect.paramstyle))
        entry.is_uncommitted = _test_for_open_transaction(connection)
        connection.info[_DIALECT] = connection.dialect
        entry.wait_on(connection.info)

    def run(self, work: Callable[[Table], T]) -> T:
        if isinstance(self.connection, Connection):
            with closing(self.connection):
                return work(Table(self.connection.connection, self.connection.dialect.paramstyle))
        # Not on the session itself: a scoped one is the caller's, and may be inside a transaction.
        return _run_on(self.connection.get_bind().engine, work)


class AsyncAdapter(Adapter):
    def write(self, entry: Entry) -> None:
        raise TypeError(f"With an {type(self.connection).__name__}, await aenqueue().")

    async def awrite(self, entry: Entry) -> None:
        await self.connection.run_sync(lambda blocking: BlockingAdapter(blocking).write(entry))

    def run(self, work: Callable[[Table], T]) -> T:
        """On a loop and a pool of its own, since a pooled connection serves only the loop that made it."""
        given = self.connection
        shared = given.sync_engine if hasattr(given, "sync_engine") else given.get_bind().engine

        def run_apart() -> T:
            if isinstance(shared.pool, StaticPool):  # A database in memory has just the one connection.
                return _run_on(shared, work)
            engine = copy.copy(shared)
            engine.pool = shared.pool.recreate()
            try:
                return _run_on(engine, work)
            finally:
                engine.pool.dispose()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, greenlet_spawn(run_apart)).result()


def _test_for_open_transaction(connection: Connection) -> Callable[[], bool]:
    transaction = connection.get_transaction()
    # A database in memory has one connection, so reading the row back would commit any later transaction.
    is_shared = isinstance(connection.engine.pool, StaticPool | SingletonThreadPool)
    shared = connection.connection.driver_connection if is_shared else None

    def is_open() -> bool:
        if transaction and transaction.is_active:
            return True
        try:
            return getattr(shared, "in_transaction", False)
        except (ValueError, connection.dialect.loaded_dbapi.Error):  # It is closed, and its rows are gone.
            return True

    return is_open


def _run_on(engine: Engine, work: Callable[[Table], T]) -> T:
    with closing(engine.raw_connection()) as connection:
        return work(Table(connection, engine.dialect.paramstyle))


@event.listens_for(Pool, "reset")
def _send_on_release(connection: Any, record: Any, state: PoolResetState) -> None:
    if record is None or WAITING not in record.info or state.terminate_only or not state.asyncio_safe:
        return
    if not state.transaction_was_reset:
        connection.rollback()  # As the pool is about to. What is left after it has been committed.
    dialect = record.info[_DIALECT]
    table = Table(connection, dialect.paramstyle)
    if dialect.is_async:
        send_waiting(record.info, table, lambda call: await_only(in_thread(call)))
    else:
        send_waiting(record.info, table)
