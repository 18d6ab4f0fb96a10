"""The runs of workflows. A run is one row, which holds the states of its steps and is its one lock."""

from collections.abc import Collection, Mapping
from operator import attrgetter

import msgspec
from msgspec.structs import astuple

from workly.domain.workflow_runs import RunRecord, RunStatus, StepState, WorkflowRun
from workly.store import workflows
from workly.store.old import Cursor, Old
from workly.store.planner import among, looked_up, unindexed_number
from workly.store.shapes import column_types
from workly.store.sql import Row, Sql, Statement, assignments, columns, try_lock_rows

Key = tuple[int, str, str]  # A workspace's id, a workflow's name and an idempotency key.

_RECORD_TYPES = column_types(RunRecord)
_RECORD, _TYPES = columns(_RECORD_TYPES), _RECORD_TYPES | {"steps": "text"}
_CHANGING = ("status", "attempt", "deadline_at", "finished_at", "retried_at", "error")
_changing_values = attrgetter(*_CHANGING)
_ADD = Statement(
    "SELECT id FROM added",
    batch=_TYPES | {"input": "bytea"},
    steps={
        # Writers that take keys in the same order cannot deadlock.
        "added": f"""INSERT INTO workflow_runs ({columns(_TYPES)}) SELECT {columns(_TYPES)} FROM batch
                     WHERE TRUE ORDER BY idempotency_key, workflow, workspace_id, id
                     ON CONFLICT DO NOTHING RETURNING id""",
        "given": """INSERT INTO workflow_inputs (run_id, input)
                    SELECT id, input FROM batch WHERE has_input AND id IN (SELECT id FROM added)""",
    },
)
_SAVE = Statement(
    f"""UPDATE workflow_runs SET {assignments([*_CHANGING, "steps"], "batch")} FROM batch
        WHERE {looked_up("workflow_runs.id", "batch.id")}""",
    batch={name: _TYPES[name] for name in ("id", *_CHANGING, "steps")},
)
_BY_KEY = Statement(
    """SELECT of_workspace, of_workflow, of_key, (
           SELECT id FROM workflow_runs
           WHERE idempotency_key = of_key AND workflow = of_workflow AND workspace_id = of_workspace
       ) FROM batch""",
    batch={"of_workspace": "bigint", "of_workflow": "text", "of_key": "text"},
)
_ADD_WAITS = Statement(
    "INSERT INTO workflow_waits (group_id, run_id) SELECT * FROM batch WHERE TRUE ON CONFLICT DO NOTHING",
    batch={"group_id": "text", "run_id": "text"},
)
_REMOVE_WAITS = Statement(
    "DELETE FROM workflow_waits WHERE "
    + among(
        "ctid",
        "SELECT (SELECT ctid FROM workflow_waits WHERE group_id = of_group AND run_id = of_run) FROM batch",
    ),
    batch={"of_group": "text", "of_run": "text"},
)
# The id of the newest run of the row of `workflows` that the query around it is at.
_NEWEST = """(SELECT newest.id FROM workflow_runs AS newest
              WHERE newest.workspace_id = workflows.workspace_id AND newest.workflow = workflows.name
              ORDER BY newest.workspace_id DESC, newest.workflow DESC, newest.id DESC LIMIT 1)"""
_decode_steps = msgspec.json.Decoder(list[StepState]).decode


def _removing(condition: str) -> Statement:
    chosen = f"SELECT id FROM workflow_runs WHERE {condition} FOR UPDATE SKIP LOCKED"
    theirs = among("run_id", "SELECT id FROM removed")
    return Statement(
        "SELECT id FROM removed",
        steps={
            "removed": f"DELETE FROM workflow_runs WHERE {among('id', chosen)} RETURNING id",
            "no_inputs": f"DELETE FROM workflow_inputs WHERE {theirs}",
            "no_waits": f"DELETE FROM workflow_waits WHERE {theirs}",
        },
    )


_REMOVE_OLD = _removing(f"id = ANY(:ids) AND {unindexed_number('finished_at')} BETWEEN 1 AND :before")
_REMOVE_OF_WORKSPACES = _removing("workspace_id = ANY(:ids) LIMIT :limit")


def _record(row: Row) -> RunRecord:
    return RunRecord(**dict(zip(_RECORD_TYPES, row, strict=False)))


def _stored_steps(run: WorkflowRun) -> str:
    return msgspec.json.encode(list(run.steps.values())).decode()


async def _records(sql: Sql, condition: str, **values: object) -> list[RunRecord]:
    rows = await sql.fetch(f"SELECT {_RECORD} FROM workflow_runs WHERE {condition}", **values)
    return list(map(_record, rows))


async def add(sql: Sql, runs: Collection[WorkflowRun], inputs: Mapping[str, bytes | None]) -> set[str]:
    """Return their ids, but for those whose idempotency key is taken."""
    rows = [(*astuple(run.record), _stored_steps(run), inputs[run.id]) for run in runs]
    return {id for (id,) in await sql.fetch(_ADD, rows)} if rows else set()


async def by_id(sql: Sql, ids: Collection[str], *, lock: bool = False) -> dict[str, WorkflowRun]:
    locking = "ORDER BY id FOR NO KEY UPDATE" if lock else ""
    query = f"SELECT {columns(_TYPES)} FROM workflow_runs WHERE id = ANY(:ids) {locking}"
    found = [(_record(row), row[-1]) for row in await sql.fetch(query, ids=list(ids))]
    versions = await workflows.versions(sql, {record.version_id for record, _ in found}) if found else {}
    return {
        record.id: WorkflowRun(record, versions[record.version_id], _decode_steps(steps))
        for record, steps in found
        if record.version_id in versions  # Or its workspace is being deleted.
    }


