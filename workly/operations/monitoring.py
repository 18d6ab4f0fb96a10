"""What probes and Prometheus ask for."""

from workly.domain.errors import Unavailable
from workly.metrics import Gauges, QueueGauges, ScheduleGauges
from workly.operations.engine.context import Context
from workly.operations.queues import list_queues
from workly.store import installation, outbox, schedules
from workly.wire.queues import Queue
from workly.wire.values import parse_time


async def check_ready(context: Context) -> None:
    """Enqueuing needs only SQL, so Redis has no say."""
    await installation.read(context.db)


async def read_gauges(context: Context, *, is_leader: bool) -> Gauges:
    """Only one server reports the queues and schedules, so that a sum over servers is right."""
    try:
        oldest, now = await outbox.oldest(context.db), context.clock.now_ms()
        lag_seconds = max(0, now - (oldest or now)) / 1000
        if not is_leader:
            return Gauges(lag_seconds)
        return Gauges(
            lag_seconds,
            [_queue_gauges(queue, now) for queue in (await list_queues(context)).queues],
            [
                ScheduleGauges(name, paused, succeeded_at and succeeded_at / 1000)
                for name, paused, succeeded_at in await schedules.health(context.db.slow)
            ],
        )
    except Unavailable:
        return Gauges(None)


def _queue_gauges(queue: Queue, now: int) -> QueueGauges:
    stats = queue.stats
    assert stats
    waited_ms = max(0, now - parse_time("", stats.oldest_due_at)) if stats.oldest_due_at else 0
    counts = stats.due, stats.scheduled, stats.running, stats.failed
    return QueueGauges(queue.name, *counts, queue.paused, bool(queue.auto_paused), waited_ms / 1000)
