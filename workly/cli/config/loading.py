"""Checking a workly.yaml against the shapes that the server itself uses, and listing every problem."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

import click
import msgspec
from msgspec import Raw, inspect

from workly.cli.config import spaces, syntax, targets, values
from workly.cli.config.syntax import Mapping, Node, Scalar, Sequence
from workly.cli.errors import Problems, unknown_key
from workly.cli.output import note
from workly.domain.errors import Invalid
from workly.domain.queues import OWN_QUEUES, Kind, check_name, is_name
from workly.domain.targets import HIDDEN, check_target_name
from workly.wire.decoding import decode
from workly.wire.queues import QueueSettings
from workly.wire.schedules import ScheduleSettings
from workly.wire.targets import TargetSettings
from workly.wire.workflows import NewStep, WorkflowDefinition

S = TypeVar("S", QueueSettings, ScheduleSettings, TargetSettings, WorkflowDefinition)

ANY_SIZE = 2**62  # Only the server knows its limit on a body.
_TOP_KEYS = ("version", "workspace", "prune", "targets", "queues", "workflows", "schedules")
# A shape stops at its first fault. To find the next, the field at fault is dropped or, if the shape
# cannot do without it, given one of these.
_STAND_INS = {"url": "http://localhost", "cron": "@daily", "after_failures": 1, "name": "step"}


@dataclass(frozen=True)
class Declared(Generic[S]):
    written: dict[str, Any]
    """Only what the file says: the server fills in its own defaults."""
    settings: S


@dataclass(frozen=True)
class Config:
    """A section that the file lacks is None, which `prune` leaves alone."""

    file: str
    workspace: str | None
    prune: bool
    queues: dict[str, Declared[QueueSettings]] | None
    schedules: dict[str, Declared[ScheduleSettings]] | None
    targets: dict[str, Declared[TargetSettings]] | None
    workflows: dict[str, Declared[WorkflowDefinition]] | None


def load(file: str, *, ignore_workspace: bool = False) -> Config:
    try:
        with Path(file).open("rb") as stream:
            source = stream.read(syntax.MAX_FILE_BYTES + 1)
    except OSError as error:
        raise click.ClickException(f"Cannot read {file}: {error.strerror}") from error
    try:
        root = syntax.parse(source)
    except syntax.Unreadable as error:
        raise _invalid(
            file, source, [] if _only_spaces_are_wrong(source) else [(error.line, error.reason)]
        ) from None

    reader = _Reader(file)
    config = reader.config(root or Mapping(1))
    for line, name in sorted(reader.defaults_used):
        note(f"{file}:{line}: ${{{name}}} is unset or empty, so its default is used")
    if reader.problems:
        raise _invalid(file, source, reader.problems)
    for line, warning in sorted(reader.warnings):
        note(f"{file}:{line}: {warning}")
    if ignore_workspace and config.workspace:
        note(f"{file}: `workspace: {config.workspace}` is ignored")
        return replace(config, workspace=None)
    return config


def _only_spaces_are_wrong(source: bytes) -> bool:
    """Whether the file would parse with ordinary spaces. The parser's own complaint would then mislead."""
    if len(source) > syntax.MAX_FILE_BYTES or not spaces.misplaced(source):
        return False
    try:
        syntax.parse(spaces.made_ordinary(source))
    except syntax.Unreadable:
        return False
    return True


def _invalid(file: str, source: bytes, problems: list[tuple[int, str]]) -> Problems:
    in_order = sorted(spaces.misplaced(source) + problems, key=lambda problem: problem[0])
    return Problems(f"{file} is invalid:", [f"{file}:{line}: {text}" for line, text in in_order])


