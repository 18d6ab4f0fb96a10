"""Making the pages of ended tasks usable again at once, where requests are large enough for that to pay.

Two tasks of 1 KB fill a page of `live_tasks`, and autovacuum comes once a minute. At 5,000 a second the table
would go through a gigabyte in that time, and push everything else out of Postgres's cache.
"""

import time
from collections.abc import Sequence
from operator import attrgetter

from workly.engine.results import PendingResult
from workly.engine.runtime.loop import UNTIL_WOKEN
from workly.engine.runtime.wakeup import Wakeup
from workly.store import shrinking
from workly.store.sql import Database

# For smaller requests a vacuum costs more than new pages do.
_LARGE_BYTES, TASKS_FOR_A_VACUUM = 700, 3000
_REST_PER_SECOND_OF_VACUUM = 10
_size_of = attrgetter("attempt.task.size")


class PageRecycler:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._large_tasks, self._rests_until = 0, 0.0
        self.is_due = Wakeup()

    def note_recorded(self, batch: Sequence[PendingResult]) -> None:
        self._large_tasks += sum(map(_LARGE_BYTES.__le__, map(_size_of, batch)))
        if self._large_tasks >= TASKS_FOR_A_VACUUM:
            self.is_due.set()

    async def recycle_pages(self) -> float:
        began = time.monotonic()
        if self._large_tasks >= TASKS_FOR_A_VACUUM and began >= self._rests_until:
            self._large_tasks = 0
            try:
                await shrinking.free_pages(self._db)
            finally:
                self._rests_until = began + _REST_PER_SECOND_OF_VACUUM * (time.monotonic() - began)
        return UNTIL_WOKEN
