"""Erasing tasks so that nothing of them remains, not even in the callbacks that reported on them.

What has to wait for a task to end becomes a row in `erasures`, which `maintenance/erasures.py` finishes.
"""

import re
from collections.abc import Collection, Mapping, Sequence

from workly.domain import transitions
from workly.domain.queues import CALLBACKS
from workly.domain.tasks import Request, Task
from workly.domain.transitions import Transition
from workly.engine.transaction import Transaction
from workly.store import audit, erasures, listing, queues, removal, tasks
from workly.store.listing import Filter, Order
from workly.store.sql import Sql

# Among a task's earlier callbacks, this stands for those that the first format kept no record of.
_UNRECORDED = "?"
_SEARCHED_AT_ONCE = 1000
_REPORTED_TASK = re.compile(rb'\{"task_id":"(\w+)"')
# The scheme, then the host and the path, without the credentials between them or the query after.
_PLAIN_URL = re.compile(r"([^/?#]*//)(?:[^/?#]*@)?([^?#]*)")


async def erase(
    transaction: Transaction, locked: Sequence[Task], unrecorded: Mapping[str, Sequence[str]]
) -> None:
    """Cancel and erase tasks in any state. `unrecorded` is from `find_unrecorded_callbacks`."""
    await transaction.apply([_cancel(task, transaction.now) for task in locked if task.state == "pending"])
    at_rest = [task for task in locked if task.token is None]
    await removal.erase_tasks(transaction.sql, [task.id for task in at_rest], transaction.now)
    await erasures.remove(transaction.sql, [task.id for task in at_rest])
    workspace_ids = {queue.workspace.id for queue in transaction.queues.values()}
    await audit.forget_tasks(transaction.sql, workspace_ids, [task.id for task in at_rest])
    transaction.withdraw([task for task in at_rest if task.state == "pending"])
    # The row of a task in flight has to stay: it keeps an ordered lane closed, and takes the result.
    await erasures.add(transaction.sql, [task.id for task in locked if task.token], "erase")

    callback_ids = {id for task in locked for id in (*_callback_ids(task), *unrecorded.get(task.id, ()))}
    if callback_ids:
        callbacks = await transaction.lock_tasks(await tasks.by_id(transaction.sql, callback_ids))
        await scrub(transaction, callbacks.values())


async def scrub(transaction: Transaction, locked: Collection[Task]) -> None:
    """Empty these callback tasks, or have that done once they have ended, since they are still owed."""
    ended = {task.id for task in locked if not task.is_live}
    await erasures.add(transaction.sql, [task.id for task in locked if task.id not in ended], "scrub")
    if ended:
        requests = await tasks.requests(transaction.sql, ended)
        await removal.scrub(transaction.sql, {id: _scrubbed(request) for id, request in requests.items()})


async def find_unrecorded_callbacks(sql: Sql, some: Sequence[Task]) -> dict[str, list[str]]:
    """By task, the callbacks from before a replay that only their own bodies still tie to it.

    This may read many callbacks, so call it before the transaction. No more of this kind are ever made.
    """
    last_ids = {
        task.id: task.callback_task_id
        for task in some
        if task.replayed and task.callback_task_id and _UNRECORDED in (task.earlier_callback_ids or "")
    }
    found: dict[str, list[str]] = {}
    if not last_ids or not (queue := await queues.named(sql, "queue", CALLBACKS)):
        return found
    which = Filter(queue_id=queue.id, created_after=min(t.created_at for t in some if t.id in last_ids))
    before_id = max(last_ids.values())
    while page := await listing.tasks_page(sql, which, Order(), (0, before_id), _SEARCHED_AT_ONCE):
        for id, request in (await tasks.requests(sql, [task.id for task in page])).items():
            if (named := _REPORTED_TASK.match(request.body)) and named[1].decode() in last_ids:
                found.setdefault(named[1].decode(), []).append(id)
        before_id = page[-1].id
    return found


def _cancel(task: Task, now: int) -> Transition:
    cancel = transitions.end(task, "cancelled", now)
    cancel.task.has_callback = False  # A callback would be one more copy of what is being erased.
    return cancel


def _callback_ids(task: Task) -> list[str]:
    named = [task.callback_task_id, *(task.earlier_callback_ids or "").split()]
    return [id for id in named if id and id != _UNRECORDED]


def _scrubbed(request: Request) -> Request:
    parts = _PLAIN_URL.match(request.url)
    url = parts[1] + parts[2] if parts else request.url.partition("?")[0]  # That is a target's path.
    return Request(request.method, url, '{"Content-Type":"application/json"}', b"{}", "json")
