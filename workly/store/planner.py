"""The ways in which our queries steer Postgres's planner. None of them changes a query's result.

A queue's statistics are always out of date: a table that was empty at the last ANALYZE may hold a million
tasks now. So each quick statement is written to leave the planner one sensible plan. `postgres.py` also turns
off the plans that scan. `tests/store/test_postgres.py` checks what the hot statements read, directly and
behind a pooler.
"""

# Indexes that hold `id` in a later column are partial, and so closed to a query that goes by id alone.
# To open `live_by_state`, a query needs conditions on both `queue_id` and `id`. No index can serve this one,
# so it leaves the primary key closed, which on a table that looks empty wins whenever its tree is lower.
ANY_ID = "id <> ''"
# Two partial indexes serve `state = 'pending'`, and look empty until the planner hears of a backlog. This
# means the same, and keeps a query that goes by something else away from them.
UNFINISHED = "finished_at IS NULL"


def unindexed_number(column: str) -> str:
    """Keep the planner from using an index on this column, because another condition is more selective.

    `column + 0` would still prove that it is not null, and so open the partial indexes that ask only that.
    """
    return f"COALESCE({column}, 0)"


def unindexed_text(column: str) -> str:
    """The same as `unindexed_number`, for a text column."""
    return f"{column} || ''"


def as_filter(condition: str) -> str:
    """Test a condition on rows that were found otherwise. `x IN (SELECT ...)` stays a hashed lookup.

    Left bare, it becomes a join, which may be driven from the wrong side or loop over its subquery for each
    row.
    """
    return f"({condition}) IS TRUE"


def among(column: str, subquery: str) -> str:
    """Run the subquery once, and then look each of its values up in the index on `column`."""
    return f"{column} = ANY(ARRAY({subquery}))"


def joining_first(table: str, where: str, locking: str = "") -> str:
    """Join each row to the first in `table` that matches it, as `found`. The scan stops at that one."""
    return f"CROSS JOIN LATERAL (SELECT * FROM {table} {where} LIMIT 1 {locking}) AS found"


def leading(column: str, value: str) -> str:
    """An equality that ORDER BY still counts, so only an index which begins with `column` has that order."""
    return f"{column} = ANY(ARRAY[{value}])"


def looked_up(column: str, value: str) -> str:
    """A join that can only be a lookup in the index on `column`.

    With `=`, a table that was empty at the last ANALYZE is scanned instead, and `live_tasks` often was.
    """
    return f"{column} BETWEEN {value} AND {value}"
