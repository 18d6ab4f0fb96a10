"""Postgres, through asyncpg. Nothing relies on a connection's state, so PgBouncer works."""

import asyncio
import functools
import logging
import re
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import asyncpg
import orjson

from workly.domain.errors import NoAnswer, StatementTimeout
from workly.domain.timings import DATABASE_DEADLINE_SECONDS, STATEMENT_TIMEOUT_MS
from workly.domain.turns import LimitForEach
from workly.store.hints import Hints
from workly.store.places import PART_NUMBERS
from workly.store.postgres_connector import STOCK_SETTINGS, Connection, Connector
from workly.store.postgres_errors import DRIVER_ERRORS, translate
from workly.store.postgres_url import PostgresUrl
from workly.store.sql import Batch, Columns, Pool, Row, Sql, Statement, T, reading_workspace_id
from workly.store.timeouts import Timeout, timeouts_of

log = logging.getLogger(__name__)

# Every quick statement goes by an index. Saying so keeps a plan that was made on an empty table, and then
# cached, from scanning that table once it is large. The TCP timeout frees the row locks of a statement whose
# process froze before it had read a large reply, which the statement timeout does not interrupt.
_QUICK = {
    **dict.fromkeys(("enable_seqscan", "enable_bitmapscan", "enable_hashjoin", "enable_mergejoin"), "off"),
    "plan_cache_mode": "force_generic_plan",
    "jit": "off",
    "statement_timeout": STATEMENT_TIMEOUT_MS,
    "tcp_user_timeout": STATEMENT_TIMEOUT_MS,
    # This is the shorter of the two, so that a wait for a lock is reported as one.
    "lock_timeout": STATEMENT_TIMEOUT_MS * 9 // 10,
}
# Our own transactions keep a lock for less than this. Waiting longer would hold up every queue in the batch.
HOT_LOCK_TIMEOUT_MS = 250
_SLOW = {
    "enable_bitmapscan": "off",
    "plan_cache_mode": "force_custom_plan",
    "jit": "off",
    "max_parallel_workers_per_gather": 0,
    "statement_timeout": 25_000,
}
_SLOW_DEADLINE_SECONDS = 30
# A process that freezes in a transaction must not keep its row locks.
_BEGIN = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; "
    f"SET LOCAL idle_in_transaction_session_timeout = {STATEMENT_TIMEOUT_MS}"
)
# Plans are dropped every few seconds, so that they follow the tables' growth.
_PLAN_SECONDS = 5
_MIGRATION_IDLE_MS = 30_000
_MIGRATION_LOCK = 0x776F726B6C79
_DEADLOCK_RETRIES = 5
_PARAMETER = re.compile(r"(?<![:\w']):(\w+)")
# asyncpg asks of each element whether it is a nested array, which costs more than all else that it does.
# So arrays of these types go as literals.
_SPELT_OUT = ("bigint", "boolean", "text")
# JSON quotes text as an array literal does, except for control characters.
_CONTROL_ESCAPE = re.compile(rb"\\[bfnrtu]")

_Rows = Coroutine[Any, Any, Sequence[Row]]


class _Compiled(NamedTuple):
    text: str
    encoders: Sequence[Callable[[Row], object]]  # One for each column of the batch.
    names: tuple[str, ...]  # Of the other parameters.


def _as_literal(column: Row) -> str:
    as_json = orjson.dumps(column)
    if _CONTROL_ESCAPE.search(as_json):
        return "{" + ",".join(["NULL" if text is None else _quoted(text) for text in column]) + "}"
    return "{" + as_json[1:-1].decode() + "}"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _batch_values(encoders: Sequence[Callable[[Row], object]], columns: Iterable[Row]) -> list[object]:
    """Each column takes two parameters: an array, and a value for the rows which that leaves null.

    Postgres pads a short array with nulls. So a column that has one value throughout, as most do, is sent
    and parsed once. The first is always sent whole, and gives the number of rows.
    """
    values: list[object] = []
    for encode, column in zip(encoders, columns, strict=True):
        if values and column and column[0] == column[-1] and column.count(column[0]) == len(column):
            values += ("{}" if encode is _as_literal else (), column[0])
        else:
            values += (encode(column), None)
    return values


def _select_batch(types: Mapping[str, str]) -> str:
    arrays, padded = [], []
    for number, (name, kind) in enumerate(types.items(), 1):
        arrays.append(f"unnest(${2 * number - 1}{'::text' * (kind in _SPELT_OUT)}::{kind}[]) AS {name}")
        padded.append(f"COALESCE({name}, ${2 * number}::{kind}) AS {name}")
    return f"SELECT {', '.join(padded)} FROM (SELECT {', '.join(arrays)}) AS arrays"


def _select_row(types: Mapping[str, str]) -> str:
    return "SELECT " + ", ".join(f"${n}::{kind} AS {name}" for n, (name, kind) in enumerate(types.items(), 1))


