"""How the replies to a queue's tasks are read."""

from collections.abc import Callable
from typing import NamedTuple

from workly.broker.encoding import Lease, lane_key_of
from workly.delivery.reading import Reading
from workly.domain.queues import Queue
from workly.engine.result_memory import ResultMemory, Room


class _MemoryOfQueue(NamedTuple):
    memory: ResultMemory
    queue: Queue

    def ask(self, holder: Lease, size: int, when_granted: Callable[[], None]) -> bool:
        return self.memory.ask(holder, Room(self.queue, lane_key_of(holder), size), when_granted)

    def shrink(self, holder: Lease, size: int) -> None:
        self.memory.shrink(holder, size)


def reading_for(queue: Queue, memory: ResultMemory) -> Reading:
    """The `holder` of each exchange must be its lease, by which the recorder gives the room back."""
    reading = Reading(queue.settings.max_result_bytes, True, _MemoryOfQueue(memory, queue))
    return of_someone_elses(reading) if queue.settings.standard_webhooks else reading


def of_someone_elses(reading: Reading) -> Reading:
    """A customer's endpoint cannot suspend or detach a task."""
    return Reading(reading.result_bytes, False, reading.memory)
