"""What all shapes share: their bases, paging, and the reading of times."""

import re
from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta

from workly.domain.clock import EARLIEST_MS, LATEST_MS, MILLISECOND, UNIX_EPOCH

Time = Annotated[str, Meta(extra_json_schema={"format": "date-time"})]
TimeOrDate = Annotated[str, Meta(description="An RFC 3339 time, or a date as YYYY-MM-DD.")]

_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_RFC_3339 = re.compile(rf"{_DATE.pattern}T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)


class Reply(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """Something that we send. A field left at None is left out."""


class Query(msgspec.Struct, kw_only=True):
    """Query parameters. Unknown ones are ignored. Only one that is a list may be repeated."""


_LONGEST_PAGE = 200
_ANY_LIMIT = f"Unless it is 1 to {_LONGEST_PAGE}, the whole list is one page."
Cursor = Annotated[str, Meta(description="The `next_cursor` of the page before.")]


class Paging(Query, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=_LONGEST_PAGE)] = 50
    cursor: Cursor = ""


class OptionalPaging(Query, kw_only=True):
    limit: Annotated[int, Meta(description=_ANY_LIMIT)] | None = None
    cursor: Cursor = ""

    def __post_init__(self) -> None:
        if self.limit not in range(1, _LONGEST_PAGE + 1):  # The first release ignored any limit here.
            self.limit = None


def parse_time(field: str, text: str, *, or_date: bool = False) -> int:
    if or_date and _DATE.fullmatch(text):
        text += "T00:00:00Z"
    try:
        if _RFC_3339.fullmatch(text):
            ms = (datetime.fromisoformat(text) - UNIX_EPOCH) // MILLISECOND
            if EARLIEST_MS <= ms <= LATEST_MS:
                return ms
    except ValueError:
        pass
    raise ValueError(f"{field}: expected a time like 2030-01-31T09:00:00Z, in the years 1 to 9999")


def parse_bound(field: str, text: str | None) -> int | None:
    return parse_time(field, text, or_date=True) if text else None
