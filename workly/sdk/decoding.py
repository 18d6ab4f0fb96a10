"""From a reply's JSON to results, led by their annotations."""

import dataclasses
import json
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

Reader = Callable[[Any], Any]


def parse(reply: bytes) -> Any:
    return json.loads(reply, parse_int=_whole_number)


def _whole_number(digits: str) -> int | Decimal:
    """Python's int refuses thousands of digits, and one such payload must not spoil a whole page."""
    try:
        return int(digits)
    except ValueError:
        return Decimal(digits)


@cache
def reader(kind: Any) -> Reader:
    """A function that makes a `kind` of parsed JSON. Unknown keys are ignored, for newer servers' sake."""
    if kind is datetime:
        return datetime.fromisoformat
    if kind is float:
        return float
    if dataclasses.is_dataclass(kind):
        return _dataclass_reader(kind)
    if get_origin(kind) is list:
        read_item = reader(get_args(kind)[0])
        return lambda items: [read_item(item) for item in items]
    if get_origin(kind) in (Union, UnionType):
        return reader(get_args(kind)[0])
    return lambda value: value


def _dataclass_reader(kind: Any) -> Reader:
    fields = get_type_hints(kind)
    readers = {name: reader(field) for name, field in fields.items()}
    absent = {name: None for name, field in fields.items() if field is Any or NoneType in get_args(field)}

    def read(reply: dict[str, Any]) -> Any:
        present = {
            name: readers[name](value)
            for name, value in reply.items()
            if name in readers and value is not None
        }
        return kind(**absent | present)

    return read
