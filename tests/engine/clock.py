"""A time that passes only when a test says so, for the server's code and for its scripts."""

import functools
import sys
import time

from tests.harness.scripts import rewritten
from workly.broker import scripts

_START_MS = 1_900_000_000_000
_CLOCKED = ("workly.domain", "workly.broker", "workly.operations", "workly.engine")
_REWRITES = {
    'redis.call("TIME")': "{ 0, table.remove(ARGV) }",
    # Redis would expire a bucket by its own clock. One that lingers reads as full all the same.
    '"PX", full_in_ms + 1': '"PX", 3600000',
}


class Clock:
    """Stands in for the `time` module. Sockets and the event loop keep the real time."""

    def __init__(self, monkeypatch):
        self.now_ms = _START_MS  # By Redis.
        self.skew_ms = 0  # How far the processes' own clocks are ahead of that.
        for name, module in list(sys.modules.items()):
            if name.startswith(_CLOCKED) and getattr(module, "time", None) is time:
                monkeypatch.setattr(module, "time", self)

    def time(self):
        return (
            self.now_ms + self.skew_ms + 0.5
        ) / 1000  # The middle of the millisecond is safe from rounding.

    def monotonic(self):
        return self.now_ms / 1000

    perf_counter = monotonic


@functools.cache
def clocked(name):
    """The script, changed to take the time in microseconds as its last argument."""
    return rewritten(scripts.load(name), _REWRITES)
