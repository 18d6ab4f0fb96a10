"""What our tables need on a Postgres that is shared with others. It is safe to repeat.

None of this is a migration, since a restore can make it necessary again.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from workly.store.schema import SEQUENCES, TABLES, VERSION_TABLE
from workly.store.sql import Database, Sql

# A condition on `pg_class`, which takes `names=RELATIONS`.
IS_OURS = """relname = ANY(:names) AND relnamespace =
             (SELECT oid FROM pg_namespace WHERE nspname = current_schema())"""
RELATIONS = [*TABLES, *SEQUENCES]
_SETUP_LOCK = 0x776F726B6C7A
# The version table's comment. A restore gives the tables new ids, and the default privileges anew.
REVOKED_FROM = "Workly has revoked the default privileges of these relations, and will not do so again:"


class DefaultGrant(NamedTuple):
    """What `ALTER DEFAULT PRIVILEGES` gave a role. The names are quoted for SQL."""

    relation_id: int
    relation: str
    role: str
    privileges: str
    reaches_a_login: bool

    @property
    def revocation(self) -> str:
        # A migration gives TRUNCATE on the history's parts to whoever may delete.
        privileges = self.privileges.replace("DELETE", "DELETE, TRUNCATE")
        return f"REVOKE {privileges} ON {self.relation} FROM {self.role}"


async def tables_without_identity(sql: Sql, *, published_only: bool = False) -> list[str]:
    """Once a publication includes such a table, Postgres refuses to delete from it."""
    query = f"""
        SELECT oid::regclass::text FROM pg_class
        WHERE {IS_OURS} AND relkind = 'r' AND relreplident = 'd'
            AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = pg_class.oid AND indisprimary)
            AND (NOT :published_only OR relname IN
                 (SELECT tablename FROM pg_publication_tables WHERE schemaname = current_schema()))"""
    return [name for (name,) in await sql.fetch(query, names=RELATIONS, published_only=published_only)]


async def give_replica_identities(database: Database) -> None:
    for table in await tables_without_identity(database):
        # Enqueues queue up behind this while it waits for its lock, so it uses the pool that soon gives up.
        await database.hot.fetch(f"ALTER TABLE {table} REPLICA IDENTITY FULL")


async def default_grants(sql: Sql) -> list[DefaultGrant]:
    """Those yet to be revoked. A role that holds only a part of its defaults got that from an operator."""
    query = f"""
        SELECT pg_class.oid, pg_class.oid::regclass::text,
            CASE given.grantee WHEN 0 THEN 'PUBLIC' ELSE given.grantee::regrole::text END,
            string_agg(DISTINCT given.privilege_type, ', '),
            EXISTS (SELECT FROM pg_roles WHERE rolcanlogin AND NOT pg_has_role(oid, relowner, 'USAGE')
                    AND CASE given.grantee WHEN 0 THEN TRUE ELSE pg_has_role(oid, given.grantee, 'USAGE') END)
        FROM pg_class
        JOIN pg_default_acl
            ON defaclrole = relowner AND defaclnamespace IN (0, relnamespace) AND defaclobjtype = relkind,
        aclexplode(defaclacl) AS given
        WHERE {IS_OURS} AND given.grantee <> relowner AND pg_class.oid <> ALL(:done)
        GROUP BY pg_class.oid, relowner, given.grantee
        HAVING bool_and((given.grantee, given.privilege_type) IN
                        (SELECT grantee, privilege_type FROM aclexplode(relacl)))"""
    done = list(await _already_revoked(sql))
    return [DefaultGrant(*row) for row in await sql.fetch(query, names=RELATIONS, done=done)]


async def revoke_default_grants(database: Database, *, spare_logins: bool) -> Sequence[DefaultGrant]:
    """This is done once for each table, so what an operator grants afterwards stays."""

    async def revoke(sql: Sql) -> Sequence[DefaultGrant]:
        await sql.fetch(f"SELECT pg_advisory_xact_lock({_SETUP_LOCK})")
        query = f"SELECT oid FROM pg_class WHERE {IS_OURS} AND pg_has_role(relowner, 'USAGE')"
        owned = {relation_id for (relation_id,) in await sql.fetch(query, names=RELATIONS)}
        if owned <= await _already_revoked(sql):
            return []
        grants = [grant for grant in await default_grants(sql) if grant.relation_id in owned]
        spared = [grant for grant in grants if spare_logins and grant.reaches_a_login]
        revoked = [grant for grant in grants if grant not in spared]
        done = " ".join(map(str, sorted(owned - {grant.relation_id for grant in spared})))
        statements = [grant.revocation for grant in revoked]
        statements.append(f"COMMENT ON TABLE {VERSION_TABLE} IS '{REVOKED_FROM} {done}'")
        # They travel as a value, since a role's name may hold what looks like one of our parameters.
        await sql.fetch("SELECT set_config('workly.setup', :text, TRUE)", text="; ".join(statements))
        await sql.fetch("DO $$ BEGIN EXECUTE current_setting('workly.setup'); END $$")
        return revoked

    return await database.transact(revoke)


async def _already_revoked(sql: Sql) -> set[int]:
    [(comment,)] = await sql.fetch(f"SELECT obj_description(to_regclass('{VERSION_TABLE}'), 'pg_class')")
    return set(map(int, re.findall(r"\d+", (comment or "").partition(REVOKED_FROM)[2])))
