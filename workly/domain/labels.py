"""Labels: a few pairs of text by which tasks can be found, and erased."""

import re
from collections.abc import Mapping

import msgspec

from workly.domain.text import has_control_character

MAX_LABELS = 8
MAX_VALUE_BYTES = 256
KEY_PATTERN = "[a-z0-9_.-]{1,64}"

_KEY = re.compile(KEY_PATTERN)
_encode = msgspec.json.Encoder(order="sorted").encode
_decode = msgspec.json.Decoder(dict[str, str]).decode


def check_label(field: str, key: str, value: str) -> None:
    """The message never has the value, which may be personal, since errors end up in logs."""
    if not _KEY.fullmatch(key):
        raise ValueError(f"{field}: the key {key[:80]!r} must be 1 to 64 of a-z, 0-9, `_`, `.` and `-`")
    if not 1 <= len(value.encode()) <= MAX_VALUE_BYTES:
        raise ValueError(f"{field}: the value of {key} must have 1 to {MAX_VALUE_BYTES} bytes")
    if has_control_character(value):
        raise ValueError(f"{field}: the value of {key} must not hold a control character")


def check_labels(labels: Mapping[str, str]) -> None:
    for key, value in labels.items():
        check_label("labels", key, value)


def parse_label(text: str) -> tuple[str, str]:
    """Read `key:value`, as a query has it. Only the value can hold a colon."""
    key, colon, value = text.partition(":")
    if not colon:
        raise ValueError("label: expected key:value")
    check_label("label", key, value)
    return key, value


def stored_labels(labels: dict[str, str]) -> str:
    return _encode(labels).decode()


def read_labels(stored: str) -> dict[str, str] | None:
    """Return None if the text is damaged, so that it spoils no list."""
    try:
        return _decode(stored)
    except msgspec.DecodeError:
        return None
