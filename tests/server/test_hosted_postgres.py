"""Postgres as hosts and administrators set it up: with standbys, poolers and defaults of their own."""

import asyncio
import contextlib
import subprocess
import uuid
from urllib.parse import urlsplit

import pytest

from tests.faults.relay import Relay
from tests.harness import Postgres, eventually
from tests.harness.pgbouncer import PgBouncer
from tests.harness.postgres import UNPRIVILEGED
from workly.domain.errors import Refused, StartupError
from workly.server.preflight import Preflight
from workly.store import installation, schema, shrinking
from workly.store.connection import open_database


@pytest.fixture
async def opened():
    async with contextlib.AsyncExitStack() as stack:

        def open_(url):
            database = open_database(url)
            stack.push_async_callback(database.aclose)
            return database

        yield open_


@pytest.fixture(scope="module")
def pooler(postgres):
    with PgBouncer(postgres) as running:
        yield running


@pytest.fixture(scope="module")
def forgetful_pooler(postgres):
    with PgBouncer(postgres, "ignore_startup_parameters = options, search_path") as running:
        yield running


@pytest.fixture
def preflight(settings_of):
    return lambda **variables: Preflight(settings_of(**variables))


@pytest.fixture
def start(preflight):
    """Do to a database what a server does as it starts, and return the warnings."""

    async def prepare(db, **variables):
        steps = preflight(**variables)
        await steps.prepare_database(db)
        return steps.warnings

    return prepare


def name_of(url):
    return urlsplit(url).path[1:]


async def one(sql, query):
    return (await sql.fetch(query))[0][0]


@pytest.mark.parametrize("is_pooled", [False, True])
async def test_the_database_s_own_defaults_change_nothing(postgres, database_url, pooler, opened, is_pooled):
    for default in "default_transaction_isolation = serializable", "array_nulls = off":
        postgres.sql(f"ALTER DATABASE {name_of(database_url)} SET {default}")
    db = opened(pooler.url_for(database_url) if is_pooled else database_url)
    await asyncio.gather(schema.migrate(db), schema.migrate(db))
    bump = "UPDATE installation SET broker_beat = broker_beat + 1"

    await asyncio.gather(*(db.hot.fetch(bump) for _ in range(20)))
    await asyncio.gather(*(db.transact(lambda sql: sql.fetch(bump)) for _ in range(20)))

    assert (await installation.read(db)).broker_beat == 40
    assert await one(db, "SELECT '{null}'::text::bigint[]") == [None]


@pytest.mark.parametrize("option", ["search_path=jobs", "options=-c%20search_path%3Djobs"])
@pytest.mark.parametrize("which", ["pooler", "forgetful_pooler"])
async def test_a_search_path_passes_a_pooler(postgres, database_url, request, opened, which, option):
    postgres.sql("CREATE SCHEMA jobs", database_url)
    url = request.getfixturevalue(which).url_for(database_url)
    db = opened(f"{url}&{option}")

    await schema.migrate(db)

    assert await installation.read(db)
    assert postgres.sql("SELECT schemaname FROM pg_tables WHERE tablename = 'queues'", database_url) == "jobs"
    assert postgres.sql("SELECT current_schema()", url) == "public", "the pooler's other clients got it"
    await shrinking.free_pages(db)
    vacuums = "SELECT pg_stat_get_vacuum_count('jobs.live_tasks'::regclass)"
    eventually(lambda: postgres.sql(vacuums, database_url) == "1")


async def test_tables_made_while_a_pooler_dropped_the_search_path_are_kept(
    postgres, postgres_template, forgetful_pooler, opened
):
    url = postgres.create_database(postgres_template)
    postgres.sql("CREATE SCHEMA jobs", url)
    db = opened(f"{forgetful_pooler.url_for(url)}&search_path=jobs")

    assert await schema.is_current(db)
    assert db.connector.ignores_search_path


class Standby(Postgres):
    def __init__(self, primary):
        super().__init__(fsync="off")
        self.folder.chmod(0o777)
        copy = [self.programs / "pg_basebackup", "-NRc", "fast", "-d", primary.url, "-D", self.data]
        subprocess.run(copy, check=True, cwd=self.folder, **UNPRIVILEGED)


async def test_a_name_that_leads_to_a_standby_for_a_while(run, opened, start):
    primary = run(Postgres(fsync="off"))
    await schema.migrate(opened(primary.url))
    name = run(Relay(run(Standby(primary)).port))
    db = opened(primary.url.replace(str(primary.port), str(name.port)))
    in_recovery = "SELECT pg_is_in_recovery()"
    assert await one(db.slow, in_recovery)
    await start(db)
    with pytest.raises(Refused, match="read-only"):
        await installation.require_writable(db)
    with pytest.raises(Refused, match="read-only"):
        await installation.beat(db.hot, "", 0)

    name.move_to(primary.port)

    async with asyncio.timeout(5):
        while await one(db.slow, in_recovery) or await one(db.hot, in_recovery):
            await asyncio.sleep(0.05)
    await installation.beat(db.hot, "", 0)


async def test_an_encoding_that_cannot_hold_all_text_stops_the_start(postgres, opened, start):
    name = f"latin_{uuid.uuid4().hex}"
    postgres.sql(f"CREATE DATABASE {name} ENCODING 'LATIN1' LC_COLLATE 'C' LC_CTYPE 'C' TEMPLATE template0")
    db = opened(postgres.url.replace("/postgres?", f"/{name}?"))

    with pytest.raises(StartupError, match=r"encoding LATIN1.*UTF8"):
        await start(db)

    assert not await db.table_names()


