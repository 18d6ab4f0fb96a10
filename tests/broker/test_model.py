"""Random histories, checked at every claim against a plain model of what may go."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from tests.broker.rig import ONE_PER_STEP, STEP_MS, make_queue
from workly.broker.broker import Demand
from workly.broker.encoding import lane_key_of
from workly.domain.gates import WHOLE_QUEUE, Gate

LANES = ["", "a", "b c", "d"]


class Model:
    """Time moves in whole steps, things fall due between steps, and a bucket gains its one token per step."""

    def __init__(self, now_ms):
        self.now_ms = now_ms
        self.queues, self.gates, self.waiting = {}, {}, {}
        self.sending, self.recording = {}, {}  # Entries by lease.
        self.spent = set()

    def limits(self, entry):
        """The scope, concurrency, rate and opening time of each limit on this task."""
        queue = self.queues[entry.queue_id]
        scopes = {WHOLE_QUEUE: (0 if queue.paused else queue.settings.max_concurrency, queue.settings)}
        if entry.lane:
            scopes[entry.lane] = queue.lane_concurrency, queue.lanes
        for scope, (concurrency, settings) in scopes.items():
            gate = self.gates.get((queue.id, scope), Gate(queue.id, scope))
            concurrency = 0 if gate.paused else gate.max_concurrency or concurrency
            yield scope, concurrency, gate.rate_per_second or settings.rate_per_second, gate.closed_until

    def may_go(self, entry):
        held = [other.lane for other in self.sending.values() if other.queue_id == entry.queue_id]
        return entry.run_at <= self.now_ms and all(
            opens_at <= self.now_ms
            and (len(held) if scope == WHOLE_QUEUE else held.count(scope)) < concurrency
            and not (rate and (entry.queue_id, scope) in self.spent)
            for scope, concurrency, rate, opens_at in self.limits(entry)
        )

    def claimable(self):
        return [entry for entry in self.waiting.values() if self.may_go(entry)]

    def start(self, lease):
        id, _, queue_id, lane = lease.split(" ", 3)
        line = [entry for entry in self.claimable() if (entry.queue_id, entry.lane) == (int(queue_id), lane)]
        assert line, f"{lease} is not due, or is over a limit"
        assert id == min(line, key=lambda entry: (-entry.priority, entry.run_at, entry.id)).id
        entry = self.sending[lease] = self.waiting.pop(id)
        self.spent |= {(entry.queue_id, scope) for scope, _, rate, _ in self.limits(entry) if rate}


class History:
    def __init__(self, rig, seed, workspaces):
        self.workspaces = workspaces
        self.rig, self.random, self.model = rig, random.Random(seed), Model(rig.now_ms())
        self.next_id = self.claimed = 0

    def some(self, items):
        return [item for item in items if self.random.random() < 0.4]

    def any_queue(self):
        return self.random.choice(list(self.model.queues.values()))

    def any_time(self):
        return self.model.now_ms + self.random.choice([-2, -1, -1, -1, 0, 1]) * STEP_MS + STEP_MS // 2

    def any_limits(self):
        limits = {"max_concurrency": self.random.randint(1, 6), "rate_per_second": ONE_PER_STEP}
        return {name: value for name, value in limits.items() if self.random.random() < 0.3}

    async def configure(self, id=None):
        id = id or self.any_queue().id
        version = self.model.queues[id].version + 1 if id in self.model.queues else 1
        settings = {"max_concurrency": 5, **self.any_limits(), "lanes": self.any_limits()}
        settings["workspace"] = id % self.workspaces
        self.model.queues[id] = make_queue(id, version=version, paused=self.random.random() < 0.1, **settings)
        await self.rig.offer(self.model.queues[id])
        await self.rig.offer(make_queue(id, version=version - 1, paused=True, workspace=id % self.workspaces))

    async def create_queue(self):
        self.next_id += 1
        await self.configure(self.next_id)

    async def replace_queue(self):
        id = self.any_queue().id
        await self.rig.broker.drop_queues([id])
        del self.model.queues[id]
        self.model.waiting = {key: entry for key, entry in self.model.waiting.items() if entry.queue_id != id}
        await self.create_queue()

    async def offer(self):
        queue, choice = self.any_queue(), self.random.choice
        entries = [
            replace(self.rig.entry(queue, lane=lane, priority=choice([0, 0, 7, -7])), run_at=self.any_time())
            for lane in self.random.choices(LANES, k=3)
        ]
        for again in self.some(entry for entry in self.model.waiting.values() if entry.queue_id == queue.id):
            entries.append(replace(again, run_at=min(again.run_at, self.any_time())))
        self.model.waiting |= {entry.id: entry for entry in entries}
        await self.rig.offer(queue, *entries)

    async def withdraw(self):
        gone = self.some(self.some(self.model.waiting))
        await self.rig.broker.withdraw([self.model.waiting.pop(id) for id in gone])

    async def set_gate(self):
        lane = self.random.choice([WHOLE_QUEUE, *LANES[1:]])
        choices = [{}, {"held_until": self.any_time()}]
        if lane != WHOLE_QUEUE:
            choices += {"paused": True}, self.any_limits()
        gate = Gate(self.any_queue().id, lane, **self.random.choice(choices))
        self.model.gates[gate.queue_id, lane] = gate
        await self.rig.broker.set_gates([gate])

    async def renew(self):
        await self.rig.broker.renew(self.model.sending, self.model.recording)

    async def wait(self):
        wait_ms = (await self.rig.claim(0)).wait_ms
        self.rig.jump(STEP_MS)
        self.model.now_ms += STEP_MS
        self.model.spent.clear()
        if self.model.claimable():
            assert wait_ms is not None
            assert wait_ms <= STEP_MS + 1, "a dispatcher would oversleep"

    async def claim(self):
        model, wanted = self.model, self.random.choice([0, 1, 2, 5, 100])
        freed = {lease: model.sending.pop(lease) for lease in self.some(model.sending)}
        refunded = self.some(freed)
        for entry in map(freed.get, refunded):
            model.spent -= {(entry.queue_id, WHOLE_QUEUE), (entry.queue_id, entry.lane)}
        model.recording |= freed
        ended = self.some(model.recording)
        for lease in ended:
            del model.recording[lease]

        shares = {id: self.random.randint(0, 2) for id in self.some(range(1, self.workspaces))}
        demand = Demand(wanted, wanted, 0, shares=shares)
        could_go = self.workspaces_of(model.claimable()).keys() - {id for id in shares if not shares[id]}
        claim = await self.rig.broker.claim(demand, freed=freed, ended=ended, refunded=refunded)
        for lease in claim.leases:
            model.start(lease)
        self.claimed += len(claim.leases)
        assert len(claim.leases) <= wanted
        assert set(claim.stamps) == {model.queues[lane_key_of(lease)[0]].stamp for lease in claim.leases}
        taken = self.workspaces_of(map(model.sending.get, claim.leases))
        assert all(taken[id] <= most for id, most in shares.items())
        if any(taken[id] != shares.get(id) for id in self.workspaces_of(model.claimable())):
            assert (len(claim.leases), claim.wait_ms) == (wanted, 0), "work was left that could go"
        if wanted >= self.workspaces:
            assert taken.keys() == could_go, "a workspace missed its turn"

    def workspaces_of(self, entries):
        return Counter(entry.queue_id % self.workspaces for entry in entries)


@pytest.mark.parametrize(
    ("backend", "seed"),
    [*(("redis", seed) for seed in range(12)), *(("fakeredis", seed) for seed in (12, 13))],
)
@pytest.mark.parametrize("workspaces", [1, 3])
async def test_random_histories(rig, seed, workspaces):
    history = History(rig, seed, workspaces)
    model = history.model
    for _ in range(2 + workspaces):
        await history.create_queue()
    weights = {
        history.claim: 40,
        history.offer: 20,
        history.wait: 10,
        history.set_gate: 8,
        history.configure: 8,
        history.withdraw: 3,
        history.renew: 3,
        history.replace_queue: 1,
    }
    for step in history.random.choices(list(weights), list(weights.values()), k=500):
        await step()
    assert history.claimed > 50

    # With every limit lifted, exactly what still waits comes out, and nothing stays behind.
    await rig.finish([*model.sending, *model.recording])
    await rig.broker.set_gates(Gate(*place) for place in model.gates)
    await rig.broker.offer(
        {make_queue(id, version=10_000, workspace=id % workspaces): [] for id in model.queues}
    )
    rig.jump(2 * STEP_MS)
    assert sorted(lease.split()[0] for lease in await rig.drain()) == sorted(model.waiting)
    assert {key for key in await rig.keys() if ":bucket:" not in key} == set()
