"""Timestamps, and waiting for conditions."""

import re
import time
from datetime import UTC, datetime, timedelta

DEADLINE = 8.0  # Seconds to wait for something that should happen promptly.
POLL_INTERVAL, LONGEST_POLL_INTERVAL = 0.01, 0.2


def now():
    return datetime.now(UTC)


def from_now(seconds):
    """An RFC 3339 timestamp that many seconds ahead."""
    return (now() + timedelta(seconds=seconds)).isoformat(timespec="milliseconds")


def parse_time(text):
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", text)
    return datetime.fromisoformat(text)


def seconds_between(earlier, later):
    return (parse_time(later) - parse_time(earlier)).total_seconds()


def retry_wait(record):
    """Seconds from the latest attempt of a task or run until its next."""
    return seconds_between(record["last_attempt_at"], record["run_at"])


def next_millisecond():
    """Timestamps have millisecond precision: keep the next one from tying with the last."""
    time.sleep(0.003)


def eventually(read, accept=bool, timeout=DEADLINE):
    """Poll `read` until `accept` likes its result, and return that result."""
    start = time.monotonic()
    while not accept(value := read()):
        waited = time.monotonic() - start
        assert waited < timeout, f"gave up after {timeout}s; last saw {value!r}"
        # Ever more slowly, or the polling would take the CPU from what it waits for.
        time.sleep(min(POLL_INTERVAL + waited / 6, LONGEST_POLL_INTERVAL))
    return value


def assert_stays(read, expected, seconds=0.25):
    """Watch for a moment that something does not happen."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert read() == expected
        time.sleep(seconds / 8)


def distant_cron():
    """A daily cron expression whose next slot in UTC is about twelve hours away."""
    return f"0 {(now().hour + 12) % 24} * * *"
