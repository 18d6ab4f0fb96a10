"""Claim, start, send: the first half of the hot path. `recorder` is the second."""

import asyncio
import random
import time
from collections.abc import Sequence
from functools import partial

from workly.broker.broker import LEASE_MS, Claim, Demand
from workly.broker.encoding import Lease, task_id_of
from workly.delivery.envelope import header_lines
from workly.domain.errors import Unavailable
from workly.domain.outcomes import LEASE_LAPSED, Result
from workly.domain.queues import Queue
from workly.domain.retry import retry_at
from workly.domain.tasks import EndedAttempt, OpenAttempt
from workly.operations.engine.context import Context
from workly.operations.engine.link import Bell
from workly.services.leases import Leases
from workly.services.recorder import Recorder
from workly.store import attempts, installation, tasks
from workly.store.attempts import OPEN_WIDTH
from workly.store.sql import Row

CLAIMED_AT_ONCE = 256
# Requests in flight may take this much memory. Small ones are let through even beyond it.
BYTES_IN_FLIGHT, SMALL_REQUEST_BYTES = 128 << 20, 4096
_POLL_SECONDS = 1.0  # A wake-up can be missed.
_WAIT_FOR_MEMORY_MS = 250
_PATIENCE_SECONDS = 0.003


class _Round:
    """The requests that were sent together.

    A claim and a start cost nearly as much for one task as for several. So a quick endpoint gets a moment
    to answer all of a round, or a queue with few slots would be refilled one slot at a time.
    """

    def __init__(self, size: int) -> None:
        self._unanswered, self._all_answered = size, Bell()
        self._give_up_at = time.monotonic() + _PATIENCE_SECONDS

    def count_answer(self) -> None:
        self._unanswered -= 1
        if not self._unanswered:
            self._all_answered.ring()

    async def wait_briefly(self) -> None:
        if self._unanswered and (seconds := self._give_up_at - time.monotonic()) > 0:
            await self._all_answered.wait(seconds)


