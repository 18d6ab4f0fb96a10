"""Durations as flags and settings write them: 500ms, 90s, 1h30m."""

import re

UNIT_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_PART = re.compile(rf"([0-9]{{1,18}}(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(UNIT_SECONDS)})")


def parse_duration(text: str) -> float:
    """In seconds."""
    if text != "0" and not re.fullmatch(f"(?:{_PART.pattern})+", text):
        raise ValueError(f"{text!r} is not a duration like 500ms, 90s, 1h30m or 2d")
    return round(sum(float(number) * UNIT_SECONDS[unit] for number, unit in _PART.findall(text)), 9)
