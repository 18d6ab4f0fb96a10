"""Durations as the command line writes them: 500ms, 90s, 1h30m."""

import re

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_PART = re.compile(rf"([0-9]{{1,18}}(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_SECONDS)})")


def parse_duration(text: str) -> float:
    """In seconds."""
    if text != "0" and not re.fullmatch(f"(?:{_PART.pattern})+", text):
        raise ValueError(f"{text!r} is not a duration like 500ms, 90s, 1h30m or 2d")
    return round(sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text)), 9)


def show_duration(seconds: float) -> str:
    if 0 < seconds < 1:
        return f"{seconds * 1000:g}ms"
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(int(minutes), 60)
    parts = ((hours, "h"), (minutes, "m"), (round(seconds, 3), "s"))
    return "".join(f"{number:g}{unit}" for number, unit in parts if number) or "0s"


def show_roughly(seconds: float) -> str:
    """In one unit, the largest of which there are at least two."""
    unit = next((unit for unit in "dhm" if seconds >= 2 * _SECONDS[unit]), "s")
    return f"{int(seconds // _SECONDS[unit])}{unit}"
