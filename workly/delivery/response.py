"""Reads a connection's responses, keeping only what an attempt records."""

import zlib
from contextlib import suppress

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from workly.delivery.failures import NOT_HTTP, status_text
from workly.delivery.heads import END_OF_HEAD, MAX_HEAD_BYTES, begins_like_http, mend
from workly.delivery.keep_alive import idle_limit_seconds
from workly.delivery.long_body import LongBody, is_whole
from workly.delivery.reading import PLAIN_READING
from workly.domain.directives import HEADERS, WAIT_FOR, Directives, parse_directives
from workly.domain.outcomes import Result, obeying
from workly.domain.results import MAX_RESULT_BYTES, SHOWN_BYTES, take_body, within

# A body is read past its stored part only to save the connection, which is not worth more than this.
_MAX_RESPONSE_BYTES = MAX_HEAD_BYTES + 68 * 1024
SURELY_READ_BYTES = 32 << 10  # Servers read this much of a request, even if the handler does not.
# An endpoint may stream a success while it reads a larger request, whose rest it loses if we hang up.
_READ_FOR_A_REQUEST_BYTE = 16

_CONTENT_ENCODING, _KEEP_ALIVE = "Content-Encoding", "Keep-Alive"
_WANTED_HEADERS = {
    name.lower().encode(): name
    for name in ("Content-Type", "Retry-After", "Location", _CONTENT_ENCODING, _KEEP_ALIVE, *HEADERS)
}
_LENGTH, _TRANSFER_ENCODING = "Content-Length", "Transfer-Encoding"
_WANTED_HEADERS |= {name.lower().encode(): name for name in (_LENGTH, _TRANSFER_ENCODING)}
_DIRECTIVES = frozenset(HEADERS)


class BadResponse(Exception):
    """No status can be had. The argument is the cause."""


class _Stop(Exception):
    """Raised through the parser to make it ignore the rest of its input."""


