"""How many rows a step erases at once."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from workly.domain.errors import StatementTimeout

_SHRINKING = 8
# A batch that succeeds proves nothing, since the next try may meet small rows before the large ones.
_STAYS_SMALL_SECONDS = 120


class BatchSize:
    """Rows can be so large that a whole batch times out at every try. It then shrinks, for a while."""

    def __init__(self) -> None:
        self._shrunk, self._until = 1, 0.0

    @contextmanager
    def up_to(self, most: int) -> Iterator[int]:
        size = self._shrunk if time.monotonic() < self._until else most
        try:
            yield size
        except StatementTimeout:
            self._shrunk, self._until = max(1, size // _SHRINKING), time.monotonic() + _STAYS_SMALL_SECONDS
            raise
