"""Step 1, Accept: commit new tasks, together with whatever else arrived during the last commit.

A plain batch is one statement. A request goes through a transaction instead if its queue is not in the cache,
if that statement found its idempotency key taken, or if a reaction is about one of its tasks and has no
shortcut for it. So does one that may be past its workspace's quota of unfinished tasks. Each kind is batched
apart, so that plain requests never wait behind locks.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import msgspec

from workly.domain.clock import Clock
from workly.domain.errors import (
    Conflict,
    Invalid,
    LockTimeout,
    Missing,
    QuotaExceeded,
    RateExceeded,
    WorklyError,
)
from workly.domain.events import EventKey
from workly.domain.ids import IdMaker
from workly.domain.queues import Queue
from workly.domain.tasks import FullTask, Request, Task
from workly.domain.text import lane_of_host
from workly.domain.workspaces import Workspace, split_name
from workly.engine import reaction
from workly.engine.event_keys import EventKeys
from workly.engine.locks import QUEUE, Lock, blocked_by, until_unlocked
from workly.engine.matching import Accepted, KeyMatcher, key_of
from workly.engine.offer import Offer, Offerer
from workly.engine.quotas import EnqueueRates, UnfinishedCounts
from workly.engine.reaction import Reaction
from workly.engine.runtime.batcher import WEIGHT_OF_A_TASK, Batcher
from workly.engine.runtime.queue_cache import QueueCache
from workly.engine.transaction import NamedQueues, Transaction, Transactions
from workly.metrics import Meter
from workly.store import insertion, queues
from workly.store.sql import Sql

# After a wait for a lock has timed out, transactions test their locks first for this long.
_TEST_LOCKS_SECONDS = 10.0
# The rate in a cached queue may refuse requests for this long after a transaction has confirmed it.
_RATE_LASTS_SECONDS = 1.0


class Candidate(msgspec.Struct, gc=False):
    """A task that is valid in itself, and has yet to be checked against its queue."""

    task: Task
    request: Request
    index: int | None  # Its place in a batch, by which an error names it.

    def in_queue(self, queue: Queue) -> FullTask:
        task = msgspec.structs.replace(self.task, queue_id=queue.id)
        if queue.lanes.by_host and not task.lane:
            try:
                task.lane = lane_of_host(self.request.url)
            except ValueError as error:
                raise Invalid(blame(self.index, error)) from None
        return FullTask(task, self.request, queue)


def blame(index: int | None, error: object) -> str:
    return str(error) if index is None else f"tasks[{index}]: {error}"


class EnqueueRequest(NamedTuple):
    """One caller's tasks, which are stored all or none."""

    queue: str  # Its full name.
    candidates: list[Candidate]
    is_paid_for: bool = False  # Whether its tasks have been taken from the workspace's rate.
    event_key: EventKey | None = None  # If it is taken, the request fails with `KeyTaken`.


