"""What may stop or slow one lane, or a whole queue: a pause, an override, a hold or an auto-pause."""

import msgspec

from workly.domain.clock import HOUR, MINUTE, SECOND
from workly.domain.outcomes import HEALTHY_OUTCOMES
from workly.domain.queues import Queue
from workly.domain.retry import retry_after_ms
from workly.domain.tasks import NO_LANE, EndedAttempt

# The gate of the queue itself. No lane can have this name.
WHOLE_QUEUE = "."
STREAK_MEMORY_MS = HOUR


class Gate(msgspec.Struct):
    queue_id: int
    lane: str
    paused: bool = False
    max_concurrency: int | None = None
    rate_per_second: float | None = None
    held_until: int | None = None
    streak: int = 0
    last_failure_at: int | None = None
    auto_paused_since: int | None = None
    auto_pause_error: str | None = None
    probes: int = 0
    next_probe_at: int | None = None

    @property
    def closed_until(self) -> int:
        return max(self.held_until or 0, self.next_probe_at or 0)

    @property
    def has_settings(self) -> bool:
        """Whether it has something that lasts until it is lifted."""
        return bool(self.paused or self.max_concurrency or self.rate_per_second or self.auto_paused_since)

    @property
    def forget_at(self) -> int | None:
        """When it will say nothing any more, so that an idle lane costs nothing."""
        if self.has_settings or (self.streak and self.lane == WHOLE_QUEUE):
            return None
        streak_ends = (self.last_failure_at or 0) + STREAK_MEMORY_MS if self.streak else 0
        return max(self.held_until or 0, streak_ends)

    def clear_failures(self) -> None:
        self.streak = self.probes = 0
        self.last_failure_at = self.auto_paused_since = self.auto_pause_error = self.next_probe_at = None

    def reopen(self) -> None:
        self.clear_failures()
        self.held_until = None


def probe_delay_ms(failed_probes: int) -> int:
    """How long an endpoint that is down rests: twice as long after each failed probe."""
    return min(10 * MINUTE, 30 * SECOND << min(failed_probes, 10))


def watching_gate(queue: Queue, lane: str) -> str | None:
    """The gate that this lane's results count toward, if any does."""
    if queue.settings.auto_pause:
        return WHOLE_QUEUE
    return lane if queue.lanes.auto_pause and lane != NO_LANE else None


def is_watched(queue: Queue, gate_lane: str) -> bool:
    """Whether any results count toward this gate."""
    return bool(queue.settings.auto_pause if gate_lane == WHOLE_QUEUE else queue.lanes.auto_pause)


def observe(gate: Gate, queue: Queue, ended: EndedAttempt) -> None:
    """Move a gate on by the result of one attempt."""
    result, now = ended.result, ended.finished_at
    if queue.auto_pause is None or result.outcome == "lost" or result.blocked:
        return  # Neither says anything about the endpoint.
    if result.outcome in HEALTHY_OUTCOMES:
        gate.clear_failures()
        return
    if gate.lane != WHOLE_QUEUE and result.status in (429, 503):
        wait = retry_after_ms(result, queue.settings, now)
        gate.held_until = max(gate.held_until or 0, now + wait) if wait else gate.held_until
    if gate.next_probe_at is not None:
        # Attempts that were already in flight at the pause are no probes.
        if ended.started_at >= gate.next_probe_at:
            gate.probes += 1
            gate.auto_pause_error = result.error
            gate.next_probe_at = now + probe_delay_ms(gate.probes)
    elif result.status is None or result.status >= 500:
        gate.streak += 1
        gate.last_failure_at = now
        if gate.streak >= queue.auto_pause.after_failures:
            gate.auto_paused_since, gate.auto_pause_error = now, result.error
            gate.next_probe_at = now + probe_delay_ms(0)
