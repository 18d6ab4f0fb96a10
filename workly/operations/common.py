"""What several subjects need: cursors, and replies that may be new."""

import base64
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from workly.domain.errors import Invalid
from workly.wire.values import parse_bound

R = TypeVar("R")
T = TypeVar("T")
# What a route calls. Its name is its id, in the OpenAPI document and in the audit log.
Operation = Callable[..., Awaitable[Any]]


class MaybeCreated(NamedTuple, Generic[R]):
    """A reply, and whether what it shows is new."""

    reply: R
    created: bool


def time_bound(field: str, text: str | None) -> int | None:
    try:
        return parse_bound(field, text)
    except ValueError as error:
        raise Invalid(str(error)) from None


def read_cursor(cursor: str, listing: str) -> tuple[int, str] | None:
    """A cursor is a sort key and an id or name, and works only for the listing that gave it."""
    if not cursor:
        return None
    try:
        text = base64.urlsafe_b64decode(cursor + "==")
        made_for, key, id = msgspec.json.decode(text, type=tuple[str, int, str])
        if made_for == listing and abs(key) < 2**62 and "\0" not in id:
            return key, id
    except ValueError:
        pass
    raise Invalid("cursor: is not the next_cursor of this list, in this order")


def make_cursor(listing: str, key: int, id: str) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode([listing, key, id])).decode().rstrip("=")


def cursor_id(cursor: str, listing: str) -> str:
    return (read_cursor(cursor, listing) or (0, ""))[1]


def next_cursor(found: Sequence[Any], limit: int, listing: str) -> str | None:
    """For a list by id that was read with one more than its limit."""
    return make_cursor(listing, 0, found[limit - 1].id) if len(found) > limit else None
