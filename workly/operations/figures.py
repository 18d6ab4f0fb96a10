"""Counts and charts."""

from collections import Counter, defaultdict
from functools import partial
from typing import Any

from workly.domain.clock import DAY, EARLIEST_MS, LATEST_MS, show_time, show_time_if, to_seconds
from workly.domain.percentiles import binned_percentile, percentile
from workly.domain.queues import Queue, RetentionSettings
from workly.operations.common import time_bound
from workly.operations.context import Context
from workly.operations.large_counts import EXACT_UP_TO
from workly.store import attempts, counts, rollups, tasks
from workly.store.counts import Backlog
from workly.wire import queues as wire

_DURATION_SAMPLES = 1000
_SHOWN_RESPONSE_BYTES = 500
_QUEUES_AT_ONCE = 200  # Each has several rows for each bucket of a chart.


async def queue_stats(context: Context, found: list[Queue]) -> dict[int, wire.Stats]:
    return await stats_by_id(context, [queue.id for queue in found])


async def stats_by_id(context: Context, queue_ids: list[int]) -> dict[int, wire.Stats]:
    sql, now = context.db.slow, context.clock.now_ms()
    totals = await rollups.read(sql, rollups.TOTALS, queue_ids)
    busy = [queue_id for queue_id in queue_ids if totals[queue_id, 0, "pending"]]
    backlogs = await counts.queue_backlogs(sql, busy, now, EXACT_UP_TO + 1) if busy else {}
    running = Counter[int]()
    for (queue_id, _), count in (await counts.running(sql, busy) if busy else {}).items():
        running[queue_id] += count

    stats = {}
    for queue_id in queue_ids:
        due, scheduled, oldest_due_at = backlogs.get(queue_id, Backlog(0, 0, None))
        pending = totals[queue_id, 0, "pending"]
        # The total is kept as tasks move, so only the smaller side needs counting.
        if min(due, scheduled) > EXACT_UP_TO:
            count_later = partial(counts.scheduled, sql, queue_id, now)
            scheduled = await context.large_counts.get(("scheduled", queue_id), count_later, int)
        if due > EXACT_UP_TO:
            due = pending - scheduled
        elif scheduled > EXACT_UP_TO:
            scheduled = max(0, pending - due)
        stats[queue_id] = _stats(
            Backlog(due, scheduled, oldest_due_at), running[queue_id], totals[queue_id, 0, "failed"]
        )
    return stats


async def lane_stats(context: Context, queue: Queue, names: list[str]) -> dict[str, wire.Stats]:
    sql, large = context.db.slow, context.large_counts
    count = partial(counts.lane_counts, sql, queue.id, now=context.clock.now_ms())
    counted, running = await count(names, cap=EXACT_UP_TO + 1), await counts.running(sql, [queue.id])
    if capped := [
        name for name, (failed, backlog) in counted.items() if max(failed, *backlog[:2]) > EXACT_UP_TO
    ]:
        counted |= await large.get((queue.id, *capped), partial(count, capped), lambda _: counts.UNCAPPED)
    return {
        name: _stats(backlog, running[queue.id, name], failed) for name, (failed, backlog) in counted.items()
    }


def _stats(backlog: Backlog, running: int, failed: int) -> wire.Stats:
    return wire.Stats(
        due=max(0, backlog.due - running),
        scheduled=backlog.scheduled,
        running=running,
        failed=failed,
        oldest_due_at=show_time_if(backlog.oldest_due_at),
    )


async def failures(context: Context, queue: str, query: wire.FailuresQuery) -> wire.Failures:
    """Group a queue's failed tasks by their error, biggest group first."""
    found = await context.scope.queue(context.db, queue)
    count = partial(counts.failures, context.db.slow, found.id, EARLIEST_MS, LATEST_MS, query.lane)
    groups = await context.large_counts.get(
        ("failures", found.id, query.lane), count, lambda some: sum(g.tasks for g in some)
    )
    return wire.Failures(groups=[await _failure_group(context, group) for group in groups[: query.limit]])


async def _failure_group(context: Context, group: counts.Failures) -> wire.FailureGroup:
    shown = wire.FailureGroup(
        error=group.error,
        count=group.tasks,
        last_failed_at=show_time(group.last_failed_at),
        latest_task_id=group.latest_task_id,
    )
    for task in await tasks.by_id(context.db, [group.latest_task_id]):
        for last in await attempts.of_task(context.db, task.id, from_number=task.attempt_count):
            body = (last.response_body or "").encode()[:_SHOWN_RESPONSE_BYTES].decode(errors="ignore")
            shown.outcome, shown.status_code, shown.response_body = last.outcome, last.status, body or None
    return shown


