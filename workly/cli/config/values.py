"""What a scalar means. Each function raises ValueError for one that has no clear meaning."""

import os
import re
from collections.abc import Callable
from datetime import datetime

from msgspec import Raw

REFERENCE = re.compile(r"\$\{([^}]{0,4096})\}")
_NAME_AND_DEFAULT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)(?::-(.*))?", re.DOTALL)

NULLS = ("", "~", "null", "Null", "NULL")
_BOOLEANS = {spell(str(value)): value for value in (True, False) for spell in (str.lower, str, str.upper)}
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_INTEGER = re.compile(r"[-+]?(0x[0-9a-f]{1,64}|0o[0-7]{1,64}|0b[01]{1,64}|[0-9]{1,64})", re.IGNORECASE)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]{1,64}(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|nan)", re.IGNORECASE)
_ZONELESS_TIME = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d+)?)?", re.ASCII)


def substitute(
    text: str, on_default: Callable[[str], None], warn_if_empty: Callable[[str], None] | None = None
) -> str:
    """Fill in each ${NAME} and ${NAME:-default} from the environment.

    An empty variable takes a setting or a credential away, and CI gives one to a job for a secret that it may
    not have. So it is an error, unless there is a `warn_if_empty`.
    """

    def fill(reference: re.Match[str]) -> str:
        if not (parts := _NAME_AND_DEFAULT.fullmatch(reference[1])) or "${" in reference[1]:
            raise ValueError(f"{reference[0][:80]} is not of the form ${{NAME}} or ${{NAME:-default}}")
        name, default = parts.groups()
        value = os.environ.get(name)
        if not value and default is not None:
            on_default(name)
            return default
        if value is None:
            raise ValueError(f"${{{name}}} is not set in the environment")
        if not value:
            problem = f"${{{name}}} is empty; write ${{{name}:-}} if that is meant"
            if warn_if_empty is None:
                raise ValueError(problem)
            warn_if_empty(problem)
        try:
            return os.fsencode(value).decode()
        except UnicodeDecodeError:
            raise ValueError(f"${{{name}}} is not UTF-8 text") from None

    return REFERENCE.sub(fill, text)


def warning_in_payload(text: str, *, is_whole: bool) -> str | None:
    """For unquoted text that is sent otherwise than it looks, as a postal code or a phone number would be."""
    if not text:
        return None if is_whole else "has no value, so it is sent as null"
    if not _JSON_NUMBER.fullmatch(text) and as_number(text):
        return "is sent as a number, which is written otherwise; put quotes around it if it is text"
    return None


def as_switch(text: str) -> bool:
    if text.lower() not in _SWITCHES:
        raise ValueError("expected true or false")
    return _SWITCHES[text.lower()]


def as_number(text: str) -> Raw | None:
    """The number's JSON text, which is never rounded by way of a float; None if this is no number."""
    if _JSON_NUMBER.fullmatch(text):
        return Raw(text)
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"JSON has no {text}; put quotes around it if it is text")
    digits = text if text.startswith("_") else text.replace("_", "")
    if re.fullmatch(r"[-+]?0+[1-7][0-7]+", digits):
        raise ValueError(f"{text} could be octal or decimal; drop the leading zero, or put quotes around it")
    if _INTEGER.fullmatch(digits):
        return Raw(str(int(digits, 10 if digits.lstrip("+-").isdigit() else 0)))
    return Raw(repr(float(digits))) if _FLOAT.fullmatch(digits) else None


def as_json(text: str) -> Raw | bool | str | None:
    """What unquoted text means in a payload."""
    if text in NULLS:
        return None
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    if _ZONELESS_TIME.fullmatch(text):
        try:  # Receivers of the reference's schedules have always had dates in this form.
            return f"{datetime.fromisoformat(text).isoformat()}Z"
        except ValueError:
            return text
    return as_number(text) or text
