"""A broker with an open epoch, a clock that can jump, and short ways to call it."""

import itertools
import time

import msgspec

from tests.harness.scripts import rewritten
from workly.broker import scripts
from workly.broker.broker import Demand
from workly.broker.encoding import task_id_of
from workly.domain.gates import Gate
from workly.domain.queues import Queue, QueueSettings
from workly.domain.tasks import Entry
from workly.domain.workspaces import Workspace

EPOCH = "2000-test"
# Limits are tested at a pace so slow that the real time a test takes cannot matter.
STEP_MS = 1_000_000
ONE_PER_STEP = 1000 / STEP_MS

_load = scripts.load
_READ_TIME = 'local time = redis.call("TIME")'


def make_queue(id=1, *, version=1, paused=False, workspace=0, max_concurrency=10_000, **settings):
    settings = msgspec.convert({"max_concurrency": max_concurrency, **settings}, QueueSettings)
    times = {"created_at": 0, "updated_at": 0}
    return Queue(
        id=id,
        kind="queue",
        name=f"q{id}",
        version=version,
        settings=settings,
        paused=paused,
        workspace=Workspace(workspace, f"w{workspace}"),
        **times,
    )


def ids(leases):
    return [task_id_of(lease) for lease in leases]


def lanes(leases):
    return [lease.split(" ", 3)[3] for lease in leases]


class Rig:
    def __init__(self, broker, monkeypatch):
        self.broker, self.client = broker, broker.client
        self._monkeypatch = monkeypatch
        self._numbers = itertools.count()
        self._ahead_ms = 0
        self._rewrites = {}

    def now_ms(self):
        return int(time.time() * 1000) + self._ahead_ms

    def jump(self, ms):
        """Redis's clock cannot be set, so from now on the scripts add to what they read from it."""
        self._ahead_ms += ms
        self.rewrite(_READ_TIME, f"{_READ_TIME} time = {{ time[1], time[2] + {self._ahead_ms * 1000} }}")

    def rewrite(self, old, new):
        """Change some text in every script from now on."""
        self._rewrites[old] = new
        self._monkeypatch.setattr(scripts, "load", lambda name: rewritten(_load(name), self._rewrites))

    def entry(self, queue, id=None, *, lane="", priority=0, delay_ms=-STEP_MS):
        id = id or f"task_{next(self._numbers):06}"
        return Entry(id, queue.id, lane, priority, self.now_ms() + delay_ms)

    async def offer(self, queue, *entries):
        assert await self.broker.offer({queue: entries}) == set()

    async def add(self, queue, count=1, *, lanes=("",), **fields):
        """Offer `count` new tasks in each of the lanes."""
        entries = [self.entry(queue, lane=lane, **fields) for lane in lanes for _ in range(count)]
        await self.offer(queue, *entries)
        return entries

    async def gate(self, queue, lane, **fields):
        await self.broker.set_gates([Gate(queue.id, lane, **fields)])

    async def claim(self, wanted=1000, **handed_back):
        return await self.broker.claim(Demand(wanted, wanted, 0), **handed_back)

    async def take(self, wanted=1000, **handed_back):
        return (await self.claim(wanted, **handed_back)).leases

    async def finish(self, leases):
        await self.claim(0, freed=leases, ended=leases)

    async def take_all(self):
        """Claim for as long as the broker says to ask again at once."""
        leases = []
        for _ in range(100):
            claim = await self.claim()
            leases += claim.leases
            if claim.wait_ms != 0:
                return leases
        raise AssertionError("the broker never says to wait, so a dispatcher would spin")

    async def drain(self):
        """Claim and finish until nothing more is given."""
        done = []
        while leases := await self.take_all():
            await self.finish(leases)
            done += leases
        return done

    async def keys(self):
        """The epoch's keys without their prefix, but for the marker and the queues' settings."""
        prefix = self.broker.name_of(f"{self.broker.epoch}:")
        return {name.removeprefix(prefix) for name in await self.client.keys(f"{prefix}*")} - {"queues"}
