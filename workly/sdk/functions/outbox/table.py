"""The outbox's table. The SQL is the same for Postgres and SQLite."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

NAME = "workly_outbox"
CREATE = f"""CREATE TABLE IF NOT EXISTS {NAME} (
    id TEXT PRIMARY KEY,
    app TEXT NOT NULL,
    queue TEXT NOT NULL,
    request TEXT NOT NULL,
    refusal TEXT,
    refused_at TEXT
)"""
PAGE_ROWS = 100


class Row(NamedTuple):
    id: str
    queue: str
    request: str
    """The body of the enqueue."""


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


class Table:
    """The table, through a DB-API connection. Only `insert` and `get` leave a transaction open."""

    def __init__(self, connection: Any, paramstyle: str) -> None:
        self._connection, self._paramstyle = connection, paramstyle

    def create(self) -> None:
        try:
            self._alone(CREATE)
        except Exception as error:
            # Postgres refuses even IF NOT EXISTS to a role that may not create, and to the loser of a race.
            try:
                self.rows([""])
            except Exception:
                raise error from None

    def insert(self, app: str, row: Row) -> None:
        try:
            self.execute(f"INSERT INTO {NAME} (app, id, queue, request) VALUES (?, ?, ?, ?)", (app, *row))
        except Exception as error:
            error.add_note(f"If the table {NAME} is missing, app.deploy() makes it.")
            raise

    def get(self, row_id: str) -> Row | None:
        found = self.execute(f"SELECT id, queue, request FROM {NAME} WHERE id = ?", [row_id])
        return Row(*found[0]) if found else None

    def rows(self, ids: Sequence[str]) -> list[Row]:
        return self._select(f"id IN ({_marks(ids)}) ORDER BY id", *ids)

    def unsent(self, app: str) -> list[Row]:
        return self._select("app = ? AND refusal IS NULL ORDER BY id", app)

    def unsent_before(self, app: str, row: Row) -> list[Row]:
        """Those of its queue."""
        return self._select(
            "app = ? AND refusal IS NULL AND queue = ? AND id < ? ORDER BY id", app, row.queue, row.id
        )

    def refused(self, app: str, before: str) -> list[Row]:
        return self._select(
            "app = ? AND refusal IS NOT NULL AND refused_at < ? ORDER BY refused_at", app, before
        )

    def delete(self, ids: Sequence[str]) -> None:
        self._alone(f"DELETE FROM {NAME} WHERE id IN ({_marks(ids)})", ids)

    def mark_refused(self, row_id: str, refusal: str) -> None:
        self._alone(
            f"UPDATE {NAME} SET refusal = ?, refused_at = ? WHERE id = ?", (refusal, timestamp(), row_id)
        )

    def execute(self, sql: str, values: Sequence[str] = ()) -> list[Sequence[Any]]:
        cursor = self._connection.cursor()
        try:
            cursor.execute(self.in_paramstyle(sql), tuple(values))
            found = cursor.fetchall() if cursor.description else []
        finally:
            cursor.close()
        # The application's row factory may make dicts.
        return [list(each.values()) if isinstance(each, Mapping) else each for each in found]

    def in_paramstyle(self, sql: str) -> str:
        mark = {"qmark": "?", "numeric": ":{}", "numeric_dollar": "${}"}.get(self._paramstyle, "%s")
        first, *rest = sql.split("?")
        return first + "".join(mark.format(number) + text for number, text in enumerate(rest, 1))

    def _select(self, condition: str, *values: str) -> list[Row]:
        sql = f"SELECT id, queue, request FROM {NAME} WHERE {condition} LIMIT {PAGE_ROWS}"
        return [Row(*each) for each in self._alone(sql, values)]

    def _alone(self, sql: str, values: Sequence[str] = ()) -> list[Sequence[Any]]:
        """In a transaction of its own, so that no lock is held while Workly is being called."""
        try:
            found = self.execute(sql, values)
        except Exception:
            self._connection.rollback()
            raise
        self._connection.commit()
        return found


def _marks(values: Sequence[str]) -> str:
    return ", ".join("?" for _ in values)
