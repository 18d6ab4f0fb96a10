"""`ctx.map`: a task for each item, in one group, and their results in order."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from workly.sdk.errors import TaskFailed
from workly.sdk.functions.backend import Call, Member
from workly.sdk.functions.journal import MISSING, Journal
from workly.sdk.functions.outcomes import Suspension

if TYPE_CHECKING:
    from workly.sdk.functions.function import Function

SET_BY_MAP = {"idempotency_key", "debounce_key", "group_id", "connection"}


class MapCheckpoints(NamedTuple):
    results: str
    group: str
    items: str  # How many there are. The group's own total falls when a queue is deleted.


def run_map(
    journal: Journal, checkpoints: MapCheckpoints, function: "Function[Any, Any]", items: Iterable[Any]
) -> list[Any]:
    if (results := journal.get(checkpoints.results)) is MISSING:
        group_id, total = _ended_group(journal, checkpoints, function, items)
        results = _results(group_id, total, journal.backend.members(group_id))
        results = journal.save(checkpoints.results, results)
    return [function._load_result(result) for result in results]


def _ended_group(
    journal: Journal, checkpoints: MapCheckpoints, function: "Function[Any, Any]", items: Iterable[Any]
) -> tuple[str, int]:
    backend, calls = journal.backend, None
    if (group_id := journal.get(checkpoints.group)) is MISSING:
        calls = _calls(function, items)  # First, so that a bad item leaves no open group behind.
        group_id = journal.save(checkpoints.group, backend.create_group(function.name))
    if (group := backend.group(group_id)) is None:
        raise TaskFailed(f"The group {group_id} is gone, with its results.")
    if group.status == "open":  # It is new, or an earlier attempt died while filling it.
        members = [
            Call(call.queue, call.fields | {"group_id": group_id, "idempotency_key": f"{group_id}:{index}"})
            for index, call in enumerate(_calls(function, items) if calls is None else calls)
        ]
        journal.save(checkpoints.items, len(members))
        backend.fill_group(group_id, members)
    if group.status in ("open", "running"):
        raise Suspension(None, f"group/{group_id}")
    count = journal.get(checkpoints.items)
    return group_id, group.total if count is MISSING else max(count, group.total)


def _calls(function: "Function[Any, Any]", items: Iterable[Any]) -> list[Call]:
    if clashing := SET_BY_MAP & function._options.keys():
        raise ValueError(f"A function that is mapped cannot have {min(clashing)}.")
    return [function._call((item,), {}) for item in items]


def _results(group_id: str, total: int, members: list[Member]) -> list[Any]:
    by_key = {member.idempotency_key: member for member in members}
    results = []
    for index in range(total):
        if (member := by_key.get(f"{group_id}:{index}")) is None:
            raise TaskFailed(f"The task for item {index} of the group {group_id} is gone.")
        if member.failure:
            raise member.failure
        results.append(member.result)
    return results