class _Reader:
    """Turns nodes into JSON values. A method that meets a problem records it and carries on."""

    def __init__(self, file: str) -> None:
        self._file = file
        self.problems: list[tuple[int, str]] = []
        self.warnings: set[tuple[int, str]] = set()
        self.defaults_used: set[tuple[int, str]] = set()
        self._target = ""  # The path of the target that is being read.
        self._hidden_values = 0

    def config(self, root: Node) -> Config:
        top = {}
        for key, line, node in self._members(root, ""):
            if key in _TOP_KEYS:
                top[key] = node
            elif not key.startswith("x-"):
                self._report(line, key, unknown_key(key, _TOP_KEYS))
        if isinstance(root, Mapping) and "version" not in top:
            self._report(root.line, "version", "is required; add `version: 1`")
        elif top and self._value(top["version"], inspect.IntType(), "version") != Raw("1"):
            self._report(top["version"].line, "version", "must be 1")
        return Config(
            self._file,
            self._workspace(top["workspace"]) if "workspace" in top else None,
            "prune" in top and self._value(top["prune"], inspect.BoolType(), "prune") is True,
            self._section(top["queues"], "queue", QueueSettings) if "queues" in top else None,
            self._section(top["schedules"], "schedule", ScheduleSettings) if "schedules" in top else None,
            self._targets(top["targets"]) if "targets" in top else None,
            self._section(top["workflows"], "workflow", WorkflowDefinition) if "workflows" in top else None,
        )

    def _workspace(self, node: Node) -> str | None:
        known_problems = len(self.problems)
        name = self._value(node, inspect.StrType(), "workspace")
        if isinstance(name, str) and is_name(name):
            return name
        # An empty one is refused too: `${STAGE}` with no value must not deploy to `default`.
        if len(self.problems) == known_problems:
            self._report(node.line, "workspace", "expected a name of 1 to 64 of a-z, 0-9, _ and -")
        return None

    def _section(
        self, section: Node, kind: Literal[Kind, "workflow"], shape: type[S]
    ) -> dict[str, Declared[S]]:
        declared: dict[str, Declared[S]] = {}
        described = inspect.type_info(shape)
        assert isinstance(described, inspect.StructType)
        for name, line, node in self._members(section, f"{kind}s"):
            path = _join(f"{kind}s", name)
            try:
                check_name(kind, name, allow=OWN_QUEUES)
            except Invalid as error:
                self._report(line, path, str(error).removeprefix(f"{kind}: "))
            written, settings = self._struct(node, described, path, line)
            if name in OWN_QUEUES and "auto_pause" in written:
                self._report(line, path, "this queue calls many hosts, so it cannot have auto_pause")
            declared[name] = Declared(written, settings)
        return declared

    def _targets(self, section: Node) -> dict[str, Declared[TargetSettings]]:
        declared: dict[str, Declared[TargetSettings]] = {}
        described = inspect.type_info(TargetSettings)
        assert isinstance(described, inspect.StructType)
        for name, line, node in self._members(section, "targets"):
            self._target = _join("targets", name)
            try:
                check_target_name(name, self._target)
            except ValueError as error:
                self._report(line, "", str(error))
            written, settings = self._struct(node, described, self._target, line)
            if settings and settings.secret and not settings.external:
                self._report(line, f"{self._target}.secret", "only an external target has one")
            declared[name] = Declared(written, settings)
        self._target = ""
        return declared

    def _struct(
        self, node: Node, shape: inspect.StructType, path: str, line: int
    ) -> tuple[dict[str, Any], Any]:
        kinds = {field.name: field.type for field in shape.fields}
        written: dict[str, Any] = {}
        lines: dict[str, int] = {}
        at_fault: set[str] = set()
        for key, lines[key], member in self._members(node, path):
            known = len(self.problems), self._hidden_values
            if key not in kinds:
                self._report(lines[key], _join(path, key), unknown_key(key, kinds))
            elif (value := self._value(member, kinds[key], _join(path, key))) is not None:
                written[key] = value
            # Only the server can check a setting that holds a hidden value.
            if (len(self.problems), self._hidden_values) != known:
                at_fault.add(key)
        for field in shape.fields:
            if field.required and field.name not in written.keys() | at_fault:
                self._report(line, _join(path, field.name), "is required")
                at_fault.add(field.name)

        while True:
            trial = {key: value for key, value in written.items() if key not in at_fault}
            trial |= {key: _STAND_INS[key] for key in at_fault & _STAND_INS.keys() & kinds.keys()}
            try:
                return written, _checked(trial, shape.cls)
            except (Invalid, ValueError) as error:
                named, _, reason = str(error).partition(": ")
            if not reason:  # It is about no single field, as when a schedule lacks a destination.
                if not at_fault & set(re.findall(r"\w+", named)):
                    self._report(line, path, named)
                return written, None
            blamed = [key for key in re.findall(r"\w+", named) if key in kinds]
            if at_fault.intersection(blamed):
                return written, None
            key = next((key for key in reversed(blamed) if key in lines), "")
            where = _join(path, key or named)
            reason = f"{named}: {reason}" if key and len(blamed) > 1 else reason
            if item := _item_named(named, node):
                where, lines[key] = _join(path, named), item.line
            self._report(lines.get(key, line), where, reason.replace("an object", "a mapping"))
            if not blamed:
                return written, None
            at_fault.update(blamed)

    def _value(self, node: Node, kind: inspect.Type, path: str) -> Any:
        kind = _bare(kind)
        if isinstance(node, Scalar):
            may_be_prose = isinstance(kind, inspect.RawType) or path.endswith(".body")
            if node.is_plain:
                self._warn(node, path, spaces.warning_for(node.text, may_be_prose=may_be_prose))
            try:
                return (self._scalar_of_target if self._target else self._scalar)(node, kind, path)
            except ValueError as error:
                self._report(node.line, path, str(error))
                return None
        if isinstance(kind, inspect.StructType):
            return self._struct(node, kind, path, node.line)[0]
        inner = kind.value_type if isinstance(kind, inspect.DictType) else inspect.RawType()
        if isinstance(node, Sequence):
            inner = kind.item_type if isinstance(kind, inspect.ListType) else inner
            return [self._value(item, inner, f"{path}[{index}]") for index, item in enumerate(node.items)]
        return {key: self._value(item, inner, _join(path, key)) for key, _, item in self._members(node, path)}

    def _scalar_of_target(self, node: Scalar, kind: inspect.Type, path: str) -> Any:
        value = self._scalar(node, kind, path)
        setting = targets.path_of(path.removeprefix(f"{self._target}."))
        if value is None and setting[0] == "headers" and len(setting) > 1:
            raise ValueError("has no value")
        if not isinstance(value, str):
            return value
        if value == HIDDEN and targets.is_secret(setting):
            self._hidden_values += 1
        return targets.read_text(setting, value)

    def _scalar(self, node: Scalar, kind: inspect.Type, path: str) -> Any:
        """The field's type decides: a header of 007 stays text, and "${LIMIT}" may be a number."""
        text = node.text
        if not node.is_literal:
            # The first release had no targets, and allowed an empty variable everywhere else.
            warn = None if self._target else partial(self._warn, node, path)
            text = values.substitute(text, lambda name: self.defaults_used.add((node.line, name)), warn)
        if node.is_plain and isinstance(kind, inspect.RawType) and (text or not node.text):
            warning = values.warning_in_payload(text, is_whole=path.endswith(".payload"))
            self._warn(node, path.partition(":")[0], warning)  # In `{token:abc}`, the key holds the secret.
        if node.is_plain and (node.text in values.NULLS or not text):
            return None
        match kind:
            case inspect.RawType():
                return values.as_json(text) if node.is_plain else text
            case inspect.BoolType():
                return values.as_switch(text)
            case inspect.IntType() | inspect.FloatType() if number := values.as_number(text.strip()):
                amount = float(bytes(number))
                return Raw(str(int(amount))) if amount.is_integer() else number
        return text

    def _warn(self, node: Node, path: str, warning: str | None) -> None:
        if warning:
            self.warnings.add((node.line, f"{path}: {warning}"))

    def _members(self, node: Node, path: str) -> Iterator[tuple[str, int, Node]]:
        if isinstance(node, Mapping):
            for key, line in node.repeats:
                self._report(line, _join(path, key), f"is already given on line {node.key_lines[key]}")
            yield from ((key, node.key_lines[key], member) for key, member in node.members.items())
        elif not (isinstance(node, Scalar) and node.is_plain and node.text in values.NULLS):
            self._report(node.line, path, "expected a mapping, with a `key: value` on each line")

    def _report(self, line: int, path: str, reason: str) -> None:
        self.problems.append((line, f"{path}: {reason}" if path else reason))


def _checked(fields: dict[str, Any], shape: type[msgspec.Struct]) -> Any:
    settings = decode(msgspec.json.encode(fields), shape)
    if isinstance(settings, ScheduleSettings | NewStep):
        settings.to_request(ANY_SIZE)
    return settings


def _item_named(named: str, parent: Node) -> Node | None:
    """The node that an error blames as `steps[2]`."""
    found = re.fullmatch(r"(\w+)\[(\d+)\]", named)
    items = parent.members.get(found[1]) if found and isinstance(parent, Mapping) else None
    return items.items[int(found[2])] if found and isinstance(items, Sequence) else None


def _bare(kind: inspect.Type) -> inspect.Type:
    """Without its description, and without the None of an optional field."""
    if isinstance(kind, inspect.Metadata):
        return _bare(kind.type)
    return _bare(kind.types[0]) if isinstance(kind, inspect.UnionType) else kind


def _join(path: str, key: str) -> str:
    return f"{path}.{key[:80]}" if path else key[:80]