async def test_what_is_ignored_or_risky_gets_a_warning(postgres, postgres_template, opened, start):
    url = f"{postgres.create_database(postgres_template)}&connect_timeout=3"
    assert await start(opened(url)) == []

    option, setting = await start(opened(f"{url}&schema=jobs&options=-c%20synchronous_commit%3Doff"))

    assert "'schema' is ignored" in option
    assert "synchronous_commit off" in setting
    with pytest.raises(StartupError, match="no schema on search_path"):
        await start(opened(f"{url}&search_path=absent"))


async def test_every_table_can_be_deleted_from_under_a_publication(
    postgres, postgres_template, opened, start
):
    url = postgres.create_database(postgres_template)
    postgres.sql("CREATE PUBLICATION everything FOR ALL TABLES", url)
    db = opened(url)
    [warning] = await start(db, WORKLY_AUTO_MIGRATE="false")
    assert "deleting from transitions" in warning

    assert await start(db) == []

    relations = "SELECT relname::text FROM pg_class WHERE relnamespace = 'public'::regnamespace"
    found = {name for (name,) in await db.fetch(f"{relations} AND relkind IN ('r', 'S')")}
    assert found == {*schema.TABLES, *schema.SEQUENCES}
    assert await schema.is_current(db)
    for table in schema.TABLES:
        await db.fetch(f"DELETE FROM {table}")


class TestDefaultPrivileges:
    @pytest.fixture
    def give_defaults(self, postgres, database_url):
        def give(role):
            for kind in "TABLES", "SEQUENCES":
                grant = f"ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON {kind} TO {role}"
                postgres.sql(grant, database_url)
            return role

        return give

    @pytest.fixture
    def open_to(self, postgres, database_url):
        def relations(role):
            query = f"""SELECT DISTINCT relname FROM pg_class, aclexplode(relacl)
                        WHERE grantee = '{role}'::regrole"""
            return set(postgres.sql(query, database_url).split())

        return relations

    async def test_a_role_gets_nothing_but_what_an_operator_grants(
        self, postgres, database_url, opened, start, give_defaults, open_to
    ):
        role = f'"an :odd; name {uuid.uuid4().hex}"'
        postgres.sql(f"CREATE ROLE {role} LOGIN")
        give_defaults(role)
        postgres.sql("CREATE TABLE not_ours ()", database_url)
        db = opened(database_url)

        [warning] = await start(db)

        assert f"gave {role}" in warning
        assert open_to(role) == {"not_ours"}
        postgres.sql(f"GRANT ALL ON history TO {role}", database_url)
        assert await start(db) == []
        assert open_to(role) == {"not_ours", "history"}

    async def test_a_restore_brings_them_back_and_they_go_again(
        self,
        postgres,
        postgres_template,
        database_url,
        pooler,
        opened,
        start,
        new_role,
        give_defaults,
        open_to,
    ):
        original = postgres.create_database(postgres_template)
        await start(opened(original))
        role = give_defaults(new_role("NOLOGIN"))
        dump = subprocess.check_output([postgres.programs / "pg_dump", "-Fc", original])
        subprocess.run([postgres.programs / "pg_restore", "-d", database_url], input=dump, check=True)
        assert "api_keys" in open_to(role)

        await start(opened(pooler.url_for(database_url)))

        assert not open_to(role)

    async def test_an_upgrade_keeps_earlier_grants_and_a_role_that_servers_may_log_in_as(
        self, postgres, database_url, opened, start, preflight, new_role, give_defaults, open_to
    ):
        anonymous, login, analyst = (
            give_defaults(new_role("NOLOGIN")),
            give_defaults(new_role()),
            new_role("NOLOGIN"),
        )
        db = opened(database_url)
        await schema.migrate(db)  # All that the earlier release did.
        by_hand = f"REVOKE ALL ON queues FROM {anonymous}; GRANT SELECT ON queues TO {anonymous}, {analyst}"
        postgres.sql(by_hand, database_url)

        await preflight().migrate_by_command(db)

        assert open_to(anonymous) == open_to(analyst) == {"queues"}
        [warning] = await start(opened(database_url.replace("postgres@", f"{login}@")))
        assert f"open Workly's tables to {login}" in warning
        await start(db)
        assert not open_to(login)


async def test_a_missing_permission_stops_the_start_with_the_statement_that_mends_it(
    postgres, database_url, opened, start, new_role
):
    role = new_role()
    postgres.sql("REVOKE CREATE ON SCHEMA public FROM PUBLIC", database_url)  # As from Postgres 15 on.
    db = opened(database_url.replace("postgres@", f"{role}@"))

    async def mend(beginning):
        with pytest.raises(StartupError, match=beginning) as refusal:
            await start(db)
        postgres.sql(beginning + str(refusal.value).partition(beginning)[2], database_url)

    with pytest.raises(StartupError, match=f"GRANT CREATE ON SCHEMA public TO {role}"):
        await start(db)
    await start(opened(database_url))
    await mend("GRANT")
    postgres.sql(f"REVOKE DELETE ON outbox FROM {role}", database_url)
    await mend("GRANT DELETE ON outbox")
    postgres.sql("ALTER TABLE live_tasks ENABLE ROW LEVEL SECURITY", database_url)
    await mend("ALTER TABLE live_tasks")

    [warning] = await start(db)
    postgres.sql("GRANT TRUNCATE" + warning.partition("GRANT TRUNCATE")[2], database_url)
    assert await start(db) == []