@functools.lru_cache(maxsize=512)
def _compile(query: str | Statement, is_one_row: bool = False) -> _Compiled:
    statement = Statement(query) if isinstance(query, str) else query
    steps, width = dict(statement.steps), len(statement.batch) * (1 if is_one_row else 2)
    if width:
        steps = {"batch": (_select_row if is_one_row else _select_batch)(statement.batch), **steps}
    text = statement.final
    if steps:
        text = f"WITH {', '.join(f'{name} AS ({step})' for name, step in steps.items())} {text}"
    names = tuple(dict.fromkeys(_PARAMETER.findall(text)))
    text = _PARAMETER.sub(lambda found: f"${width + 1 + names.index(found[1])}", text)
    encoders = [_as_literal if kind in _SPELT_OUT else tuple for kind in statement.batch.values()]
    return _Compiled(text, encoders, names)


def _arguments(query: str | Statement, batch: Batch, values: Mapping[str, Any]) -> tuple[Any, ...]:
    """Return the text, and then the value of each parameter."""
    given: Sequence[object]
    if isinstance(query, str) or not query.batch:
        (text, _, names), given = _compile(query), ()
    elif not isinstance(batch, Columns) and len(batch) == 1 and query.is_often_one_row:
        (text, _, names), given = _compile(query, True), batch[0]
    else:
        text, encoders, names = _compile(query)
        columns = batch.columns if isinstance(batch, Columns) else zip(*batch, strict=True)
        given = _batch_values(encoders, columns if batch else [()] * len(encoders))
    return text, *given, *map(values.__getitem__, names)


class _Session:
    def __init__(self, connection: Connection, opened_at: float, hints: Hints) -> None:
        self.connection, self.opened_at, self.hints = connection, opened_at, hints
        self.sent_at = opened_at  # Of the last statement.

    def fetch(self, query: str | Statement, batch: Batch = (), /, **values: Any) -> _Rows:
        self.sent_at = time.monotonic()
        rows: _Rows = self.connection.fetch(*_arguments(query, batch, values))
        return rows


class _Pool:
    """Unlike asyncpg's, it makes no round trip on release, and gives up on a server that does not answer.

    Every statement runs under the pool's settings. A direct connection is given them once. Behind a pooler,
    such as PgBouncer, they last only for a transaction, so there each statement gets a transaction.
    """

    def __init__(
        self,
        connector: Connector,
        hints: Hints,
        size: int,
        settings: Mapping[str, object],
        deadline_seconds: float,
    ) -> None:
        self._connector, self.hints, self._timeouts = connector, hints, timeouts_of(deadline_seconds)
        self._settings = {**STOCK_SETTINGS, **settings}
        self._free_connections = asyncio.Semaphore(size)
        self._idle: list[_Session] = []

    def fetch(self, query: str | Statement, batch: Batch = (), /, **values: Any) -> _Rows:
        return self._run(lambda session: session.fetch(query, batch, **values), is_one_statement=True)

    async def transact(self, work: Callable[[Sql], Awaitable[T]]) -> T:
        """One that is merely long must not pass for an outage, or its batch would be tried whole for ever."""
        was_being_answered = False

        async def watched(session: _Session) -> T:
            nonlocal was_being_answered
            try:
                return await work(session)
            except asyncio.CancelledError:
                # A database that is there ends every statement within the timeout.
                was_being_answered = time.monotonic() - session.sent_at < STATEMENT_TIMEOUT_MS / 1000
                raise

        try:
            return await self._run(watched, is_one_statement=False)
        except NoAnswer as error:
            if was_being_answered:
                raise StatementTimeout("A transaction took too long, and was not committed.") from error
            raise

    async def _run(self, work: Callable[[_Session], Awaitable[T]], is_one_statement: bool) -> T:
        deadlocks = 0
        try:
            with Timeout(self._timeouts):
                while True:
                    try:
                        return await self._on_a_connection(work, is_one_statement)
                    except asyncpg.DeadlockDetectedError:
                        deadlocks += 1
                        if deadlocks > _DEADLOCK_RETRIES:
                            raise
        except TimeoutError as error:
            self.close()  # Whatever silenced one connection has probably silenced the others.
            raise NoAnswer("The database did not answer in time.") from error
        except DRIVER_ERRORS as error:
            if isinstance(error, asyncpg.ReadOnlySQLTransactionError):
                self._connector.note_read_only()
            if translated := translate(error):
                raise translated from error
            raise

    async def _on_a_connection(self, work: Callable[[_Session], Awaitable[T]], is_one_statement: bool) -> T:
        await self._free_connections.acquire()
        session = None
        try:
            session = self._take_idle() or await self._connect()
            if is_one_statement and self._connector.is_direct:
                return await work(session)
            return await self._in_transaction(session, work)
        except BaseException as error:
            is_cancelled = isinstance(error, asyncio.CancelledError)
            if session and (is_cancelled or session.connection.is_in_transaction()):
                session.connection.terminate()
            raise
        finally:
            if session:
                self._idle.append(session)
            self._free_connections.release()

    async def _in_transaction(self, session: _Session, work: Callable[[_Session], Awaitable[T]]) -> T:
        begin = _BEGIN
        if not self._connector.is_direct:
            begin = "; ".join([_BEGIN, *self._connector.set_url_settings, self._set("LOCAL")])
        await session.connection.execute(begin)
        try:
            result = await work(session)
        except Exception:
            if not session.connection.is_closed():
                await session.connection.execute("ROLLBACK")
            raise
        await session.connection.execute("COMMIT")
        return result

    def _set(self, scope: str) -> str:
        settings = self._settings | self._connector.optional_settings
        return "; ".join(f"SET {scope} {name} = {value}" for name, value in settings.items())

    def _take_idle(self) -> _Session | None:
        while self._idle:
            session = self._idle.pop()
            if self._connector.should_replace(session.opened_at):
                session.connection.terminate()
            elif not session.connection.is_closed():
                return session
        return None

    async def _connect(self) -> _Session:
        opened_at = time.monotonic()
        connection = await self._connector.connect(plan_seconds=_PLAN_SECONDS)
        if self._connector.is_direct:
            await connection.execute(self._set("SESSION"))
        return _Session(connection, opened_at, self.hints)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().connection.terminate()


