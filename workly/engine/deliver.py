"""Step 5, Deliver: sign and send each request, and hand its result to the recorder.

Whatever goes wrong here, the attempt ends. Otherwise its lease would be renewed for ever.
"""

import asyncio
import functools
import random
import time
from collections import Counter, deque
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter

from workly.broker.broker import Claim
from workly.broker.encoding import Lease
from workly.delivery.client import Sender
from workly.domain.clock import Clock
from workly.domain.outcomes import HEALTHY_OUTCOMES, LEASE_LAPSED, Result
from workly.domain.queues import Queue, RetryPolicy
from workly.domain.retry import retry_at
from workly.domain.tasks import EndedAttempt, Task
from workly.domain.workflows import workflow_in
from workly.engine.ahead import Line, Lines
from workly.engine.leases import Leases
from workly.engine.memory import SMALL_BYTES, MemoryBudget
from workly.engine.opened import LARGEST_ROUND, Opened, Round, Volley
from workly.engine.postponing import Postponer, Unsent
from workly.engine.record import Recorder
from workly.engine.replies import reading_for
from workly.engine.result_memory import ResultMemory
from workly.engine.runtime.problems import Problems
from workly.engine.runtime.queue_cache import QueueCache
from workly.engine.runtime.signals import Signals
from workly.engine.runtime.wakeup import Wakeup
from workly.engine.targets.sending import TargetSender
from workly.engine.transmit import Transmitter
from workly.engine.workflows.starting import WorkflowStarter
from workly.metrics import Meter
from workly.store.sql import Row
from workly.vault.signers import Signers

_TASK_WIDTH = len(Task.__struct_fields__)
_id_in_row, _queue_in_row = (itemgetter(Task.__struct_fields__.index(name)) for name in ("id", "queue_id"))
# More than this are sent over several turns of the loop, so that the next Claim and Start go on meanwhile.
_SENT_IN_ONE_TURN = 32
_WAIT_FOR_ANSWERS_SECONDS = 0.003
_NO_SLOT = Result("lost", error="not sent: it found no slot in time")
_SOURCE = "deliver"


