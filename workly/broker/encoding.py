"""How queues, gates, tasks and leases are spelt for the scripts. lua/README.md has the formats."""

from collections.abc import Collection, Iterable

from workly.domain.gates import Gate
from workly.domain.queues import Queue
from workly.domain.tasks import Entry, Task
from workly.domain.workspaces import DEFAULT_ID

# `id token queue lane`: one claim's right to one task.
Lease = str

_UNSET = "-"
# A queue that is paused at version 0, so that any settings which a server can read replace it.
_UNREADABLE_QUEUE = "0 0 - 1 -"


def lease_of(task_id: str, token: str, queue_id: int, lane: str) -> Lease:
    return f"{task_id} {token} {queue_id} {lane}"


def open_lease_of(task: Task) -> Lease:
    """The lease of its open attempt. If it has none, this is no lease that Redis has."""
    return lease_of(task.id, task.token or "", task.queue_id, task.lane)


def task_id_of(lease: Lease) -> str:
    return lease.partition(" ")[0]


def by_task_id(leases: Iterable[Lease]) -> dict[str, Lease]:
    return {task_id_of(lease): lease for lease in leases}


def lane_key_of(lease: Lease) -> tuple[int, str]:
    _, _, queue_id, lane = lease.split(" ", 3)
    return int(queue_id), lane


def lines(items: Collection[str]) -> str:
    return "\n".join(items) + "\n" if items else ""


def queue_text(queue: Queue) -> str:
    named = "" if queue.workspace.id == DEFAULT_ID else f" workspace={queue.workspace.id}"
    if queue.settings_error:
        return _UNREADABLE_QUEUE + named
    concurrency = 0 if queue.paused else queue.settings.max_concurrency
    rate, lane_rate = queue.settings.rate_per_second or _UNSET, queue.lanes.rate_per_second or _UNSET
    return f"{queue.version} {concurrency} {rate} {queue.lane_concurrency} {lane_rate}{named}"


def gate_text(gate: Gate, detached: int) -> str:
    """Empty if the gate is open, with no limits."""
    if not gate.has_settings and not gate.held_until:
        return ""
    # While it is auto-paused, the one task that may go is the probe.
    concurrency = 0 if gate.paused else 1 if gate.auto_paused_since else gate.max_concurrency or _UNSET
    # A named word outlasts a record that lacks it, so these are always written.
    beside_probe = detached if gate.auto_paused_since and not gate.paused else 0
    named = f" detached={beside_probe} limit={gate.max_concurrency or _UNSET}"
    return f"{gate.closed_until} {concurrency} {gate.rate_per_second or _UNSET}{named}"


def entries_text(entries: Iterable[Entry | Task]) -> str:
    # Times before 1970 count as 1970, or they could outweigh a priority.
    return "".join([f"{e.run_at if e.run_at > 0 else 0} {e.id} {e.priority} {e.lane}\n" for e in entries])


def withdrawals_text(entries: Iterable[Entry]) -> str:
    return "".join([f"{e.queue_id} {e.id} {e.priority} {e.lane}\n" for e in entries])