class _GeneralPool(_Pool):
    """Transactions can wait seconds for a locked row, so they must leave a connection for reads."""

    def __init__(self, connector: Connector, hints: Hints, size: int) -> None:
        super().__init__(connector, hints, size, _QUICK, DATABASE_DEADLINE_SECONDS)
        self._free_transactions = asyncio.Semaphore(size - 1)

    async def _on_a_connection(self, work: Callable[[_Session], Awaitable[T]], is_one_statement: bool) -> T:
        if is_one_statement:
            return await super()._on_a_connection(work, is_one_statement)
        async with self._free_transactions:
            return await super()._on_a_connection(work, is_one_statement)


class _SlowPool(_Pool):
    """A workspace may use every connection, but its further reads wait behind those of the others."""

    def __init__(self, connector: Connector, hints: Hints, size: int) -> None:
        super().__init__(connector, hints, size, _SLOW, _SLOW_DEADLINE_SECONDS)
        self._by_workspace = LimitForEach(size)

    async def _on_a_connection(self, work: Callable[[_Session], Awaitable[T]], is_one_statement: bool) -> T:
        async with self._by_workspace.of(reading_workspace_id.get()):
            return await super()._on_a_connection(work, is_one_statement)


class Postgres:
    is_private = False
    # A crash or a failover changes the first, and a restore from a dump the second.
    identity = "pg_postmaster_start_time()::timestamptz AT TIME ZONE 'UTC' || ' ' || 'queues'::regclass::oid"

    def __init__(self, url: PostgresUrl) -> None:
        self.connector = connector = Connector(url)
        self.hints = hints = Hints(PART_NUMBERS[0])
        self._hot = _Pool(
            connector, hints, 4, _QUICK | {"lock_timeout": HOT_LOCK_TIMEOUT_MS}, DATABASE_DEADLINE_SECONDS
        )
        self._general = _GeneralPool(connector, hints, 4)
        self._slow = _SlowPool(connector, hints, 2)
        self.hot: Pool = self._hot
        self.slow: Sql = self._slow

    async def fetch(self, query: str | Statement, batch: Batch = (), /, **values: Any) -> Sequence[Row]:
        return await self._general.fetch(query, batch, **values)

    async def transact(self, work: Callable[[Sql], Awaitable[T]]) -> T:
        return await self._general.transact(work)

    async def table_names(self) -> set[str]:
        rows = await self.fetch("SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()")
        return {name for (name,) in rows}

    async def run_with_sqlalchemy(self, work: Callable[[Any], None]) -> None:
        from sqlalchemy import NullPool
        from sqlalchemy.ext.asyncio import create_async_engine

        engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self.connector.connect,
            # A server that has waited for the lock must see what the one before it did.
            isolation_level="READ COMMITTED",
            poolclass=NullPool,
        )
        async with engine.begin() as connection:
            for statement in (
                *self.connector.set_url_settings,
                "SET LOCAL statement_timeout = 0",
                "SET LOCAL lock_timeout = 0",
                # If this process freezes, its locks must not stop every other server for good.
                f"SET LOCAL idle_in_transaction_session_timeout = {_MIGRATION_IDLE_MS}",
            ):
                await connection.exec_driver_sql(statement)
            locking = await connection.exec_driver_sql(f"SELECT pg_try_advisory_xact_lock({_MIGRATION_LOCK})")
            if not locking.scalar():
                log.info("waiting for another server's migration")
                await connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            await connection.run_sync(work)

    async def run_without_transaction(self, command: str, *, is_brief: bool = False) -> None:
        if is_brief and self.connector.is_direct:  # Behind a pooler, our pools always begin a transaction.
            await self._slow.fetch(command)
            return
        try:
            connection = await self.connector.connect()
            try:
                await connection.execute(command)
            finally:
                connection.terminate()
        except DRIVER_ERRORS as error:
            raise translate(error) or error from error

    async def aclose(self) -> None:
        for pool in (self._hot, self._general, self._slow):
            pool.close()
