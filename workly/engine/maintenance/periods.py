"""How long finished tasks are kept."""

from typing import NamedTuple

from workly.domain.queues import Kind, Queue, RetentionSettings

FOR_EVER = 0


class RetentionPeriods(NamedTuple):
    """The server's. A period of 0 is for ever."""

    task_ms: int
    failed_task_ms: int
    run_ms: int

    def of_server(self, kind: Kind, state: str) -> int:
        if kind == "schedule":
            return self.run_ms
        return self.failed_task_ms if state == "failed" else self.task_ms

    def of_queue(self, queue: Queue | None, state: str) -> int:
        """A deleted queue keeps nothing. Damaged settings may have asked us to keep everything."""
        if queue is None:
            return 1
        if queue.settings_error:
            return FOR_EVER
        own = queue.settings.retention or RetentionSettings()
        return own.period_ms(state, self.of_server(queue.kind, state))


def cutoff(now: int, period_ms: int) -> int:
    """What ended before this time is old."""
    return now - period_ms if period_ms else 0
