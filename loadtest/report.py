"""Figures and their targets: one line each on the screen, and all of them in a JSON file."""

import json
import os
import platform
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psutil


@dataclass(frozen=True)
class Target:
    at_least: float | None = None
    at_most: float | None = None

    def is_met_by(self, value: float) -> bool:
        high_enough = self.at_least is None or value >= self.at_least
        return high_enough and (self.at_most is None or value <= self.at_most)

    def __str__(self) -> str:
        limits = {"at least": self.at_least, "at most": self.at_most}
        return " and ".join(f"{word} {limit:,g}" for word, limit in limits.items() if limit is not None)


def at_least(limit: float) -> Target:
    return Target(at_least=limit)


def at_most(limit: float) -> Target:
    return Target(at_most=limit)


def rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 2):.3g}"


class Report:
    """Keeps the latest run of each scenario, so that a full set can be gathered over several sittings."""

    def __init__(self, path: Path, **conditions: object) -> None:
        self.path = path
        self.conditions = conditions | {
            "cores": os.cpu_count(),
            "memory_gb": round(psutil.virtual_memory().total / 2**30),
            "platform": platform.platform(),
            "python": platform.python_version(),
        }
        self.scenarios: dict[str, Any] = json.loads(path.read_text()) if path.exists() else {}
        self.missed = 0
        self.failed = 0
        self._name = ""

    @contextmanager
    def scenario(self, name: str) -> Iterator[None]:
        started = datetime.now(UTC)
        self._name = name
        self.scenarios[name] = {**self.conditions, "at": started.isoformat(), "figures": [], "errors": []}
        with self.step("the scenario"):
            yield
        seconds = self.scenarios[name]["seconds"] = round((datetime.now(UTC) - started).total_seconds())
        self._note(f"(took {seconds} s)")

    @contextmanager
    def step(self, what: str) -> Iterator[None]:
        """Report an error and go on, so that it costs neither an expensive set-up nor later scenarios."""
        try:
            yield
        except Exception as error:
            self.failed += 1
            self.scenarios[self._name]["errors"].append(f"{what}: {traceback.format_exc()}")
            self._note(f"FAILED, {what}: {error!r}")

    def figure(
        self, name: str, value: float, unit: str = "", target: Target | None = None, **detail: object
    ) -> None:
        """`detail` goes to the file only."""
        entry = {"name": name, "value": value, "unit": unit, **detail}
        verdict = ""
        if target:
            met = target.is_met_by(value)
            self.missed += not met
            entry |= {"target": asdict(target), "met": met}
            verdict = f"target {target}: {'met' if met else 'MISSED'}"
        self.scenarios[self._name]["figures"].append(entry)
        self._note(f"{name:62} {rounded(value):>9} {unit:8} {verdict}")

    def _note(self, line: str) -> None:
        print(f"{self._name:16}{line}".rstrip(), flush=True)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(json.dumps(self.scenarios, indent=2) + "\n")
