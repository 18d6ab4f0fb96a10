"""Prints what `import workly` offers, as JSON: a set of facts that a drop-in replacement must keep."""

import dataclasses
import inspect
import json
import typing

import workly


def facts(name, thing):
    yield name
    if typing.get_origin(thing) is typing.Literal:
        yield from (f"{name} has {choice}" for choice in typing.get_args(thing))
    elif dataclasses.is_dataclass(thing):
        yield from parameters(name, thing)
    elif typing.is_typeddict(thing):
        yield from (f"{name} has {key}" for key in thing.__annotations__)
    elif inspect.isfunction(thing):
        yield f"{name} is async: {inspect.iscoroutinefunction(thing)}"
        yield from parameters(name, thing)
    elif inspect.isclass(thing) and issubclass(thing, Exception):
        yield from (f"{name} is a {base.__name__}" for base in thing.__mro__)
    elif inspect.isclass(thing):
        if name.endswith("Workly"):
            yield from parameters(name, thing)
        for member, method in inspect.getmembers(thing, inspect.isfunction):
            if not member.startswith("_"):
                yield from facts(f"{name}.{member}", method)


def parameters(name, function):
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        yield f"{name} takes {each.name}"
        if each.kind is not each.KEYWORD_ONLY:
            yield f"{name} takes {each.name} at {position}"
        if each.default is not each.empty:
            yield f"{name} has {each.name}={each.default!r}"


print(json.dumps([fact for name in workly.__all__ for fact in facts(name, getattr(workly, name))]))
