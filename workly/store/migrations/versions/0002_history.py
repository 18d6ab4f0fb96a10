"""Live tasks apart from the history, with labels. docs/architecture.md explains the tables.

This copies only the unfinished tasks, so its time does not depend on how much is remembered. The tables of
format 1 become a part of the history, and `engine/maintenance/format_1.py` empties them later. They lose
their names, so a server of the first release can neither accept a task nor start one.
"""

import re

from alembic import op

from workly.store.migration_locks import lock_tables

revision = "0002"
down_revision = "0001"

PARTS = range(1, 11)

# The widest columns come first, so that rows need no padding.
TASK = """
    queue_id bigint NOT NULL,
    created_at bigint NOT NULL,
    run_at bigint NOT NULL,
    revision bigint NOT NULL DEFAULT 0,
    updated_at bigint,
    started_at bigint,
    attempt_started_at bigint,
    finished_at bigint,
    last_attempt_at bigint,
    last_duration_ms bigint,
    retried_at bigint,
    expires_at bigint,
    position bigint,
    scheduled_for bigint,
    attempt_count integer NOT NULL DEFAULT 0,
    spent integer NOT NULL DEFAULT 0,
    lost_streak integer NOT NULL DEFAULT 0,
    size integer NOT NULL,
    max_attempts integer,
    timeout_ms integer,
    last_status integer,
    retried_after integer,
    priority smallint NOT NULL,
    has_callback boolean NOT NULL,
    behind boolean NOT NULL,
    replayed boolean NOT NULL DEFAULT FALSE,
    id text COLLATE "C" NOT NULL,
    state text COLLATE "C" NOT NULL,
    lane text COLLATE "C" NOT NULL,
    idempotency_key text COLLATE "C",
    group_id text COLLATE "C",
    debounce_key text COLLATE "C",
    run_trigger text,
    skip_reason text,
    token text,
    last_outcome text,
    last_error text,
    callback_task_id text"""
REQUEST = """
    method text,
    url text,
    headers text,
    body_kind text,
    traceparent text,
    on_complete text,
    body bytea"""
NEW_IN_TASK = """
    labels text,
    earlier_callback_ids text"""
LAST_ATTEMPT = """
    attempt_id text COLLATE "C",
    response_body text,
    response_headers text,
    response_digest bigint"""
ATTEMPT = """
    queue_id bigint NOT NULL,
    started_at bigint NOT NULL,
    finished_at bigint NOT NULL,
    retried_at bigint,
    number integer NOT NULL,
    status integer,
    task_id text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    outcome text NOT NULL,
    error text,
    response_body text,
    response_headers text"""
UNPLANNED = """updated_at started_at last_duration_ms scheduled_for spent lost_streak max_attempts timeout_ms
    retried_after priority has_callback run_trigger skip_reason last_outcome callback_task_id"""
LABEL = 'entry text COLLATE "C" NOT NULL, queue_id bigint NOT NULL'

LIVE = f"""
-- Over half of each page is left free, so that Start changes a row in place and touches no index.
-- The revision is in the key, so that the newest version of a debounced task is found first.
CREATE TABLE live_tasks ({TASK}, {NEW_IN_TASK}, {REQUEST}, PRIMARY KEY (id, revision))
    WITH (fillfactor = 45, autovacuum_vacuum_scale_factor = 0.05, vacuum_truncate = off);
CREATE TABLE live_attempts ({ATTEMPT}, response_digest bigint, PRIMARY KEY (task_id, number))
    WITH (autovacuum_vacuum_scale_factor = 0.05);
CREATE TABLE live_labels ({LABEL}, PRIMARY KEY (entry)) WITH (autovacuum_vacuum_scale_factor = 0.05);

CREATE TABLE idempotency_keys (
    queue_id bigint NOT NULL,
    idempotency_key text COLLATE "C" NOT NULL,
    task_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (idempotency_key, queue_id)
) WITH (autovacuum_vacuum_scale_factor = 0.05);

-- The tasks of each Start. An index on the token would make Start rewrite every index.
CREATE TABLE starts (
    started_at bigint NOT NULL,
    id text COLLATE "C" NOT NULL,
    token text NOT NULL,
    task_ids text[] NOT NULL,
    PRIMARY KEY (started_at, id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, vacuum_truncate = off);

-- No task of the ordered lane has a lower position.
CREATE TABLE lane_floors (
    queue_id bigint NOT NULL,
    lane text COLLATE "C" NOT NULL,
    position bigint NOT NULL,
    PRIMARY KEY (queue_id, lane, position)
);

-- The counts of a large group, while they still change.
CREATE TABLE group_counts (
    group_id text COLLATE "C" NOT NULL,
    revision bigint NOT NULL,
    total bigint NOT NULL,
    succeeded bigint NOT NULL,
    failed bigint NOT NULL,
    cancelled bigint NOT NULL,
    PRIMARY KEY (group_id, revision)
) WITH (vacuum_truncate = off);

-- Tasks to erase or to scrub once they have ended.
CREATE TABLE erasures (task_id text COLLATE "C" PRIMARY KEY, action text NOT NULL);

-- A part that is free has no `opened_at`.
CREATE TABLE history_parts (number integer PRIMARY KEY, opened_at bigint, is_current boolean NOT NULL)
"""

