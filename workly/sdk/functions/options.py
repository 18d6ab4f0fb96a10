"""The enqueue fields that `@app.task` and `using` take."""

import math
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from workly.sdk.choices import MissedPolicy, OverlapPolicy
from workly.sdk.inputs import Callback, CallbackDict, LaneOptions, TaskOptions

# Giving one of a set drops the others, so that `using(run_at=)` overrides a function's own `delay`.
ALTERNATIVES = [{"delay", "delay_seconds", "run_at"}, {"expires_in_seconds", "expires_at"}]


class CallOptions(TaskOptions, LaneOptions, total=False):
    queue: str
    connection: Any
    delay: timedelta | float | None
    headers: Mapping[str, str] | None
    on_complete: Callback | CallbackDict | None


class FunctionOptions(CallOptions, total=False):
    name: str
    detached: bool
    cron: str | None
    timezone: str | None
    overlap: OverlapPolicy | None
    missed: MissedPolicy | None


def check_known(options: Mapping[str, Any], known: type, method: str) -> None:
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(f"{method}() got an unexpected keyword argument {min(unknown)!r}")


def overridden(options: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A change to None takes the option away."""
    dropped: set[str] = set()
    for names in ALTERNATIVES:
        if len(clashing := sorted(name for name in names if changes.get(name) is not None)) > 1:
            raise ValueError(f"Pass {clashing[0]} or {clashing[1]}, not both.")
        if names & changes.keys():
            dropped |= names
    merged = {name: value for name, value in options.items() if name not in dropped} | dict(changes)
    if (delay := merged.pop("delay", None)) is not None:
        merged["delay_seconds"] = seconds(delay)
    for name, value in merged.items():
        if isinstance(value, timedelta) and name.endswith("_seconds"):
            merged[name] = seconds(value)
    return {name: value for name, value in merged.items() if value is not None}


def seconds(duration: timedelta | float) -> float:
    """One that is negative has passed already, as `deadline - now` may have."""
    total = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not math.isfinite(total):
        raise ValueError(f"A duration cannot be {total}.")
    return max(total, 0)
