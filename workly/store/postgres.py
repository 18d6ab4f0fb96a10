"""Postgres, through asyncpg. Nothing relies on a connection's state, so PgBouncer works."""

import asyncio
import functools
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

import asyncpg
import orjson

from workly.domain.errors import Unavailable
from workly.store.postgres_url import PostgresUrl
from workly.store.sql import Row, Sql, Statement, T

Connection = Any  # asyncpg's class is generic only in its stubs.

# Every quick statement goes by an index. Saying so keeps a plan that was made on an empty table, and then
# cached, from scanning that table once it is large. The TCP timeout frees the row locks of a statement whose
# process froze before it had read a large reply, which the statement timeout does not interrupt.
_QUICK = """
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off;
    SET enable_mergejoin = off; SET plan_cache_mode = force_generic_plan; SET jit = off;
    SET statement_timeout = '5s'; SET tcp_user_timeout = '5s'
"""
_SLOW = """
    SET enable_bitmapscan = off; SET plan_cache_mode = force_custom_plan; SET jit = off;
    SET max_parallel_workers_per_gather = 0; SET statement_timeout = '25s'
"""
# A process that freezes in a transaction must not keep its row locks.
_BEGIN = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '5s'"
_MIGRATION_LOCK = 0x776F726B6C79
_DEADLOCK_RETRIES = 5
# SQLSTATE classes that say "not now" rather than "never": connection, transaction state and rollback, login,
# missing database, resources, locks, shutdown or timeout, and I/O.
_PASSING = ("08", "25", "28", "3D", "40", "53", "55", "57", "58")
_PARAMETER = re.compile(r"(?<![:\w']):(\w+)")
# asyncpg asks of each element that is not text whether it is a nested array, which costs more than all else
# that it does. So arrays of these types go as literals.
_SPELT_OUT = ("bigint", "boolean")


class _Compiled(NamedTuple):
    text: str
    encoders: Sequence[Callable[[Row], object]]  # One for each column of the batch.
    names: tuple[str, ...]  # Of the other parameters.


def _as_literal(column: Row) -> str:
    return "{" + orjson.dumps(column)[1:-1].decode() + "}"


def _as_array(column: Row) -> Row:
    """Postgres pads a short array with nulls."""
    return () if column and column[0] is None and column.count(None) == len(column) else column


@functools.lru_cache(maxsize=512)
def _compile(query: str | Statement) -> _Compiled:
    statement = Statement(query) if isinstance(query, str) else query
    steps, width = dict(statement.steps), len(statement.batch)
    if width:
        arrays = (
            f"unnest(${n}{'::text' * (kind in _SPELT_OUT)}::{kind}[]) AS {name}"
            for n, (name, kind) in enumerate(statement.batch.items(), 1)
        )
        steps = {"batch": f"SELECT {', '.join(arrays)}", **steps}
    text = statement.final
    if steps:
        text = f"WITH {', '.join(f'{name} AS ({step})' for name, step in steps.items())} {text}"
    names = tuple(dict.fromkeys(_PARAMETER.findall(text)))
    text = _PARAMETER.sub(lambda found: f"${width + 1 + names.index(found[1])}", text)
    encoders = [_as_literal if kind in _SPELT_OUT else _as_array for kind in statement.batch.values()]
    return _Compiled(text, encoders, names)


class _Session:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    async def fetch(
        self, query: str | Statement, batch: Sequence[Row] = (), /, **values: Any
    ) -> Sequence[Row]:
        text, encoders, names = _compile(query)
        columns = zip(*batch, strict=True) if batch else [()] * len(encoders)
        arrays = [encode(column) for encode, column in zip(encoders, columns, strict=True)]
        rows: Sequence[Row] = await self.connection.fetch(text, *arrays, *[values[name] for name in names])
        return rows


