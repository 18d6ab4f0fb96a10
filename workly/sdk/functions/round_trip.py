"""Refusing a record that would reach its function as something else. Pydantic seldom objects to that."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from workly.sdk.functions.dumping import Misfit, dump, holds_record, is_model, is_record


def require_same(sent: Any, loaded: Any, where: str) -> None:
    """Other values may be converted, as a string is for a hint of UUID."""
    if is_record(sent) and is_record(loaded):
        _require_same_record(sent, loaded, where)
    elif isinstance(sent, Mapping) and isinstance(loaded, Mapping):
        for key in sent.keys() & loaded.keys():
            require_same(sent[key], loaded[key], f"{where}[...]")
    elif isinstance(sent, list | tuple) and isinstance(loaded, list | tuple):
        for index, (before, after) in enumerate(zip(sent, loaded, strict=False)):
            require_same(before, after, f"{where}[{index}]")


def _require_same_record(sent: Any, loaded: Any, where: str) -> None:
    if _class_of(sent) is not _class_of(loaded):
        raise Misfit(f"a {type(sent).__name__} would arrive as a {type(loaded).__name__}", where)
    is_validated = hasattr(sent, "__pydantic_validator__")
    for name in _fields_given(sent):
        before, after = getattr(sent, name, None), getattr(loaded, name, None)
        if holds_record(before):
            require_same(before, after, f"{where}.{name}")
        elif is_validated and before != after and not isinstance(before, Iterator):
            _require_same_json(sent, loaded, name, f"{where}.{name}")


def _require_same_json(sent: Any, loaded: Any, name: str, where: str) -> None:
    """A field's class may have no equality, and one with no hint arrives as plain JSON."""
    if _as_sent(sent, name) != _as_sent(loaded, name):
        raise Misfit("it would arrive changed, as by a validator or an alias", where)


def _class_of(record: Any) -> type:
    """Pydantic makes a subclass for each `Page[Item]`."""
    return getattr(record, "__pydantic_generic_metadata__", {}).get("origin") or type(record)


def _fields_given(record: Any) -> list[str]:
    if is_model(type(record)):
        fields = type(record).model_fields
        return [name for name in fields if name in record.model_fields_set and not fields[name].exclude]
    excluded = {name for name, field in getattr(record, "__pydantic_fields__", {}).items() if field.exclude}
    return [field.name for field in dataclasses.fields(record) if field.init and field.name not in excluded]


def _as_sent(record: Any, name: str) -> Any:
    try:
        plain = dump(record, name)
    except Misfit:  # Only the model that holds it knows how to send it.
        return None
    return plain.get(name) if isinstance(plain, dict) else plain
