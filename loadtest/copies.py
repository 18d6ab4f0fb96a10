"""Making a long history from a short one that a server wrote, by copying its rows further and further back.

The SQL here runs on Postgres and on SQLite.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from workly.domain.clock import HOUR
from workly.domain.ids import first_id_at

# The first six characters of a ULID count periods of this length. Moving a row by whole periods changes
# only those, which SQL can do cheaply.
PERIOD_MS = 32**4
SPAN_MS = 6 * 24 * HOUR
_IDS = {"id", "task_id", "attempt_id", "group_id", "callback_task_id", "entry"}  # A label's ends in an id.


def now_ms() -> int:
    return round(time.time() * 1000)


def _stem(time_ms: int) -> str:
    return "_" + first_id_at("", time_ms)[:6]


@dataclass(frozen=True)
class Copy:
    """One copy of rows that were written between two times."""

    since_ms: int
    until_ms: int
    earlier_by_ms: int

    def select(self, columns: Sequence[str], source: str) -> str:
        return f"SELECT {', '.join(map(self._value_of, columns))} FROM {source}"

    def _value_of(self, column: str) -> str:
        if column in _IDS:
            for period in range(self.since_ms // PERIOD_MS, self.until_ms // PERIOD_MS + 1):
                start = period * PERIOD_MS
                column = f"replace({column}, '{_stem(start)}', '{_stem(start - self.earlier_by_ms)}')"
        elif column.endswith("_at") or column == "scheduled_for":
            return f"{column} - {self.earlier_by_ms}"
        elif column == "idempotency_key":
            return f"{column} || '-{self.earlier_by_ms // PERIOD_MS}'"
        return column


def copies_since(since_ms: int, count: int) -> list[Copy]:
    """Spread this many copies of what has been written since then over six days, oldest first."""
    step_ms = max(1, SPAN_MS // PERIOD_MS // max(1, count)) * PERIOD_MS
    return [Copy(since_ms, now_ms(), number * step_ms) for number in range(count, 0, -1)]
