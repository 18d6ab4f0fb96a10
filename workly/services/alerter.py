"""Reporting failures. A message is first stored as a notice, which one dispatcher then takes and sends."""

import asyncio
import logging
from functools import partial

from workly.domain.clock import DAY, MINUTE, SECOND
from workly.domain.errors import AlertFailed
from workly.domain.ids import random_token
from workly.domain.queues import Queue
from workly.operations import alerts as channels
from workly.operations.engine.context import Context
from workly.store import alerts, counts, installation
from workly.store.alerts import Channel, Notice
from workly.store.counts import Failures
from workly.store.sql import Sql
from workly.wire.values import show_time

log = logging.getLogger(__name__)

CHECK_EVERY_MS, QUIET_MS = MINUTE, 30 * MINUTE
# A task's end is stamped a moment before it is committed, so the last moment is left to the next check.
_UNSETTLED_MS = 2 * SECOND
_GIVE_UP_AFTER_MS = DAY
_SHOWN_ERRORS, _SHOWN_SUBJECTS = 3, 50
_REST_SECONDS = 2.0


class Alerter:
    def __init__(self, context: Context) -> None:
        self._context = context

    async def check(self) -> float:
        context, now = self._context, self._context.clock.now_ms()
        existing = await alerts.channels(context.db)
        # A lock that nobody releases is a timer that all dispatchers share.
        if existing and await installation.take_lock(
            context.db, "alerts", random_token(), now, CHECK_EVERY_MS
        ):
            await self.report_failures(existing[0].created_at, now - _UNSETTLED_MS)
        return _REST_SECONDS

    async def report_failures(self, since: int, until: int) -> None:
        context, sql = self._context, self._context.db.slow
        starts = await alerts.unreported(sql, since, until, QUIET_MS)
        affected = sorted((await context.catalog.fresh(starts)).values(), key=lambda queue: queue.name)
        found = {queue: await counts.failures(sql, queue.id, starts[queue.id], until) for queue in affected}
        if not (found := {queue: failures for queue, failures in found.items() if failures}):
            return
        parts = [self._describe(queue, failures, starts[queue.id]) for queue, failures in found.items()]
        if len(parts) > _SHOWN_SUBJECTS:
            parts[_SHOWN_SUBJECTS:] = [f"And {len(parts) - _SHOWN_SUBJECTS} more."]
        subject = _headline(*next(iter(found.items()))) if len(found) == 1 else _summary(list(found))
        notice = Notice(context.new_id(), subject, "\n\n".join(parts), context.clock.now_ms())
        await context.db.transact(partial(_store, notice, [queue.id for queue in found], until))

    def _describe(self, queue: Queue, failures: list[Failures], since: int) -> str:
        path = f"/queues/{queue.name}?state=failed" if queue.kind == "queue" else f"/schedules/{queue.name}"
        errors = [
            f"  {one.tasks} x {one.error[: channels.SHOWN_ERROR_LENGTH]}" for one in failures[:_SHOWN_ERRORS]
        ]
        heading = f"{_headline(queue, failures)} since {show_time(since - since % SECOND)}"
        return "\n".join([heading, *errors, *channels.link_to(self._context, path)])

    async def send(self) -> float:
        context, now = self._context, self._context.clock.now_ms()
        notice = await alerts.take_notice(context.db, now, now + CHECK_EVERY_MS)
        if notice is None:
            return _REST_SECONDS
        sent = await asyncio.gather(
            *(self._send(channel, notice) for channel in await alerts.channels(context.db))
        )
        if any(sent) or not sent or now - notice.created_at > _GIVE_UP_AFTER_MS:
            await alerts.remove_notice(context.db, notice.id)
        return 0

    async def _send(self, channel: Channel, notice: Notice) -> bool:
        try:
            await channels.send(self._context, channel, notice.subject, notice.body)
        except AlertFailed as error:
            log.warning("an alert could not be sent", extra={"channel": channel.id, "error": str(error)})
            return False
        return True


async def _store(notice: Notice, queue_ids: list[int], until: int, sql: Sql) -> None:
    await alerts.add_notice(sql, notice)
    await alerts.mark_reported(sql, queue_ids, until)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _headline(queue: Queue, failures: list[Failures]) -> str:
    failed = _counted(sum(one.tasks for one in failures), "task" if queue.kind == "queue" else "run")
    return f"{queue.kind.capitalize()} {queue.name}: {failed} failed"


def _summary(affected: list[Queue]) -> str:
    kinds = [queue.kind for queue in affected]
    return "Failures in " + " and ".join(_counted(kinds.count(kind), kind) for kind in sorted(set(kinds)))
