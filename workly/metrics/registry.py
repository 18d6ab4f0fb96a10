"""Sums the meters of one server's processes, each of which keeps a snapshot in a shared folder.

A dead process's snapshot stays, so that no counter falls; only its gauges are left out.
"""

import logging
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from operator import add
from pathlib import Path
from typing import TypeVar

import msgspec

from workly.metrics import catalog
from workly.metrics.catalog import Series
from workly.metrics.exposition import exposition
from workly.metrics.gauges import Gauges
from workly.metrics.meter import Histogram, Meter

log = logging.getLogger(__name__)


class _Status(msgspec.Struct):
    pid: int
    in_flight: int
    broker_up: bool
    is_leader: bool
    stalled_seconds: dict[str, int]
    result_waiters: int


class _Heading(msgspec.Struct):
    """As much of a snapshot as is quick to read."""

    status: _Status


class _Snapshot(_Heading):
    counters: dict[Series, int]
    histograms: dict[Series, Histogram]


_Shape = TypeVar("_Shape", bound=_Heading)


class Registry:
    """`folder` is None for a server of one process. `leads` says whether this process is the leader."""

    def __init__(self, meter: Meter, folder: Path | None, leads: Callable[[], bool]) -> None:
        self._meter, self._folder, self._leads = meter, folder, leads
        self._made_at = time.time_ns()  # A pid alone could come round again.
        self._published: tuple[_Status, int] | None = None
        self._failing = False

    def publish(self) -> None:
        """Let the other processes see this one's meter."""
        snapshot = self._snapshot()
        if not self._folder or (snapshot.status, self._meter.changes) == self._published:
            return
        draft = self._folder / f"{self._name}.draft"
        try:
            # Cleaners of /tmp remove what has been idle for days.
            self._folder.mkdir(mode=0o700, exist_ok=True)
            draft.write_bytes(msgspec.msgpack.encode(snapshot))
            draft.replace(draft.with_suffix(".snapshot"))
        except OSError as error:  # A full disk must not stop deliveries.
            if not self._failing:
                log.warning("Metrics will be stale, as they cannot be shared: %s", error)
            self._failing = True
        else:
            self._published, self._failing = (snapshot.status, self._meter.changes), False

    def is_leader(self) -> bool:
        """Whether any process of this server is."""
        headings = [self._snapshot(), *self._others(_Heading)]
        return any(heading.status.is_leader and _is_alive(heading.status.pid) for heading in headings)

    def render(self, gauges: Gauges) -> Iterator[bytes]:
        """Yield the text in pieces, some of them empty, so that the caller can serve others in between."""
        # The next scrape may reach another process, which must not show less than this one did.
        self.publish()
        # Our own meter goes on counting meanwhile, so we read a copy of it.
        own = msgspec.msgpack.decode(msgspec.msgpack.encode(self._snapshot()), type=_Snapshot)
        values: defaultdict[Series, float] = defaultdict(int, dict.fromkeys(gauges.counted_from_zero(), 0))
        histograms: dict[Series, Histogram] = {}
        living = []
        for snapshot in chain([own], self._others(_Snapshot)):
            if _is_alive(snapshot.status.pid):
                living.append(snapshot.status)
            for series, count in snapshot.counters.items():
                if gauges.shows(series):
                    values[series] += count
                yield b""
            for series, more in snapshot.histograms.items():
                if gauges.shows(series):
                    known = histograms.get(series)
                    histograms[series] = list(map(add, known, more)) if known else more
                yield b""
        for series, value in gauges.samples():
            values[series] = value
            yield b""
        values[catalog.IN_FLIGHT,] = sum(status.in_flight for status in living)
        values[catalog.WAITERS,] = sum(status.result_waiters for status in living)
        values[catalog.BROKER_UP,] = all(status.broker_up for status in living)
        values[catalog.IS_LEADER,] = any(status.is_leader for status in living)
        for status in living:
            for source, seconds in status.stalled_seconds.items():
                values[catalog.STALLED, source] = max(values[catalog.STALLED, source], seconds)
        yield from exposition(values, histograms, gauges.workspaces)

    @property
    def _name(self) -> str:
        return f"{os.getpid()}-{self._made_at}"

    def _snapshot(self) -> _Snapshot:
        meter = self._meter
        status = _Status(
            os.getpid(),
            meter.in_flight,
            meter.broker_up,
            self._leads(),
            dict(meter.stalled_seconds),
            meter.result_waiters,
        )
        return _Snapshot(status, meter.counters, meter.histograms)

    def _others(self, shape: type[_Shape]) -> Iterator[_Shape]:
        for file in list(self._folder.glob("*.snapshot")) if self._folder else ():
            if file.stem != self._name:
                with suppress(FileNotFoundError):
                    yield msgspec.msgpack.decode(file.read_bytes(), type=shape)


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
