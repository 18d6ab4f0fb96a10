"""What is done once, before any process serves, so that a bad start fails with one clear line."""

import contextlib
import logging
from collections.abc import Iterable, Iterator

import asyncpg

from workly.broker.checks import check_redis
from workly.broker.connection import redis_address
from workly.domain.errors import StartupError, Unavailable
from workly.domain.findings import Finding, Verdict
from workly.engine.runtime.link import BrokerLinks
from workly.server.settings import Settings
from workly.store import installation, postgres_checks, postgres_setup, schema
from workly.store.connection import describe
from workly.store.postgres import Postgres
from workly.store.sql import Database
from workly.vault.vault import CannotDecrypt, Vault

log = logging.getLogger(__name__)

OUT_OF_DATE = "The database's schema is out of date, and WORKLY_AUTO_MIGRATE is off: run `workly migrate`."
_DATABASE_ERRORS = (Unavailable, OSError, asyncpg.PostgresError)


@contextlib.contextmanager
def explaining_database_errors(settings: Settings) -> Iterator[None]:
    try:
        yield
    except _DATABASE_ERRORS as error:
        raise StartupError(
            f"Cannot use the database at {describe(settings.database_url)}: {_cause_of(error)}"
        ) from None


def _cause_of(error: Exception) -> str:
    return (str(error.__cause__ or "") or str(error)).partition("\n")[0]


class Preflight:
    """Each step raises StartupError for what can never work, and notes what the operator should hear."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.warnings: list[str] = []

    async def prepare_database(self, db: Database) -> str:
        """Return the installation's id."""
        with explaining_database_errors(self._settings):
            await self._check_server(db)
            if self._settings.auto_migrate and await self._migrate(db, is_server=True):
                log.info("database migrated", extra={"version": schema.VERSIONS[-1]})
            await self._check_tables(db)
            if not await schema.is_current(db):
                raise StartupError(OUT_OF_DATE)
            await self._open_vault(db)
            if db.is_private:
                await installation.release_locks(db, None)
            return (await installation.read(db)).id

    async def migrate_by_command(self, db: Database) -> bool:
        """Return whether there was a migration to run."""
        with explaining_database_errors(self._settings):
            await self._check_server(db)
            has_migrated = await self._migrate(db, is_server=False)
            await self._check_tables(db)
            return has_migrated

    async def check_redis(self, links: BrokerLinks) -> None:
        """A Redis that is down may come back, so that is no reason not to start. One set up wrong is."""
        if self._settings.redis_url:
            address = redis_address(self._settings.redis_url)
            self._judge(await check_redis(links.client, links.installation, address))

    async def _open_vault(self, db: Database) -> None:
        try:
            await Vault(db, self._settings.key_wrapper()).open()
        except CannotDecrypt as error:
            raise StartupError(str(error)) from None

    async def _check_server(self, db: Database) -> None:
        if isinstance(db, Postgres):
            self._judge(await postgres_checks.check_server(db))

    async def _check_tables(self, db: Database) -> None:
        if isinstance(db, Postgres):
            self._judge(await postgres_checks.check_tables(db))

    async def _migrate(self, db: Database, *, is_server: bool) -> bool:
        if not isinstance(db, Postgres):
            return await schema.migrate(db)
        is_new = schema.VERSION_TABLE not in await db.table_names()
        if is_new:
            self._judge([await postgres_checks.check_may_migrate(db)])
        else:
            self._judge([await postgres_checks.check_permissions(db)])
            if not await schema.is_current(db) and (found := await postgres_checks.obstacle_to_upgrade(db)):
                raise StartupError(found.text)
        has_migrated = await schema.migrate(db)
        # If these fail, as on a standby or for a user who is not the owner, the checks say what is left.
        with contextlib.suppress(*_DATABASE_ERRORS):
            # Where the owner only migrates, the servers may be logging in by these very privileges.
            revoked = await postgres_setup.revoke_default_grants(db, spare_logins=not (is_server or is_new))
            if roles := ", ".join(sorted({grant.role for grant in revoked})):
                self.warnings.append(
                    f"Revoked what default privileges gave {roles} on Workly's tables, which hold payloads "
                    "and keys. GRANT a role what it needs, and that will stay."
                )
        with contextlib.suppress(*_DATABASE_ERRORS):
            await postgres_setup.give_replica_identities(db)
        return has_migrated

    def _judge(self, findings: Iterable[Finding]) -> None:
        """What may pass is left to `StoreWatch`, which reports it for as long as it lasts."""
        for finding in findings:
            if finding.stops_the_start:
                raise StartupError(finding.text)
            if finding.verdict is Verdict.WARNING:
                self.warnings.append(finding.text)
