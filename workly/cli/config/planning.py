"""The changes that would make a server match a workly.yaml, and making them."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import click
import msgspec

from workly import RawJSON, WorklyError
from workly.cli.config import runs_under_way, target_uses, targets, workflow_uses
from workly.cli.config.loading import Config
from workly.cli.config.snapshot import (
    Settings,
    Snapshot,
    is_hidden,
    queue_settings,
    schedule_settings,
    workflow_settings,
)
from workly.cli.config.workspace import select_workspace
from workly.cli.connection import Connection
from workly.cli.errors import Problems, describe
from workly.cli.output import confirm, say
from workly.cli.text import counted
from workly.domain.queues import Kind
from workly.domain.workspaces import DEFAULT_NAME
from workly.wire.redaction import url_without_secrets

Action = Literal["create", "update", "delete"]
Subject = Literal[Kind, "target", "workflow"]

_SIGNS = {"create": "+", "update": "~", "delete": "-"}
_BODIES = ("payload", "body", "body_base64")
_ABSENT = object()


@dataclass(frozen=True)
class Change:
    action: Action
    kind: Subject
    name: str
    written: Settings = field(default_factory=dict)
    differences: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.action} {self.kind} {self.name}"


class Plan:
    def __init__(self, config: Config, server: Connection) -> None:
        self._config, self._server = config, server
        self.changes: list[Change] = []
        self._unchanged = 0
        workspace = select_workspace(config, server)
        self.place = server.shown_url + ("" if workspace == DEFAULT_NAME else f" (workspace {workspace})")
        now = Snapshot(server)
        for name, target in (config.targets or {}).items():
            stored = targets.read_target(server, name)
            differences = targets.differences(server, name, stored, target.written)
            self._add("target", name, target.written, differences if stored else None)
        for name, queue in (config.queues or {}).items():
            current = queue_settings(now.queues[name]) if name in now.queues else None
            if current and now.queues[name].settings_error:  # What it shows are only the defaults.
                current = {}
            self._compare("queue", name, current, queue_settings(queue.settings), queue.written)
        for name, workflow in (config.workflows or {}).items():
            current = workflow_settings(now.workflows[name]) if name in now.workflows else None
            changed = (
                list(_workflow_differences(current, workflow_settings(workflow.settings)))
                if current
                else None
            )
            self._add("workflow", name, workflow.written, changed)
        for name, schedule in (config.schedules or {}).items():
            current = schedule_settings(now.schedules[name]) if name in now.schedules else None
            self._compare("schedule", name, current, schedule_settings(schedule.settings), schedule.written)

        declared = {*(config.schedules or ()), *now.of_apps}
        self._other_schedules = [name for name in now.schedules if name not in declared]
        if config.prune and config.schedules is not None:
            self.changes += [Change("delete", "schedule", name) for name in self._other_schedules]
            self._other_schedules = []
        if config.prune and config.workflows is not None:
            others = [name for name in now.workflows if name not in config.workflows]
            self.changes += [Change("delete", "workflow", name) for name in others]
        if config.prune and config.queues is not None:
            others = [name for name in now.queues if name not in config.queues and not name.startswith("_")]
            _refuse_unfinished([now.queues[name] for name in others])
            self.changes += [Change("delete", "queue", name) for name in others]
        leaving = {(change.kind, change.name) for change in self.changes if change.action == "delete"}
        workflow_uses.check_workflows(config, now, leaving)
        pruned = target_uses.targets_to_prune(config, server, now, leaving)
        self.changes += [Change("delete", "target", name) for name in pruned]
        runs_under_way.check_runs(server, now, leaving | {("target", name) for name in pruned})

    def _compare(
        self, kind: Kind, name: str, current: Settings | None, wanted: Settings, written: Settings
    ) -> None:
        self._add(kind, name, written, None if current is None else list(_differences(current, wanted)))

    def _add(self, kind: Subject, name: str, written: Settings, differences: list[str] | None) -> None:
        """There are no `differences` for what does not exist yet."""
        if differences is None:
            self.changes.append(Change("create", kind, name, written))
        elif differences:
            self.changes.append(Change("update", kind, name, written, differences))
        else:
            self._unchanged += 1

    def show(self) -> None:
        file = self._config.file
        if self.changes:
            say(f"Plan for {file} on {self.place}:")
            say()
            for change in self.changes:
                say(f"  {_SIGNS[change.action]} {change}")
                for difference in change.differences:
                    say(f"      {difference}")
            say()
            say(f"{self._tally('{count} to {action}')}, {self._unchanged} unchanged.")
        else:
            say(f"No changes: {self.place} matches {file} ({self._unchanged} unchanged).")
        if self._other_schedules:
            say(f"Schedules that are not in {file} stay as they are: {', '.join(self._other_schedules)}")

    def apply(self) -> None:
        say()
        for done, change in enumerate(self.changes):
            try:
                self._make(change)
            except WorklyError as error:
                made = f"{done} of {counted(len(self.changes), 'change')} made"
                raise click.ClickException(f"{describe(error)} (trying to {change}; {made})") from error
            say(f"{change.action.title()}d {change.kind} {change.name}")
        say()
        say(f"Deployed {self._config.file}: {self._tally('{count} {action}d')}.")

    def _make(self, change: Change) -> None:
        if change.kind == "target":
            if change.action == "delete":
                self._server.targets.delete(change.name)
            else:
                targets.save(self._server, change.name, change.written)
            return
        resource = getattr(self._server, f"{change.kind}s")
        if change.action == "delete":
            if change.kind == "queue":  # Tasks may have come while the question was on the screen.
                _refuse_unfinished([self._server.queues.get(change.name)])
            resource.delete(change.name)
            return
        fields = _as_written(change.written)
        if change.kind == "workflow":
            fields["steps"] = list(map(_as_written, change.written["steps"]))
        resource.put(change.name, **fields)

    def _tally(self, phrase: str) -> str:
        counts = Counter({"create": 0, "update": 0})
        counts.update(change.action for change in self.changes)
        return ", ".join(phrase.format(count=count, action=action) for action, count in counts.items())


def deploy(config: Config, server: Connection, *, yes: bool) -> None:
    plan = Plan(config, server)
    plan.show()
    if plan.changes:
        confirm(f"Make these changes on {plan.place}?", yes)
        plan.apply()


def _as_written(settings: Settings) -> dict[str, Any]:
    return {name: RawJSON(msgspec.json.encode(value).decode()) for name, value in settings.items()}


def _refuse_unfinished(queues: list[Any]) -> None:
    counts = {queue.name: queue.stats.due + queue.stats.scheduled + queue.stats.running for queue in queues}
    busy = [f"{name} has {counted(count, 'unfinished task')}" for name, count in counts.items() if count]
    if busy:
        raise Problems("prune will not delete queues with work left; list, drain or cancel them:", busy)


def _workflow_differences(current: Settings, wanted: Settings) -> Iterator[str]:
    old, new = current.pop("steps"), wanted.pop("steps")
    yield from _differences(current, wanted)
    for name in new | old:
        if name in old and name in new:
            yield from _differences(old[name], new[name], f"step {name}: ")
        else:
            yield f"step {name}: {'added' if name in new else 'removed'}"
    if [name for name in old if name in new] != [name for name in new if name in old]:
        yield "steps: in another order"


def _differences(current: Settings, wanted: Settings, path: str = "") -> Iterator[str]:
    """Plans end up in the logs of CI, so the values of headers and bodies are left out."""
    for name in wanted | current:
        old, new = current.get(name, _ABSENT), wanted.get(name, _ABSENT)
        if old == new:
            continue
        if name not in _BODIES and (isinstance(old, dict) or isinstance(new, dict)):
            yield from _differences(current.get(name, {}), wanted.get(name, {}), f"{path}{name}.")
        elif name not in _BODIES and is_hidden(old):
            yield f"{path}{name}: cannot be compared, since this API key may not see it"
        elif name in _BODIES or path.endswith("headers."):
            yield f"{path}{name}: {'added' if old is _ABSENT else 'removed' if new is _ABSENT else 'changed'}"
        else:
            yield f"{path}{name}: {_shown(name, old)} -> {_shown(name, new)}"


def _shown(name: str, value: Any) -> str:
    if value is _ABSENT:
        return "not set"
    if name in ("url", "path"):
        return url_without_secrets(value)
    return value if isinstance(value, str) else json.dumps(value)
