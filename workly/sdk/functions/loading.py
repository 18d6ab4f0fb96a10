"""From JSON to the Python values that type hints name."""

import dataclasses
import json
import sys
from collections import abc
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NotRequired,
    Required,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)
from uuid import UUID

from workly.sdk.functions.dumping import Misfit, dump, holds_record, is_model, to_bytes

Loader = Callable[[Any], Any]


def _datetime(text: str) -> datetime:
    if len(text) <= len("2030-01-01"):  # Or `datetime | date` would never give a date.
        raise ValueError(text)
    return datetime.fromisoformat(text)


# For each hint: what an error calls it, the types of JSON that it takes, and how it is made of one.
SCALARS: dict[Any, tuple[str, tuple[type, ...], Loader]] = {
    NoneType: ("null", (NoneType,), lambda _: None),
    bool: ("true or false", (bool,), bool),
    int: ("an integer", (int,), int),
    float: ("a number", (float, int), float),
    str: ("a string", (str,), str),
    UUID: ("a UUID", (str,), UUID),
    Decimal: ("a decimal number", (str, int, float), lambda number: Decimal(str(number))),
    datetime: ("a datetime", (str,), _datetime),
    date: ("a date", (str,), date.fromisoformat),
    time: ("a time", (str,), time.fromisoformat),
    timedelta: ("a number of seconds", (float, int), lambda seconds: timedelta(seconds=seconds)),
}
COLLECTIONS: dict[Any, type] = {
    **dict.fromkeys([list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable], list),
    **dict.fromkeys([set, abc.Set, abc.MutableSet], set),
    frozenset: frozenset,
    tuple: tuple,
}


def unchanged(value: Any) -> Any:
    return value


def loader(hint: Any) -> Loader:
    """A function that makes a `hint` of parsed JSON, or raises Misfit."""
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if hint is Any or hint is object or isinstance(hint, TypeVar):
        return unchanged
    if kind is Annotated:
        return loader(parts[0])
    if hasattr(hint, "__supertype__"):  # A NewType.
        return loader(hint.__supertype__)
    if type(kind).__name__ == "TypeAliasType":  # It may refer to itself, so it is resolved when needed.
        aliased = cache(lambda: loader(kind.__value__))
        return lambda value: aliased()(value)
    if kind in (Union, UnionType):
        return _first_that_fits([loader(part) for part in parts])
    if kind is Literal:
        return _one_of(parts)
    if kind is None or kind in SCALARS:
        return _scalar(*SCALARS[kind or NoneType])
    if kind is tuple and parts and parts[-1] is not ...:
        return _fixed_tuple([loader(part) for part in parts])
    if kind in COLLECTIONS:
        return collection(COLLECTIONS[kind], loader(parts[0] if parts else Any))
    if kind in (dict, abc.Mapping, abc.MutableMapping):
        return _mapping(*map(loader, parts or (Any, Any)))
    if isinstance(kind, type) and (load := _class_loader(kind, parts)):
        return load
    return refusing(f"its type, {getattr(hint, '__name__', hint)}, cannot be made from JSON")


def refusing(problem: str) -> Loader:
    """It fails only once it has a value, so a parameter that is never sent may have any hint."""

    def refuse(value: Any) -> Any:
        raise Misfit(problem)

    return refuse


def load_part(load: Loader, value: Any, part: str) -> Any:
    try:
        return load(value)
    except Misfit as misfit:
        raise misfit.inside(part) from None


def _class_loader(kind: Any, type_arguments: tuple[Any, ...]) -> Loader | None:
    if issubclass(kind, Enum):
        return _enum(kind)
    if is_model(kind):
        return _model(kind)
    if dataclasses.is_dataclass(kind) or hasattr(kind, "__required_keys__"):  # Or a TypedDict.
        return _record(kind, type_arguments)
    if issubclass(kind, tuple) and (names := getattr(kind, "_fields", None)):
        hints = cache(lambda: _hints(kind, type_arguments))
        return lambda value: kind(*_fixed_tuple([loader(hints().get(name, Any)) for name in names])(value))
    return None


def _scalar(called: str, json_types: tuple[type, ...], make: Loader) -> Loader:
    def load(value: Any) -> Any:
        if type(value) in json_types:
            try:
                return make(value)
            except (ValueError, ArithmeticError):
                pass
        raise Misfit(f"expected {called}")

    return load


def _first_that_fits(members: list[Loader]) -> Loader:
    def load(value: Any) -> Any:
        misfits, records = [], []
        for member in members:
            try:
                loaded = member(value)
            except Misfit as misfit:
                misfits.append(misfit)
                continue
            if holds_record(loaded):
                records.append((member, loaded))
            elif not records:
                return loaded
        if records:
            return records[0][1] if len(records) == 1 else _closest(records, value)(value)
        # A member that failed further in is the one that was meant.
        raise next((each for each in misfits if each.where), Misfit(", or ".join(map(str, misfits))))

    return load


