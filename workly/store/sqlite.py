"""SQLite, for one process. Quick statements run on the event loop; commits and slow reads run in threads."""

import asyncio
import fcntl
import functools
import itertools
import re
import sqlite3
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from workly.domain.errors import LockTimeout, Refused, StartupError
from workly.domain.ids import random_token
from workly.store.hints import Hints
from workly.store.places import NO_PART
from workly.store.planner import ANY_ID
from workly.store.sql import Batch, Columns, Pool, Row, Sql, Statement, T
from workly.store.sqlite_checks import require_version

_WAIT_FOR_A_LOCK_SECONDS = 5.0
_SPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r'::\w+(\[\])?| COLLATE "C"', ""),
        (r"= ANY\(ARRAY\[(.*?)\]\)", r"= (\1)"),
        (
            r"(?s)CROSS JOIN LATERAL \(SELECT \* FROM (\w+) (.*?)\) AS found",
            r"CROSS JOIN \1 AS found ON found.rowid = (SELECT rowid FROM \1 \2)",
        ),
        (r"BETWEEN ([\w.]+) AND \1\b", r"= \1"),
        # SQLite does not conclude the second from the first, and a partial index asks for it.
        (ANY_ID, f"{ANY_ID} AND id IS NOT NULL"),
        # An array is a JSON text.
        (r"\b(unnest|json_each_text)\(", "json_each("),
        (r"\barray_agg\(", "json_group_array("),
        (r"\bcardinality\(", "json_array_length("),
        (r"= ANY\((:\w+)\)", r"IN (SELECT value FROM json_each(\1))"),
        (r"= ANY\(ARRAY\(", "IN (SELECT * FROM ("),
        # There is one writer, so there is nothing to lock.
        (r"FOR (NO KEY UPDATE|KEY SHARE|UPDATE)( OF \w+)?( SKIP LOCKED)?|pg_(try_)?advisory_\w+", ""),
        (r"\boctet_length\(", "length("),
        (r"\bGREATEST\(", "max("),
        (r"\bctid\b", "rowid"),
        (r"\bstring_agg\(", "group_concat("),
    )
]
_WRITES = re.compile(r"\s*(INSERT|UPDATE|DELETE)\b")
_DELETE_USING = re.compile(r"(?s)\s*DELETE FROM (\w+) USING batch\s+WHERE (.*) RETURNING (.*)")
_UPDATE_FROM = re.compile(r"(?s)(\s*UPDATE (\w+) SET .* FROM batch\s+WHERE (.*)) RETURNING batch\.\*")
_statement_numbers = itertools.count()


class _Step(NamedTuple):
    table: str  # The temporary table that takes its result.
    text: str


@functools.lru_cache(maxsize=512)
def _translate(text: str) -> str:
    for pattern, replacement in _SPELLINGS:
        text = pattern.sub(replacement, text)
    return text


@functools.cache
def _steps_of(statement: Statement) -> list[_Step]:
    """SQLite cannot write inside a WITH, so each step runs alone. The first stands for the batch."""
    suffix = f"_{next(_statement_numbers)}"
    names = re.compile(rf"\b({'|'.join(['batch', *statement.steps])})\b")
    steps = {"batch": "", **statement.steps, "": statement.final}
    return [
        _Step(name + suffix, names.sub(rf"\1{suffix}", _translate(text)))
        for name, step in steps.items()
        for text in _selecting_first(step)
    ]


def _selecting_first(step: str) -> list[str]:
    """SQLite's DELETE cannot join, nor can its UPDATE return what it has joined."""
    if found := _DELETE_USING.fullmatch(step):
        table, condition, returned = found.groups()
        rows = f"FROM batch CROSS JOIN {table} WHERE {condition}"
        return [
            f"SELECT {returned} {rows}",
            f"DELETE FROM {table} WHERE rowid IN (SELECT {table}.rowid {rows})",
        ]
    if found := _UPDATE_FROM.fullmatch(step):
        update, table, condition = found.groups()
        return [f"SELECT batch.* FROM batch CROSS JOIN {table} WHERE {condition}", update]
    return [step]


@contextmanager
def _as_unavailable() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_ERROR:
            raise
        if error.sqlite_errorname.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise LockTimeout(f"Another program has locked the database: {error}") from error
        raise Refused(f"The database refused a statement: {error}") from error