class Dispatcher:
    def __init__(self, context: Context, leases: Leases, recorder: Recorder, max_in_flight: int) -> None:
        self._context, self._leases, self._recorder = context, leases, recorder
        self._max_in_flight = max_in_flight
        # The last tenth is kept for queues that have little in flight, so that a hung one cannot take it all.
        self._reserve = -(-max_in_flight // 10)
        self._bytes_in_flight = 0
        self._doubts_database = False
        self._round = _Round(0)
        self.is_stopping = False

    async def dispatch(self) -> float:
        context = self._context
        if self._doubts_database:  # Or an outage would have us claim, and drop, a whole backlog.
            await self._leases.claim(Demand(0, 0, 0))
            await installation.read(context.db)
            self._doubts_database = False
        await self._round.wait_briefly()
        context.link.work.clear()  # This claim answers every ring so far.
        demand, asked_at = self._demand(), time.monotonic()
        claim = await self._leases.claim(demand)
        if claim.leases:
            await self._start(claim, send_by=asked_at + LEASE_MS / 1000)
        if claim.wait_ms is None or not demand.wanted:
            return _POLL_SECONDS
        return min(claim.wait_ms / 1000, _POLL_SECONDS)

    def _demand(self) -> Demand:
        room = self._max_in_flight - len(self._leases.sending)
        wanted = 0 if self.is_stopping or self._recorder.is_backed_up else min(room, CLAIMED_AT_ONCE)
        return Demand(wanted, max(0, room - self._reserve), max(1, self._reserve // 10))

    async def _start(self, claim: Claim, send_by: float) -> None:
        unsent = {task_id_of(lease): lease for lease in claim.leases}
        largest = max(SMALL_REQUEST_BYTES, (BYTES_IN_FLIGHT - self._bytes_in_flight) // len(unsent))
        try:
            queues = await self._context.catalog.at_least(claim.stamps)
            self._send(await self._open(claim, list(unsent), largest), unsent, queues, send_by)
            postponed: list[str] = []
            if unsent:
                fitting, postponed = await self._sort_large(list(unsent), largest)
                if fitting:
                    self._send(await self._open(claim, fitting, 2**31 - 1), unsent, queues, send_by)
        except Exception as error:
            # Attempts may have been opened. A reaper will find out, and nothing is sent meanwhile.
            self._doubts_database = isinstance(error, Unavailable)
            self._leases.abandon(unsent.values())
            raise
        if unsent:
            self._leases.refund(unsent.values())
            not_before = dict.fromkeys(postponed, claim.now_ms + _WAIT_FOR_MEMORY_MS)
            await self._recorder.settle(unsent.values(), not_before)

    async def _open(self, claim: Claim, task_ids: list[str], largest: int) -> Sequence[Row]:
        return await attempts.start(
            self._context.db,
            task_ids,
            installation=self._context.link.broker.installation,
            epoch=claim.epoch,
            stamps=claim.stamps,
            token=claim.token,
            now=claim.now_ms,
            largest=largest,
        )

    async def _sort_large(self, refused: list[str], largest: int) -> tuple[list[str], list[str]]:
        """Of those too large for an even share of memory: which fit all the same, and which wait."""
        fitting, waiting, used = list[str](), list[str](), self._bytes_in_flight
        for task in await tasks.by_id(self._context.db, refused):
            if task.size > largest and task.is_waiting:
                fits = used < BYTES_IN_FLIGHT
                (fitting if fits else waiting).append(task.id)
                used += task.size * fits
        return fitting, waiting

    def _send(
        self, rows: Sequence[Row], unsent: dict[str, Lease], queues: dict[int, Queue], send_by: float
    ) -> None:
        context = self._context
        signer, send, meter, now = context.signer, context.client.send, context.meter, context.clock.now_ms()
        opened = {row[0]: row for row in rows}
        self._round = _Round(len(opened))
        for task_id in [task_id for task_id in unsent if task_id in opened]:  # In the order of the claim.
            row = tuple(opened[task_id])
            attempt, (method, url, headers, body, traceparent) = (
                OpenAttempt(*row[:OPEN_WIDTH]),
                row[OPEN_WIDTH:],
            )
            queue, size = queues[attempt.queue_id], len(body) + len(headers)
            done = partial(self._finish, self._round, unsent.pop(task_id), queue, attempt, size)
            self._bytes_in_flight += size
            meter.in_flight += 1
            if time.monotonic() > send_by:  # The lease may have lapsed, and the task be someone else's.
                done(LEASE_LAPSED)
                continue
            lines = header_lines(
                signer, queue, task_id, attempt.lane, attempt.scheduled_for, attempt.number,
                headers, traceparent, body, now,
            )  # fmt: skip
            send(method, url, lines, body, attempt.timeout_ms or queue.timeout_ms, done)
            if queue.kind == "queue":
                meter.dispatched(queue.name, attempt.started_at - attempt.run_at)
        context.link.has_news = True

    def _finish(
        self, sent_in: _Round, lease: Lease, queue: Queue, attempt: OpenAttempt, size: int, result: Result
    ) -> None:
        context = self._context
        sent_in.count_answer()
        self._bytes_in_flight -= size
        context.meter.in_flight -= 1
        now, again_at = max(context.clock.now_ms(), attempt.started_at), None
        if result.outcome != "success":
            settings = context.catalog.by_id.get(queue.id, queue).settings
            again_at = retry_at(attempt, result, settings, now, random.random())
        # A failure that may close a gate keeps its slot until it has, or one more would slip through.
        if result.outcome == "success" or not queue.auto_pause:
            self._leases.free(lease)
        self._recorder.add(lease, queue, EndedAttempt(attempt, result, now, again_at))

    async def stop(self, grace_seconds: float, recording_seconds: float) -> None:
        """Let the attempts in flight end, or cut them off, and wait until all is written."""
        self.is_stopping = True
        await self._until_empty(grace_seconds, self._leases.sending)
        self._context.client.close()
        await self._until_empty(recording_seconds, self._leases.sending, self._leases.recording)

    async def _until_empty(self, seconds: float, *held: set[Lease]) -> None:
        deadline = time.monotonic() + seconds
        while True:
            await asyncio.sleep(0.02)  # First, so that a claim under way shows up.
            if not any(held) or time.monotonic() > deadline:
                return
