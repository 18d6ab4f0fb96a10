"""Writing what a server has as a workly.yaml that would change nothing there."""

from typing import Any

import msgspec
import yaml
from msgspec import Raw

from workly.cli.config import spaces, syntax, values
from workly.cli.config.snapshot import (
    Settings,
    Snapshot,
    is_hidden,
    queue_settings,
    schedule_settings,
    workflow_settings,
)
from workly.cli.config.targets import read_all_targets, shown_settings
from workly.cli.config.workspace import current_workspace
from workly.cli.connection import Connection
from workly.cli.output import note
from workly.cli.text import printable
from workly.domain.json_text import exact_bytes
from workly.domain.queues import OWN_QUEUES, WORKFLOWS, default_settings
from workly.domain.targets import HIDDEN
from workly.domain.workspaces import DEFAULT_NAME
from workly.wire.queues import QueueSettings
from workly.wire.requests import ShownRequest
from workly.wire.schedules import Schedule, ScheduleSettings
from workly.wire.targets import Target
from workly.wire.workflows import DEFAULT_DURATION_SECONDS, Workflow

_TAG = "tag:yaml.org,2002:"
_IMPLIED_TYPES = {
    "payload": "application/json",
    "body": "text/plain; charset=utf-8",
    "body_base64": "application/octet-stream",
}
_SCHEDULE_DEFAULTS = {field.name: field.default for field in msgspec.structs.fields(ScheduleSettings)}
_STEP_DEFAULTS = {"method": "POST", "queue": WORKFLOWS}


def export_yaml(server: Connection) -> str:
    now = Snapshot(server)
    if broken := [name for name, queue in now.queues.items() if queue.settings_error]:
        raise ValueError(f"The server cannot read the settings of queue {broken[0]}. Put them again first.")
    queue_defaults = queue_settings(QueueSettings())
    queues = {name: _without(queue_defaults, queue_settings(queue)) for name, queue in now.queues.items()}
    # Nobody has to declare a queue of Workly's own that is as Workly made it.
    for name in OWN_QUEUES:
        if queues.get(name) == _without(queue_defaults, queue_settings(default_settings(name))):
            del queues[name]
    workflows = {name: _workflow(workflow) for name, workflow in now.workflows.items()}
    schedules = {name: _schedule(each) for name, each in now.schedules.items() if name not in now.of_apps}

    everything = [*now.queues.items(), *now.schedules.items()]
    if paused := [name for name, each in everything if each.paused]:  # type: ignore[attr-defined]
        note(f"workly.yaml holds no pauses. Paused on this server: {', '.join(paused)}")
    requests = [*schedules.values(), *(step for workflow in workflows.values() for step in workflow["steps"])]
    if any("headers" in each or "headers" in each.get("on_complete", ()) for each in requests):
        note("The export holds header values. Replace secrets with ${NAME} before you commit it.")

    targets = {target.name: _target(target) for target in read_all_targets(server)}
    if is_hidden(targets):
        note(f"Secrets of targets read {HIDDEN}, which a deploy keeps. For another server, write ${{NAME}}.")

    workspace = current_workspace(server)
    named = {} if workspace == DEFAULT_NAME else {"workspace": workspace}
    listed = {"targets": targets} if targets else {}  # The reference refuses the key.
    document = {"version": 1, **named, **listed, "queues": queues}
    document |= ({"workflows": workflows} if workflows else {}) | {"schedules": schedules}
    text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
    # What is left to escape is inside double quotes, where YAML reads a JSON escape.
    return "\n".join(map(printable, text.split("\n")))


def _target(target: Target) -> Settings:
    oauth2 = target.auth and target.auth.oauth2
    if is_hidden(target.url) or (oauth2 and is_hidden(oauth2.token_url)):
        raise ValueError(f"This API key may not see all of target {target.name}. Export with an admin key.")
    return shown_settings(target)


def _schedule(schedule: Schedule) -> Settings:
    settings = _without(_SCHEDULE_DEFAULTS, schedule_settings(schedule))
    return _with_request(settings, schedule, f"schedule {schedule.name}")


def _workflow(workflow: Workflow) -> Settings:
    settings = workflow_settings(workflow)
    steps = [
        {"name": step.name}
        | _with_request(
            _without(_STEP_DEFAULTS, settings["steps"][step.name]), step, f"workflow {workflow.name}"
        )
        for step in workflow.steps
    ]
    return _without({"max_duration_seconds": DEFAULT_DURATION_SECONDS}, settings | {"steps": steps})


def _with_request(settings: Settings, request: ShownRequest, owner: str) -> Settings:
    """Write the request among these settings as a file would."""
    if any(is_hidden(settings.get(name)) for name in ("url", "path", "headers", "on_complete")):
        raise ValueError(f"This API key may not see all of {owner}. Export with an admin key.")
    if request.payload and not _fits_yaml(settings.get("payload")):
        settings.pop("payload", None)
        settings["body"] = exact_bytes(request.payload).decode()
    implied = next((kind for name, kind in _IMPLIED_TYPES.items() if name in settings), None)
    settings["headers"] = _without({"Content-Type": implied}, settings["headers"])
    return _without({"headers": {}}, settings)


def _without(defaults: Settings, settings: Settings) -> Settings:
    return {name: value for name, value in settings.items() if value != defaults.get(name)}


def _fits_yaml(payload: Any) -> bool:
    """A bare null, half a surrogate pair or very deep nesting survives only as the text of a body."""
    try:
        encoded = msgspec.json.format(msgspec.json.encode(payload), indent=1)
    except UnicodeEncodeError:
        return False
    return payload is not None and b"\n" + b" " * (syntax.MAX_DEPTH // 2) not in encoded


class _Dumper(yaml.SafeDumper):
    """Quotes whatever `values` would not read back as the same text."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is yaml.ScalarNode and implicit[0] and _is_number(value):
            return f"{_TAG}{'int' if value.lstrip('-').isdigit() else 'float'}"
        return super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]

    def represent_number(self, number: Raw) -> yaml.Node:
        text = bytes(number).decode()
        return self.represent_scalar(self.resolve(yaml.ScalarNode, text, (True, False)), text)

    def represent_text(self, text: str) -> yaml.Node:
        tag = syntax.LITERAL_TAG if values.REFERENCE.search(text) else f"{_TAG}str"
        lines = text.split("\n")
        if any(printable(line) != line for line in lines) or spaces.warning_for(text, may_be_prose=False):
            return self.represent_scalar(tag, text, style='"')
        return self.represent_scalar(tag, text, style="|" if len(lines) > 1 else None)


def _is_number(text: str) -> bool:
    try:
        return values.as_number(text) is not None
    except ValueError:
        return True


_Dumper.add_representer(Raw, _Dumper.represent_number)
_Dumper.add_representer(str, _Dumper.represent_text)