# These are built after the unfinished tasks have been copied, which is quicker. A predicate that every row
# meets keeps other queries away from its index: see `store/planner.py`.
LIVE_INDEXES = """
CREATE INDEX live_by_state ON live_tasks (queue_id, state, id) WHERE queue_id IS NOT NULL AND id IS NOT NULL;
CREATE INDEX live_by_due_time ON live_tasks (queue_id, run_at, id) WHERE state = 'pending';
CREATE INDEX live_by_group ON live_tasks (group_id, id) WHERE group_id IS NOT NULL;
CREATE INDEX live_by_expiry ON live_tasks (expires_at, id)
    WHERE expires_at IS NOT NULL AND finished_at IS NULL;
CREATE INDEX live_by_lane ON live_tasks (queue_id, state, lane, run_at) WHERE lane <> '';
CREATE INDEX live_by_position ON live_tasks (queue_id, lane, position) WHERE position IS NOT NULL;
CREATE INDEX live_by_debounce_key ON live_tasks (debounce_key, queue_id, lane, revision)
    WHERE debounce_key IS NOT NULL AND finished_at IS NULL;
CREATE INDEX live_attempts_by_queue ON live_attempts (queue_id, id);
CREATE INDEX transitions_by_time ON transitions (happened_at)
"""

# Format 1 has these too.
HISTORY_INDEXES = """
CREATE INDEX history{part}_by_state ON history{part} (queue_id, state, id) WHERE queue_id IS NOT NULL;
CREATE INDEX history{part}_by_end ON history{part} (queue_id, state, finished_at)
    WHERE finished_at IS NOT NULL;
CREATE INDEX history{part}_by_group ON history{part} (group_id, id) WHERE group_id IS NOT NULL;
CREATE INDEX history_attempts{part}_by_queue ON history_attempts{part} (queue_id, id)
"""
# A task that succeeds at once, with no lane, pays only for the first two. `store/ranges.py` reads them.
LIST_INDEXES = """
CREATE INDEX history{part}_by_attempt ON history{part} (queue_id, attempt_id) WHERE attempt_id IS NOT NULL;
CREATE INDEX history{part}_by_due_time ON history{part} (queue_id, state, run_at) WHERE run_at IS NOT NULL;
CREATE INDEX history{part}_by_lane ON history{part} (lane, queue_id, state, id) WHERE lane <> '';
CREATE INDEX history{part}_by_error ON history{part} (substr(last_error, 1, 200), queue_id, state, id)
    WHERE last_error IS NOT NULL;
CREATE INDEX history{part}_by_status ON history{part} (last_status, queue_id, state, id)
    WHERE last_status IS NOT NULL AND state <> 'succeeded';
CREATE INDEX history{part}_by_last_attempt ON history{part}
    (queue_id, state, COALESCE(last_attempt_at, 0), id) WHERE state <> 'succeeded';
CREATE INDEX history{part}_by_attempt_count ON history{part} (queue_id, state, attempt_count, id)
    WHERE state <> 'succeeded' OR attempt_count > 1
"""

