"""Making, listing and deleting workspaces. Only root may."""

from collections import defaultdict

from msgspec.structs import replace

from workly.domain.errors import Conflict, Missing
from workly.domain.queues import check_name, is_name
from workly.domain.workspaces import DEFAULT_ID, Workspace
from workly.engine.transaction import Transaction
from workly.operations import audit, figures
from workly.operations.common import MaybeCreated, Operation, cursor_id, make_cursor
from workly.operations.context import Context
from workly.store import queues, workspaces
from workly.store.sql import Sql
from workly.wire import workspaces as wire
from workly.wire.queues import Stats
from workly.wire.values import Paging

_QUEUES_COUNTED_AT_ONCE = 1000


async def list_workspaces(context: Context, query: Paging) -> wire.Workspaces:
    """List the workspaces by name, with their counts."""
    limit = query.limit
    found = await workspaces.page(context.db, cursor_id(query.cursor, "workspaces"), limit + 1)
    cursor = make_cursor("workspaces", 0, found[limit - 1].name) if len(found) > limit else None
    return wire.Workspaces(workspaces=await _show(context, found[:limit]), next_cursor=cursor)


async def get_workspace(context: Context, workspace: str) -> wire.Workspace:
    """Get a workspace, with its counts."""
    return (await _show(context, [await _find(context.db, workspace)]))[0]


async def put_workspace(
    context: Context, workspace: str, body: wire.WorkspaceSettings
) -> MaybeCreated[wire.Workspace]:
    """Create a workspace, or replace its settings. A setting that is left out no longer applies."""
    check_name("workspace", workspace)

    async def save(transaction: Transaction) -> tuple[Workspace, bool]:
        sql = transaction.sql
        while not (old := await workspaces.named(sql, workspace, lock=True)):
            if (id := await workspaces.reserve(sql, workspace)) is not None:
                _, secret = await context.signers.make_secret(sql, id)
                made = Workspace(id, workspace, transaction.now, body, signing_secret=secret)
                await save_workspace(transaction, made)
                await _record(context, sql, put_workspace, workspace, None, made)
                return made, True
        changed = replace(old, settings=body)
        await save_workspace(transaction, changed)
        await _record(context, sql, put_workspace, workspace, old, changed)
        return changed, False

    saved, created = await context.transactions.run(save)
    context.signals.note_changes([saved.id])
    return MaybeCreated((await _show(context, [saved]))[0], created)


async def delete_workspace(context: Context, workspace: str) -> None:
    """Delete a workspace and all that is in it. Its keys and its deliveries stop within 5 seconds."""

    async def delete(transaction: Transaction) -> list[int]:
        found = await _find(transaction.sql, workspace, lock=True)
        if found.id == DEFAULT_ID:
            raise Conflict("The workspace 'default' cannot be deleted.")
        queue_ids = await workspaces.mark_deleted(transaction.sql, found.id, transaction.now)
        for queue_id in queue_ids:
            transaction.sync(queue_id)
        await _record(context, transaction.sql, delete_workspace, workspace, found, None)
        return queue_ids

    for queue_id in await context.transactions.run(delete):
        context.queue_cache.forget(queue_id)
    context.key_ring.distrust()
    context.signals.note_change()


async def save_workspace(transaction: Transaction, locked: Workspace) -> None:
    for queue_id in await workspaces.save(transaction.sql, locked):
        transaction.sync(queue_id)


async def _record(
    context: Context, sql: Sql, operation: Operation, name: str, old: Workspace | None, new: Workspace | None
) -> None:
    before, after = (one.settings if one else None for one in (old, new))
    await audit.record(context, sql, operation, f"workspace/{name}", before, after, workspace_id=DEFAULT_ID)


async def _find(sql: Sql, name: str, *, lock: bool = False) -> Workspace:
    if is_name(name) and (found := await workspaces.named(sql, name, lock=lock)):
        return found
    raise Missing("workspace", name)


async def _show(context: Context, found: list[Workspace]) -> list[wire.Workspace]:
    workspace_of = await workspaces.of_queues(context.db.slow, [one.id for one in found])
    queue_ids, parts = list(workspace_of), defaultdict(list)
    for start in range(0, len(queue_ids), _QUEUES_COUNTED_AT_ONCE):
        counted = await figures.stats_by_id(context, queue_ids[start : start + _QUEUES_COUNTED_AT_ONCE])
        for queue_id, stats in counted.items():
            parts[workspace_of[queue_id]].append(stats)
    counts = await queues.counts_against_quota(context.db.slow, [one.id for one in found])
    return [wire.show_workspace(one, _sum(parts[one.id]), counts.get(one.id, 0)) for one in found]


def _sum(parts: list[Stats]) -> Stats:
    due_times = [part.oldest_due_at for part in parts if part.oldest_due_at]
    return Stats(
        due=sum(part.due for part in parts),
        scheduled=sum(part.scheduled for part in parts),
        running=sum(part.running for part in parts),
        failed=sum(part.failed for part in parts),
        # As text, a time with no fraction would come after those within its second.
        oldest_due_at=min(due_times, key=lambda time: time.removesuffix("Z"), default=None),
    )
