"""Writing one batch of results, for `record.py` and `set_aside.py`."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from workly.broker.encoding import Lease
from workly.domain.clock import Clock
from workly.domain.detached import on_reply
from workly.domain.ids import IdMaker
from workly.domain.queues import Queue
from workly.domain.tasks import EndedAttempt
from workly.domain.transitions import Transition, close_attempt, is_first_success
from workly.engine import suspension
from workly.engine.detached.changes import write_detachings
from workly.engine.leases import Leases, Retry
from workly.engine.locks import Lock
from workly.engine.offer import Offer, Offerer
from workly.engine.reaction import Reaction
from workly.engine.reporting import AttemptLog, count_successes, count_transitions
from workly.engine.result_memory import ResultMemory
from workly.engine.runtime.wakeup import Wakeup
from workly.engine.transaction import Transaction, Transactions, locks_to_change
from workly.metrics import Meter
from workly.store import successes
from workly.store import transitions as stored_transitions
from workly.store.sql import Sql
from workly.store.transitions import NO_SHORTCUT, Shortcut


class PendingResult(msgspec.Struct, gc=False):
    lease: Lease
    queue: Queue  # As it was when the attempt started.
    attempt: EndedAttempt
    reactions: tuple[Reaction, ...]  # Those that are about its task.
    address: str = ""  # Where Start left the task's row, if this process started it.

    @property
    def size(self) -> int:
        return len(self.attempt.result.exact_body or b"")


_Written = list[tuple[PendingResult, Transition]]
_address_of, _queue_of, _id_of = attrgetter("address"), attrgetter("queue"), attrgetter("attempt.task.id")
# With fewer first successes than this, they share the statement of the other results.
_WORTH_A_SECOND_STATEMENT = 100


class ResultWriter:
    def __init__(
        self,
        sql: Sql,
        transactions: Transactions,
        has_work: Wakeup,
        leases: Leases,
        clock: Clock,
        ids: IdMaker,
        meter: Meter,
        attempt_log: AttemptLog,
        offerer: Offerer,
        memory: ResultMemory,
    ) -> None:
        self._sql, self._transactions, self._has_work, self._leases = sql, transactions, has_work, leases
        self._clock, self._ids, self._memory = clock, ids, memory
        self._meter, self._attempt_log, self._offerer = meter, attempt_log, offerer

    async def write_plain(self, batch: Sequence[PendingResult]) -> list[PendingResult]:
        """Write results that no reaction is about. Return those that were left out, as after a cancel."""
        usual, others = self._first_successes_apart(batch)
        if usual:
            others += await self._settle_first_successes(usual, await self._save_successes(self._sql, usual))
        return await self._write_at_once(others) if others else []

    def _first_successes_apart(
        self, batch: Sequence[PendingResult]
    ) -> tuple[list[PendingResult], list[PendingResult]]:
        """Return those for `store/successes.py`, if that is worth its statement, and the others."""
        usual, others = list[PendingResult](), list[PendingResult]()
        for result in batch:
            (usual if result.address and is_first_success(result.attempt) else others).append(result)
        is_worth_it = len(usual) >= _WORTH_A_SECOND_STATEMENT or not others
        # Of two results of one task, it would be unknown which was saved.
        is_each_once = len(set(map(_id_of, usual))) == len(usual)
        if is_worth_it and is_each_once and not self._attempt_log.logs_successes:
            return usual, others
        return [], list(batch)

    async def _save_successes(self, sql: Sql, batch: list[PendingResult]) -> set[str]:
        attempts, addresses = [result.attempt for result in batch], list(map(_address_of, batch))
        return await successes.save(sql, attempts, addresses, self._ids, self._clock.now_ms())

    async def _settle_first_successes(
        self, batch: list[PendingResult], saved_ids: set[str]
    ) -> list[PendingResult]:
        """Count those that were saved and end their leases. Return the others."""
        left = []
        if len(saved_ids) < len(batch):  # Their rows are no longer at those addresses.
            left = [replace(result, address="") for result in batch if _id_of(result) not in saved_ids]
            batch = [result for result in batch if _id_of(result) in saved_ids]
        durations: dict[Queue, list[int]] = defaultdict(list)
        for result in batch:
            durations[result.queue].append(result.attempt.finished_at - result.attempt.started_at)
        for queue, durations_ms in durations.items():
            count_successes(self._meter, queue, durations_ms)
        self._offerer.add(changed=[queue.workspace.id for queue in durations])
        self._memory.give_back(leases := [result.lease for result in batch])
        await self._leases.end_recorded(leases, ())
        return left

    async def _write_at_once(
        self, batch: Sequence[PendingResult], shortcut: Shortcut = NO_SHORTCUT
    ) -> list[PendingResult]:
        """Write results in one statement, and return those that it left out."""
        # A task is here twice if this process lost its lease and then claimed it again. The caller gets the
        # other result back, whichever of the two is the current one.
        unique = {result.attempt.task.id: result for result in batch}
        transitions = [close_attempt(result.attempt.task, result.attempt) for result in unique.values()]
        addresses = dict(zip(unique, map(_address_of, unique.values()), strict=True))
        is_by_address = shortcut is NO_SHORTCUT and all(addresses.values())
        now = self._clock.now_ms()
        saved_ids, offers = await stored_transitions.save(
            self._sql, transitions, self._ids, now, shortcut, addresses if is_by_address else None
        )
        written = list(zip(unique.values(), transitions, strict=True))
        if len(saved_ids) < len(written):
            written = [pair for pair in written if pair[1].task.id in saved_ids]
            transitions = [transition for _, transition in written]
        queues = {queue.id: queue for queue in dict.fromkeys(map(_queue_of, batch))}
        self._offerer.add(
            [Offer(id, queues[entries[0].queue_id], entries) for id, entries in offers.items()],
            changed=[queue.workspace.id for queue in queues.values()],
        )
        if offers:
            # The claim then travels just behind the offer. If it overtakes, Redis's signal brings another.
            self._has_work.set()
        count_transitions(self._meter, transitions, queues)
        self._memory.give_back(result.lease for result, _ in written)
        await self._end_leases(written)
        left = _others(batch, written)
        if left and is_by_address:  # A row may only have moved, as by a heartbeat.
            return await self._write_at_once([replace(result, address="") for result in left])
        return left

    async def write_with_reactions(self, batch: Sequence[PendingResult]) -> None:
        by_reactions: dict[tuple[Reaction, ...], list[PendingResult]] = defaultdict(list)
        left = list[PendingResult]()
        for result in batch:
            if result.attempt.needs_transaction:
                left.append(result)
            else:
                by_reactions[result.reactions].append(result)
        for reactions, results in by_reactions.items():
            match reactions:
                case []:
                    left += await self._write_at_once(results)
                case [only] if only.shortcut:
                    left += await self._write_at_once(results, only.shortcut)
                case [only] if only.has_success_shortcut:
                    left += await self._write_successes_with(results, only)
                case _:
                    left += results
        if left:
            await self.write_in_transaction(left)

    async def _write_successes_with(self, batch: list[PendingResult], only: Reaction) -> list[PendingResult]:
        """Write first successes under the reaction's locks, but without reading them. Return the rest."""
        usual, others = self._first_successes_apart(batch)
        tasks = [result.attempt.task for result in usual]
        # One task stands for all that need the same locks, since a batch often has hundreds of one group.
        by_locks = {
            (one.queue, only.lock_for(one.attempt.task, one.queue)): one.attempt.task for one in usual
        }

        async def write(transaction: Transaction) -> set[str]:
            await transaction.lock_around(list(by_locks.values()))
            saved_ids = await self._save_successes(transaction.sql, usual)
            await only.after_successes(transaction, [task for task in tasks if task.id in saved_ids])
            return saved_ids

        if usual:
            others += await self._settle_first_successes(usual, await self._transactions.run(write))
        return others

    async def write_in_transaction(
        self, batch: Sequence[PendingResult], *, skips_locked: bool = False
    ) -> list[tuple[PendingResult, Lock]]:
        """Write results with their reactions. Return those that were skipped, each with its blocking lock."""

        async def write(transaction: Transaction) -> tuple[dict[int, Lock], list[PendingResult], _Written]:
            blocked = await _find_blocked(transaction, batch) if skips_locked else {}
            free = [result for index, result in enumerate(batch) if index not in blocked]
            subjects = [lock for result in free for lock in suspension.locks_of_subject(result.attempt)]
            current = await transaction.lock_tasks([result.attempt.task for result in free], subjects)
            counting, attempts = [], []
            for result in free:
                task = current.get(result.attempt.task.id)
                # Only the attempt that has the task's token counts, so a late or repeated result does
                # nothing.
                if task and task.token == result.attempt.task.token:
                    counting.append(result)
                    attempts.append(replace(result.attempt, task=current.pop(task.id)))
            checked = await suspension.checked(transaction, attempts)
            written = list(zip(counting, [on_reply(one.task, one) for one in checked], strict=True))
            await transaction.apply([one for _, one in written if one.attempt])
            await write_detachings(transaction, [one for _, one in written if one.detached_by])
            return blocked, free, written

        blocked, free, written = await self._transactions.run(write)
        await self._end_leases(written)
        self._memory.give_back(result.lease for result in free)
        await self._leases.sync_and_end([result.lease for result in _others(free, written)])
        return [(batch[index], lock) for index, lock in blocked.items()]

    def give_up(self, result: PendingResult) -> None:
        self._memory.give_back([result.lease])
        self._leases.abandon([result.lease])

    async def _end_leases(self, written: _Written) -> None:
        over, retries, logs_successes = list[Lease](), list[Retry](), self._attempt_log.logs_successes
        for result, transition in written:
            task = transition.task
            if transition.detached_by:
                self._leases.let_go([result.lease])
                continue
            if task.state == "pending":
                retries.append(Retry(result.lease, result.queue, task))
            else:
                over.append(result.lease)
            if logs_successes or task.last_outcome != "success":
                self._attempt_log.add(result.queue, task)
        await self._leases.end_recorded(over, retries)


async def _find_blocked(transaction: Transaction, batch: Sequence[PendingResult]) -> dict[int, Lock]:
    needs = list(map(_locks_of, batch))
    for reaction in {reaction for result in batch for reaction in result.reactions}:
        tasks = [result.attempt.task for result in batch if reaction in result.reactions]
        late = await reaction.late_locks(transaction.sql, tasks)
        for result, locks in zip(batch, needs, strict=True):
            locks += late.get(_id_of(result), ())
    return await transaction.find_blocked(needs)


def _locks_of(result: PendingResult) -> list[Lock]:
    own = locks_to_change(result.attempt.task, {result.queue.id: result.queue})
    return [*own, *suspension.locks_of_subject(result.attempt)]


def _others(batch: Sequence[PendingResult], written: _Written) -> list[PendingResult]:
    if len(written) == len(batch):
        return []
    written_leases = {result.lease for result, _ in written}
    return [result for result in batch if result.lease not in written_leases]
