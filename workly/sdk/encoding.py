"""From arguments to the text of a request."""

import base64
import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any
from urllib.parse import quote

from workly.sdk.errors import NotFoundError
from workly.sdk.inputs import CALLBACK_QUEUE, Callback, RawJSON

EXCLUSIVE = [
    ("payload", "body", "body_base64"),
    ("delay_seconds", "run_at"),
    ("expires_in_seconds", "expires_at"),
]


def path(template: str, *names: str) -> str:
    """Fill each `{}` with a name or id that cannot reach into the rest of the path."""
    for name in names:
        if not isinstance(name, str | bytes):
            raise TypeError(f"Expected a name or an id, which is text, and not a {type(name).__name__}.")
        if name in ("", ".", ".."):
            raise NotFoundError(404, "not_found", f"Nothing can have {name!r} as its name or id.")
    return template.format(*(quote(name, safe="") for name in names))


def given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def query(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _plain(name, value) for name, value in given(fields).items()}


def body(fields: Mapping[str, Any]) -> bytes:
    """A JSON object of the fields that are not None."""
    fields = given(fields)
    for names in EXCLUSIVE:
        if len(clashing := [name for name in names if name in fields]) > 1:
            raise ValueError(f"Pass {clashing[0]} or {clashing[1]}, not both.")
    if isinstance(fields.get("body"), bytes | bytearray | memoryview):
        fields["body_base64"] = base64.b64encode(fields.pop("body")).decode()
    return body_with_nulls(fields)


def body_with_nulls(fields: Mapping[str, Any]) -> bytes:
    members = (f"{_json(name)}:{_json(_plain(name, value))}" for name, value in fields.items())
    # Only a lone surrogate has no UTF-8, and its backslash form is the JSON escape for it.
    return f"{{{','.join(members)}}}".encode(errors="backslashreplace")


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, datetime) and name != "payload":
        if value.utcoffset() is None:
            raise ValueError(f"{name} has no time zone. Use, for example, datetime.now(UTC).")
        return value.isoformat()
    if isinstance(value, Callback):
        queue = None if value.queue == CALLBACK_QUEUE else value.queue
        where = {"url": value.url or None, "target": value.target, "path": value.path}
        return given({**where, "queue": queue, "headers": value.headers or None})
    return value


def _json(value: Any) -> str:
    if isinstance(value, RawJSON):
        return value.text
    return _ENCODER.encode(value)


def _as_dict(value: object) -> dict[Any, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_as_dict)
