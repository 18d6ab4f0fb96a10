"""Refusing a record that would reach its function as something else. Pydantic seldom objects to that."""

import dataclasses
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from workly.sdk.functions.dumping import Misfit, is_model


def require_same(sent: Any, loaded: Any, where: str) -> None:
    """Other values may be converted, as a string is for a hint of UUID."""
    if _is_record(sent) and _is_record(loaded) and type(sent) is not type(loaded):
        raise Misfit(f"a {type(sent).__name__} would arrive as a {type(loaded).__name__}", where)
    is_validated = hasattr(sent, "__pydantic_validator__")
    for part, before, after in _parts(sent, loaded):
        require_same(before, after, where + part)
        if is_validated and before != after and _differs_as_json(before, after):
            raise Misfit("it would arrive changed, as by a validator or an alias", where + part)


def _is_record(value: Any) -> bool:
    return dataclasses.is_dataclass(type(value)) or is_model(type(value))


def _fields_sent(record: Any) -> list[str]:
    if is_model(type(record)):
        return [name for name, field in type(record).model_fields.items() if not field.exclude]
    return [field.name for field in dataclasses.fields(record) if field.init]


def _parts(sent: Any, loaded: Any) -> Iterator[tuple[str, Any, Any]]:
    if _is_record(sent) and _is_record(loaded):
        for name in _fields_sent(sent):
            yield f".{name}", getattr(sent, name, None), getattr(loaded, name, None)
    elif isinstance(sent, Mapping) and isinstance(loaded, Mapping):
        yield from (("[...]", *pair) for pair in zip(sent.values(), loaded.values(), strict=False))
    elif isinstance(sent, list | tuple) and isinstance(loaded, list | tuple):
        yield from ((f"[{index}]", *pair) for index, pair in enumerate(zip(sent, loaded, strict=False)))


def _differs_as_json(before: Any, after: Any) -> bool:
    """A field with no hint arrives as plain JSON, and that is no change."""
    adapter = sys.modules["pydantic"].TypeAdapter(Any)
    as_json = partial(adapter.dump_python, mode="json", fallback=repr)
    return bool(as_json(before) != as_json(after))