HISTORY = f"""
CREATE TABLE history ({TASK}, {NEW_IN_TASK}, {REQUEST}, {LAST_ATTEMPT}, PRIMARY KEY (id))
    WITH (autovacuum_vacuum_scale_factor = 0.05);
CREATE TABLE history_attempts ({ATTEMPT}, response_digest bigint, PRIMARY KEY (task_id, number))
    WITH (autovacuum_vacuum_scale_factor = 0.05);
ALTER TABLE format_1_tasks INHERIT history;
ALTER TABLE format_1_attempts INHERIT history_attempts
"""
PART = """
CREATE TABLE history{part} (PRIMARY KEY (id)) INHERITS (history);
CREATE TABLE history_attempts{part} (PRIMARY KEY (task_id, number)) INHERITS (history_attempts);
CREATE TABLE history_labels{part} (PRIMARY KEY (entry)) INHERITS (history_labels)
"""

# The new tables get the owner and the grants of the old, whoever migrates and whatever that role's default
# privileges are. They hold payloads and responses, so a privilege on `tasks` alone is not enough.
COPY_GRANTS = """
DO $$
DECLARE
    old CONSTANT regclass := 'format_1_tasks';
    made CONSTANT regclass[] := string_to_array('{tables}', ' ');
    emptied CONSTANT regclass[] := ARRAY(
        SELECT oid::regclass FROM pg_class WHERE oid = ANY(made) AND relname ~ '^history.*_[0-9]+$'
    ) || ARRAY[old, 'format_1_requests', 'format_1_attempts'];
    note CONSTANT text := obj_description('workly_version'::regclass, 'pg_class');
    command text;
BEGIN
    FOR command IN
        SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', oid::regclass, {grantee})
        FROM pg_class, aclexplode(relacl) WHERE oid = ANY(made) AND grantee <> relowner
    LOOP EXECUTE command; END LOOP;
    FOR command IN
        SELECT format('ALTER TABLE %s OWNER TO %s', unnest(made), relowner::regrole) FROM pg_class
        WHERE oid = old AND pg_get_userbyid(relowner) <> current_user
    LOOP EXECUTE command; END LOOP;
    FOR command IN
        SELECT format('GRANT %s ON %s TO %s', privilege_type, array_to_string(made, ', '), {grantee})
            || CASE WHEN privilege_type = 'DELETE'
                THEN format('; GRANT TRUNCATE ON %s TO %s', array_to_string(emptied, ', '), {grantee})
                ELSE '' END
        FROM pg_class, aclexplode(relacl) WHERE oid = old AND grantee <> relowner
            AND has_table_privilege(grantee, 'format_1_requests', privilege_type)
            AND has_table_privilege(grantee, 'format_1_attempts', privilege_type)
    LOOP EXECUTE command; END LOOP;
    -- `postgres_setup.py` lists there the tables whose grants are an operator's, and not to be revoked.
    IF old::oid::text = ANY(string_to_array(note, ' ')) THEN
        EXECUTE format(
            'COMMENT ON TABLE workly_version IS %L', note || ' ' || array_to_string(made::oid[], ' '));
    END IF;
END $$
"""
GRANTEE = "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END"


def upgrade() -> None:
    if _is_sqlite():
        _upgrade_sqlite()
    else:
        _upgrade_postgres()
    # No server of the first release can follow into a new epoch, so there are no survivors to wait for.
    _run("UPDATE installation SET broker = NULL, database_identity = NULL; DELETE FROM locks")


def _upgrade_postgres() -> None:
    # Whatever we change is locked now. To wait for a row later would be to risk a deadlock.
    changed = "tasks", "requests", "open_attempts", "attempts", "transitions", "installation", "locks"
    lock_tables(op.get_bind(), changed)
    _split("format_1_tasks", "format_1_attempts")
    _run("ALTER TABLE format_1_tasks DROP COLUMN revision, ADD COLUMN revision bigint NOT NULL DEFAULT 0")
    _run(HISTORY + ";" + (HISTORY_INDEXES + ";" + LIST_INDEXES).format(part=""))
    for number in PARTS:
        _run(";".join([PART, HISTORY_INDEXES, LIST_INDEXES]).format(part=f"_{number}"))
        _run(f"INSERT INTO history_parts VALUES ({number}, NULL, FALSE)")
    _spare_analyze()
    now = "extract(epoch FROM now()) * 1000"
    _run(f"UPDATE history_parts SET is_current = TRUE, opened_at = {now} WHERE number = 1")
    tables = re.findall(
        r"CREATE TABLE (\w+)", LIVE + HISTORY + "".join(PART.format(part=f"_{n}") for n in PARTS)
    )
    tables.append("history_labels")
    op.get_bind().exec_driver_sql(COPY_GRANTS.format(tables=" ".join(tables), grantee=GRANTEE))


