"""Results move the gate of their queue or lane, which closes after too many failures in a row."""

from collections.abc import Collection, Sequence
from copy import copy

from workly.domain.alert_events import LanePaused, LaneResumed
from workly.domain.clock import show_time
from workly.domain.gates import WHOLE_QUEUE, Gate, observe, watching_gate
from workly.domain.outcomes import SHOWN_ERROR_LENGTH
from workly.domain.queues import Queue
from workly.domain.tasks import LaneKey, Task
from workly.domain.transitions import Transition
from workly.engine.locks import LANE, Lock
from workly.engine.reaction import Reaction
from workly.engine.transaction import Transaction
from workly.store import alerts, lanes
from workly.store.alerts import PendingAlert


class AutoPause(Reaction):
    on_change = is_urgent = True

    def watches(self, queue: Queue) -> bool:
        return queue.auto_pause is not None

    def lock_for(self, task: Task, queue: Queue | None) -> Lock | None:
        gate_lane = watching_gate(queue, task.lane) if queue else None
        return None if gate_lane is None else (LANE, (task.queue_id, gate_lane))

    async def after_write(self, transaction: Transaction, transitions: Sequence[Transition]) -> None:
        watched = [
            (lock[1], attempt)
            for one in transitions
            if (attempt := one.attempt or one.detached_by)
            and (lock := self.lock_for(one.task, transaction.queues[one.task.queue_id]))
        ]
        before = await lanes.gates_at(transaction.sql, {key for key, _ in watched})
        gates = {key: copy(gate) for key, gate in before.items()}
        for key, attempt in watched:
            observe(gates[key], transaction.queues[key[0]], attempt)
            if attempt.task.is_detached and gates[key].auto_paused_since:
                transaction.sync(
                    key[0], lanes=[key[1]]
                )  # Redis allows one probe beside those that it knows of.
        await save_gates(
            transaction, [(before[key], gate) for key, gate in gates.items() if gate != before[key]]
        )


async def reopen(transaction: Transaction, keys: Collection[LaneKey]) -> None:
    """End the auto-pauses and the holds of these gates, whose queues must be locked."""
    await transaction.lock((LANE, key) for key in keys)
    changes = [(gate, copy(gate)) for gate in (await lanes.gates_at(transaction.sql, keys)).values()]
    for _, gate in changes:
        gate.reopen()
    await save_gates(transaction, changes)


async def save_gates(transaction: Transaction, changes: list[tuple[Gate, Gate]]) -> None:
    """Save the gates, and send an alert for each that has paused itself or resumed, if one is wanted."""
    await transaction.save_gates([gate for _, gate in changes])
    turned = [
        gate
        for before, gate in changes
        if (before.auto_paused_since is None) != (gate.auto_paused_since is None)
        and _wants_alert(transaction.queues[gate.queue_id], gate)
    ]
    if turned:
        await alerts.add_pending(transaction.sql, [_alert(transaction, gate) for gate in turned])
        paused = [
            transaction.queues[gate.queue_id].full_name
            for gate in turned
            if gate.auto_paused_since and gate.lane == WHOLE_QUEUE
        ]
        transaction.counts.append(lambda meter: meter.auto_paused(*paused))


def _wants_alert(queue: Queue, gate: Gate) -> bool:
    return gate.lane == WHOLE_QUEUE or bool(queue.lanes.auto_pause and queue.lanes.auto_pause.alert)


def _alert(transaction: Transaction, gate: Gate) -> PendingAlert:
    queue = transaction.queues[gate.queue_id]
    name, event = queue.name, None
    title = f"Queue {name}"
    if gate.lane != WHOLE_QUEUE:
        title = f"Lane {gate.lane} of queue {name}"
        kind = LaneResumed if gate.auto_paused_since is None else LanePaused
        event = kind(at=show_time(transaction.now), queue=name, lane=gate.lane).as_json()
    if gate.auto_paused_since is None:
        subject, lines = f"{title}: resumed", ["It is no longer auto-paused, and delivers again."]
    else:
        subject = f"{title}: auto-paused"
        lines = [
            f"{gate.streak} attempts in a row failed: {(gate.auto_pause_error or '')[:SHOWN_ERROR_LENGTH]}",
            "Its tasks wait without spending attempts. One at a time is tried, until the endpoint is back.",
        ]
    lines.append(f"This was at {show_time(transaction.now)}.")
    if transaction.public_url:
        lines.append(transaction.public_url + queue.page)
    return PendingAlert(
        transaction.new_id(), subject, "\n".join(lines), transaction.now, queue.workspace.id, event
    )


REACTION = AutoPause()
