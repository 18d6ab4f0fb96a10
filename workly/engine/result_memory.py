"""The memory that large results take, from when they begin to arrive until they are recorded.

A response that gets no room is left unread in its socket meanwhile. As in `memory.py`, a queue or a workspace
may take more only while it has less than its share of what is still free.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from workly.broker.encoding import Lease
from workly.domain.queues import Queue
from workly.domain.tasks import LaneKey
from workly.engine.memory import PART_FOR_AN_IDLE_LANE

Key = TypeVar("Key")

BUDGET_BYTES = 64 << 20


class Room(NamedTuple):
    queue: Queue
    lane_key: LaneKey
    size: int


class ResultMemory:
    def __init__(self) -> None:
        self._free = BUDGET_BYTES
        self._by_queue, self._by_workspace = Counter[int](), Counter[int]()
        self._by_lane = Counter[LaneKey]()
        self._taken: dict[Lease, Room] = {}
        self._waiting: dict[Lease, tuple[Room, Callable[[], None]]] = {}

    def ask(self, lease: Lease, room: Room, when_granted: Callable[[], None]) -> bool:
        if not self._allows(room):
            self._waiting[lease] = room, when_granted
            return False
        self._take(lease, room)
        return True

    def shrink(self, lease: Lease, size: int) -> None:
        self._waiting.pop(lease, None)
        if room := self._taken.pop(lease, None):
            self._count(room, -room.size)
            if size:
                self._take(lease, room._replace(size=size))
            self._grant()

    def give_back(self, leases: Iterable[Lease]) -> None:
        if self._taken:
            for lease in leases:
                if room := self._taken.pop(lease, None):
                    self._count(room, -room.size)
            self._grant()

    def _allows(self, room: Room) -> bool:
        of_queue, of_workspace = self._by_queue[room.queue.id], self._by_workspace[room.queue.workspace.id]
        if not of_workspace or (not of_queue and self._free > 0):
            return True
        fits_its_queue = of_queue + room.size <= self._free or (
            not self._by_lane[room.lane_key] and room.size <= self._free * PART_FOR_AN_IDLE_LANE
        )
        return fits_its_queue and of_workspace + room.size <= 7 * self._free

    def _take(self, lease: Lease, room: Room) -> None:
        self._taken[lease] = room
        self._count(room, room.size)

    def _count(self, room: Room, size: int) -> None:
        self._free -= size
        _add(self._by_lane, room.lane_key, size)
        _add(self._by_queue, room.queue.id, size)
        _add(self._by_workspace, room.queue.workspace.id, size)

    def _grant(self) -> None:
        for lease, (room, when_granted) in list(self._waiting.items()):
            if self._allows(room):
                del self._waiting[lease]
                self._take(lease, room)
                when_granted()


def _add(counts: Counter[Key], key: Key, size: int) -> None:
    counts[key] += size
    if not counts[key]:
        del counts[key]