async def try_lock(sql: Sql, ids: Collection[str]) -> set[str]:
    return await try_lock_rows(sql, "workflow_runs", ids)


async def save(sql: Sql, locked: Collection[WorkflowRun]) -> None:
    await sql.fetch(_SAVE, [(run.id, *_changing_values(run.record), _stored_steps(run)) for run in locked])


async def ids_by_key(sql: Sql, keys: Collection[Key]) -> dict[Key, str]:
    rows = await sql.fetch(_BY_KEY, list(keys)) if keys else []
    return {(workspace_id, name, key): id for workspace_id, name, key, id in rows if id}


async def inputs(sql: Sql, ids: Collection[str]) -> dict[str, bytes]:
    query = "SELECT run_id, input FROM workflow_inputs WHERE run_id = ANY(:ids)"
    return {row[0]: row[1] for row in await sql.fetch(query, ids=list(ids))} if ids else {}


async def add_waits(sql: Sql, waits: Collection[tuple[str, str]]) -> None:
    """Each is the id of a locked group, and that of a run."""
    if waits:
        await sql.fetch(_ADD_WAITS, list(waits))


async def waiting_for(sql: Sql, ended_group_ids: Collection[str], limit: int) -> list[tuple[str, str]]:
    """Each is the id of one of these groups, and that of a run which may be waiting for it."""
    query = "SELECT group_id, run_id FROM workflow_waits WHERE group_id = ANY(:ids) LIMIT :limit"
    return [(row[0], row[1]) for row in await sql.fetch(query, ids=list(ended_group_ids), limit=limit)]


async def remove_waits(sql: Sql, waits: Collection[tuple[str, str]]) -> None:
    if waits:
        await sql.fetch(_REMOVE_WAITS, list(waits))


async def page(
    sql: Sql, workspace_id: int, workflow: str, status: RunStatus | None, before_id: str, limit: int
) -> list[RunRecord]:
    conditions = ["workspace_id = :id"]
    if workflow:
        conditions.append("workflow = :workflow")
    if status:
        conditions.append("status = :status")
    if status and status != "succeeded":
        conditions.append("status <> 'succeeded'")  # This opens the partial index.
    if before_id:
        conditions.append("id < :before")
    condition = f"{' AND '.join(conditions)} ORDER BY id DESC LIMIT :limit"
    return await _records(
        sql, condition, id=workspace_id, workflow=workflow, status=status, before=before_id, limit=limit
    )


async def newest_of(sql: Sql, version_ids: Collection[str]) -> dict[str, RunRecord]:
    """By name, the newest run of each of these workflows of one workspace, whatever its version."""
    newest = among("id", f"SELECT {_NEWEST} FROM workflows WHERE id = ANY(:ids)")
    return {record.workflow: record for record in await _records(sql, newest, ids=list(version_ids))}


async def started_by(sql: Sql, schedule_run_ids: Collection[str]) -> dict[str | None, RunRecord]:
    if not schedule_run_ids:
        return {}
    condition = "schedule_run_id = ANY(:ids) AND schedule_run_id IS NOT NULL"
    return {one.schedule_run_id: one for one in await _records(sql, condition, ids=list(schedule_run_ids))}


async def busy_schedules(sql: Sql, schedule_ids: Collection[int]) -> set[int]:
    """Return those of these schedules that have started a run which is still going."""
    query = """SELECT schedule_id FROM workflow_runs
               WHERE schedule_id = ANY(:ids) AND schedule_id IS NOT NULL AND finished_at IS NULL"""
    return {id for (id,) in await sql.fetch(query, ids=list(schedule_ids))} if schedule_ids else set()


async def next_deadlines(sql: Sql, before: int, limit: int, skipping: int) -> dict[str, int]:
    """By id, the soonest deadlines of the runs that are going."""
    query = """SELECT id, deadline_at FROM workflow_runs WHERE finished_at IS NULL AND deadline_at < :before
               ORDER BY deadline_at LIMIT :limit OFFSET :skipping"""
    return {row[0]: row[1] for row in await sql.fetch(query, before=before, limit=limit, skipping=skipping)}


async def old(sql: Sql, cursor: Cursor, limit: int, *, before: int) -> list[Old]:
    """The newest run of a workflow that exists is spared."""
    query = f"""
        SELECT id, finished_at, (id = (
            SELECT {_NEWEST} FROM workflows WHERE workflows.workspace_id = run.workspace_id
                AND workflows.name = run.workflow AND retired_at IS NULL
        )) IS TRUE FROM workflow_runs AS run WHERE finished_at >= :since AND finished_at < :before
        ORDER BY finished_at LIMIT :limit OFFSET :skipping"""
    return [Old(*row) for row in await sql.fetch(query, before=before, limit=limit, **cursor._asdict())]


async def remove_old(sql: Sql, ids: Collection[str], before: int) -> set[str]:
    """Return those that were removed. One that is locked stays, and so does one that has been retried."""
    return {id for (id,) in await sql.fetch(_REMOVE_OLD, ids=list(ids), before=before)}


async def remove_of_workspaces(sql: Sql, workspace_ids: list[int], limit: int) -> bool:
    """Return whether there were any."""
    return bool(await sql.fetch(_REMOVE_OF_WORKSPACES, ids=workspace_ids, limit=limit))
