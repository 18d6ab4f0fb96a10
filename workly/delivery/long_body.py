"""The body of a success, when more of it is to be kept than an attempt shows."""

import zlib

from workly.domain.outcomes import Result
from workly.domain.results import SHOWN_BYTES, take_body

_GZIP_OVERHEAD_BYTES = 4096  # What cannot be compressed grows a little.
_SENT_FOR_A_BYTE = 8  # Even in chunks of one byte, the framing takes less.


def is_whole(gzip: "zlib._Decompress") -> bool:
    """Only the first of several members is unpacked."""
    return gzip.eof and not gzip.unused_data


class LongBody:
    """It stays compressed until it is taken, so that one which waits for memory takes little."""

    def __init__(self, limit: int, gzip: "zlib._Decompress | None") -> None:
        self._limit, self._gzip = limit, gzip
        self._most = limit + _GZIP_OVERHEAD_BYTES
        self.received = bytearray()
        self.has_room = False

    def add(self, part: bytes) -> None:
        if len(self.received) <= self._most:
            self.received += part

    def has_enough(self, bytes_sent: int) -> bool:
        return len(self.received) > self._most or bytes_sent > _SENT_FOR_A_BYTE * self._most

    def room_needed(self, *, has_ended: bool) -> int:
        """In bytes. It is 0 for as long as this takes no more than any response may."""
        if self.has_room or not self.received or (len(self.received) <= SHOWN_BYTES and not self._gzip):
            return 0
        return len(self.received) if has_ended and not self._gzip else self._limit

    def put_into(self, result: Result) -> None:
        body = bytes(self.received)
        if self._gzip and body:
            try:
                body = self._gzip.decompress(body, self._limit + 1)
            except zlib.error:
                body = b""
            result.is_truncated |= not is_whole(self._gzip)
        take_body(result, body, self._limit)
