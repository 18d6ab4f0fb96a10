"""Seeing that a prune takes no queue or target from a run that has yet to need it."""

from collections.abc import Collection, Iterator

from workly.cli.config.snapshot import Snapshot
from workly.cli.config.target_uses import UNFINISHED, targets_of
from workly.cli.connection import Connection
from workly.cli.errors import Problems


def check_runs(server: Connection, now: Snapshot, leaving: Collection[tuple[str, str]]) -> None:
    """`leaving` has the kind and the name of all that is pruned. Raises Problems."""
    if problems := list(_problems(server, now, leaving)):
        raise Problems("A run would fail, so nothing was changed. Let it end, or cancel it:", problems)


def _problems(server: Connection, now: Snapshot, leaving: Collection[tuple[str, str]]) -> Iterator[str]:
    def pruned(targets: Iterator[str], queues: Collection[str] = ()) -> str:
        used = {*(("target", name) for name in targets), *(("queue", name) for name in queues)}
        return ", ".join(" ".join(one) for one in sorted(used) if one in leaving)

    for name, workflow in now.workflows.items():
        needed = pruned(targets_of(workflow), [step.queue for step in workflow.steps])
        if needed and server.workflow_runs.list_page(workflow=name, status="running", limit=1).workflow_runs:
            yield f"workflow {name} has a run that may need {needed}"
    for name, schedule in now.schedules.items():
        needed = "" if ("schedule", name) in leaving else pruned(targets_of(schedule))
        if needed and any(
            server.runs.list_page(schedule=name, state=one, limit=1).runs for one in UNFINISHED
        ):
            yield f"schedule {name} has a run that may need {needed}"
