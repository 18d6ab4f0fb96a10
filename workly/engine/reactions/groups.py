"""A group counts its tasks as they come and end. Once it is closed and all have ended, it calls back."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from workly.domain.errors import GroupClosed, Missing
from workly.domain.groups import Group
from workly.domain.queues import Queue
from workly.domain.tasks import Task
from workly.domain.transitions import Transition
from workly.domain.workspaces import full_name
from workly.engine.locks import Lock, LockKind
from workly.engine.reaction import Reaction, on_change
from workly.engine.reactions.callbacks import callback_task, readable
from workly.engine.target_lanes import assign_target_lanes
from workly.engine.transaction import Transaction
from workly.store import groups
from workly.store.sql import Sql

_REPORTED = ("name", "status", "total", "succeeded", "failed", "cancelled")


async def _lock_groups(sql: Sql, ids: Collection[str]) -> Mapping[str, Group]:
    return {group.id: group for group in await groups.by_id(sql, ids, lock=True)}


GROUP = LockKind("group", 20, _lock_groups, groups.try_lock)


class Groups(Reaction):
    task_field = "group_id"
    on_create = on_change = has_success_shortcut = True

    def lock_for(self, task: Task, queue: Queue | None) -> Lock:
        return GROUP, task.group_id

    def check_new(self, transaction: Transaction, task: Task) -> None:
        group_id = task.group_id or ""
        group = transaction.locked(GROUP).get(group_id)
        if not group or group.workspace_id != transaction.queues[task.queue_id].workspace.id:
            raise Missing("group", group_id)
        if group.status != "open":
            raise GroupClosed(group_id)

    async def after_write(self, transaction: Transaction, transitions: Sequence[Transition]) -> None:
        await _count(transaction, [(one.task.group_id, one.old_state, one.new_state) for one in transitions])

    async def after_successes(self, transaction: Transaction, saved: Sequence[Task]) -> None:
        await _count(transaction, [(task.group_id, "pending", "succeeded") for task in saved])


async def _count(transaction: Transaction, moves: list[tuple[str | None, str | None, str | None]]) -> None:
    """Each move is a group's id, and the old and the new state of one of its tasks."""
    locked, moved = transaction.locked(GROUP), {}
    for (group_id, old_state, new_state), count in Counter(moves).items():
        if old_state != new_state and (group := locked.get(group_id or "")):
            group.move(old_state, new_state, count)
            moved[group.id] = group
    await _save(transaction, moved.values())


async def close(transaction: Transaction, group_id: str) -> Group:
    await transaction.lock([(GROUP, group_id)])
    if not (group := transaction.locked(GROUP).get(group_id)):
        raise Missing("group", group_id)
    if group.status == "open":
        group.status, group.closed_at = "running", transaction.now
        await _save(transaction, [group])
    return group


async def _save(transaction: Transaction, locked: Collection[Group]) -> None:
    ended = [group for group in locked if group.finish_if_done(transaction.now)]
    await _call_back(transaction, ended)
    await groups.save(transaction.sql, locked, transaction.now)
    if ended:
        for reaction in on_change().every:
            await reaction.after_groups_end(transaction, ended)


async def _call_back(transaction: Transaction, finished: list[Group]) -> None:
    callbacks = [(one, callback) for one in finished if (callback := readable(one.on_complete, one.id))]
    if not callbacks:
        return
    names = {group.id: full_name(group.workspace_id, callback.queue) for group, callback in callbacks}
    queues = (await transaction.lock_or_create_queues(set(names.values()))).found
    new = []
    for group, callback in callbacks:
        if names[group.id] not in queues:  # Its workspace has been deleted.
            continue
        report = {"group_id": group.id} | {name: getattr(group, name) for name in _REPORTED}
        new.append(callback_task(transaction, queues[names[group.id]], callback, report))
        group.callback_task_id, new[-1].task.idempotency_key = new[-1].task.id, group.id
    await assign_target_lanes(transaction.sql, new)
    await transaction.create_despite_keys(new)


REACTION = Groups()