class _Session:
    hints = Hints(NO_PART)  # They never change, since SQLite has no parts, and keeps no dead rows.

    def __init__(self, path: Path) -> None:
        self.connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "temp_store = MEMORY"):
            self.connection.execute(f"PRAGMA {pragma}")

    async def fetch(self, query: str | Statement, batch: Batch = (), /, **values: Any) -> Sequence[Row]:
        return self.run(query, batch, values)

    def run(self, query: str | Statement, batch: Batch, values: dict[str, Any]) -> Sequence[Row]:
        values = {
            name: orjson.dumps(value).decode() if isinstance(value, list) else value
            for name, value in values.items()
        }
        with _as_unavailable():
            if isinstance(query, str):
                return self.connection.execute(_translate(query), values).fetchall()
            first, *middle, last = _steps_of(query)
            if query.batch:
                rows = list(zip(*batch.columns, strict=True)) if isinstance(batch, Columns) else batch
                self._fill(first.table, list(query.batch), rows)
            for step in middle:
                cursor = self.connection.execute(step.text, values)
                if cursor.description:
                    self._fill(step.table, [column[0] for column in cursor.description], cursor.fetchall())
            return self.connection.execute(last.text, values).fetchall()

    def _fill(self, table: str, names: list[str], rows: Sequence[Row]) -> None:
        self.connection.execute(f"CREATE TEMP TABLE IF NOT EXISTS {table} ({', '.join(names)})")
        self.connection.execute(f"DELETE FROM {table}")
        self.connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(names))})", rows)


class _ThreadedSession(_Session):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.turn = asyncio.Lock()

    async def fetch(self, query: str | Statement, batch: Batch = (), /, **values: Any) -> Sequence[Row]:
        async with self.turn:
            return await _in_thread(lambda: self.run(query, batch, values))


async def _in_thread(work: Callable[[], T]) -> T:
    """A thread cannot be cancelled, so a caller who is cancelled keeps the connection until it is done."""
    done = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(done)
    except asyncio.CancelledError:
        await asyncio.wait([done])
        raise


class Sqlite:
    is_private = True
    hints = _Session.hints

    def __init__(self, path: Path) -> None:
        require_version()
        self._path = path
        # Nothing tells a file from its backup, so Redis is rebuilt at every start.
        self.identity = f"'{random_token()}'"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._lock_file = path.with_name(f"{path.name}-lock").open("w")
            fcntl.flock(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._writer, self._reader, self._slow = _Session(path), _Session(path), _ThreadedSession(path)
        except BlockingIOError:
            raise StartupError(f"Another Workly server is using {path}.") from None
        except (OSError, sqlite3.Error) as error:
            raise StartupError(f"Cannot open the database {path}: {error}") from None
        self._writer.connection.execute("PRAGMA busy_timeout = 0")  # SQLite's own wait would block the loop.
        self.hot: Pool = self
        self.slow: Sql = self._slow
        self._turn_to_write = asyncio.Lock()

    async def fetch(self, query: str | Statement, batch: Batch = (), /, **values: Any) -> Sequence[Row]:
        if isinstance(query, str) and not _WRITES.match(query):
            return self._reader.run(query, batch, values)
        return await self.transact(lambda sql: sql.fetch(query, batch, **values))

    async def transact(self, work: Callable[[Sql], Awaitable[T]]) -> T:
        connection, deadline = self._writer.connection, time.monotonic() + _WAIT_FOR_A_LOCK_SECONDS
        async with self._turn_to_write:
            await self._begin(deadline)
            with _as_unavailable():
                try:
                    result = await work(self._writer)
                    await _in_thread(connection.commit)
                finally:
                    connection.rollback()
            return result

    async def _begin(self, deadline: float) -> None:
        """Another program, such as a database browser, may hold the write lock."""
        while True:
            try:
                self._writer.run("BEGIN IMMEDIATE", (), {})
                return
            except LockTimeout:
                if time.monotonic() >= deadline:
                    raise
            await asyncio.sleep(0.02)

    async def table_names(self) -> set[str]:
        return {name for (name,) in await self.fetch("SELECT name FROM sqlite_master WHERE type = 'table'")}

    async def run_with_sqlalchemy(self, work: Callable[[Any], None]) -> None:
        from sqlalchemy import NullPool, create_engine

        engine = create_engine(
            "sqlite://", creator=lambda: _Session(self._path).connection, poolclass=NullPool
        )
        with engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            work(connection)
        # A connection notices a new schema when it runs a statement, but not always when it compiles one.
        for session in (self._writer, self._reader, self._slow):
            await session.fetch("SELECT count(*) FROM sqlite_master")

    async def run_without_transaction(self, command: str, *, is_brief: bool = False) -> None:
        async with self._turn_to_write:
            await self._slow.fetch(command)

    async def aclose(self) -> None:
        async with self._turn_to_write, self._slow.turn:
            for session in (self._reader, self._slow, self._writer):
                session.connection.close()
        self._lock_file.close()
