"""Workspaces, more about API keys, and the audit log. All that exists is in the workspace `default`."""

import json
import re
import time

from alembic import op

from workly.store.migration_locks import lock_tables

revision = "0003"
down_revision = "0002"

TABLES = """
CREATE TABLE workspaces (
    id bigserial PRIMARY KEY,
    name text COLLATE "C" NOT NULL,
    record text NOT NULL,
    deleted_at bigint
);
CREATE UNIQUE INDEX workspaces_by_name ON workspaces (name) WHERE deleted_at IS NULL;
CREATE INDEX workspaces_deleted ON workspaces (deleted_at) WHERE deleted_at IS NOT NULL;

-- The one key that secrets are encrypted with, itself encrypted.
CREATE TABLE data_keys (id integer PRIMARY KEY, wrapped text NOT NULL);

CREATE TABLE audit_log (
    id text COLLATE "C" PRIMARY KEY,
    workspace_id bigint NOT NULL,
    written_at bigint NOT NULL,
    action text NOT NULL,
    subject text COLLATE "C" NOT NULL,
    key_id text COLLATE "C",
    key_name text NOT NULL,
    changes text
);
CREATE INDEX audit_by_workspace ON audit_log (workspace_id, id);
CREATE INDEX audit_by_subject ON audit_log (workspace_id, subject, id)
"""
IN_A_WORKSPACE = "queues", "task_groups", "alert_channels", "notices", "api_keys"
COLUMNS = """
ALTER TABLE queues ADD COLUMN workspace text;  -- A copy of its workspace's record.
ALTER TABLE queues ADD COLUMN paused_by text;
ALTER TABLE api_keys ADD COLUMN hint text;
ALTER TABLE api_keys ADD COLUMN last_used_at bigint;
CREATE INDEX queues_by_workspace ON queues (workspace_id, kind, name) WHERE deleted_at IS NULL;
CREATE INDEX groups_by_workspace ON task_groups (workspace_id, id);
CREATE UNIQUE INDEX groups_by_key ON task_groups (idempotency_key, workspace_id)
    WHERE idempotency_key IS NOT NULL
"""

# What is new gets the owner and the grants of the old, whoever migrates and whatever that role's default
# privileges are. The tables hold secrets, so a privilege on `queues` counts only with the same on `api_keys`.
COPY_GRANTS = """
DO $$
DECLARE
    old CONSTANT regclass := 'queues';
    tables CONSTANT regclass[] := ARRAY['workspaces', 'data_keys', 'audit_log'];
    made CONSTANT regclass[] := tables || 'workspaces_id_seq'::regclass;
    note CONSTANT text := obj_description('workly_version'::regclass, 'pg_class');
    command text;
BEGIN
    FOR command IN
        SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', oid::regclass, {grantee})
        FROM pg_class, aclexplode(relacl) WHERE oid = ANY(made) AND grantee <> relowner
    LOOP EXECUTE command; END LOOP;
    FOR command IN  -- A sequence follows its table.
        SELECT format('ALTER TABLE %s OWNER TO %s', unnest(tables), relowner::regrole) FROM pg_class
        WHERE oid = old AND pg_get_userbyid(relowner) <> current_user
    LOOP EXECUTE command; END LOOP;
    FOR command IN
        SELECT format('GRANT %s ON %s TO %s', privilege_type, array_to_string(tables, ', '), {grantee})
        FROM pg_class, aclexplode(relacl) WHERE oid = old AND grantee <> relowner
            AND has_table_privilege(grantee, 'api_keys', privilege_type)
        UNION ALL SELECT format('GRANT %s ON SEQUENCE workspaces_id_seq TO %s', privilege_type, {grantee})
        FROM pg_class, aclexplode(relacl) WHERE oid = 'queues_id_seq'::regclass AND grantee <> relowner
    LOOP EXECUTE command; END LOOP;
    -- `postgres_setup.py` lists there the tables whose grants are an operator's, and not to be revoked.
    IF old::oid::text = ANY(string_to_array(note, ' ')) THEN
        EXECUTE format(
            'COMMENT ON TABLE workly_version IS %L', note || ' ' || array_to_string(made::oid[], ' '));
    END IF;
END $$
""".format(grantee="CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END")


def upgrade() -> None:
    if _is_sqlite():
        _remake_groups_without_unique_key()
    else:
        lock_tables(op.get_bind(), IN_A_WORKSPACE)
        _run("ALTER TABLE task_groups DROP CONSTRAINT task_groups_idempotency_key_key")
    for table in IN_A_WORKSPACE:
        _run(f"ALTER TABLE {table} ADD COLUMN workspace_id bigint NOT NULL DEFAULT 0")
    _run(f"{TABLES}; {COLUMNS}")
    record = json.dumps({"id": 0, "name": "default", "created_at": round(time.time() * 1000)})
    op.get_bind().exec_driver_sql(f"INSERT INTO workspaces VALUES (0, 'default', '{record}', NULL)")
    if not _is_sqlite():
        op.get_bind().exec_driver_sql(COPY_GRANTS)


def _remake_groups_without_unique_key() -> None:
    """SQLite cannot drop a constraint."""
    query = "SELECT sql FROM sqlite_master WHERE name = 'task_groups'"
    definition = op.get_bind().exec_driver_sql(query).scalar_one()
    _run(f"""
        ALTER TABLE task_groups RENAME TO old_groups;
        {definition.replace(" UNIQUE", "")};
        INSERT INTO task_groups SELECT * FROM old_groups;
        DROP TABLE old_groups;
        CREATE INDEX groups_by_end ON task_groups (finished_at) WHERE finished_at IS NOT NULL""")


def _is_sqlite() -> bool:
    return bool(op.get_bind().dialect.name == "sqlite")


def _run(script: str) -> None:
    script = re.sub(r"--.*", "", script)
    if _is_sqlite():
        script = script.replace(' COLLATE "C"', "")
        script = script.replace("bigserial PRIMARY KEY", "integer PRIMARY KEY AUTOINCREMENT")
    for statement in script.split(";"):
        op.execute(statement)
