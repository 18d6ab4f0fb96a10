"""Asking Postgres whether it can do what the engine needs of it. Nothing is changed."""

import orjson

from workly.domain.findings import Finding, Verdict
from workly.store import format_1, postgres_setup
from workly.store.places import PART_NUMBERS, part
from workly.store.postgres import Postgres
from workly.store.postgres_setup import IS_OURS, RELATIONS
from workly.store.postgres_url import SETTING
from workly.store.schema import VERSION_TABLE
from workly.store.sql import Sql

_TRUNCATED = [*format_1.TABLES, *(table for number in PART_NUMBERS for table in part(number))]
_RISKY_WHEN_OFF = {
    "synchronous_commit": "a crash can lose tasks that were accepted",
    "autovacuum": "Workly's tables grow and slow down",
}
_INSTEAD_OF_OPTION = {
    "schema": "To choose a schema, write search_path. Tables that exist are not moved.",
    "channel_binding": "To be sure of the server, write sslmode=verify-full.",
    "ssl": "Write sslmode.",
    "connect_timeout": "Write a whole number of seconds.",
}


async def check_postgres(db: Postgres) -> list[Finding]:
    """All that a running server needs. A newer schema is no fault here: an upgrade may be under way."""
    return [*await check_server(db), *await check_tables(db)]


async def check_server(db: Postgres) -> list[Finding]:
    """What must hold before any table is made."""
    query = """
        SELECT json_object_agg(name, current_setting(name))::text,
            (SELECT version FROM pg_stat_ssl WHERE pid = pg_backend_pid()), current_schema()::text
        FROM unnest(:names::text[]) AS name"""
    names = ["server_version", "server_encoding", "transaction_read_only", *_RISKY_WHEN_OFF]
    [(as_json, tls_version, schema)] = await db.fetch(query, names=names)
    settings, connector = orjson.loads(as_json), db.connector
    where = f"Postgres at {connector.url.shown}"
    if connector.is_direct:
        pooler, tls = "none", tls_version or "off"
    else:
        pooler, tls = (
            "one is in use, so each statement takes a transaction",
            "as the pooler and sslmode agree",
        )
    return [
        Finding("Postgres version", Verdict.OK, settings["server_version"].split()[0]),
        _check_encoding(settings["server_encoding"], where),
        Finding("Postgres TLS", Verdict.OK, tls),
        Finding("Postgres pooler", Verdict.OK, pooler),
        _check_role(settings["transaction_read_only"] == "on", where),
        _check_search_path(schema, where, is_ignored=connector.ignores_search_path),
        *map(_warn_of_option, connector.url.ignored),
        *map(_warn_of_override, connector.url.overriding),
        *(
            Finding("Postgres settings", Verdict.WARNING, f"{where} has {name} off, so {risk}. Turn it on.")
            for name, risk in _RISKY_WHEN_OFF.items()
            if settings[name] == "off"
        ),
    ]


def _check_encoding(encoding: str, where: str) -> Finding:
    if encoding == "UTF8":
        return Finding("Postgres encoding", Verdict.OK, encoding)
    opening = f"The database on {where} has the encoding {encoding}"
    advice = "Use one made with CREATE DATABASE workly ENCODING 'UTF8' TEMPLATE template0."
    if encoding == "SQL_ASCII":  # It stores any bytes, and takes each for a character.
        return Finding("Postgres encoding", Verdict.WARNING, f"{opening}, which checks no text. {advice}")
    return Finding("Postgres encoding", Verdict.UNSAFE, f"{opening}, which cannot hold all text. {advice}")


def _check_role(is_read_only: bool, where: str) -> Finding:
    if not is_read_only:
        return Finding("Postgres role", Verdict.OK, "a primary that takes writes")
    advice = (
        f"{where} is read-only: a standby, or one with default_transaction_read_only on. Workly needs the "
        "primary. With several hosts, add target_session_attrs=read-write."
    )
    return Finding("Postgres role", Verdict.MAY_PASS, advice)


def _check_search_path(schema: str | None, where: str, *, is_ignored: bool) -> Finding:
    if schema is None:
        advice = f"{where} has no schema on search_path that this user may use. Create it, or GRANT USAGE."
        return Finding("Postgres search path", Verdict.FATAL, advice)
    if is_ignored:
        advice = f"{SETTING}: search_path is ignored, because Workly's tables are already in {schema}."
        return Finding("Postgres search path", Verdict.WARNING, advice)
    return Finding("Postgres search path", Verdict.OK, schema)


def _warn_of_option(name: str) -> Finding:
    advice = f"{SETTING}: the option {name!r} is ignored. {_INSTEAD_OF_OPTION.get(name, '')}"
    return Finding("Postgres URL", Verdict.WARNING, advice.strip())


def _warn_of_override(name: str) -> Finding:
    advice = (
        f"{SETTING}: the option {name!r} overrides that part of the URL. Keep only the one that you mean."
    )
    return Finding("Postgres URL", Verdict.WARNING, advice)


