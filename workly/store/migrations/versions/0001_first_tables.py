"""The first tables.

Times are Unix milliseconds. There are no foreign keys: each would cost the hot path a lookup and a lock per
row, and `store/removal.py` deletes dependants itself.
"""

import re
import secrets

from alembic import op

revision = "0001"
down_revision = None

SCHEMA = """
CREATE TABLE installation (
    id text PRIMARY KEY,
    epoch text,
    broker text,  -- The run id of the Redis that holds the epoch.
    broker_beat bigint NOT NULL DEFAULT 0,  -- Rises while a dispatcher uses that Redis.
    database_identity text,
    rebuilt boolean NOT NULL DEFAULT FALSE
);

CREATE TABLE locks (name text PRIMARY KEY, holder text NOT NULL, lapses_at bigint NOT NULL);

CREATE TABLE queues (
    id bigserial PRIMARY KEY,
    kind text NOT NULL,
    name text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    -- `id:version`. Being unique makes it a key, so changing it waits for those who hold FOR KEY SHARE.
    stamp text UNIQUE,
    settings text NOT NULL,
    paused boolean NOT NULL DEFAULT FALSE,
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    deleted_at bigint  -- The row stays until its tasks are gone.
);
CREATE UNIQUE INDEX queues_by_name ON queues (kind, name) WHERE deleted_at IS NULL;
CREATE INDEX queues_deleted ON queues (deleted_at) WHERE deleted_at IS NOT NULL;

-- Half of each page is left free, so that starting an attempt changes a row in place and touches no index.
CREATE TABLE tasks (
    id text COLLATE "C" PRIMARY KEY,
    queue_id bigint NOT NULL,
    created_at bigint NOT NULL,
    run_at bigint NOT NULL,
    state text COLLATE "C" NOT NULL,
    lane text COLLATE "C" NOT NULL,
    priority smallint NOT NULL,
    attempt_count integer NOT NULL DEFAULT 0,
    spent integer NOT NULL DEFAULT 0,
    lost_streak integer NOT NULL DEFAULT 0,
    revision integer NOT NULL DEFAULT 0,
    size integer NOT NULL,
    has_callback boolean NOT NULL,
    behind boolean NOT NULL,
    replayed boolean NOT NULL DEFAULT FALSE,
    max_attempts integer,
    timeout_ms integer,
    idempotency_key text COLLATE "C",
    group_id text COLLATE "C",
    expires_at bigint,
    debounce_key text COLLATE "C",
    position bigint,
    run_trigger text,
    scheduled_for bigint,
    skip_reason text,
    token text,
    updated_at bigint,
    started_at bigint,
    attempt_started_at bigint,
    finished_at bigint,
    last_status integer,
    last_outcome text,
    last_error text,
    last_attempt_at bigint,
    last_duration_ms bigint,
    retried_at bigint,
    retried_after integer,
    callback_task_id text
) WITH (fillfactor = 50, autovacuum_vacuum_scale_factor = 0.05);
CREATE INDEX tasks_by_state ON tasks (queue_id, state, id);
CREATE INDEX tasks_by_due_time ON tasks (queue_id, run_at, id) WHERE state = 'pending';
CREATE INDEX tasks_by_end ON tasks (queue_id, state, finished_at) WHERE finished_at IS NOT NULL;
CREATE UNIQUE INDEX tasks_by_key ON tasks (idempotency_key, queue_id) WHERE idempotency_key IS NOT NULL;
CREATE INDEX tasks_by_group ON tasks (group_id, id) WHERE group_id IS NOT NULL;
CREATE INDEX tasks_by_expiry ON tasks (expires_at) WHERE expires_at IS NOT NULL AND finished_at IS NULL;
CREATE INDEX tasks_by_lane ON tasks (queue_id, state, lane, run_at) WHERE lane <> '';
CREATE INDEX tasks_by_position ON tasks (queue_id, lane, position) WHERE position IS NOT NULL;
CREATE INDEX tasks_by_debounce_key ON tasks (debounce_key, queue_id, lane)
    WHERE debounce_key IS NOT NULL AND finished_at IS NULL;

CREATE TABLE requests (
    task_id text COLLATE "C" PRIMARY KEY,
    method text NOT NULL,
    url text NOT NULL,
    headers text NOT NULL,
    body bytea NOT NULL,
    body_kind text NOT NULL,
    traceparent text,
    on_complete text
) WITH (autovacuum_vacuum_scale_factor = 0.05);

-- The tasks that hold a token. An index on the token would make starting an attempt rewrite every index.
CREATE TABLE open_attempts (task_id text COLLATE "C" PRIMARY KEY)
    WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, vacuum_truncate = off);

CREATE TABLE attempts (
    task_id text COLLATE "C" NOT NULL,
    number integer NOT NULL,
    id text COLLATE "C" NOT NULL,
    queue_id bigint NOT NULL,
    started_at bigint NOT NULL,
    finished_at bigint NOT NULL,
    outcome text NOT NULL,
    status integer,
    error text,
    response_body text,
    response_headers text,
    retried_at bigint,
    PRIMARY KEY (task_id, number)
) WITH (autovacuum_vacuum_scale_factor = 0.05);
CREATE INDEX attempts_by_queue ON attempts (queue_id, id);

-- What Redis has yet to hear of: a queue, and some of its tasks and gates. The id begins with a ULID.
CREATE TABLE outbox (
    id text COLLATE "C" PRIMARY KEY,
    queue_id bigint NOT NULL,
    written_at bigint NOT NULL,
    task_ids text NOT NULL,
    lanes text NOT NULL DEFAULT ''
) WITH (toast_tuple_target = 8160, vacuum_truncate = off);

CREATE TABLE gates (
    queue_id bigint NOT NULL,
    lane text COLLATE "C" NOT NULL,
    paused boolean NOT NULL,
    max_concurrency integer,
    rate_per_second float8,
    held_until bigint,
    streak integer NOT NULL,
    last_failure_at bigint,
    auto_paused_since bigint,
    auto_pause_error text,
    probes integer NOT NULL,
    next_probe_at bigint,
    closed_until bigint NOT NULL,
    forget_at bigint,
    PRIMARY KEY (queue_id, lane)
);
CREATE INDEX gates_to_forget ON gates (forget_at) WHERE forget_at IS NOT NULL;

CREATE TABLE task_groups (
    id text COLLATE "C" PRIMARY KEY,
    created_at bigint NOT NULL,
    name text,
    idempotency_key text UNIQUE,
    on_complete text,
    status text NOT NULL,
    total bigint NOT NULL,
    succeeded bigint NOT NULL,
    failed bigint NOT NULL,
    cancelled bigint NOT NULL,
    callback_task_id text,
    closed_at bigint,
    finished_at bigint
) WITH (fillfactor = 80);
CREATE INDEX groups_by_end ON task_groups (finished_at) WHERE finished_at IS NOT NULL;

CREATE TABLE schedules (
    queue_id bigint PRIMARY KEY,
    cron text NOT NULL,
    timezone text NOT NULL,
    overlap text NOT NULL,
    missed text NOT NULL,
    next_run_at bigint,
    paused_at bigint,
    last_run_id text,
    method text NOT NULL,
    url text NOT NULL,
    headers text NOT NULL,
    body bytea NOT NULL,
    body_kind text NOT NULL,
    traceparent text,
    on_complete text
);
CREATE INDEX schedules_by_due_time ON schedules (next_run_at) WHERE next_run_at IS NOT NULL;

-- Writers only append here, and so never wait for each other. Housekeeping folds it into `rollups`.
CREATE TABLE transitions (
    queue_id bigint NOT NULL,
    happened_at bigint NOT NULL,
    old_state text,
    new_state text,
    duration_bin integer,
    tasks bigint NOT NULL
) WITH (vacuum_truncate = off);

-- A width of 0 holds a queue's present totals; any other, the buckets of the chart of that width.
CREATE TABLE rollups (
    width bigint NOT NULL,
    queue_id bigint NOT NULL,
    bucket bigint NOT NULL,
    measure text NOT NULL,
    tasks bigint NOT NULL,
    PRIMARY KEY (width, queue_id, bucket, measure)
) WITH (fillfactor = 70);

CREATE TABLE alert_channels (
    id text COLLATE "C" PRIMARY KEY,
    type text NOT NULL,
    target text NOT NULL,
    created_at bigint NOT NULL
);

-- Up to when each queue's failures have been reported.
CREATE TABLE alert_marks (queue_id bigint PRIMARY KEY, reported_until bigint NOT NULL);

-- Alerts that are waiting to be sent.
CREATE TABLE notices (
    id text COLLATE "C" PRIMARY KEY,
    subject text NOT NULL,
    body text NOT NULL,
    created_at bigint NOT NULL,
    next_try_at bigint NOT NULL
);

CREATE TABLE api_keys (
    id text COLLATE "C" PRIMARY KEY,
    name text NOT NULL,
    role text NOT NULL,
    queues text,
    created_at bigint NOT NULL,
    key_hash text NOT NULL UNIQUE
)
"""


def upgrade() -> None:
    schema = re.sub(r"--.*", "", SCHEMA)
    if op.get_bind().dialect.name == "sqlite":
        schema = re.sub(r' COLLATE "C"|WITH \(.*\)', "", schema).replace("bytea", "blob")
        schema = schema.replace("bigserial PRIMARY KEY", "integer PRIMARY KEY AUTOINCREMENT")
    for statement in schema.split(";"):
        op.execute(statement)
    op.execute(f"INSERT INTO installation (id) VALUES ('{secrets.token_hex(4)}')")
