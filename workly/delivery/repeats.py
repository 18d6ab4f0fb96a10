"""Responses that have been read before. Most handlers answer every task with the same few bytes."""

from typing import NamedTuple

from msgspec.structs import replace

from workly.delivery.reading import Reading
from workly.domain.outcomes import Result

_LONGEST_BYTES, _MOST = 1024, 256


class Known(NamedTuple):
    result: Result  # Give out only copies.
    idle_limit_seconds: float | None  # If it states one.


class KnownResponses:
    """Only whole responses that arrived in one piece, and left their connection fit for another request."""

    def __init__(self) -> None:
        self._known: dict[tuple[bytes, int, bool], Known] = {}

    def find(self, data: bytes, reading: Reading) -> Known | None:
        if len(data) > _LONGEST_BYTES:
            return None
        return self._known.get((data, reading.result_bytes, reading.obeys_directives))

    def add(self, data: bytes, reading: Reading, result: Result, idle_limit_seconds: float) -> None:
        if len(data) <= _LONGEST_BYTES:
            if len(self._known) >= _MOST:
                self._known.clear()
            known = Known(replace(result), idle_limit_seconds if b"keep-alive:" in data.lower() else None)
            self._known[data, reading.result_bytes, reading.obeys_directives] = known
