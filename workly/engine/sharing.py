"""What a dispatcher keeps back from each workspace, so that there is something left for the others.

Nothing is kept back where `default` is the only workspace. Asking whether it is would cost every server a
query, so we assume that it is not, and ask only when a limit is near.
"""

import contextlib
import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence

from workly.broker.encoding import Lease, lane_key_of
from workly.domain.errors import Unavailable
from workly.domain.queues import Queue
from workly.store import workspaces
from workly.store.sql import Sql

_ASK_EVERY_SECONDS = 1.0
# Of the slots that are kept back, a workspace may have one for every four that are still free.
_FREE_FOR_EACH = 4
# A task waits for the claim before its own to be sent. So for a second after one workspace has nearly filled
# a claim that another had tasks in, claims are small. That costs the flood some of its rate.
_SMALL_CLAIM, _SMALL_CLAIMS_SECONDS, _NEARLY_ALL = 64, 1.0, 0.75


class Sharing:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql
        self._has_seen_others = False
        self._asked_at = self._alone_until = self._small_claims_until = -math.inf

    @property
    def is_needed(self) -> bool:
        return time.monotonic() > self._alone_until

    def limit_claim(self, wanted: int) -> int:
        return min(wanted, _SMALL_CLAIM) if time.monotonic() < self._small_claims_until else wanted

    def note_claim(self, leases: Sequence[Lease], queues: Mapping[int, Queue]) -> None:
        if len(leases) < _SMALL_CLAIM or len({queue.workspace.id for queue in queues.values()}) < 2:
            return
        of_leases = [queues.get(lane_key_of(lease)[0]) for lease in leases]
        counts = Counter([queue.workspace.id for queue in of_leases if queue])
        if max(counts.values()) >= _NEARLY_ALL * len(leases):
            self._small_claims_until = time.monotonic() + _SMALL_CLAIMS_SECONDS

    async def look_for_workspaces(self) -> None:
        now = time.monotonic()
        if self._has_seen_others or now - self._asked_at < _ASK_EVERY_SECONDS:
            return
        self._asked_at = now
        with contextlib.suppress(Unavailable):
            self._has_seen_others = await workspaces.any_but_default(self._sql)
            self._alone_until = now if self._has_seen_others else now + 2 * _ASK_EVERY_SECONDS


def slots_for(in_flight: int, free: int, kept: int) -> int:
    """How many more attempts a workspace may have. The last `kept` slots are for those that have few."""
    of_the_kept = (free - _FREE_FOR_EACH * in_flight) // (_FREE_FOR_EACH + 1)
    return max(0, free - kept, of_the_kept, min(free, 1 - in_flight))


def above_average(counts: Mapping[int, int]) -> list[int]:
    """One with fewer than the average is not the cause of a backlog."""
    total = sum(counts.values())
    return [id for id, count in counts.items() if count * len(counts) >= total]
