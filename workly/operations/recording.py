"""Recording results that move more than their own tasks: groups, callbacks, ordered lanes and gates."""

from collections.abc import Collection, Sequence
from copy import copy

from workly.domain.gates import WHOLE_QUEUE, observe, watching_gate
from workly.domain.queues import Queue
from workly.domain.tasks import EndedAttempt
from workly.operations.alerts import note_auto_pause
from workly.operations.engine.change import Change
from workly.store import attempts, lanes, tasks
from workly.store.lanes import Place


def has_consequences(ended: Sequence[EndedAttempt], queues: Collection[Queue]) -> bool:
    return any(queue.auto_pause for queue in queues) or any(
        one.attempt.group_id or one.attempt.has_callback or one.attempt.position for one in ended
    )


async def record_with_consequences(
    ended: Sequence[EndedAttempt], attempt_ids: list[str], queue_ids: Collection[int], change: Change
) -> dict[str, str]:
    await change.hold_queues(queue_ids)
    watched: list[tuple[Place, EndedAttempt]] = []
    for one in ended:
        queue = change.queues.get(one.attempt.queue_id)
        if queue and queue.auto_pause and (gate := watching_gate(queue, one.attempt.lane)):
            watched.append(((queue.id, gate), one))
    await change.lock_around([one.attempt for one in ended], gates=[place for place, _ in watched])

    states = await attempts.record(change.sql, ended, attempt_ids, change.now)
    # One that was cancelled in flight was counted, and reported, at the cancel.
    finished = [one.attempt for one in ended if states.get(one.attempt.task_id) in ("succeeded", "failed")]
    for attempt in finished:
        change.count_in_group(attempt.group_id, "pending", states[attempt.task_id])
    if reporting := [attempt.task_id for attempt in finished if attempt.has_callback]:
        for task in await tasks.by_id(change.sql, reporting):
            change.report_ending(task)
    await _move_gates(change, [(place, one) for place, one in watched if one.attempt.task_id in states])
    return states


async def _move_gates(change: Change, watched: list[tuple[Place, EndedAttempt]]) -> None:
    before = await lanes.gates_at(change.sql, {place for place, _ in watched})
    gates = {place: copy(gate) for place, gate in before.items()}
    for place, one in watched:
        observe(gates[place], change.queues[place[0]], one)
    changed = [gate for place, gate in gates.items() if gate != before[place]]
    await change.save_gates(changed)
    for gate in changed:
        queue, was_auto_paused = (
            change.queues[gate.queue_id],
            before[gate.queue_id, gate.lane].auto_paused_since,
        )
        await note_auto_pause(change, queue, gate, was_auto_paused is not None)
        if gate.lane == WHOLE_QUEUE and gate.auto_paused_since and not was_auto_paused:
            change.auto_paused.append(queue)
