"""What one process has counted. It is called several times per task, so it only adds to dicts and lists."""

from bisect import bisect_left
from collections import defaultdict

from workly.metrics import catalog
from workly.metrics.catalog import BUCKETS_MS, Series

# A count for each bucket, one for all that is longer, and last the sum in milliseconds.
Histogram = list[float]


class Meter:
    def __init__(self) -> None:
        self.in_flight = 0
        self.broker_up = True
        self.is_leader = False
        self.counters: defaultdict[Series, int] = defaultdict(int, {(catalog.REBUILDS,): 0})
        self.histograms: defaultdict[Series, Histogram] = defaultdict(lambda: [0] * (len(BUCKETS_MS) + 2))
        self.has_new_counts = True  # The board clears it.

    def enqueued(self, queue: str, count: int) -> None:
        self._add((catalog.ENQUEUED, queue), count)

    def dispatched(self, queue: str, lag_ms: float) -> None:
        self._observe((catalog.DISPATCH_LAG, queue), lag_ms)

    def attempted(self, is_run: bool, name: str, outcome: str, duration_ms: float | None) -> None:
        """`name` is the schedule of a run or the queue of a task. A lost attempt has no duration."""
        self._add((catalog.RUN_ATTEMPTS if is_run else catalog.ATTEMPTS, name, outcome), 1)
        if duration_ms is not None:
            self._observe((catalog.RUN_DURATION if is_run else catalog.DURATION, name), duration_ms)

    def completed(self, is_run: bool, name: str, state: str, count: int = 1) -> None:
        self._add((catalog.RUNS if is_run else catalog.COMPLETED, name, state), count)

    def fired(self, schedule: str, lag_ms: float) -> None:
        self._observe((catalog.FIRE_LAG, schedule), lag_ms)

    def auto_paused(self, queue: str) -> None:
        self._add((catalog.AUTO_PAUSES, queue), 1)

    def rebuilt(self) -> None:
        self._add((catalog.REBUILDS,), 1)

    def _add(self, series: Series, count: int) -> None:
        self.counters[series] += count
        self.has_new_counts = True

    def _observe(self, series: Series, ms: float) -> None:
        histogram = self.histograms[series]
        histogram[bisect_left(BUCKETS_MS, ms)] += 1
        if ms > 0:  # Clocks can make a lag negative, and a sum that falls reads as a restart.
            histogram[-1] += ms
        self.has_new_counts = True
