"""The time that all processes agree on, in Unix milliseconds."""

import functools
import time
from datetime import UTC, datetime, timedelta

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
EARLIEST_MS = -62_135_596_800_000  # 0001-01-01
LATEST_MS = 253_402_300_799_999  # 9999-12-31
UNIX_EPOCH, MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)


class Clock:
    """This machine's clock, corrected to the broker's, which decides what is due."""

    def __init__(self) -> None:
        self._offset_ms = 0.0
        self._monotonic_offset_ms: float | None = None

    def now_ms(self) -> int:
        return int(time.time() * 1000 + self._offset_ms)

    def confirmed_ms(self) -> int | None:
        """The broker's time, if it has been read. A step of this machine's clock misleads only `now_ms`."""
        offset_ms = self._monotonic_offset_ms
        return None if offset_ms is None else int(time.monotonic() * 1000 + offset_ms)

    def align(self, broker_ms: float, asked_at: float, answered_at: float) -> None:
        """Take a reading that the broker made between two values of `time.time()`."""
        # The reading only bounds the offset. Moving as little as the bounds demand keeps a slow
        # reply from shaking a clock that is right.
        lowest, highest = broker_ms - answered_at * 1000, broker_ms - asked_at * 1000
        self._offset_ms = min(max(self._offset_ms, lowest), highest)
        self._monotonic_offset_ms = broker_ms - time.monotonic() * 1000


def to_ms(seconds: float) -> int:
    return round(seconds * 1000)


def to_seconds(ms: int) -> float:
    """Whole values come back as integers, which JSON then prints without a fraction."""
    return ms / 1000 if ms % 1000 else ms // 1000


@functools.lru_cache(maxsize=256)
def show_time(ms: int) -> str:
    text = (UNIX_EPOCH + ms * MILLISECOND).isoformat(timespec="milliseconds")
    return text[:23].rstrip("0").rstrip(".") + "Z"


def show_time_if(ms: int | None) -> str | None:
    return None if ms is None else show_time(ms)
