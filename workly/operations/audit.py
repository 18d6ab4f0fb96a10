"""The audit log. Operations write it themselves, so no way into the server can get around it."""

import msgspec

from workly.domain import ids
from workly.domain.clock import show_time
from workly.domain.errors import Missing
from workly.engine.transaction import Transaction
from workly.operations.common import Operation, cursor_id, next_cursor
from workly.operations.context import Context
from workly.store import audit
from workly.store.sql import Sql
from workly.wire import audit as wire


async def record(
    context: Context,
    sql: Sql | Transaction,
    operation: Operation,
    subject: str,
    before: wire.Shown = None,
    after: wire.Shown = None,
    *,
    workspace_id: int | None = None,
) -> None:
    """Write an entry. `sql` is the transaction of the change, and `operation` is its route's.

    It goes in the log of the caller's workspace, unless another is given.
    """
    caller, changes = context.caller, wire.changes_between(before, after)
    entry = audit.Entry(
        id=context.new_id(ids.AUDIT_ENTRY),
        workspace_id=caller.workspace_id if workspace_id is None else workspace_id,
        written_at=context.clock.now_ms(),
        action=operation.__name__,
        subject=subject,
        key_id=caller.key_id,
        key_name=caller.key_name,
        changes=msgspec.json.encode(changes).decode() if changes else None,
    )
    # A deletion locks the workspace, and then waits for its queues. Whoever has one must not wait for it.
    has_queue = isinstance(sql, Transaction) and sql.has_locked_a_queue
    is_added = await audit.add(sql.sql if isinstance(sql, Transaction) else sql, entry, lock=not has_queue)
    if not is_added:  # This also undoes a change that the deletion would have missed.
        raise Missing("workspace", caller.workspace_name)


async def list_audit_entries(context: Context, query: wire.AuditQuery) -> wire.AuditPage:
    """List who changed what, or read a secret, newest first."""
    wanted = {"action": query.action, "subject": query.subject, "key_id": query.key_id}
    found = await audit.page(
        context.db.slow, context.scope.workspace_id, wanted, cursor_id(query.cursor, "audit"), query.limit + 1
    )
    shown = [_show(entry) for entry in found[: query.limit]]
    return wire.AuditPage(entries=shown, next_cursor=next_cursor(found, query.limit, "audit"))


def _show(entry: audit.Entry) -> wire.AuditEntry:
    return wire.AuditEntry(
        id=entry.id,
        at=show_time(entry.written_at),
        action=entry.action,
        subject=entry.subject,
        key_id=entry.key_id,
        key_name=entry.key_name,
        changes=msgspec.json.decode(entry.changes) if entry.changes else None,
    )
