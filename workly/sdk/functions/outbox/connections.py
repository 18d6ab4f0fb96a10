"""What the outbox needs of an application's connection, and how a plain DB-API one gives it."""

import inspect
import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, closing
from typing import TYPE_CHECKING, Any, TypeVar

from workly.sdk.functions.outbox.table import Table

if TYPE_CHECKING:
    from workly.sdk.functions.outbox.entry import Entry

T = TypeVar("T")

EXPECTED = "a Django connection, a SQLAlchemy Connection or Session, or a blocking DB-API connection"


class Adapter:
    """For DB-API, which has no way to say that it has committed. Each framework has a subclass."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    def write(self, entry: "Entry") -> None:
        """Insert the row in the caller's transaction, and have it sent on commit if possible."""
        entry.insert(self._table())

    async def awrite(self, entry: "Entry") -> None:
        self.write(entry)  # Not in a thread: sqlite3 refuses any but the connection's own.

    def run(self, work: Callable[[Table], T]) -> T:
        """Work on a connection that `outbox=` has opened, and release it."""
        with closing(self.connection):
            return work(self._table())

    def _table(self) -> Table:
        driver = getattr(self.connection, "dbapi_connection", self.connection)  # As from `raw_connection`.
        modules = (sys.modules.get(package) for package in _packages(driver))
        styles = (module.paramstyle for module in modules if module and hasattr(module, "paramstyle"))
        return Table(self.connection, next(styles, "format"))


def adapter(connection: Any) -> Adapter:
    if (found := _adapter(connection)) is None:
        raise TypeError(f"connection must be {EXPECTED}, and not {type(connection).__name__}.")
    return found


def on_new_connection(open_connection: Callable[[], Any], work: Callable[[Table], T]) -> T:
    opened = open_connection()
    if found := _adapter(opened):
        return found.run(work)
    if isinstance(opened, AbstractContextManager):  # As from `engine.begin`, or a pool's `connection`.
        with opened as connection:
            if (found := _adapter(connection)) and type(found) is Adapter:
                return work(found._table())
            if found:
                return found.run(work)
    hint = (
        " For an async engine, pass its connect." if isinstance(opened, AbstractAsyncContextManager) else ""
    )
    raise TypeError(f"outbox must return {EXPECTED}, and not {type(opened).__name__}.{hint}")


def _adapter(connection: Any) -> Adapter | None:
    packages = _packages(connection)
    if "django" in packages and hasattr(connection, "on_commit"):
        from workly.sdk.functions.outbox.on_django import DjangoAdapter

        return DjangoAdapter(connection)
    if "sqlalchemy" in packages:
        from workly.sdk.functions.outbox.on_sqlalchemy import sqlalchemy_adapter

        if found := sqlalchemy_adapter(connection):
            return found
    commit = getattr(connection, "commit", None)
    if hasattr(connection, "cursor") and commit and not inspect.iscoroutinefunction(commit):
        return Adapter(connection)
    return None


def _packages(connection: Any) -> list[str]:
    return [kind.__module__.partition(".")[0] for kind in type(connection).__mro__]