async def check_may_migrate(sql: Sql) -> Finding:
    query = """SELECT has_schema_privilege(current_schema(), 'CREATE'),
                   quote_ident(current_schema()), quote_ident(current_user)"""
    [(may_create, schema, user)] = await sql.fetch(query)
    if may_create:
        return Finding("Postgres permissions", Verdict.OK, f"{user} may make the tables")
    advice = f"Workly cannot make its tables: permission denied. GRANT CREATE ON SCHEMA {schema} TO {user}"
    return Finding("Postgres permissions", Verdict.FATAL, advice)


async def obstacle_to_upgrade(sql: Sql) -> Finding | None:
    """Asked first, because a migration that must fail would hold up the running servers until it did."""
    query = f"""SELECT relowner::regrole::text, quote_ident(current_user) FROM pg_class
                WHERE {IS_OURS} AND NOT pg_has_role(relowner, 'USAGE')"""
    if not_owned := await sql.fetch(query, names=RELATIONS):
        owner, user = not_owned[0]
        advice = (
            f"The schema is out of date, and {user} does not own the tables. Run `workly migrate` as {owner}."
        )
        return Finding("Schema", Verdict.FATAL, advice)
    may_create = await check_may_migrate(sql)
    return may_create if may_create.is_failure else None


async def check_tables(sql: Sql) -> list[Finding]:
    permissions = await check_permissions(sql)
    if not permissions.is_failure:
        permissions = await _warn_without_truncate(sql) or permissions
    return [permissions, await _check_publications(sql), await _check_other_roles(sql)]


async def check_permissions(sql: Sql) -> Finding:
    query = f"""
        SELECT oid::regclass::text, quote_ident(current_user),
            CASE WHEN relkind = 'S' THEN
                CASE WHEN NOT has_sequence_privilege(oid, 'USAGE, UPDATE') THEN 'USAGE' END
            ELSE (SELECT string_agg(need, ', ') FROM unnest('{{SELECT,INSERT,UPDATE,DELETE}}'::text[]) AS need
                  WHERE NOT has_table_privilege(pg_class.oid, need)
                      AND (need = 'SELECT' OR relname <> '{VERSION_TABLE}'))
            END,
            row_security_active(oid) AND NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = pg_class.oid)
        FROM pg_class WHERE {IS_OURS} ORDER BY relname"""
    rows = await sql.fetch(query, names=RELATIONS)
    by_lack: dict[str, list[str]] = {}
    for name, user, lacking, is_hidden in rows:
        if is_hidden:
            advice = (
                f"Row-level security hides every row of {name} from {user}. "
                f"ALTER TABLE {name} DISABLE ROW LEVEL SECURITY"
            )
            return Finding("Postgres permissions", Verdict.FATAL, advice)
        if lacking:
            by_lack.setdefault(lacking, []).append(name)
    if not by_lack:
        return Finding("Postgres permissions", Verdict.OK, "reading and writing every table")
    grants = "; ".join(f"GRANT {lack} ON {', '.join(names)} TO {user}" for lack, names in by_lack.items())
    return Finding("Postgres permissions", Verdict.FATAL, f"Workly's user lacks permissions. {grants}")


async def _warn_without_truncate(sql: Sql) -> Finding | None:
    query = f"""
        SELECT string_agg(oid::regclass::text, ', ' ORDER BY relname), quote_ident(current_user)
        FROM pg_class WHERE {IS_OURS} AND NOT has_table_privilege(oid, 'TRUNCATE')"""
    [(tables, user)] = await sql.fetch(query, names=_TRUNCATED)
    if not tables:
        return None
    advice = (
        "Workly's user may not truncate the history, so old tasks are deleted row by row, which costs more "
        f"and gives no disk back. GRANT TRUNCATE ON {tables} TO {user}"
    )
    return Finding("Postgres permissions", Verdict.WARNING, advice)


async def _check_publications(sql: Sql) -> Finding:
    if tables := await postgres_setup.tables_without_identity(sql, published_only=True):
        advice = (
            f"A publication keeps Workly from deleting from {', '.join(tables)}, which will grow for ever. "
            "Run `workly migrate` as the tables' owner."
        )
        return Finding("Postgres publications", Verdict.WARNING, advice)
    return Finding("Postgres publications", Verdict.OK, "none keeps Workly from deleting")


async def _check_other_roles(sql: Sql) -> Finding:
    if roles := sorted({grant.role for grant in await postgres_setup.default_grants(sql)}):
        advice = (
            f"Default privileges open Workly's tables to {', '.join(roles)}. Unless that is meant, revoke "
            "them, or start one server as the tables' owner with WORKLY_AUTO_MIGRATE on."
        )
        return Finding("Postgres grants", Verdict.WARNING, advice)
    query = f"""SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
                FROM pg_class, aclexplode(relacl) WHERE {IS_OURS} AND grantee <> relowner ORDER BY 1"""
    others = ", ".join(role for (role,) in await sql.fetch(query, names=RELATIONS))
    return Finding("Postgres grants", Verdict.OK, f"to {others}" if others else "none beside the owner's")


async def read_clock(sql: Sql) -> float:
    """In Unix seconds."""
    [(seconds,)] = await sql.fetch("SELECT extract(epoch FROM clock_timestamp())::float8")
    return float(seconds)
