"""From a method and a path to a route, and from a query string to a shape."""

import functools
import re
from typing import Any
from urllib.parse import unquote_to_bytes

from workly.api.route import Route
from workly.api.routes import ROUTES
from workly.domain.errors import Invalid, NotFound
from workly.wire.decoding import convert

_PATTERNS = [(route, re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", route.path))) for route in ROUTES]
# Stands for a part of a path that is not text. No name or id holds it, so each is refused as usual.
_NOT_TEXT = "\x1a"


@functools.lru_cache(maxsize=4096)
def find(method: str, raw_path: str) -> tuple[Route, dict[str, str]]:
    path = re.sub("%3[Aa]", ":", raw_path)  # Some clients escape the colon of `tasks:batch`.
    for route, pattern in _PATTERNS:
        if route.method == method and (found := pattern.fullmatch(path)):
            return route, {name: _text(part) or _NOT_TEXT for name, part in found.groupdict().items()}
    raise NotFound(f"There is no route {method} {raw_path[:200]!a}.")


def read_query(raw_query: str, shape: Any) -> Any:
    """Parameters that the shape does not have are ignored."""
    values: dict[str, str] = {}
    for pair in raw_query.replace("+", " ").split("&"):
        name, _, raw = pair.partition("=")
        if name in shape.__struct_encode_fields__:
            if name in values:
                raise Invalid(f"{name}: given more than once")
            if (text := _text(raw)) is None:
                raise Invalid(f"{name}: must be UTF-8 text, with no NUL character")
            values[name] = text
    return convert(values, shape, from_text=True)


def _text(raw: str) -> str | None:
    try:
        text = unquote_to_bytes(raw.encode(errors="surrogateescape")).decode()
    except UnicodeDecodeError:
        return None
    return None if "\0" in text else text