def _spare_analyze() -> None:
    """A busy table is analysed every minute, so describe only the columns that a plan depends on."""
    unused = {*_names(f"{REQUEST}, {NEW_IN_TASK}").split(", "), *UNPLANNED.split()}
    for table, usual in (("live_tasks", 10), ("history", -1)):
        names = _names(f"{TASK}, {NEW_IN_TASK}, {REQUEST}").split(", ")
        changes = (f"ALTER {name} SET STATISTICS {0 if name in unused else usual}" for name in names)
        _run(f"ALTER TABLE {table} {', '.join(changes)}")
    _run("ALTER TABLE history ALTER response_body SET STATISTICS 0, ALTER response_headers SET STATISTICS 0")


def _upgrade_sqlite() -> None:
    """It has no parts. The old tables become the history, and their requests stay where they are."""
    _split("history", "history_attempts")
    _run("DROP INDEX tasks_by_lane;" + LIST_INDEXES.format(part=""))
    _run(
        "CREATE VIEW format_1_tasks AS SELECT id, queue_id, idempotency_key FROM history WHERE method IS NULL"
    )


def _split(old_tasks: str, old_attempts: str) -> None:
    copied = "SELECT id FROM live_tasks"
    task, request, attempt = _names(TASK), _names(REQUEST), _names(ATTEMPT)
    _run(f"""
        {LIVE};
        CREATE TABLE history_labels ({LABEL}, PRIMARY KEY (entry));
        INSERT INTO live_tasks ({task}, {request}, earlier_callback_ids)
            SELECT {task}, {request}, CASE WHEN replayed THEN '?' END
            FROM tasks JOIN requests ON task_id = id WHERE state = 'pending'
            UNION ALL SELECT {task}, {request}, CASE WHEN replayed THEN '?' END
            FROM open_attempts JOIN tasks ON open_attempts.task_id = id JOIN requests ON requests.task_id = id
            WHERE state <> 'pending' AND token IS NOT NULL;
        ANALYZE live_tasks;
        INSERT INTO live_attempts ({attempt})
            SELECT {attempt} FROM attempts WHERE task_id IN ({copied} WHERE attempt_count > 0);
        INSERT INTO idempotency_keys
            SELECT queue_id, idempotency_key, id FROM live_tasks WHERE idempotency_key IS NOT NULL;
        INSERT INTO starts SELECT min(attempt_started_at), min(id), token, array_agg(id)
            FROM live_tasks WHERE token IS NOT NULL GROUP BY token;
        DELETE FROM attempts WHERE task_id IN ({copied} WHERE attempt_count > 0);
        DELETE FROM requests WHERE task_id IN ({copied});
        DELETE FROM tasks WHERE id IN ({copied});
        {LIVE_INDEXES};
        DROP TABLE open_attempts;
        DROP INDEX tasks_by_due_time;
        DROP INDEX tasks_by_expiry;
        DROP INDEX tasks_by_position;
        DROP INDEX tasks_by_debounce_key;
        ALTER TABLE attempts ADD COLUMN response_digest bigint;
        ALTER TABLE tasks ADD COLUMN labels text;
        ALTER TABLE tasks ADD COLUMN earlier_callback_ids text DEFAULT '?'""")
    for column in f"{REQUEST}, {LAST_ATTEMPT}".split(","):
        _run(f"ALTER TABLE tasks ADD COLUMN {column}")
    for old, new in (("tasks", old_tasks), ("requests", "format_1_requests"), ("attempts", old_attempts)):
        _run(f"ALTER TABLE {old} RENAME TO {new}")


def _names(definitions: str) -> str:
    return ", ".join(column.split()[0] for column in definitions.split(","))


def _is_sqlite() -> bool:
    return bool(op.get_bind().dialect.name == "sqlite")


def _run(script: str) -> None:
    script = re.sub(r"--.*", "", script)
    if _is_sqlite():
        # SQLite's statistics are never renewed, so it is better off with none.
        script = re.sub(r' COLLATE "C"|WITH \(.*\)|\[\]|ANALYZE \w+;', "", script)
        script = script.replace("bytea", "blob").replace("array_agg", "json_group_array")
    for statement in script.split(";"):
        op.execute(statement)
