"""One transaction: its locks, the transitions that it writes, and the reactions to them.

Every change to a task goes through `Transaction.create` or `Transaction.apply`, but for the plain batches of
Accept and Record, which write the same transitions with no transaction around them.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

from msgspec import UNSET

from workly.domain import transitions as transition_of
from workly.domain.clock import Clock
from workly.domain.errors import Missing, QuotaExceeded, WorklyError
from workly.domain.gates import Gate
from workly.domain.ids import IdMaker
from workly.domain.queues import OWN_QUEUES, Kind, Queue, QueueSettings, default_settings
from workly.domain.tasks import Entry, FullTask, Task
from workly.domain.transitions import Transition
from workly.domain.workspaces import full_name, split_name
from workly.engine import reaction
from workly.engine.ahead import outwait_lines
from workly.engine.locks import QUEUE, TASK, Key, Lock, Locked, LockKind
from workly.engine.offer import Offer, Offerer
from workly.engine.reaction import Reaction, Reactions
from workly.engine.reporting import count_transitions
from workly.engine.runtime.queue_cache import QueueCache
from workly.metrics import Meter
from workly.store import insertion, lanes, outbox, queues, removal, workspaces
from workly.store import transitions as stored_transitions
from workly.store.outbox import OutboxRow
from workly.store.sql import Pool, Sql

T = TypeVar("T")


class NamedQueues(NamedTuple):
    found: dict[str, Queue]  # By full name.
    created: list[Queue]  # Those of them that are new.
    refused: dict[str, WorklyError]  # Why one that was not found could not be made.


@dataclass(frozen=True)
class Transactions:
    """Runs transactions, and tells Redis and the metrics what each has done."""

    pool: Pool
    clock: Clock
    ids: IdMaker
    offerer: Offerer
    queue_cache: QueueCache
    meter: Meter
    public_url: str | None  # Alerts link to the dashboard there.
    max_payload_bytes: int
    workspace_id: int | None = None  # The caller's. The engine's own transactions serve all workspaces.

    async def run(self, work: Callable[["Transaction"], Awaitable[T]]) -> T:
        """After a deadlock `work` runs again, so it must change nothing outside the transaction."""

        async def attempt(sql: Sql) -> tuple[Transaction, T]:
            transaction = Transaction(
                sql, self.clock.now_ms(), self.ids, self.public_url, self.max_payload_bytes
            )
            result = await work(transaction)
            await transaction.write_outbox()
            return transaction, result

        transaction, result = await self.pool.transact(attempt)
        self.queue_cache.remember(transaction.queues.values())
        changed = {queue.workspace.id for queue in transaction.queues.values()}
        if self.workspace_id is not None:
            changed.add(self.workspace_id)
        self.offerer.add(transaction.offers, transaction.rows_to_sync, changed)
        if transaction.erased:
            self.offerer.withdraw(transaction.erased)
        for count in transaction.counts:
            count(self.meter)
        if transaction.may_forbid_sending and self.workspace_id is not None:
            await outwait_lines()
        return result


class Transaction:
    def __init__(
        self, sql: Sql, now: int, ids: IdMaker, public_url: str | None, max_payload_bytes: int
    ) -> None:
        self.sql, self.now, self.public_url, self._ids = sql, now, public_url, ids
        self.max_payload_bytes = max_payload_bytes
        self._locks: dict[LockKind[Any, Any], set[Any]] = defaultdict(set)
        self._rows: dict[LockKind[Any, Any], dict[Any, Any]] = defaultdict(dict)
        self.queues = self.locked(QUEUE)  # A queue that has been deleted is missing.
        self._to_offer: dict[int, list[Entry]] = defaultdict(list)
        self._to_sync: dict[int, tuple[list[str], list[str], list[str]]] = defaultdict(lambda: ([], [], []))
        # These five are for after the commit.
        self.offers: list[Offer] = []
        self.rows_to_sync: list[OutboxRow] = []
        self.erased: list[Entry] = []
        self.counts: list[Callable[[Meter], None]] = []
        self.may_forbid_sending = False  # It has changed a queue, a gate or a task with an open attempt.

    def new_id(self, prefix: str = "") -> str:
        return self._ids.one(prefix, self.now)

    # Locks

    def locked(self, kind: LockKind[Key, Locked]) -> dict[Key, Locked]:
        """Return the rows of this kind that the transaction has locked."""
        return self._rows[kind]

    async def lock(self, locks: Iterable[Lock]) -> None:
        for kind, keys in _by_rank(locks):
            if wanted := keys - self._locks[kind]:
                self._rows[kind].update(await kind.acquire(self.sql, wanted))
                self._locks[kind] |= wanted

    async def lock_around(self, some: Sequence[Task], beside: Iterable[Lock] = ()) -> None:
        """Lock all that a transition of these tasks needs but their own rows, and `beside` in their turn."""
        # What a task belongs to never changes, so it may have been read with no lock.
        await self.lock({(QUEUE, task.queue_id) for task in some})
        locks_for = reaction.on_change().locks_for
        around = {lock for task in some for lock in locks_for(task, self.queues.get(task.queue_id))}
        await self.lock(around.union(beside))

    async def lock_tasks(self, some: Sequence[Task], beside: Collection[Lock] = ()) -> dict[str, Task]:
        """Lock these tasks with all around them, and return those that exist, as they are now.

        The locks in `beside` are taken in their turn, and their tasks are returned too.
        """
        await self.lock_around(some, (lock for lock in beside if lock[0] is not TASK))
        task_ids = [task.id for task in some] + [key for kind, key in beside if kind is TASK]
        locked = dict(await TASK.acquire(self.sql, task_ids)) if task_ids else {}
        # Whoever has cancelled it may not have been answered yet, and this caller must not be sooner.
        self.may_forbid_sending |= any(task.token and task.state != "pending" for task in locked.values())
        return locked

    async def find_blocked(self, needs: Sequence[Collection[Lock]]) -> dict[int, Lock]:
        """Take those of these locks that are free, without waiting for the others.

        Each of `needs` is what one piece of work must lock. Return, by its index, a lock that blocks it.
        """
        blocked: dict[int, Lock] = {}
        for kind, _ in _by_rank(lock for locks in needs for lock in locks):
            wanted = [
                (index, lock)
                for index, locks in enumerate(needs)
                if index not in blocked
                for lock in locks
                if lock[0] is kind
            ]
            if wanted:
                taken = await kind.try_acquire(self.sql, {lock[1] for _, lock in wanted})
                blocked |= {index: lock for index, lock in wanted if lock[1] in taken}
        return blocked

    async def without_blocked(self, some: Sequence[Task], queues: Mapping[int, Queue]) -> list[Task]:
        """Leave out the tasks that could be changed only by waiting for someone else's lock."""
        blocked = await self.find_blocked([locks_to_change(task, queues) for task in some])
        return [task for index, task in enumerate(some) if index not in blocked]

    # Queues and gates

    async def lock_queues_named(self, names: Collection[str]) -> dict[str, Queue]:
        found = await queues.by_name(self.sql, names, lock=True)
        self.note_locked(found.values())
        return found

    async def lock_or_create_queues(
        self, names: Collection[str], *, within_quota: bool = False
    ) -> NamedQueues:
        """These are full names."""
        named = NamedQueues(await self.lock_queues_named(names), [], {})
        while missing := set(names) - named.found.keys() - named.refused.keys():
            by_workspace = defaultdict(list)
            for workspace_id, name in sorted(map(split_name, missing)):
                by_workspace[workspace_id].append(name)
            for workspace_id, some in by_workspace.items():
                settings = {name: default_settings(name) for name in some}
                made, refusal = await self._create_queues(workspace_id, "queue", settings, within_quota)
                named.created.extend(made)
                named.found.update({queue.full_name: queue for queue in made})
                if refusal:
                    named.refused.update({full_name(workspace_id, name): refusal for name in some})
            if made_by_others := missing - named.found.keys():
                named.found.update(await self.lock_queues_named(made_by_others))
        return named

    async def create_queue(
        self, workspace_id: int, kind: Kind, name: str, settings: QueueSettings
    ) -> Queue | None:
        """Return None if someone else has made it just now."""
        within_quota = kind == "schedule" or name not in OWN_QUEUES
        made, refusal = await self._create_queues(workspace_id, kind, {name: settings}, within_quota)
        if refusal and not await queues.named(self.sql, kind, full_name(workspace_id, name)):
            raise refusal
        return made[0] if made else None

    async def _create_queues(
        self, workspace_id: int, kind: Kind, by_name: Mapping[str, QueueSettings], within_quota: bool
    ) -> tuple[list[Queue], WorklyError | None]:
        """Return those that were made, and the error for any that may not be."""
        workspace = (await workspaces.by_id(self.sql, [workspace_id], lock=True)).get(workspace_id)
        if workspace is None:
            return [], Missing("workspace", None)
        refusal, most = None, workspace.settings.max_queues
        if within_quota and most is not UNSET:
            room = max(0, most - await queues.count_against_quota(self.sql, workspace_id))
            if room < len(by_name):
                by_name = dict(list(by_name.items())[:room])
                refusal = QuotaExceeded(f"max_queues: this workspace may have {most} queues and schedules.")
        made = await queues.create(self.sql, workspace, kind, by_name, self.now)
        self.note_locked(made)
        return made, refusal

    def note_locked(self, some: Iterable[Queue]) -> None:
        """Take in queues that the caller has created or locked by itself."""
        for queue in some:
            self.queues[queue.id] = queue
            self._locks[QUEUE].add(queue.id)

    @property
    def has_locked_a_queue(self) -> bool:
        return bool(self._locks[QUEUE])

    async def delete_queue(self, locked: Queue) -> None:
        """From this commit on, the queue and its tasks are out of sight and out of reach."""
        await queues.mark_deleted(self.sql, locked.id, self.now)
        self._locks[QUEUE].add(locked.id)
        self.sync(locked.id)

    async def revise_queue(self, locked: Queue, settings: QueueSettings | None, *, paused: bool) -> Queue:
        queue = await queues.revise(self.sql, locked, settings, paused, self.now)
        self.note_locked([queue])
        self.sync(queue.id)
        return queue

    async def save_gates(self, locked: Collection[Gate]) -> None:
        if locked:
            await lanes.save_gates(self.sql, locked)
        for gate in locked:
            self.sync(gate.queue_id, lanes=[gate.lane])

    # Transitions

    async def create(self, new: Sequence[FullTask]) -> set[str]:
        """Store new tasks in locked queues. Return their ids, but for those whose key is taken."""
        if not new:
            return set()

        async def insert() -> set[str]:
            inserted = await insertion.insert(self.sql, new, self.new_id(), self.now)
            self.offers += Offer.of_new_tasks(new, inserted)
            return inserted.task_ids

        return await self._write(
            [transition_of.create(one.task) for one in new], reaction.on_create(), insert
        )

    async def create_despite_keys(self, new: Sequence[FullTask]) -> None:
        """For tasks whose keys are ids of ours. One whose key an application has taken goes without."""
        stored_ids = await self.create(new)
        refused = [one for one in new if one.task.id not in stored_ids]
        for one in refused:
            one.task.idempotency_key = None
        await self.create(refused)

    async def apply(self, transitions: Sequence[Transition]) -> None:
        """Write transitions of tasks that `lock_tasks` has locked. All must be of the same sort."""
        if not transitions:
            return
        self.may_forbid_sending |= any(one.task.token and not one.detached_by for one in transitions)

        async def erase() -> set[str]:
            task_ids = {one.task.id for one in transitions}
            await removal.erase_tasks(self.sql, task_ids, self.now)
            return task_ids

        async def save() -> set[str]:
            for one in transitions:
                # The lease of an attempt stands for its task in Redis until whoever has it ends it.
                if not one.clears_token:
                    self.sync(one.task.queue_id, [one.task.id])
            return (await stored_transitions.save(self.sql, transitions, self._ids, self.now)).task_ids

        await self._write(transitions, reaction.on_change(), erase if transitions[0].is_purge else save)

    async def _write(
        self,
        transitions: Sequence[Transition],
        reactions: Reactions,
        write: Callable[[], Awaitable[set[str]]],
    ) -> set[str]:
        shares: dict[Reaction, list[Transition]] = {one: [] for one in reactions.every}
        for transition in transitions:
            task = transition.before or transition.task
            for one in reactions.about(task, self.queues.get(task.queue_id)):
                shares[one].append(transition)
        for one, share in shares.items():
            if share:
                await one.before_write(self, share)
        written_ids = await write()
        for one, share in shares.items():
            if written := [transition for transition in share if transition.task.id in written_ids]:
                await one.after_write(self, written)
        written = [transition for transition in transitions if transition.task.id in written_ids]
        self.counts.append(partial(count_transitions, transitions=written, queues=self.queues))
        return written_ids

    # Redis

    def offer(self, entries: Iterable[Entry]) -> None:
        """After the commit, offer tasks that Redis has no entry for."""
        for entry in entries:
            self._to_offer[entry.queue_id].append(entry)

    def sync(
        self,
        queue_id: int,
        task_ids: Collection[str] = (),
        lanes: Iterable[str] = (),
        closed_leases: Collection[str] = (),
    ) -> None:
        """After the commit, make Redis agree with a queue, and with these tasks, gates and leases of it."""
        synced_ids, synced_lanes, synced_leases = self._to_sync[queue_id]
        is_about_queue_or_gate = not (task_ids or closed_leases)
        self.may_forbid_sending |= is_about_queue_or_gate
        synced_ids.extend(task_ids)
        synced_lanes.extend(lanes)
        synced_leases.extend(closed_leases)

    def withdraw(self, erased: Iterable[Task]) -> None:
        """After the commit, take the entries of tasks that no longer exist out of Redis."""
        self.erased += map(Entry.of, erased)

    async def write_outbox(self) -> None:
        """Write what Redis must hear of, in case this process dies before it has said so."""
        rows = []
        for queue_id, entries in self._to_offer.items():
            rows.append(OutboxRow(self.new_id(), queue_id, [entry.id for entry in entries], []))
            self.offers.append(Offer(rows[-1].id, self.queues[queue_id], entries))
        self.rows_to_sync = [OutboxRow(self.new_id(), id, *named) for id, named in self._to_sync.items()]
        await outbox.add(self.sql, rows + self.rows_to_sync, self.now)


def locks_to_change(task: Task, queues: Mapping[int, Queue]) -> list[Lock]:
    """Return all that `Transaction.lock_tasks` locks for this task."""
    around = reaction.on_change().locks_for(task, queues.get(task.queue_id))
    return [(QUEUE, task.queue_id), *around, (TASK, task.id)]


def _by_rank(locks: Iterable[Lock]) -> list[tuple[LockKind[Any, Any], set[Any]]]:
    keys = defaultdict(set)
    for kind, key in locks:
        keys[kind].add(key)
    return sorted(keys.items(), key=lambda item: item[0].rank)
