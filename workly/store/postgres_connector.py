"""Opening connections that behave alike, whatever the database's defaults, and behind any pooler."""

import math
import time
from typing import Any

import asyncpg

from workly.domain.errors import Refused
from workly.store.postgres_url import PostgresUrl
from workly.store.schema import VERSION_TABLE

Connection = Any  # asyncpg's class is generic only in its stubs.

OLDEST_VERSION = 12
# Our statements rely on these stock values, which a database or a role can be given others for.
STOCK_SETTINGS = {
    "default_transaction_isolation": "'read committed'",
    "standard_conforming_strings": "on",
    "array_nulls": "on",
}
# With the stock method, compressing a large payload costs as much as all else that is done with it.
_HAS_LZ4 = "SELECT 'lz4' = ANY(enumvals) FROM pg_settings WHERE name = 'default_toast_compression'"
# A hosted Postgres fails over by moving its name. Only a new connection finds out where that leads now.
_KEEP_READ_ONLY_SECONDS = 1


class Connector:
    """The pools of a process share one. Its attributes are known once it has connected."""

    def __init__(self, url: PostgresUrl) -> None:
        self.url = url
        self.is_direct: bool | None = None
        # A pooler refuses or drops the URL's settings, so there each transaction runs these statements.
        self.set_url_settings: list[str] = []
        self.ignores_search_path = False
        self.optional_settings: dict[str, str] = {}  # Those that this server has.
        self._read_only_at = -math.inf

    async def connect(self, *, plan_seconds: float = 0) -> Connection:
        """A direct connection keeps its prepared statements for `plan_seconds`. A pooled one keeps none."""
        if self.is_direct is None:
            await self._explore()
        if self.is_direct and plan_seconds:
            # By default asyncpg keeps none of over 15 KB, and those are the dearest to plan.
            connection = await self.url.connect(
                max_cached_statement_lifetime=plan_seconds, max_cacheable_statement_size=0
            )
        else:
            connection = await self.url.connect(with_settings=bool(self.is_direct), statement_cache_size=0)
        try:
            if await self._ask(connection, "SHOW transaction_read_only") == "on":
                self.note_read_only()
        except BaseException:
            connection.terminate()
            raise
        return connection

    def note_read_only(self) -> None:
        self._read_only_at = time.monotonic()

    def should_replace(self, opened_at: float) -> bool:
        """Whether a connection from that time may lead to a server that is not the primary."""
        return opened_at <= self._read_only_at and time.monotonic() - opened_at > _KEEP_READ_ONLY_SECONDS

    async def _explore(self) -> None:
        are_settings_refused = False
        try:
            probe = await self.url.connect(statement_cache_size=0)
        except asyncpg.PostgresError as error:
            if "unsupported startup parameter" not in str(error):
                raise
            are_settings_refused = True
            probe = await self.url.connect(with_settings=False, statement_cache_size=0)
        try:
            if (version := probe.get_server_version().major) < OLDEST_VERSION:
                raise Refused(f"Postgres {version} is too old: Workly needs {OLDEST_VERSION} or newer.")
            # A pooler makes up the process id that it announces.
            is_direct = probe.get_server_pid() == await self._ask(probe, "SELECT pg_backend_pid()")
            if not is_direct:
                settings = dict(self.url.settings)
                if "search_path" in settings and not are_settings_refused:
                    self.ignores_search_path = await self._would_hide_tables(probe, settings["search_path"])
                if self.ignores_search_path:
                    del settings["search_path"]
                self.set_url_settings = [_set_local(name, text) for name, text in settings.items()]
            if await self._ask(probe, _HAS_LZ4):
                self.optional_settings = {"default_toast_compression": "lz4"}
            self.is_direct = is_direct
        finally:
            probe.terminate()

    async def _would_hide_tables(self, probe: Connection, search_path: str) -> bool:
        """An earlier release let the pooler drop the search path, and so made its tables outside it."""
        has_tables = f"SELECT to_regclass('{VERSION_TABLE}') IS NOT NULL"
        async with probe.transaction():
            without_it = await probe.fetchval(has_tables)
            await probe.execute(_set_local("search_path", search_path))
            return bool(without_it and not await probe.fetchval(has_tables))

    async def _ask(self, connection: Connection, query: str) -> Any:
        if self.is_direct:
            return await connection.fetchval(query)
        # Outside a transaction, a pooler may prepare a statement on one connection and run it on another.
        async with connection.transaction():
            return await connection.fetchval(query)


def _set_local(name: str, text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace("'", "''")
    return f"SELECT set_config('{name}', E'{escaped}', TRUE)"