class _Pool:
    """Unlike asyncpg's, it makes no round trip on release, and gives up on a server that does not answer."""

    def __init__(self, url: PostgresUrl, size: int, settings: str, timeout_seconds: float) -> None:
        self._url, self._settings, self._timeout_seconds = url, settings, timeout_seconds
        self._places = asyncio.Semaphore(size)
        self._idle: list[_Session] = []
        self._is_direct: bool | None = None

    async def fetch(
        self, query: str | Statement, batch: Sequence[Row] = (), /, **values: Any
    ) -> Sequence[Row]:
        return await self.run(lambda session: session.fetch(query, batch, **values))

    async def run(self, work: Callable[[_Session], Awaitable[T]]) -> T:
        deadlocks = 0
        while True:
            try:
                return await self._in_session(work)
            except Unavailable as error:
                deadlocks += 1
                if deadlocks > _DEADLOCK_RETRIES or not isinstance(
                    error.__cause__, asyncpg.DeadlockDetectedError
                ):
                    raise

    async def _in_session(self, work: Callable[[_Session], Awaitable[T]]) -> T:
        try:
            async with asyncio.timeout(self._timeout_seconds), self._places:
                session = self._take_idle() or _Session(await self._connect())
                try:
                    return await work(session)
                except BaseException as error:
                    if isinstance(error, asyncio.CancelledError) or session.connection.is_in_transaction():
                        session.connection.terminate()
                    raise
                finally:
                    self._idle.append(session)
        except TimeoutError as error:
            self.close()  # Whatever silenced one connection has probably silenced the others.
            raise Unavailable("The database did not answer in time.") from error
        except (OSError, asyncpg.InterfaceError, asyncpg.InternalClientError, asyncpg.PostgresError) as error:
            if isinstance(error, asyncpg.PostgresError) and not str(error.sqlstate).startswith(_PASSING):
                raise
            raise Unavailable(f"The database is unavailable: {str(error).splitlines()[0]}") from error

    def _take_idle(self) -> _Session | None:
        while self._idle:
            if not (session := self._idle.pop()).connection.is_closed():
                return session
        return None

    async def _connect(self) -> Connection:
        if self._is_direct is None:
            probe = await self._url.connect(statement_cache_size=0)
            try:  # A pooler makes up the process id that it announces.
                self._is_direct = probe.get_server_pid() == await probe.fetchval("SELECT pg_backend_pid()")
            finally:
                probe.terminate()
        if not self._is_direct:
            return await self._url.connect(statement_cache_size=0)
        # Plans are dropped every few seconds, so that they follow the tables' growth.
        connection = await self._url.connect(max_cached_statement_lifetime=5)
        await connection.execute(self._settings)
        return connection

    def close(self) -> None:
        while self._idle:
            self._idle.pop().connection.terminate()


class Postgres:
    is_private = False
    # A crash or a failover changes the first, and a restore from a dump the second.
    identity = "pg_postmaster_start_time()::timestamptz AT TIME ZONE 'UTC' || ' ' || 'tasks'::regclass::oid"

    def __init__(self, url: PostgresUrl) -> None:
        self._url = url
        self._quick = _Pool(url, 6, _QUICK, timeout_seconds=8)
        self._slow = _Pool(url, 3, _SLOW, timeout_seconds=30)
        self.slow: Sql = self._slow

    async def fetch(
        self, query: str | Statement, batch: Sequence[Row] = (), /, **values: Any
    ) -> Sequence[Row]:
        return await self._quick.fetch(query, batch, **values)

    async def transact(self, work: Callable[[Sql], Awaitable[T]]) -> T:
        async def in_transaction(session: _Session) -> T:
            await session.connection.execute(_BEGIN)
            try:
                result = await work(session)
            except Exception:
                if not session.connection.is_closed():
                    await session.connection.execute("ROLLBACK")
                raise
            await session.connection.execute("COMMIT")
            return result

        return await self._quick.run(in_transaction)

    async def table_names(self) -> set[str]:
        rows = await self.fetch("SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()")
        return {name for (name,) in rows}

    async def run_with_sqlalchemy(self, work: Callable[[Any], None]) -> None:
        from sqlalchemy import NullPool
        from sqlalchemy.ext.asyncio import create_async_engine

        engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=lambda: self._url.connect(statement_cache_size=0),
            poolclass=NullPool,
        )
        async with engine.begin() as connection:
            await connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            await connection.run_sync(work)

    async def aclose(self) -> None:
        self._quick.close()
        self._slow.close()
