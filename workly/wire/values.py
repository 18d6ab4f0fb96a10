"""Checks and spellings of single values: text, times and pages."""

import functools
import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

import msgspec
from msgspec import Meta

from workly.domain.clock import EARLIEST_MS, LATEST_MS

MAX_KEY_BYTES = 256
Time = Annotated[str, Meta(extra_json_schema={"format": "date-time"})]
TimeOrDate = Annotated[str, Meta(description="An RFC 3339 time, or a date as YYYY-MM-DD.")]

_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_RFC_3339 = re.compile(rf"{_DATE.pattern}T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Reply(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """Something that we send. A field left at None is left out."""


class Query(msgspec.Struct, kw_only=True):
    """Query parameters. Unknown ones are ignored."""


class Paging(Query, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=200)] = 50
    cursor: Annotated[str, Meta(description="The `next_cursor` of the page before.")] = ""


def check_text(field: str, text: str, max_bytes: int = MAX_KEY_BYTES) -> None:
    if len(text.encode()) > max_bytes:
        raise ValueError(f"{field}: at most {max_bytes} bytes")
    if "\0" in text:
        raise ValueError(f"{field}: must not hold a NUL character")


def check_lane(lane: str) -> None:
    check_text("lane", lane)
    if lane in ("", ".", "..") or _CONTROL.search(lane):
        raise ValueError("lane: must not be empty, `.` or `..`, nor hold a control character")


def parse_time(field: str, text: str, *, or_date: bool = False) -> int:
    if or_date and _DATE.fullmatch(text):
        text += "T00:00:00Z"
    try:
        if _RFC_3339.fullmatch(text):
            ms = (datetime.fromisoformat(text) - _UNIX_EPOCH) // _MILLISECOND
            if EARLIEST_MS <= ms <= LATEST_MS:
                return ms
    except ValueError:
        pass
    raise ValueError(f"{field}: expected a time like 2030-01-31T09:00:00Z, in the years 1 to 9999")


def parse_bound(field: str, text: str | None) -> int | None:
    return parse_time(field, text, or_date=True) if text else None


@functools.lru_cache(maxsize=256)
def show_time(ms: int) -> str:
    text = (_UNIX_EPOCH + ms * _MILLISECOND).isoformat(timespec="milliseconds")
    return text[:23].rstrip("0").rstrip(".") + "Z"


def show_time_if(ms: int | None) -> str | None:
    return None if ms is None else show_time(ms)
