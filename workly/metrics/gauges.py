"""What is read from the database for each scrape."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

from workly.domain.workspaces import DEFAULT_ID, DEFAULT_NAME, split_name
from workly.metrics import catalog
from workly.metrics.catalog import Series, Subject


@dataclass(frozen=True, slots=True)
class QueueGauges:
    name: str
    due: int
    scheduled: int
    running: int
    failed: int
    paused: bool
    auto_paused: bool
    oldest_due_age_seconds: float


@dataclass(frozen=True, slots=True)
class ScheduleGauges:
    name: str
    paused: bool
    last_success_seconds: float | None


@dataclass(frozen=True, slots=True)
class Gauges:
    outbox_lag_seconds: float | None  # None when the database does not answer.
    queues: Sequence[QueueGauges] = ()
    schedules: Sequence[ScheduleGauges] = ()
    # The queues and schedules that exist and have series of their own. None if that is unknown.
    subjects: Set[Subject] | None = None
    # The names of the workspaces that the caller may see. The server's own series go with `default`.
    workspaces: Mapping[int, str] = field(default_factory=lambda: {DEFAULT_ID: DEFAULT_NAME})

    def shows(self, series: Series) -> bool:
        if (subject := catalog.subject_of(series)) is None:
            return DEFAULT_ID in self.workspaces
        workspace_id, name = split_name(subject[1])
        return workspace_id in self.workspaces and (
            self.subjects is None or subject in self.subjects or name == catalog.OTHERS
        )

    def counted_from_zero(self) -> Iterator[Series]:
        """An alert watches these, and Prometheus does not see the step with which a series appears.

        A schedule has none, since the first release's rule takes a new series for a failure.
        """
        for label, name in self.subjects or ():
            if label == "queue" and self.shows(series := (catalog.COMPLETED, name, "failed")):
                yield series

    def samples(self) -> Iterator[tuple[Series, float]]:
        if self.outbox_lag_seconds is not None:
            yield (catalog.OUTBOX_LAG,), self.outbox_lag_seconds
        for queue in self.queues:
            yield (catalog.DUE, queue.name), queue.due
            yield (catalog.SCHEDULED, queue.name), queue.scheduled
            yield (catalog.RUNNING, queue.name), queue.running
            yield (catalog.FAILED, queue.name), queue.failed
            yield (catalog.PAUSED, queue.name), queue.paused
            yield (catalog.AUTO_PAUSED, queue.name), queue.auto_paused
            yield (catalog.OLDEST_DUE, queue.name), queue.oldest_due_age_seconds
        for schedule in self.schedules:
            yield (catalog.SCHEDULE_PAUSED, schedule.name), schedule.paused
            if schedule.last_success_seconds is not None:
                yield (catalog.LAST_SUCCESS, schedule.name), schedule.last_success_seconds
