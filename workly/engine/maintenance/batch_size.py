"""How many rows a step erases at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from workly.domain.errors import StatementTimeout

_SHRINKING, _GROWING = 1 / 8, 1.1
_SMALLEST_PART = _SHRINKING**4


class BatchSize:
    """Rows can be so large that a whole batch times out at every try. It then shrinks, and grows back."""

    def __init__(self) -> None:
        self._part = 1.0

    @contextmanager
    def up_to(self, most: int) -> Iterator[int]:
        try:
            yield max(1, round(most * self._part))
        except StatementTimeout:
            self._part = max(_SMALLEST_PART, self._part * _SHRINKING)
            raise
        self._part = min(1.0, self._part * _GROWING)
