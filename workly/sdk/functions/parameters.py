"""A function's arguments and its result, to JSON and back."""

import functools
import inspect
import json
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, get_type_hints

from workly.sdk.functions.dumping import Misfit, dump, to_bytes
from workly.sdk.functions.loading import Loader, collection, load_part, loader, refusing, unchanged
from workly.sdk.functions.outcomes import log
from workly.sdk.functions.round_trip import require_same

Parameter = inspect.Parameter
BAD_HINT = (NameError, AttributeError, TypeError, SyntaxError)


class Parameters:
    """Those of one function. Make it at first use, when the names in the hints have all been defined."""

    def __init__(self, function: Callable[..., Any], context_types: tuple[type, ...]) -> None:
        self._function, self._signature = function, inspect.signature(function)
        sent = list(self._signature.parameters.values())
        self.context_name: str | None = None
        if sent and any(_names_class(function, sent[0].annotation, kind) for kind in context_types):
            self.context_name = sent.pop(0).name
        self._callers_signature = self._signature.replace(parameters=sent)
        self.required = [each.name for each in sent if each.default is each.empty and not _is_variadic(each)]
        self._loaders = {each.name: _parameter_loader(function, each) for each in sent}
        self._keywords_name = next((each.name for each in sent if each.kind is each.VAR_KEYWORD), None)
        self._load_keyword = self._loaders.pop(self._keywords_name) if self._keywords_name else None
        self._all_go_by_name = all(
            each.kind not in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL)
            for each in self._signature.parameters.values()
        )

    def dump(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """The input of a call. It is loaded too, so that what would not fit there raises here."""
        given = self._callers_signature.bind(*args, **kwargs).arguments
        if self._keywords_name:
            keywords = given.pop(self._keywords_name, {})
            if taken := keywords.keys() & self._loaders.keys():  # By `*args`, or by one before a `/`.
                raise Misfit("a keyword cannot have the name of another parameter", f"argument {min(taken)}")
            given |= keywords
        plain = {name: dump(value, f"argument {name}") for name, value in given.items()}
        for name, loaded in self.load(json.loads(to_bytes(plain))).items():
            require_same(given[name], loaded, f"argument {name}")
        return plain

    def load(self, plain: Any) -> dict[str, Any]:
        """The arguments by name, or a Misfit that names one."""
        if not isinstance(plain, dict):
            raise Misfit("expected an object of arguments by name", "input")
        arguments = {}
        for name, value in plain.items():
            load = self._loaders.get(name, self._load_keyword)
            if load is None or name == self.context_name:
                raise Misfit("there is no such parameter", f"argument {name}")
            arguments[name] = load_part(load, value, f"argument {name}")
        for name in self.required:
            if name not in arguments:
                raise Misfit("it is missing", f"argument {name}")
        return arguments

    def call(self, arguments: dict[str, Any], context: object) -> Any:
        if self.context_name:
            arguments = {self.context_name: context, **arguments}
        if self._all_go_by_name:
            return self._function(**arguments)
        keywords = {name: value for name, value in arguments.items() if name not in self._loaders}
        keywords.pop(self.context_name or "", None)
        bound = self._signature.bind_partial()
        bound.arguments.update(arguments, **({self._keywords_name: keywords} if self._keywords_name else {}))
        bound.apply_defaults()
        return self._function(*bound.args, **bound.kwargs)


def result_loader(function: Callable[..., Any]) -> Loader:
    """Converts by the return hint. What does not fit stays JSON: the work is done, and cannot be refused."""
    while isinstance(function, functools.partial):
        function = function.func
    annotation = getattr(function, "__annotations__", {}).get("return", Parameter.empty)
    load = _annotation_loader(function, annotation)

    def load_if_it_fits(value: Any) -> Any:
        try:
            return load(value)
        except Misfit as misfit:
            name = getattr(function, "__name__", function)
            log.warning("The result of %s does not fit its hint, and stays plain JSON: %s", name, misfit)
            return value

    return load_if_it_fits


def _is_variadic(parameter: Parameter) -> bool:
    return parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)


def _parameter_loader(function: Callable[..., Any], parameter: Parameter) -> Loader:
    load = _annotation_loader(function, parameter.annotation)
    if parameter.kind is parameter.VAR_POSITIONAL:
        return collection(tuple, load)
    if parameter.default is None:  # As in `note: str = None`.
        return lambda value: None if value is None else load(value)
    return load


def _annotation_loader(function: Callable[..., Any], annotation: Any) -> Loader:
    if annotation is Parameter.empty:
        return unchanged
    try:
        return loader(_resolved(function, annotation))
    except BAD_HINT as error:
        return refusing(f"its hint cannot be read, since {error}")


def _names_class(function: Callable[..., Any], annotation: Any, kind: type) -> bool:
    try:
        return _resolved(function, annotation) is kind
    except BAD_HINT:  # It may have been imported only for type checkers.
        return annotation in (kind.__name__, f"workly.{kind.__name__}")


def _resolved(function: Callable[..., Any], annotation: Any) -> Any:
    """One hint at a time, so that one which cannot be resolved spoils no other."""
    holder = SimpleNamespace(__annotations__={"hint": annotation})
    return get_type_hints(holder, getattr(inspect.unwrap(function), "__globals__", {}))["hint"]