class _Unpaid(Exception):
    """A transaction has found a rate to take the request from. It does not wait for Redis with its locks."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace


# For each task its result, or None if another commit has just taken its key, so that it must be tried again.
_Results = list[Accepted | None]
# Tasks in a plain batch, and the ids of all that the batch has stored.
Submitted = tuple[list[FullTask], asyncio.Future[set[str]]]
_task_of, _id_of, _size_of = attrgetter("task"), attrgetter("task.id"), attrgetter("task.size")


class Acceptor:
    def __init__(
        self,
        sql: Sql,
        transactions: Transactions,
        queue_cache: QueueCache,
        offerer: Offerer,
        clock: Clock,
        ids: IdMaker,
        meter: Meter,
        rates: EnqueueRates,
        unfinished: UnfinishedCounts,
        *,
        creates_queues: bool,
    ) -> None:
        self._sql, self._transactions, self._queue_cache = sql, transactions, queue_cache
        self._offerer, self._clock, self._ids, self._meter = offerer, clock, ids, meter
        self._creates_queues = creates_queues
        self._rates, self._unfinished = rates, unfinished
        self._rate_confirmed_at: dict[int, float] = {}  # By queue.
        self._reactions = reaction.on_create()
        self._plain = Batcher(self._insert_plain, key=lambda new: new[0].queue.id)
        self._transactional = Batcher(self._insert_in_transaction, key=lambda request: request.queue)
        self._shortcuts = {
            one: Batcher(partial(self._accept_by_shortcut, one), key=lambda new: new.queue.id)
            for one in self._reactions.every
            if one.has_accept_shortcut
        }
        self._tests_locks_until = 0.0
        self._locked_queues: set[str] = set()  # Their requests are kept out of the plain batches.

    async def accept(
        self, queue_name: str, candidates: list[Candidate], event_key: EventKey | None = None
    ) -> list[Accepted]:
        weight = _weight_of(candidates)
        results: _Results = [None] * len(candidates)
        queue = self._queue_cache.by_name.get(queue_name)
        is_paid_for = False
        if queue and queue.workspace.settings.max_enqueues_per_second:
            is_paid_for = await self._pay_by_cached_rate(queue, len(candidates))
            queue = queue if is_paid_for else None
        if queue and not event_key and self._may_skip_locks(queue, len(candidates)):
            if new := self._as_plain(candidates, queue):
                stored_ids = await self._submit_plain(new, queue, weight)
                if stored_ids.issuperset(map(_id_of, new)):
                    return [Accepted(one, True) for one in new]
                results = [Accepted(one, True) if one.task.id in stored_ids else None for one in new]
                self._unfinished.add(queue.workspace, -results.count(None))
            elif (shortcut := self._shortcut_for(candidates, queue)) and (
                new := _in_cached_queue(candidates, queue)
            ):
                results = [await shortcut.submit(new[0], weight, queue.workspace.id)]
        return await self._accept_the_rest(queue_name, candidates, results, is_paid_for, event_key)

    def submit_if_plain(self, queue_name: str, candidates: list[Candidate]) -> Submitted | None:
        """For tasks that need no wait but their batch's. Call `accept_left_out` for any that it leaves out.

        They have been through no admission control, so they are taken only while no backlog waits here.
        """
        queue = self._queue_cache.by_name.get(queue_name)
        if (
            queue
            and self._plain.has_room_in_next_batch
            and self._transactional.has_room_in_next_batch
            and self._may_skip_locks(queue, len(candidates))
            and (new := self._as_plain(candidates, queue))
            and self._rates.spend_at_hand(queue.workspace, len(new))
        ):
            return new, self._submit_plain(new, queue, _weight_of(candidates))
        return None

    def _as_plain(self, candidates: list[Candidate], queue: Queue) -> list[FullTask] | None:
        is_plain = self._reactions.none_about(map(_task_of, candidates), queue)
        return _in_cached_queue(candidates, queue) if is_plain else None

    async def accept_left_out(self, queue: Queue, candidate: Candidate) -> Accepted:
        self._unfinished.add(queue.workspace, -1)
        is_paid_for = bool(queue.workspace.settings.max_enqueues_per_second)
        return (await self._accept_the_rest(queue.full_name, [candidate], [None], is_paid_for))[0]

    def _may_skip_locks(self, queue: Queue, tasks: int) -> bool:
        is_locked = queue.full_name in self._locked_queues
        return not is_locked and self._unfinished.is_known_to_fit(queue.workspace, tasks)

    def _submit_plain(self, new: list[FullTask], queue: Queue, weight: int) -> asyncio.Future[set[str]]:
        commit = self._plain.submit(new, weight, queue.workspace.id)
        self._unfinished.add_ahead_of(commit, queue.workspace, len(new))
        return commit

    async def _accept_the_rest(
        self,
        queue_name: str,
        candidates: list[Candidate],
        results: _Results,
        is_paid_for: bool,
        event_key: EventKey | None = None,
    ) -> list[Accepted]:
        """Put those that have no result yet through a transaction."""
        while None in results:
            left = [index for index, result in enumerate(results) if result is None]
            request = EnqueueRequest(
                queue_name, [candidates[index] for index in left], is_paid_for, event_key
            )
            try:
                answers = await self._submit_until_unlocked(request, _weight_of(candidates))
            except _Unpaid as unpaid:
                if queue := self._queue_cache.by_name.get(queue_name):
                    self._rate_confirmed_at[queue.id] = time.monotonic()
                await self._rates.spend(unpaid.workspace, len(left))
                is_paid_for = True
            else:
                for index, result in zip(left, answers, strict=True):
                    results[index] = result
        return [result for result in results if result]

    async def _pay_by_cached_rate(self, queue: Queue, tasks: int) -> bool:
        """A refusal runs no statement, so nothing else would show that the rate has been raised or lifted."""
        try:
            await self._rates.spend(queue.workspace, tasks)
        except RateExceeded:
            if time.monotonic() - self._rate_confirmed_at.get(queue.id, 0) < _RATE_LASTS_SECONDS:
                raise
            return False
        return True

    def _shortcut_for(
        self, candidates: list[Candidate], queue: Queue
    ) -> Batcher[FullTask, Accepted | None] | None:
        """A shortcut may leave tasks out, and those of one request must be stored all or none."""
        about = self._reactions.about(candidates[0].task, queue)
        return self._shortcuts.get(about[0]) if len(candidates) == len(about) == 1 else None

    async def _accept_by_shortcut(self, by: Reaction, new: list[FullTask]) -> _Results:
        now = self._clock.now_ms()
        outbox_id = self._ids.one("", now)
        try:
            stored = await by.accept_at_once(self._sql, new, outbox_id, now)
        except LockTimeout:
            self._begin_testing_locks()
            return [None] * len(new)
        replaced = [
            FullTask(task, one.request, one.queue) if task else None
            for one, task in zip(new, stored, strict=True)
        ]
        self._offerer.add(Offer.of_waiting_tasks(filter(None, replaced), outbox_id))
        return [Accepted(one, created=False) if one else None for one in replaced]

    async def _insert_plain(self, requests: list[list[FullTask]]) -> list[set[str]]:
        new, now = [one for request in requests for one in request], self._clock.now_ms()
        try:
            inserted = await insertion.insert(self._sql, new, self._ids.one("", now), now)
        except LockTimeout:  # A transaction can find out whose lock it is.
            self._begin_testing_locks()
            return [set()] * len(requests)
        offers = Offer.of_new_tasks(new, inserted)
        self._offerer.add(offers)
        for offer in offers:
            self._meter.enqueued(offer.queue.full_name, len(offer.entries))
        return [inserted.task_ids] * len(requests)

    async def _submit_until_unlocked(self, request: EnqueueRequest, weight: int) -> _Results:
        workspace_id = split_name(request.queue)[0]
        return await until_unlocked(partial(self._transactional.submit, request, weight, workspace_id))

    def _begin_testing_locks(self) -> None:
        self._tests_locks_until = time.monotonic() + _TEST_LOCKS_SECONDS

    async def _insert_in_transaction(self, requests: list[EnqueueRequest]) -> list[_Results | Exception]:
        tests_locks = time.monotonic() < self._tests_locks_until

        async def insert(transaction: Transaction) -> list[_Results | Exception]:
            blocked = await self._find_blocked(transaction, requests) if tests_locks else {}
            free = [request for index, request in enumerate(requests) if index not in blocked]
            results = iter(await self._insert(transaction, free) if free else ())
            self._locked_queues -= {request.queue for request in free}
            return [
                blocked_by(blocked[index]) if index in blocked else next(results)
                for index in range(len(requests))
            ]

        try:
            return await self._transactions.run(insert)
        except LockTimeout:
            if tests_locks:  # It is a lock that cannot be tested, such as a key that is being inserted.
                raise
            self._begin_testing_locks()
            return await self._insert_in_transaction(requests)

    async def _find_blocked(
        self, transaction: Transaction, requests: list[EnqueueRequest]
    ) -> dict[int, Lock]:
        known = await queues.by_name(transaction.sql, {request.queue for request in requests})
        needs: list[list[Lock]] = [[] for _ in requests]
        for request, locks in zip(requests, needs, strict=True):
            queue = known.get(request.queue)
            if queue:
                locks.append((QUEUE, queue.id))
            for candidate in request.candidates:
                try:
                    task = candidate.in_queue(queue).task if queue else candidate.task
                except Invalid:
                    continue
                locks += self._reactions.locks_for(task, queue)
        blocked = await transaction.find_blocked(needs)
        self._locked_queues |= {requests[index].queue for index, lock in blocked.items() if lock[0] is QUEUE}
        return blocked

    async def _insert(
        self, transaction: Transaction, requests: list[EnqueueRequest]
    ) -> list[_Results | Exception]:
        names = {request.queue for request in requests}
        if self._creates_queues:
            named = await transaction.lock_or_create_queues(names, within_quota=True)
        else:
            named = NamedQueues(await transaction.lock_queues_named(names), [], {})

        bound = [_in_queue(request, named) for request in requests]
        every = [one for new in bound if isinstance(new, list) for one in new]
        await transaction.lock(
            lock for one in every for lock in self._reactions.locks_for(one.task, one.queue)
        )
        event_keys = EventKeys(transaction, [request.event_key for request in requests])
        await event_keys.take(bound)
        matcher = KeyMatcher(transaction)
        await matcher.look_up(every)
        workspaces = {one.queue.workspace.id: one.queue.workspace for one in every}
        wanted = Counter([one.queue.workspace.id for one in every])
        await self._unfinished.refresh(transaction.sql, [(workspaces[id], n) for id, n in wanted.items()])
        taken = [
            self._take(transaction, matcher, request, new) if isinstance(new, list) else new
            for request, new in zip(requests, bound, strict=True)
        ]
        beaten_ids = await matcher.store()
        await event_keys.give_back(taken)

        used = {request.queue for request, one in zip(requests, taken, strict=True) if isinstance(one, list)}
        # A request that is refused creates nothing.
        if unused := [queue.id for queue in named.created if queue.full_name not in used]:
            await queues.discard_new(transaction.sql, unused)
            for queue_id in unused:
                del transaction.queues[queue_id]
        return [
            [None if one.stored.task.id in beaten_ids else one for one in results]
            if isinstance(results, list)
            else results
            for results in taken
        ]

    def _take(
        self, transaction: Transaction, matcher: KeyMatcher, request: EnqueueRequest, new: Sequence[FullTask]
    ) -> list[Accepted] | WorklyError:
        for candidate, one in zip(request.candidates, new, strict=True):
            if not matcher.has_match(one.task):
                try:
                    for each in self._reactions.about(one.task, one.queue):
                        each.check_new(transaction, one.task)
                except Invalid as error:
                    return Invalid(blame(candidate.index, error))
                except WorklyError as error:
                    return error
        try:
            self._count_as_unfinished(matcher, new)
        except QuotaExceeded as error:
            return error
        return matcher.take(new)

    def _count_as_unfinished(self, matcher: KeyMatcher, new: Sequence[FullTask]) -> None:
        """A request that only repeats idempotency keys is never refused."""
        if not new or (workspace := new[0].queue.workspace).settings.max_unfinished_tasks is msgspec.UNSET:
            return
        added = len({key_of(one.task) or one.task.id for one in new if not matcher.has_match(one.task)})
        if added or not all(one.task.idempotency_key for one in new):
            self._unfinished.require_room(workspace, max(1, added))
            self._unfinished.add(workspace, added)


def _weight_of(candidates: list[Candidate]) -> int:
    return sum(map(_size_of, candidates)) + WEIGHT_OF_A_TASK * len(candidates)


def _in_cached_queue(candidates: list[Candidate], queue: Queue) -> list[FullTask] | None:
    try:
        return [one.in_queue(queue) for one in candidates]
    except Invalid:  # The cached queue may be out of date, so only a transaction may refuse them.
        return None


def _in_queue(request: EnqueueRequest, named: NamedQueues) -> list[FullTask] | Exception:
    if (queue := named.found.get(request.queue)) is None:
        return named.refused.get(request.queue) or Missing("queue", split_name(request.queue)[1])
    if queue.workspace.settings.max_enqueues_per_second and not request.is_paid_for:
        return _Unpaid(queue.workspace)
    try:
        queue.require_readable()
        return [candidate.in_queue(queue) for candidate in request.candidates]
    except (Invalid, Conflict) as error:
        return error
