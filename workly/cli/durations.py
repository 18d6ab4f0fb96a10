"""Durations as the command line shows them: 500ms, 90s, 1h30m."""

from workly.domain.duration_text import UNIT_SECONDS


def show_duration(seconds: float) -> str:
    if 0 < seconds < 1:
        return f"{seconds * 1000:g}ms"
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(int(minutes), 60)
    parts = ((hours, "h"), (minutes, "m"), (round(seconds, 3), "s"))
    return "".join(f"{number:g}{unit}" for number, unit in parts if number) or "0s"


def show_roughly(seconds: float) -> str:
    """In one unit, the largest of which there are at least two."""
    unit = next((unit for unit in "dhm" if seconds >= 2 * UNIT_SECONDS[unit]), "s")
    return f"{int(seconds // UNIT_SECONDS[unit])}{unit}"