def _closest(records: list[tuple[Loader, Any]], value: Any) -> Loader:
    """A record has defaults, and a model ignores keys, so each may fit what was meant for another."""
    for member, loaded in records:
        with suppress(Misfit):
            if _keys_in(dump(loaded, "")) == _keys_in(value):
                return member
    return records[0][0]


def _keys_in(plain: Any) -> Any:
    if isinstance(plain, dict):
        return {key: _keys_in(item) for key, item in plain.items()}
    return list(map(_keys_in, plain)) if isinstance(plain, list) else None


def _one_of(choices: tuple[Any, ...]) -> Loader:
    sent_as = [(dump(choice, "a choice"), choice) for choice in choices]

    def load(value: Any) -> Any:
        for plain, choice in sent_as:
            if plain == value and isinstance(plain, bool) == isinstance(value, bool):
                return choice
        raise Misfit(f"expected one of {', '.join(json.dumps(plain) for plain, _ in sent_as)}")

    return load


def _enum(kind: type[Enum]) -> Loader:
    def load(value: Any) -> Any:
        try:
            return kind(value)
        except ValueError:  # The members' values may be of a type that JSON lacks.
            return _one_of(tuple(kind))(value)

    return load


def collection(make: type, load_item: Loader) -> Loader:
    def load(value: Any) -> Any:
        if not isinstance(value, list):
            raise Misfit("expected a list")
        items = [load_part(load_item, item, f"[{index}]") for index, item in enumerate(value)]
        try:
            return make(items)
        except TypeError:
            raise Misfit("expected items that a set can hold") from None

    return load


def _fixed_tuple(members: list[Loader]) -> Loader:
    def load(value: Any) -> Any:
        if not isinstance(value, list) or len(value) != len(members):
            raise Misfit(f"expected a list of {len(members)}")
        return tuple(load_part(members[index], item, f"[{index}]") for index, item in enumerate(value))

    return load


def _mapping(load_key: Loader, load_item: Loader) -> Loader:
    def key_of(text: str) -> Any:
        try:
            return load_key(text)
        except Misfit as misfit:
            with suppress(ValueError, Misfit):  # JSON's keys are strings, even those that were numbers.
                return load_key(json.loads(text))
            raise Misfit(f"{misfit} for a key") from None

    def load(value: Any) -> Any:
        if not isinstance(value, dict):
            raise Misfit("expected an object")
        return {key_of(key): load_part(load_item, item, "[...]") for key, item in value.items()}

    return load


def _hints(kind: type, type_arguments: tuple[Any, ...]) -> dict[str, Any]:
    """Those of its fields. In a `Page[UUID]`, a `list[T]` is a `list[UUID]`."""
    try:
        hints = get_type_hints(kind)
    except NameError as error:
        raise Misfit(f"the hints of {kind.__name__} cannot be read: {error}") from None
    given = dict(zip(getattr(kind, "__parameters__", ()), type_arguments, strict=False))
    return {name: _filled_in(hint, given) for name, hint in hints.items()}


def _filled_in(hint: Any, given: dict[Any, Any]) -> Any:
    if isinstance(hint, TypeVar):
        return given.get(hint, hint)
    if given and get_origin(hint) and (variables := getattr(hint, "__parameters__", ())):
        return hint[tuple(given.get(variable, variable) for variable in variables)]
    return hint


def _required_keys(kind: Any) -> set[str]:
    """A TypedDict's own list overlooks the marks in hints that are strings, as postponed annotations are."""
    if not hasattr(kind, "__required_keys__"):
        return set()
    marks = {name: get_origin(hint) for name, hint in get_type_hints(kind, include_extras=True).items()}
    return {
        name
        for name, mark in marks.items()
        if mark is Required or (mark is not NotRequired and name in kind.__required_keys__)
    }


def _record(kind: Any, type_arguments: tuple[Any, ...]) -> Loader:
    # Resolved when needed, since a field may be of this very class.
    fields = cache(lambda: {name: loader(hint) for name, hint in _hints(kind, type_arguments).items()})
    required = cache(lambda: _required_keys(kind))

    def load(value: Any) -> Any:
        if not isinstance(value, dict):
            raise Misfit(f"expected an object for {kind.__name__}")
        if unknown := value.keys() - fields().keys():
            raise Misfit(f"{kind.__name__} has no such field", f".{min(unknown)}")
        if missing := required() - value.keys():
            raise Misfit("it is missing", f".{min(missing)}")
        loaded = {name: load_part(fields()[name], item, f".{name}") for name, item in value.items()}
        try:
            return kind(**loaded)
        except (TypeError, ValueError) as error:
            raise Misfit(str(error)) from None

    return load


def _model(kind: Any) -> Loader:
    def load(value: Any) -> Any:
        try:
            # From JSON's text, which is the only way that a strict model takes a string for a UUID.
            return kind.model_validate_json(to_bytes(value), by_name=True)
        except sys.modules["pydantic"].ValidationError as error:
            first = error.errors()[0]
            raise Misfit(first["msg"], "".join(f".{part}" for part in first["loc"])) from None

    return load
