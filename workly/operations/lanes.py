"""The lanes of a queue."""

from collections.abc import Callable
from copy import copy

from workly.domain.errors import Invalid, Missing
from workly.domain.gates import Gate
from workly.domain.queues import LaneLimits, Queue
from workly.domain.text import check_lane
from workly.engine.locks import LANE
from workly.engine.reactions.auto_pause import save_gates
from workly.engine.transaction import Transaction
from workly.operations import audit, figures
from workly.operations.common import Operation, make_cursor, read_cursor
from workly.operations.context import Context
from workly.operations.trouble import LANE_STATES, troubled_lanes
from workly.store import lanes
from workly.wire import queues as wire

_RANKS = {state: rank for rank, state in enumerate(LANE_STATES, -len(LANE_STATES))}
_UNTROUBLED = 0


async def list_lanes(context: Context, queue: str, query: wire.LanesQuery) -> wire.LanePage:
    """List the lanes that have unfinished tasks, a pause or an override: by name, or the troubled first."""
    found, limit = await context.scope.queue(context.db, queue), query.limit
    listing = "lanes" if query.sort == "name" else "lanes by trouble"
    # A lane's place is its rank and its name, so one that does not change keeps it while others are mended.
    after = read_cursor(query.cursor, listing) or (min(_RANKS.values()), "")
    troubled = {}
    if query.sort == "trouble":
        some = await troubled_lanes(context, context.scope.filter(queue_id=found.id))
        troubled = {one.name: one for one in some if query.search.lower() in one.name.lower()}
    last_other = after[1] if after[0] == _UNTROUBLED else ""
    asked = context.db.slow, found.id, last_other, len(troubled) + limit + 1, query.search
    ranks = dict.fromkeys([*await lanes.busy_names(*asked), *await lanes.gated_names(*asked)], _UNTROUBLED)
    ranks |= {name: _RANKS[one.state] for name, one in troubled.items()}
    places = sorted((rank, name) for name, rank in ranks.items() if (rank, name) > after)
    shown = await _show(context, found, [name for _, name in places[:limit]])
    for lane in shown:
        lane.last_error = troubled[lane.name].last_error if lane.name in troubled else None
    cursor = make_cursor(listing, *places[limit - 1]) if len(places) > limit else None
    return wire.LanePage(lanes=shown, next_cursor=cursor)


async def get_lane(context: Context, queue: str, lane: str) -> wire.Lane:
    """Get a lane. Lanes need no creating, so any valid name will do."""
    _check(lane)
    return (await _show(context, await context.scope.queue(context.db, queue), [lane]))[0]


async def put_lane(context: Context, queue: str, lane: str, body: LaneLimits) -> wire.Lane:
    """Override the queue's lane limits for one lane. An empty object clears the override."""

    def override(found: Queue, gate: Gate) -> None:
        if found.lanes.ordered:
            body.check_for_ordered_lane()
        gate.max_concurrency, gate.rate_per_second = (
            body.max_concurrency or None,
            body.rate_per_second or None,
        )

    return await _change_gate(context, put_lane, queue, lane, override)


async def pause_lane(context: Context, queue: str, lane: str) -> wire.Lane:
    """Start no more attempts in one lane."""

    def pause(found: Queue, gate: Gate) -> None:
        gate.paused = True

    return await _change_gate(context, pause_lane, queue, lane, pause)


async def resume_lane(context: Context, queue: str, lane: str) -> wire.Lane:
    """End a lane's pause, auto-pause or hold."""

    def resume(found: Queue, gate: Gate) -> None:
        gate.paused = False
        gate.reopen()

    return await _change_gate(context, resume_lane, queue, lane, resume)


async def lane_secret(context: Context, queue: str, lane: str) -> wire.LaneSecret:
    """Get the Standard Webhooks secret that the lane's receiver verifies with."""
    _check(lane)
    found = await context.scope.queue(context.db, queue)
    signer = await context.signers.load(found.workspace, context.clock.now_ms())
    await audit.record(context, context.db, lane_secret, f"lane/{queue}/{lane}")
    return wire.LaneSecret(secret=signer.lane_secret(queue, lane))


def _check(lane: str) -> None:
    try:
        check_lane(lane)
    except ValueError as error:
        raise Invalid(str(error)) from None


async def _change_gate(
    context: Context, operation: Operation, name: str, lane: str, edit: Callable[[Queue, Gate], None]
) -> wire.Lane:
    async def change_gate(transaction: Transaction) -> Queue:
        full_name = context.scope.full_name(name)
        queue = (await transaction.lock_queues_named([full_name])).get(full_name)
        if queue is None:
            raise Missing("queue", name)
        key = queue.id, lane
        await transaction.lock([(LANE, key)])
        gate = (await lanes.gates_at(transaction.sql, [key]))[key]
        before = copy(gate)
        try:
            edit(queue, gate)
        except ValueError as error:
            raise Invalid(str(error)) from None
        await save_gates(transaction, [(before, gate)])
        subject = f"lane/{name}/{lane}"
        await audit.record(context, transaction, operation, subject, _settings_of(before), _settings_of(gate))
        return queue

    _check(lane)
    return (await _show(context, await context.transactions.run(change_gate), [lane]))[0]


def _settings_of(gate: Gate) -> dict[str, object]:
    return {name: getattr(gate, name) for name in ("paused", *LaneLimits.__struct_fields__)}


async def _show(context: Context, queue: Queue, names: list[str]) -> list[wire.Lane]:
    gates = await lanes.gates_at(context.db, [(queue.id, name) for name in names])
    stats = await figures.lane_stats(context, queue, names)
    return [wire.show_lane(gates[queue.id, name], stats[name], context.clock.now_ms()) for name in names]
