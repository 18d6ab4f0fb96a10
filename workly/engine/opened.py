"""Attempts from their Start to their results, as the deliverer holds them."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import msgspec

from workly.broker.encoding import Lease
from workly.delivery.reading import Reading
from workly.delivery.signing import Signer
from workly.domain.outcomes import Result
from workly.domain.queues import Queue
from workly.domain.tasks import Task
from workly.domain.timings import LEASE_MS

if TYPE_CHECKING:
    from workly.engine.ahead import Line

LARGEST_ROUND = 256

# Call it exactly once: with an attempt's result, or with None if the attempt has been taken back.
Done = Callable[[Result | None], None]


class Round:
    """The attempts of one Start. Its claim was asked for at `asked_at`. Only `now_ms` is not monotonic."""

    def __init__(self, asked_at: float, now_ms: int) -> None:
        self.asked_at, self.began_at, self.now_ms = asked_at, time.monotonic(), now_ms
        self.send_by = asked_at + LEASE_MS / 1000  # After this its tasks may be someone else's.
        self.open_volleys = 0


class Volley(msgspec.Struct, eq=False):
    """Attempts of one round and one queue, with all that they have in common."""

    round: Round
    queue: Queue
    reading: Reading
    signer: Signer
    line: "Line | None"
    is_ahead: bool  # Whether Redis may have granted it past the queue's concurrency.
    unanswered: int = 0


class Opened(msgspec.Struct, gc=False):
    task: Task
    lease: Lease
    volley: Volley
    # These follow the task's fields in the row that Start returns.
    method: str
    url: str  # With a target, the path.
    headers: str
    body: bytes
    traceparent: str | None
    address: str  # Where Start left the task's row.
    waited_ms: int = 0  # From its Start until it was sent, if it was started ahead.
