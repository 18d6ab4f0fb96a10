"""`workly doctor`: the checks of a start, and a few measurements, with nothing started or changed."""

import contextlib
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from functools import partial
from typing import Any

import uvloop

from workly.broker import connection
from workly.broker.checks import check_redis, one_broker_for_each_node, read_clock
from workly.domain.errors import StartupError, Unavailable
from workly.domain.findings import Finding, Verdict
from workly.server import preflight
from workly.server.process import check_senders
from workly.server.settings import Settings, load
from workly.store import data_keys, installation, postgres_checks, schema, sqlite_checks
from workly.store.connection import is_sqlite, open_postgres, sqlite_path
from workly.vault.vault import CANNOT_OPEN

_SAMPLES = 5
_FAR_MS, _SKEWED_MS = 10, 1000


def doctor(flags: Mapping[str, Any], show: Callable[[Finding], None]) -> None:
    async def run() -> None:
        async for finding in _Doctor().examine(flags):
            show(finding)

    uvloop.run(run())


class _Doctor:
    def __init__(self) -> None:
        self._installation_id = "new"  # It names the keys in Redis, once the database has one.

    async def examine(self, flags: Mapping[str, Any]) -> AsyncIterator[Finding]:
        try:
            settings = load("serve", flags)
            check_senders(settings)
            yield Finding("Settings", Verdict.OK, "all are valid")
        except StartupError as error:
            yield Finding("Settings", Verdict.FATAL, str(error))
            try:  # A secret that is missing need not keep us from the stores.
                settings = load("migrate", flags)
            except StartupError:
                return
        for warning in settings.warnings():
            yield Finding("Settings", Verdict.WARNING, warning)
        database = self._sqlite if is_sqlite(settings.database_url) else self._postgres
        for subject, examine in ("Database", database), ("Redis", self._redis):
            try:
                async for finding in examine(settings):
                    yield finding
            except (StartupError, Unavailable) as error:
                yield Finding(subject, Verdict.FATAL, str(error))

    async def _sqlite(self, settings: Settings) -> AsyncIterator[Finding]:
        yield Finding("SQLite version", Verdict.OK, sqlite_checks.require_version())
        path = sqlite_path(settings.database_url)
        is_current = sqlite_checks.inspect(path)
        yield Finding("SQLite file", Verdict.OK, f"{path} can be written")
        yield _check_schema(settings, is_current)
        if is_current:
            yield _check_data_key(settings, sqlite_checks.read_data_key(path))

    async def _postgres(self, settings: Settings) -> AsyncIterator[Finding]:
        async with contextlib.aclosing(open_postgres(settings.database_url)) as db:
            with preflight.explaining_database_errors(settings):
                for finding in await postgres_checks.check_server(db):
                    yield finding
                    if finding.verdict is Verdict.FATAL:
                        return
                for finding in await _measure("Postgres", lambda: postgres_checks.read_clock(db)):
                    yield finding
                has_tables = schema.VERSION_TABLE in await db.table_names()
                if has_tables:
                    findings = await postgres_checks.check_tables(db)
                else:
                    findings = [await postgres_checks.check_may_migrate(db)] if settings.auto_migrate else []
                for finding in findings:
                    yield finding
                if not any(finding.is_failure for finding in findings):
                    is_current = await schema.is_current(db)
                    will_upgrade = has_tables and settings.auto_migrate and not is_current
                    obstacle = await postgres_checks.obstacle_to_upgrade(db) if will_upgrade else None
                    yield obstacle or _check_schema(settings, is_current)
                    if is_current:
                        self._installation_id = (await installation.read(db)).id
                        yield _check_data_key(settings, await data_keys.read(db))

    async def _redis(self, settings: Settings) -> AsyncIterator[Finding]:
        if not settings.redis_url:
            return
        address = connection.redis_address(settings.redis_url)
        async with contextlib.aclosing(connection.connect(address)) as client:
            findings = await check_redis(client, self._installation_id, address)
            if not any(finding.verdict in (Verdict.FATAL, Verdict.MAY_PASS) for finding in findings):
                brokers = await one_broker_for_each_node(client, self._installation_id, address)
                for where, broker in brokers.items():
                    node = f" ({where})" if len(brokers) > 1 else ""
                    measured = await _measure("Redis", partial(read_clock, broker))
                    findings += [finding._replace(text=finding.text + node) for finding in measured]
        for finding in findings:
            yield finding


def _check_schema(settings: Settings, is_current: bool) -> Finding:
    if is_current:
        return Finding("Schema", Verdict.OK, f"at version {schema.VERSIONS[-1]}")
    if settings.auto_migrate:
        return Finding("Schema", Verdict.OK, f"the start will migrate it to version {schema.VERSIONS[-1]}")
    return Finding("Schema", Verdict.FATAL, preflight.OUT_OF_DATE)


def _check_data_key(settings: Settings, stored: str | None) -> Finding:
    wrapper = settings.key_wrapper()
    if stored is None:
        return Finding("Encryption", Verdict.OK, "no secret is stored yet")
    if wrapper.unwrap(stored) is None:
        return Finding("Encryption", Verdict.FATAL, CANNOT_OPEN)
    if wrapper.wraps_with and wrapper.should_rewrap(stored):
        return Finding("Encryption", Verdict.OK, "the data key opens, and the start will wrap it again")
    return Finding("Encryption", Verdict.OK, "the data key opens")


async def _measure(store: str, read_seconds: Callable[[], Awaitable[float]]) -> list[Finding]:
    """The quickest of a few readings says the most about both the distance and the clock."""
    trip_ms, skew_ms = math.inf, 0.0
    for _ in range(_SAMPLES):
        asked_at = time.time()
        theirs = await read_seconds()
        answered_at = time.time()
        if (took_ms := (answered_at - asked_at) * 1000) < trip_ms:
            trip_ms, skew_ms = took_ms, (theirs - (asked_at + answered_at) / 2) * 1000
    trip = Finding(f"{store} round trip", Verdict.OK, f"{trip_ms:.1f} ms")
    if trip_ms > _FAR_MS:
        advice = f"{trip.text}, which slows enqueues and ordered lanes. Run Workly nearer to it."
        trip = Finding(trip.subject, Verdict.WARNING, advice)
    side = "ahead of" if skew_ms > 0 else "behind"
    skew = Finding(f"{store} clock", Verdict.OK, f"{abs(skew_ms):,.0f} ms {side} this machine's")
    if abs(skew_ms) > _SKEWED_MS:
        skew = Finding(skew.subject, Verdict.WARNING, f"{skew.text}. Keep both set by NTP.")
    return [trip, skew]
