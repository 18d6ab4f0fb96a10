"""Seeing that a deploy leaves no queue, workflow, schedule or waiting task without its target."""

from collections.abc import Collection, Iterator
from typing import Any

from workly.cli.config.loading import Config
from workly.cli.config.snapshot import Snapshot
from workly.cli.config.targets import read_all_targets, read_target
from workly.cli.connection import Connection
from workly.cli.errors import Problems
from workly.sdk.choices import TaskState

UNFINISHED: tuple[TaskState, ...] = ("pending", "running")


def targets_to_prune(
    config: Config, server: Connection, now: Snapshot, leaving: Collection[tuple[str, str]]
) -> list[str]:
    """`leaving` has the kind and the name of all else that is pruned. Raises Problems for a missing target.

    A target that has a customer stays: an application made it, and its secret would be gone for good.
    """
    listed = config.targets or {}
    pruned = []
    if config.prune and config.targets is not None:
        pruned = [one.name for one in read_all_targets(server) if not one.customer and one.name not in listed]

    declared: dict[tuple[str, str], Any] = {
        ("queue", name): one.settings for name, one in (config.queues or {}).items()
    } | {("schedule", name): one.settings for name, one in (config.schedules or {}).items()}
    stored: dict[tuple[str, str], Any] = {("queue", name): one for name, one in now.queues.items()} | {
        ("schedule", name): one for name, one in now.schedules.items()
    }
    declared |= {("workflow", name): one.settings for name, one in (config.workflows or {}).items()}
    stored |= {("workflow", name): one for name, one in now.workflows.items()}
    problems = []
    for user, settings in {**stored, **declared}.items():
        for name in () if user in leaving else targets_of(settings):
            if name in pruned:
                problems.append(f"{' '.join(user)} uses {name}, which prune would delete")
            elif user in declared and name not in listed and not read_target(server, name):
                problems.append(
                    f"{' '.join(user)} uses {name}, which is neither in the file nor on the server"
                )
    problems += [
        f"{name} has unfinished tasks, and prune would delete it"
        for name in pruned
        if any(server.tasks.list_page(target=name, state=state, limit=1).tasks for state in UNFINISHED)
    ]
    if problems:
        raise Problems("A target would be missing, so nothing was changed:", problems)
    return pruned


def targets_of(settings: Any) -> Iterator[str]:
    for holder in (settings, getattr(settings, "on_complete", None), *getattr(settings, "steps", ())):
        if name := getattr(holder, "target", None):
            yield name
