"""Putting back into Redis what it has lost or never heard of."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator

from workly.broker.broker import Broker, BrokerDown
from workly.domain import ids
from workly.domain.clock import HOUR
from workly.domain.ids import random_token
from workly.domain.queues import Queue
from workly.domain.tasks import Entry
from workly.operations.engine.context import Context
from workly.services.epoch import EpochKeeper
from workly.store import installation, lanes, outbox, queues, tasks

log = logging.getLogger(__name__)

_PAGE = 2000
_LOCK_MS = 3000
_AUDIT_EVERY_MS, _AUDIT_REST_SECONDS = HOUR, 0.2
# A note this old was not cleared by the process that wrote it.
_LEFT_BEHIND_MS, _NOTES_AT_ONCE = 2000, 20
_REST_SECONDS = 0.5


class Recovery:
    def __init__(self, context: Context, keeper: EpochKeeper) -> None:
        self._context, self._keeper = context, keeper
        self._audited_at = time.monotonic()
        self._locked_at = 0.0

    async def replay_outbox(self) -> float:
        context, after, full = self._context, "", set[int]()
        until = ids.first_id_at("", context.clock.now_ms() - _LEFT_BEHIND_MS)
        while context.link.broker.epoch and (
            notes := await outbox.left_behind(context.db, after, until, full, _NOTES_AT_ONCE)
        ):
            full |= await context.relay.deliver(notes)
            await context.relay.clear_heard()
            after = notes[-1].id
        return _REST_SECONDS

    async def rebuild(self) -> float:
        """After a new epoch. The same work, done slowly every hour, is the audit."""
        context, broker = self._context, self._context.link.broker
        if broker.epoch is None:
            return _REST_SECONDS
        if self._keeper.needs_rebuild:
            if await self._lock(broker) and not (await installation.read(context.db)).rebuilt:
                began = time.monotonic()
                offered = await self._offer_everything(broker, rest_seconds=0)
                if await installation.mark_rebuilt(context.db, broker.epoch):
                    self._keeper.needs_rebuild = context.link.broker.epoch != broker.epoch
                    context.meter.rebuilt()
                    log.info(
                        "rebuild finished",
                        extra={"tasks": offered, "seconds": round(time.monotonic() - began, 2)},
                    )
        elif time.monotonic() - self._audited_at > _AUDIT_EVERY_MS / 1000:
            self._audited_at = time.monotonic()
            if await installation.take_lock(
                context.db, "audit", random_token(), context.clock.now_ms(), _AUDIT_EVERY_MS
            ):
                await self._offer_everything(broker, _AUDIT_REST_SECONDS)
        return _REST_SECONDS

    async def _lock(self, broker: Broker) -> bool:
        """It only saves work: two rebuilds at once would do no harm."""
        context, self._locked_at = self._context, time.monotonic()
        return await installation.take_lock(
            context.db, "rebuild", context.process_id, context.clock.now_ms(), _LOCK_MS
        )

    async def _go_on(self, broker: Broker, rest_seconds: float = 0) -> None:
        await asyncio.sleep(rest_seconds)
        if self._context.link.broker.epoch != broker.epoch:
            raise BrokerDown("The epoch has ended.")
        if time.monotonic() - self._locked_at > _LOCK_MS / 3000:
            await self._lock(broker)

    async def _offer_everything(self, broker: Broker, rest_seconds: float) -> int:
        """Queues take turns, so that a long backlog does not keep the others waiting."""
        every = await self._prepare(broker)
        lines = {queue: self._pages(queue) for queue in every}
        pages: dict[Queue, list[Entry]] = {}
        offered = 0
        while lines:
            for queue in list(lines):
                page = pages.pop(queue, None) or await anext(lines[queue], None)
                if page is None:
                    del lines[queue]
                elif await broker.offer({queue: page}):
                    pages[queue] = page  # Redis is full. There will be room once some have been delivered.
                else:
                    offered += len(page)
                    self._context.link.offered()
                await self._go_on(broker, rest_seconds if page and len(page) == _PAGE else 0)
            if pages and len(pages) == len(lines):
                await self._go_on(broker, _REST_SECONDS)
        return offered

    async def _prepare(self, broker: Broker) -> list[Queue]:
        """Load all that must be there before the first claim, and return the queues that have work."""
        context, sql = self._context, self._context.db.slow
        cursor = 0
        while cursor := await broker.sweep(cursor):
            await self._go_on(broker)
        every = await queues.every(sql, "queue") + await queues.every(sql, "schedule")
        busy_ids = await tasks.with_pending(sql, [queue.id for queue in every])
        busy = [queue for queue in every if queue.id in busy_ids]
        await broker.offer(dict.fromkeys(busy, ()))
        after, live_ids = (0, ""), {queue.id for queue in every}
        while gates := await lanes.gates_after(sql, after, _PAGE):
            await context.mirror.gates(
                broker, [(g.queue_id, g.lane) for g in gates if g.queue_id in live_ids]
            )
            await self._go_on(broker)
            after = gates[-1].queue_id, gates[-1].lane
        await context.mirror.tasks(broker, await tasks.in_flight(sql), {})
        await broker.open_epoch()
        return busy

    async def _pages(self, queue: Queue) -> AsyncIterator[list[Entry]]:
        """Soonest first. If that takes more than a page, each lane's first task goes ahead of the rest."""
        sql, lane = self._context.db.slow, ""
        page = await tasks.pending_page(sql, queue.id, None, _PAGE)
        while len(page) == _PAGE and (names := await lanes.busy_names(sql, queue.id, lane, _PAGE)):
            yield await lanes.soonest_of_each(self._context.db, [(queue.id, name) for name in names])
            lane = names[-1]
        while page:
            yield page
            page = await tasks.pending_page(sql, queue.id, page[-1], _PAGE) if len(page) == _PAGE else []