async def queue_activity(context: Context, queue: str, query: wire.SinceQuery) -> wire.QueueActivity:
    """Count a queue's tasks that have ended since a time, by default a week ago."""
    found, sql, since = (
        await context.scope.queue(context.db, queue),
        context.db.slow,
        time_bound("since", query.since),
    )
    since = context.clock.now_ms() - 7 * DAY if since is None else since
    ended, durations = {}, []
    for state in ("succeeded", "failed", "cancelled"):
        count = partial(counts.ended_since, sql, found.id, state, since)
        ended[state] = await context.large_counts.get((state, found.id, query.since), count, int)
        if state != "cancelled":
            durations += await counts.latest_durations(sql, found.id, state, since, _DURATION_SAMPLES)
    durations.sort()
    return wire.QueueActivity(
        since=show_time(since),
        duration_samples=len(durations),
        p50_duration_ms=percentile(durations, 0.5),
        p95_duration_ms=percentile(durations, 0.95),
        retention_seconds=_retention(context, found),
        **ended,
    )


async def activity(context: Context, query: wire.RangeQuery) -> wire.Activity:
    """Chart how many tasks were created in each queue, and how many ended in all."""
    scale = rollups.SCALES[query.range]
    starts = scale.starts(context.clock.now_ms())
    created, ended = defaultdict[int, dict[str, int]](dict), Counter[tuple[int, str]]()
    replayed, names = 0, await context.scope.queue_names(context.db.slow)
    queue_ids = list(names)
    for first in range(0, len(queue_ids), _QUEUES_AT_ONCE):
        some_ids = queue_ids[first : first + _QUEUES_AT_ONCE]
        counted = await rollups.read(context.db.slow, scale.width_ms, some_ids, since=starts[0])
        for (queue_id, start, measure), count in counted.items():
            if measure == rollups.CREATED:
                created[start][names[queue_id]] = count
            else:
                ended[start, measure] += count
        replayed += await _replayed_failures(context, counted, starts[0])
    buckets = [
        wire.ActivityBucket(
            start=show_time(start),
            counts=created[start],
            succeeded=ended[start, "succeeded"],
            failed=ended[start, "failed"],
        )
        for start in starts
    ]
    return wire.Activity(buckets=buckets, replayed=replayed or None, **_chart(context, query))


async def series(context: Context, queue: str, query: wire.RangeQuery) -> wire.Series:
    """Chart one queue's tasks, and how long its attempts took."""
    found, scale = await context.scope.queue(context.db, queue), rollups.SCALES[query.range]
    starts = scale.starts(context.clock.now_ms())
    counted = await rollups.read(context.db.slow, scale.width_ms, [found.id], since=starts[0], durations=True)
    durations: dict[int, dict[int, int]] = defaultdict(dict)
    for (_, start, measure), count in counted.items():
        if measure.isdigit():
            durations[start][int(measure)] = count
    buckets = [
        wire.SeriesBucket(
            start=show_time(start),
            p50_duration_ms=binned_percentile(durations[start], 0.5),
            p95_duration_ms=binned_percentile(durations[start], 0.95),
            **{
                measure: counted[found.id, start, measure]
                for measure in (rollups.CREATED, "succeeded", "failed")
            },
        )
        for start in starts
    ]
    replayed = await _replayed_failures(context, counted, starts[0])
    return wire.Series(buckets=buckets, replayed=replayed or None, **_chart(context, query, found))


async def _replayed_failures(context: Context, counted: Counter[rollups.Key], since: int) -> int:
    """How many of the failures since a time have been replayed.

    Some replays are of earlier failures, so the tasks that are still failed set a bound.
    """
    failures, replays = Counter[int](), Counter[int]()
    for (queue_id, start, measure), count in counted.items():
        if start >= since and measure in ("failed", rollups.REPLAYED):
            (failures if measure == "failed" else replays)[queue_id] += count
    replayed = 0
    for queue_id, at_most in (failures & replays).items():
        count_failed = partial(counts.ended_since, context.db.slow, queue_id, "failed", since)
        still_failed = await context.large_counts.get(("still failed", queue_id, since), count_failed, int)
        replayed += min(at_most, max(0, failures[queue_id] - still_failed))
    return replayed


def _chart(context: Context, query: wire.RangeQuery, queue: Queue | None = None) -> dict[str, Any]:
    bucket_seconds = rollups.SCALES[query.range].width_ms // 1000
    retention_seconds = _retention(context, queue)
    return {"range": query.range, "bucket_seconds": bucket_seconds, "retention_seconds": retention_seconds}


def _retention(context: Context, queue: Queue | None) -> float | None:
    own = (queue and queue.settings.retention) or RetentionSettings()
    return to_seconds(own.period_ms("succeeded", context.policy.retention_ms)) or None
