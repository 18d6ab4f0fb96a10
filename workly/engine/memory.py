"""The memory that requests in flight take, shared so that no lane, queue or workspace can take it all.

Each of them may take more only while it has less than its share of what is still free. So the more is in
use, the less each may have, and something is always left for one that has nothing in flight.
"""

import time
from collections import Counter

from workly.domain.tasks import LaneKey, Task
from workly.domain.timings import WARN_AFTER_SECONDS
from workly.domain.workspaces import DEFAULT_ID
from workly.engine.sharing import Sharing

BUDGET_BYTES = 128 << 20
# Requests up to this size are not counted. The limit on attempts in flight bounds them.
SMALL_BYTES = 4096
_SHORTEST_WAIT_MS, _LONGEST_WAIT_MS, _BETWEEN_WAITING_MS = 250, 30_000, 2
# A lane that has none may take this part of what is free, although its queue has had its share.
PART_FOR_AN_IDLE_LANE = 1 / 16
# What one workspace can come to, of all that the others leave. A queue that has none may take it further.
_WORKSPACE_PART, _WORKSPACE_PART_FOR_AN_IDLE_QUEUE = 7 / 8, 15 / 16


class MemoryBudget:
    def __init__(self, max_payload_bytes: int, sharing: Sharing | None = None) -> None:
        self._sharing = sharing
        self._budget = self._free = max(BUDGET_BYTES, 4 * max_payload_bytes)
        self._by_workspace, self._by_queue = Counter[int](), Counter[int]()
        self._by_lane = Counter[LaneKey]()
        # These two are only for lanes and workspaces that have something in flight.
        self._moved_at: dict[LaneKey | int, float] = {}
        self._last_retry_at: dict[LaneKey | int, int] = {}

    @property
    def free_for_anyone(self) -> int:
        """The first quarter of the budget needs no sharing, so Start can hand it out without looking."""
        return max(0, self._free - self._budget * 3 // 4)

    def allows(self, task: Task, workspace_id: int = DEFAULT_ID) -> bool:
        size, free = task.size, self._free
        of_queue, of_lane = self._by_queue[task.queue_id], self._by_lane[task.lane_key]
        if size > SMALL_BYTES and self._is_over_its_share(workspace_id, task):
            return False
        if size <= SMALL_BYTES or (of_queue == 0 and free > 0):
            return True
        if of_lane == 0 and size <= free * PART_FOR_AN_IDLE_LANE:
            return True
        # One lane can come to half of the budget, and one queue to three quarters.
        return of_lane + size <= free and of_queue + size <= 3 * free

    def _is_over_its_share(self, workspace_id: int, task: Task) -> bool:
        part = _WORKSPACE_PART if self._by_queue[task.queue_id] else _WORKSPACE_PART_FOR_AN_IDLE_QUEUE
        used, most = self._by_workspace[workspace_id], self._free * part / (1 - part)
        return bool(used and used + task.size > most and self._sharing and self._sharing.is_needed)

    def _waits_for(self, refused: Task, workspace_id: int) -> LaneKey | int:
        return workspace_id if self._is_over_its_share(workspace_id, refused) else refused.lane_key

    def wait_ms(self, refused: Task, now_ms: int, workspace_id: int = DEFAULT_ID) -> int:
        """Waiting tasks are spaced out, or checking a long backlog again would take all our time."""
        holder = self._waits_for(refused, workspace_id)
        after_the_others = self._last_retry_at.get(holder, 0) + _BETWEEN_WAITING_MS - now_ms
        wait_ms = min(max(after_the_others, _SHORTEST_WAIT_MS), _LONGEST_WAIT_MS)
        if holder in self._moved_at:
            self._last_retry_at[holder] = now_ms + wait_ms
        return wait_ms

    def is_stuck(self, refused: Task, workspace_id: int = DEFAULT_ID) -> bool:
        """A lane whose requests keep ending is only slowed down."""
        moved_at = self._moved_at.get(self._waits_for(refused, workspace_id), 0)
        return time.monotonic() - moved_at > WARN_AFTER_SECONDS

    def take(self, task: Task, workspace_id: int = DEFAULT_ID) -> None:
        self._add(task, workspace_id, task.size)

    def give_back(self, task: Task, workspace_id: int = DEFAULT_ID) -> None:
        self._add(task, workspace_id, -task.size)

    def _add(self, task: Task, workspace_id: int, size: int) -> None:
        if task.size <= SMALL_BYTES:
            return
        self._free -= size
        self._by_workspace[workspace_id] += size
        self._by_queue[task.queue_id] += size
        self._by_lane[task.lane_key] += size
        self._moved_at[task.lane_key] = self._moved_at[workspace_id] = time.monotonic()
        if not self._by_lane[task.lane_key]:
            del self._by_lane[task.lane_key], self._moved_at[task.lane_key]
            self._last_retry_at.pop(task.lane_key, None)
        if not self._by_queue[task.queue_id]:
            del self._by_queue[task.queue_id]
        if not self._by_workspace[workspace_id]:
            del self._by_workspace[workspace_id], self._moved_at[workspace_id]
            self._last_retry_at.pop(workspace_id, None)