class ResponseReader:
    """The `on_*` methods are the parser's callbacks. They run for every delivery, so they do little."""

    __slots__ = (
        "_body",
        "_complete",
        "_directives",
        "_ends_with_connection",
        "_gzip",
        "_head_so_far",
        "_headers",
        "_mending",
        "_parser",
        "_reason",
        "_size",
        "_states_a_body",
        "has_begun",
        "idle_limit_seconds",
        "long_body",
        "reading",
        "request_bytes",
        "reusable",
        "status",
    )

    def __init__(self) -> None:
        self.idle_limit_seconds = idle_limit_seconds(b"")
        self.reading, self.request_bytes = PLAIN_READING, 0
        self._mending = False  # Never set back, since a mended response is the connection's last.
        self._start_parser()
        self._reset()

    def _start_parser(self) -> None:
        self._parser = HttpResponseParser(self)
        # Refusing a sloppy 200 would repeat work that was done. These guard proxies against smuggling,
        # whereas we have one request per connection at a time and drop a connection with bytes to spare.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )

    def _reset(self) -> None:
        self.status: int | None = None  # Set once the final response's head is in.
        self.has_begun = self.reusable = False
        self._complete = self._states_a_body = False
        self._size = 0
        self._reason = self._body = self._head_so_far = b""
        self._headers: dict[str, str] | None = None
        self._directives: Directives | None = None
        self._gzip: zlib._Decompress | None = None
        self._ends_with_connection = True
        self.long_body: LongBody | None = None  # In place of `_body`, if more than usual is to be kept.

    def feed(self, data: bytes) -> bool:
        """Return whether the result is ready."""
        self.has_begun = True
        if self.status is None and len(data) > (room := MAX_HEAD_BYTES - self._size):
            if room == 0:
                raise BadResponse(f"the response's headers exceed {MAX_HEAD_BYTES // 1024} KiB")
            if self.feed(data[:room]):
                self.reusable = False
                return True
            return self.feed(data[room:])
        self._size += len(data)
        if self._mending and self.status is None:
            return self._feed_mended(data)
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            if self.status is None:
                self._mending = True
                return self._feed_mended(data)
            self.reusable = False
            return True
        if self._complete:
            return True
        if self.status is None:
            self._head_so_far += data
        elif self._may_answer_as_it_reads(self.status):
            return False
        if self.long_body:
            return self.long_body.has_enough(self._size - MAX_HEAD_BYTES)
        return self._size > _MAX_RESPONSE_BYTES

    def _may_answer_as_it_reads(self, status: int) -> bool:
        is_large_success = 200 <= status < 300 and self.request_bytes > SURELY_READ_BYTES
        return is_large_success and self._size <= _READ_FOR_A_REQUEST_BYTE * self.request_bytes

    def feed_eof(self) -> None:
        if self._ends_with_connection and self.status is not None:
            self._complete = True

    def _feed_mended(self, data: bytes) -> bool:
        """Wait for the whole of a head that the parser has refused, and parse it again in strict form."""
        unread = self._head_so_far + data
        while self.status is None and (end := END_OF_HEAD.search(unread := unread.lstrip())):
            self._parse_mended(unread[: end.start()])
            unread = unread[end.end() :]
        if self.status is not None:
            self._size -= len(unread)
            return self._complete or self.feed(unread)
        if not begins_like_http(unread):
            raise BadResponse(NOT_HTTP)
        self._head_so_far = unread
        return False

    def _parse_mended(self, head: bytes) -> None:
        self._head_so_far, self._reason, self._headers = b"", b"", None
        self._ends_with_connection = True
        mended = mend(head)
        if mended is None:
            raise BadResponse(NOT_HTTP)
        self._start_parser()
        try:
            self._parser.feed_data(mended)
        except (HttpParserError, HttpParserUpgrade):
            if self.status is None:
                raise BadResponse(NOT_HTTP) from None

    def take_result(self) -> Result | None:
        """What has been read, if that includes a status. Makes ready for the next response."""
        if self.status is None and self._mending and b"\n" in self._head_so_far:
            with suppress(BadResponse):  # A script that forgot the blank line has still answered.
                self._parse_mended(self._head_so_far)
        status = self.status
        if status is None:
            return None
        if 200 <= status < 300:
            result = Result("success", status, None, None, self._headers or None)
        else:
            result = Result(
                "http_error", status, status_text(status, self._reason), None, self._headers or None
            )
        result.directives, result.is_truncated = self._directives, not self._complete
        if self.long_body:
            self.long_body.put_into(result)
        elif self._body:
            result.is_truncated |= self._gzip is not None and not is_whole(self._gzip)
            take_body(result, self._body)
        self._reset()
        if result.directives or result.exact_body or self.reading.result_bytes < SHOWN_BYTES:
            return within(obeying(result), self.reading.result_bytes)
        return result

    def close(self) -> None:
        """The parser refers back to us: let go of it, so that neither waits for the garbage collector."""
        del self._parser

    def on_message_begin(self) -> None:
        if self._complete:
            raise _Stop

    def on_status(self, part: bytes) -> None:
        self._reason += part

    def on_header(self, name: bytes, value: bytes) -> None:
        wanted = _WANTED_HEADERS.get(name.lower())
        if wanted is None or self.status is not None:  # Trailers come here too.
            return
        if wanted is _LENGTH or wanted is _TRANSFER_ENCODING:
            if wanted is _LENGTH or b"chunked" in value.lower():
                self._ends_with_connection, self._states_a_body = False, value != b"0"
            return
        if wanted is _KEEP_ALIVE:
            # Cut, since the answers are cached.
            self.idle_limit_seconds = idle_limit_seconds(value[:100])
            return
        text = value.decode("utf-8", "replace").replace("\0", "").strip(" \t")
        if self._headers is None:
            self._headers = {}
        elif wanted in self._headers:
            text = f"{self._headers[wanted]}, {text}"
        self._headers[wanted] = text[:SHOWN_BYTES]

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if 100 <= status < 200 and status != 101:
            self._reason, self._headers, self._ends_with_connection = b"", None, True
            return
        self.status = status
        if self._headers and not _DIRECTIVES.isdisjoint(self._headers):
            if self.reading.obeys_directives:
                self._directives = parse_directives(status, self._headers)
            for name in _DIRECTIVES - {WAIT_FOR}:  # An attempt stores only that one.
                self._headers.pop(name, None)
        if self._headers and self._headers.pop(_CONTENT_ENCODING, "").lower() in ("gzip", "x-gzip"):
            self._gzip = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
        keeps_all = self._directives and self._directives.whole_result
        limit = MAX_RESULT_BYTES if keeps_all else self.reading.result_bytes
        if limit > SHOWN_BYTES and 200 <= status < 300:
            self.long_body = LongBody(limit, self._gzip)

    def on_body(self, part: bytes) -> None:
        if self.long_body:
            self.long_body.add(part)
            return
        room = SHOWN_BYTES + 1 - len(self._body)  # The one byte more shows that it was cut.
        if room == 0:
            return
        # If the gzip is corrupt, the error stops the parser and the status decides.
        self._body += part[:room] if self._gzip is None else self._gzip.decompress(part, room)

    def on_message_complete(self) -> None:
        if self.status is not None:
            self._complete = True
            # A 204 ends with its head. A body that it sends all the same would pass for the next response.
            may_send_more = self.status == 101 or (self.status == 204 and self._states_a_body)
            self.reusable = (
                not may_send_more and self._parser.should_keep_alive() and self.idle_limit_seconds > 0
            )
