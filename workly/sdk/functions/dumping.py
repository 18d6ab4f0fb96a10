"""From Python values to JSON. The value's own type decides, and loading.py turns it back by a hint."""

import dataclasses
import json
import math
import sys
from collections.abc import Mapping, Set
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


class Misfit(TypeError):
    """A value cannot be sent, or is not what its hint says. The text has no data, so failures group by it."""

    def __init__(self, problem: str, where: str = "") -> None:
        super().__init__(f"{where}: {problem}" if where else problem)
        self.problem, self.where = problem, where

    def inside(self, part: str) -> "Misfit":
        return Misfit(self.problem, part + self.where)


def to_bytes(plain: Any) -> bytes:
    # Only a lone surrogate has no UTF-8, and its backslash form is the JSON escape for it.
    return _ENCODER.encode(plain).encode(errors="backslashreplace")


def dump(value: Any, name: str) -> Any:
    """The value as dicts, lists, strings, numbers, booleans and None. A Misfit calls it `name`."""
    try:
        return _dump_part(value, name)
    except RecursionError:
        raise Misfit("it contains itself, or is nested too deeply", name) from None


def is_model(kind: type) -> bool:
    """An application that has pydantic models has imported pydantic, and no other has to."""
    pydantic = sys.modules.get("pydantic")
    return pydantic is not None and issubclass(kind, pydantic.BaseModel)


def is_record(value: Any) -> bool:
    return dataclasses.is_dataclass(type(value)) or is_model(type(value))


def holds_record(value: Any) -> bool:
    parts = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ()
    return is_record(value) or any(map(holds_record, parts))


def _dump_part(value: Any, part: str) -> Any:
    try:
        return _dump(value)
    except Misfit as misfit:
        raise misfit.inside(part) from None


def _dump(value: Any) -> Any:
    if isinstance(value, Enum):
        return _dump(value.value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        if not math.isfinite(value):
            raise Misfit(f"JSON has no {value}")
        return value
    if isinstance(value, UUID | Decimal):
        return str(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Mapping):
        return {_dump_key(key): _dump_part(item, "[...]") for key, item in value.items()}
    if isinstance(value, list | tuple | Set):
        return [_dump_part(item, f"[{index}]") for index, item in enumerate(value)]
    if dataclasses.is_dataclass(type(value)):
        names = (field.name for field in dataclasses.fields(value) if field.init)
        return {name: _dump_part(getattr(value, name), f".{name}") for name in names}
    if is_model(type(value)):
        return _dump_model(value)
    raise Misfit(f"a value of type {type(value).__name__} cannot be sent as JSON")


def _dump_key(key: Any) -> str:
    plain = _dump(key)
    if isinstance(plain, list | dict):
        raise Misfit(f"a key of type {type(key).__name__} cannot be sent as JSON")
    return plain if isinstance(plain, str) else json.dumps(plain)


def _dump_model(model: Any) -> Any:
    try:
        plain = model.model_dump(mode="json", by_alias=False, round_trip=True)
    except ValueError as error:
        raise Misfit(str(error)) from None
    if "**********" in str(plain) and _holds_secret(model.model_dump()):
        raise Misfit("it holds a secret, which pydantic would send as asterisks")
    return _dump(plain)


def _holds_secret(value: Any) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple | Set):
        return any(map(_holds_secret, value))
    return hasattr(value, "get_secret_value")