class Deliverer:
    def __init__(
        self,
        client: Sender,
        signers: Signers,
        clock: Clock,
        queue_cache: QueueCache,
        leases: Leases,
        memory: MemoryBudget,
        result_memory: ResultMemory,
        recorder: Recorder,
        meter: Meter,
        signals: Signals,
        problems: Problems,
        workflow_starter: WorkflowStarter,
        targets: TargetSender,
        postponer: Postponer,
    ) -> None:
        self._client, self._signers, self._clock, self._queue_cache = client, signers, clock, queue_cache
        self._leases, self._memory, self._recorder = leases, memory, recorder
        self._meter, self._signals, self._problems = meter, signals, problems
        self._workflow_starter, self._targets, self._postponer = workflow_starter, targets, postponer
        self._reading_for = functools.lru_cache(maxsize=4096)(partial(reading_for, memory=result_memory))
        self._unsent: deque[Opened] = deque()
        self._has_next_turn = False
        self._transmit = Transmitter(client, problems).transmit
        self._ended: list[tuple[Opened, Result | None]] = []
        self._all_answered = Wakeup()
        self._open_volleys: set[Volley] = set()
        self._last_round: Round | None = None
        self.lines = Lines(partial(Line, clock, self._send, self._take_back))

    def count_by_workspace(self) -> Counter[int]:
        """The attempts in flight, with those that are about to be."""
        counts = Counter[int]()
        for volley in self._open_volleys:
            counts[volley.queue.workspace.id] += volley.unanswered
        return counts

    async def wait_until_ready_for_more(self) -> None:
        """Give a quick endpoint a moment to answer all of the last round.

        A claim and a start cost nearly as much for one task as for several. Without this wait, a queue with
        few slots would be refilled one slot at a time.
        """
        while len(self._unsent) > LARGEST_ROUND and self._has_next_turn:
            await asyncio.sleep(0)
        if self._last_round and self._last_round.open_volleys:
            seconds = self._last_round.began_at + _WAIT_FOR_ANSWERS_SECONDS - time.monotonic()
            if seconds > 0:
                self._all_answered.clear()
                await self._all_answered.wait(seconds)

    async def prepare(self, queues: Iterable[Queue]) -> Collection[int]:
        """Call this before Start. Return the ids of the queues that cannot sign, whose tasks must wait."""
        failed = await self._signers.load_for(queues)
        for error in failed.values():
            self._problems.report(_SOURCE, "a workspace's requests cannot be signed", error, at_once=True)
        return failed

    def send(
        self, rows: Sequence[Row], unsent: dict[str, Lease], queues: dict[int, Queue], claim: Claim
    ) -> None:
        """Send the requests that Start has returned, and take their tasks out of `unsent`."""
        sent_in = Round(claim.asked_at, self._clock.now_ms())
        lines = self.lines.for_claim(claim, queues.values())
        by_id = dict(zip(map(_id_in_row, rows), rows, strict=True))
        in_order_of_claim = list(filter(None, map(by_id.get, unsent)))
        for queue_id, its_rows in groupby(in_order_of_claim, _queue_in_row):
            volley = self._new_volley(sent_in, queues[queue_id], lines.get(queue_id), queue_id in claim.ahead)
            attempts = [
                Opened(Task(*row[:_TASK_WIDTH]), unsent.pop(row[0]), volley, *row[_TASK_WIDTH:])
                for row in its_rows
            ]
            self._take_in(volley, attempts, claim.now_ms)
        # A large round, or one that is ahead, is worth a claim whatever has been answered.
        self._last_round = None if len(rows) > LARGEST_ROUND / 2 or claim.ahead else sent_in
        if not self._has_next_turn:
            self._send_some()
        self._signals.note_changes([queue.workspace.id for queue in queues.values()])

    def cut_off(self) -> None:
        """End every attempt in flight as lost."""
        self.lines.take_all_back()
        self._client.close()

    def _new_volley(self, sent_in: Round, queue: Queue, line: Line | None, is_ahead: bool) -> Volley:
        signer = self._signers.loaded(queue.workspace, sent_in.now_ms)
        return Volley(sent_in, queue, self._reading_for(queue), signer, line, is_ahead)

    def _take_in(self, volley: Volley, attempts: list[Opened], claimed_at: int) -> None:
        queue, volley.unanswered = volley.queue, len(attempts)
        volley.round.open_volleys += 1
        self._open_volleys.add(volley)
        self._unsent += attempts
        if volley.line:
            volley.line.leases.update([attempt.lease for attempt in attempts])
        for attempt in attempts:
            if attempt.task.size > SMALL_BYTES:
                self._memory.take(attempt.task, queue.workspace.id)
        if queue.kind == "queue":
            self._meter.dispatched(queue.full_name, *[claimed_at - one.task.run_at for one in attempts])

    def _send_some(self) -> None:
        unsent = self._unsent
        self._has_next_turn = len(unsent) > _SENT_IN_ONE_TURN
        if self._has_next_turn:
            asyncio.get_running_loop().call_soon(self._send_some)
        with self._client.together:
            for _ in range(min(len(unsent), _SENT_IN_ONE_TURN)):
                attempt = unsent.popleft()
                if attempt.volley.line:
                    attempt.volley.line.enter(attempt)
                else:
                    self._send(attempt)

    def _send(self, attempt: Opened) -> None:
        task, volley, done = attempt.task, attempt.volley, partial(self._note_end, attempt)
        self._meter.in_flight += 1
        if time.monotonic() > volley.round.send_by:
            done(LEASE_LAPSED)
        elif task.run_trigger and (workflow := workflow_in(attempt.url)):
            self._workflow_starter.start_for_schedule(workflow, attempt.body, task, volley.queue, done)
        elif task.target:
            self._targets.send(attempt, done)
        else:
            self._transmit(attempt, done, attempt.url, volley.round.now_ms, volley.reading)

    def _take_back(self, attempt: Opened) -> None:
        self._postponer.add(Unsent(attempt.task, attempt.lease, partial(self._close_one, attempt), _NO_SLOT))

    def _note_end(self, attempt: Opened, result: Result | None) -> None:
        """The answers that one turn of the loop reads are finished together, for the CPU's caches."""
        self._ended.append((attempt, result))
        if len(self._ended) > 1:
            return
        if self._meter.in_flight > 1 and result and result.status:
            asyncio.get_running_loop().call_soon(self._finish_ended)
        else:
            self._finish_ended()

    def _finish_ended(self) -> None:
        ended, self._ended, now = self._ended, [], self._clock.now_ms()
        freed, in_lines = list[Lease](), list[tuple[Line, Opened, bool]]()
        self._meter.in_flight -= len(ended)
        for attempt, result in ended:
            if is_slot_free := self._close(attempt, result, now):
                freed.append(attempt.lease)
            if attempt.volley.line:
                in_lines.append((attempt.volley.line, attempt, is_slot_free))
        are_needed = len(in_lines) < len(ended)
        for line, attempt, is_slot_free in in_lines:
            line.note_end(attempt, is_slot_free)
            are_needed |= line.is_running_low
        self._leases.free_slots(freed, are_needed)

    def _close_one(self, attempt: Opened, result: Result | None) -> None:
        if self._close(attempt, result, self._clock.now_ms()):
            self._leases.free_slots([attempt.lease])

    def _close(self, attempt: Opened, result: Result | None, now: int) -> bool:
        """Return whether its slot is free now."""
        task, volley = attempt.task, attempt.volley
        volley.unanswered -= 1
        if not volley.unanswered:
            self._close_volley(volley)
        if task.size > SMALL_BYTES:
            self._memory.give_back(task, volley.queue.workspace.id)
        if result is None:
            return False
        ended = EndedAttempt(task, result, now, None, attempt.waited_ms)
        if now < (task.attempt_started_at or 0) + attempt.waited_ms:
            ended.finished_at = ended.started_at
        if result.outcome in HEALTHY_OUTCOMES:
            is_slot_free = not (result.directives and result.directives.lease_ms)
        else:
            ended.retry_at = self._retry_at(task, result, volley.queue, ended.finished_at)
            # A failure that may close a gate keeps its slot until it is recorded, or one more would slip by.
            is_slot_free = not volley.queue.auto_pause
        self._recorder.add(attempt.lease, volley.queue, ended, attempt.address)
        return is_slot_free

    def _close_volley(self, volley: Volley) -> None:
        self._open_volleys.remove(volley)
        volley.round.open_volleys -= 1
        if not volley.round.open_volleys and volley.round is self._last_round:
            self._last_round = None
            self._all_answered.set()

    def _retry_at(self, task: Task, result: Result, queue: Queue, now: int) -> int | None:
        settings = self._queue_cache.by_id.get(queue.id, queue).settings
        try:
            return retry_at(task, result, settings, now, random.random())
        except Exception as error:
            self._problems.report(_SOURCE, "a result could not be handled", error)
            # Go by the status alone, and by the default backoff. Neither can be what failed.
            policy = RetryPolicy(max_attempts=settings.max_attempts)
            return retry_at(task, Result(result.outcome, result.status), policy, now, random.random())
