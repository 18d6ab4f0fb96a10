"""What queries are written in, and what they run on.

Each query is written once, in Postgres's dialect with `:name` parameters. `sqlite.py` translates the few
constructs that SQLite spells differently.
"""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from workly.store.hints import Hints

T = TypeVar("T")
Row = Sequence[Any]
# The id of the workspace whose request is being answered, if any. Slow reads take turns by it.
reading_workspace_id = ContextVar[int | None]("reading_workspace_id", default=None)


@dataclass(frozen=True, eq=False)
class Statement:
    """Work on many rows at once. On Postgres it is a single statement, and so one round trip.

    `batch` names and types the columns of the rows passed in, which appear as the table `batch`. Each of
    `steps` is a statement whose result later ones can read under its name. A step must not read what an
    earlier one changed in a real table, since Postgres would not see that change and SQLite would.
    """

    final: str
    batch: Mapping[str, str] = field(default_factory=dict)
    steps: Mapping[str, str] = field(default_factory=dict)
    # Gives a batch of one row a cheaper form. Its plan may differ, so the batch must be in no join.
    is_often_one_row: bool = False


@dataclass(frozen=True)
class Columns:
    """A batch that is given column by column. Postgres takes it so, and this saves turning it twice."""

    columns: Sequence[Row]


Batch = Sequence[Row] | Columns


class Sql(Protocol):
    hints: Hints

    async def fetch(self, query: str | Statement, batch: Batch = (), /, **values: Any) -> Sequence[Row]:
        """Outside a transaction this commits. After an `Outage`, it may or may not have."""


class Pool(Sql, Protocol):
    async def transact(self, work: Callable[[Sql], Awaitable[T]]) -> T:
        """Run `work` in a transaction, and again from the start after a deadlock."""


class Database(Pool, Protocol):
    # Connections that only Accept, Start and Record use. Their batches serve many queues at once, so a
    # statement here soon gives up on a lock, with `LockTimeout`.
    hot: Pool
    # Connections for reads that may take long.
    slow: Sql
    # Whether no other process can be using it.
    is_private: bool
    # An expression that changes whenever the database may have lost or regained rows.
    identity: str

    async def table_names(self) -> set[str]: ...

    async def run_with_sqlalchemy(self, work: Callable[[Any], None]) -> None:
        """Call `work` with a SQLAlchemy connection, in a transaction that no other such call overlaps."""

    async def run_without_transaction(self, command: str, *, is_brief: bool = False) -> None:
        """For a command such as VACUUM. Only a brief one has a deadline, and may use an open connection."""

    async def aclose(self) -> None: ...


def columns(names: Iterable[str], table: str = "") -> str:
    return ", ".join(f"{table}.{name}" if table else name for name in names)


def assignments(names: Iterable[str], source: str) -> str:
    return ", ".join(f"{name} = {source}.{name}" for name in names)


def upsert(table: str, types: Mapping[str, str], key: Sequence[str]) -> Statement:
    """Insert a batch of whole rows, replacing any with the same key."""
    changes = assignments([name for name in types if name not in key], "excluded")
    return Statement(
        f"""INSERT INTO {table} ({columns(types)}) SELECT {columns(types)} FROM batch WHERE TRUE
            ON CONFLICT ({columns(key)}) DO UPDATE SET {changes}""",
        batch=types,
    )


async def try_lock_rows(sql: Sql, table: str, ids: Iterable[str]) -> set[str]:
    """Lock those of these rows that are free, and return the ids of the others."""
    rows = f"SELECT id FROM {table} WHERE id = ANY(:ids)"
    query = f"{rows} AND id NOT IN ({rows} FOR NO KEY UPDATE SKIP LOCKED)"
    return {id for (id,) in await sql.fetch(query, ids=list(ids))}
