"""The processes of one installation, in this one, on a real database and broker and with real deliveries.

Nothing happens by itself. A test runs the steps in the order that it wants, stops them half way, and
breaks things in between.
"""

import json

import msgspec
from redis.client import NEVER_DECODE

from tests.engine.clock import Clock
from tests.engine.node import Node
from tests.engine.receiver import Receiver
from tests.harness import NO_BACKOFF
from workly.domain.queues import QueueSettings
from workly.engine import ahead, record
from workly.operations import enqueue, groups, queues, schedules
from workly.server.settings import Settings
from workly.store import attempts, installation, tasks
from workly.wire.groups import GroupCallback, NewGroup
from workly.wire.schedules import ScheduleSettings
from workly.wire.tasks import NewTask

TICK_MS = 2000
OFFERING = ("send_offers", "sync_changes", "clear_outbox")
CHORES = ("lead", "rebuild", "replay_outbox", "expire", "purge_deleted_queues", "fold_counts", "forget_gates")
_SETTINGS = Settings(signing_secret="secret", retention="0")


def settings(**fields):
    return msgspec.convert(NO_BACKOFF | fields, QueueSettings)


class World:
    """`api` takes requests and `one` dispatches. On Postgres they differ, and there is an `other` too."""

    def __init__(self, db, redis, monkeypatch):
        self.db, self.redis, self.clock, self.receiver = db, redis, Clock(monkeypatch), Receiver()
        self.settings = _SETTINGS
        self.down = set()  # Of DATABASE and BROKER.
        self.redis_starts = 1
        self.watcher = None
        self.round_trips = []  # The name of each call to the database or the broker.
        self._queue_names = set()
        monkeypatch.setattr(record, "BATCHING_SECONDS", 0)
        # Only `test_ahead.py` starts ahead. Elsewhere, a task that has been started has been sent.
        monkeypatch.setattr(ahead, "MOST_AHEAD", 0)

    async def __aenter__(self):
        await self.receiver.start()
        await self.redis.flushall()
        self.installation = (await installation.read(self.db)).id
        roles = [True] if self.db.is_private else [True, True, False]
        self.nodes = [Node(self, dispatches=dispatches) for dispatches in roles]
        await self.everyone("keep_epoch")
        await self.one.step("rebuild")
        await installation.release_locks(self.db, None)
        return self

    async def __aexit__(self, *exception):
        for node in self.nodes:
            node.kill()
        await self.receiver.close()

    one = property(lambda self: self.nodes[0])
    other = property(lambda self: self.nodes[1])
    api = property(lambda self: self.nodes[-1])

    @property
    def stopped_runs(self):
        return [run for node in self.nodes for run in node.stopped_runs]

    async def progressed(self, run):
        for delivery in self.receiver.waiting:
            await delivery.arrived.wait()
        if self.watcher:
            await self.watcher(run)

    # Time and work

    async def everyone(self, *names, but=()):
        for name in names:
            for node in self.nodes:
                if name in node.steps and node not in but:
                    await node.step(name)

    async def wait(self, ms, frozen=()):
        """Let time pass, in which all but the frozen keep their epoch and their leases, and reap."""
        for node in self.nodes:
            if node in frozen:
                node.lapses += 1
            elif node.dispatches:
                await node.begin("hand_back", node.engine.shards[0].leases.hand_back)
        for _ in range(-(-ms // TICK_MS)):
            self.clock.now_ms += TICK_MS
            await self.everyone("keep_epoch", "show_api_is_up", "renew", "reap", but=frozen)

    async def work(self, status=200):
        """Deliver what is due, with no recovery and no passing of time, until nothing more is sent."""
        while True:
            await self.everyone("record", *OFFERING, "dispatch", "read_targets", "postpone_attempts")
            if not self.receiver.waiting:
                return
            await self.answer_all(status)

    async def drain(self, within_ms=60_000):
        """Run every service but the hourly audit, until every task has ended and the outbox is empty."""
        for run in self.stopped_runs:
            await run.go()
        deadline = self.clock.now_ms + within_ms
        while True:
            await self.everyone(*CHORES)
            await self.work()
            left = await self.column(
                """SELECT id FROM live_tasks
                   UNION ALL SELECT 'an outbox row' FROM outbox
                   UNION ALL SELECT 'a deleted queue' FROM queues WHERE deleted_at IS NOT NULL"""
            )
            if not left:
                return
            assert self.clock.now_ms < deadline, f"stranded: {left}"
            await self.wait(2 * TICK_MS)

    # Faults

    async def crash(self, node):
        """Kill a process and start another in its place. An embedded broker dies with its process."""
        node.kill()
        if self.db.is_private:
            await self.redis.flushall()
            await installation.release_locks(self.db, None)
        fresh = self.nodes[self.nodes.index(node)] = Node(self, dispatches=node.dispatches)
        await fresh.step("keep_epoch")

    async def restart_with(self, **changes):
        """Replace `one` by a process with other settings."""
        self.settings = self.settings.model_copy(update=changes)
        await self.crash(self.one)
        await self.one.step("rebuild")

    async def snapshot(self):
        dump = self.redis.execute_command
        return {key: await dump("DUMP", key, **{NEVER_DECODE: True}) for key in await self.redis.keys()}

    async def restart_redis(self, snapshot=None):
        await self.redis.flushall()
        self.redis_starts += 1
        for key, value in (snapshot or {}).items():
            await self.redis.restore(key, 0, value)

    # Short ways to ask and to look

    async def put_queue(self, name="q", **fields):
        self._queue_names.add(name)
        await self.api.call(queues.put_queue, name, settings(**fields))

    async def put_schedule(self, name, **fields):
        settings = msgspec.convert(
            {"cron": "* * * * *", "url": self.receiver.url, **fields}, ScheduleSettings
        )
        await self.api.call(schedules.put_schedule, name, settings)

    def new_task(self, **fields):
        return msgspec.json.decode(json.dumps({"url": self.receiver.url, **fields}), type=NewTask)

    async def enqueue(self, queue="q", *, offer=True, **fields):
        if queue not in self._queue_names:
            await self.put_queue(queue)
        made = await self.api.call(enqueue.enqueue, queue, self.new_task(**fields))
        if offer:
            await self.api.do(*OFFERING)
        return made.reply.id

    async def open_group(self):
        new = NewGroup(on_complete=GroupCallback(url=self.receiver.url))
        return (await self.api.call(groups.create_group, new)).reply.id

    async def answer_all(self, status=200):
        for delivery in self.receiver.waiting:
            await delivery.arrived.wait()
            await delivery.answer(status)

    async def column(self, query):
        return [row[0] for row in await self.db.fetch(query)]

    async def task_ids(self):
        return await self.column("SELECT id FROM live_tasks UNION ALL SELECT id FROM history ORDER BY id")

    async def task(self, task_id):
        return (await tasks.by_id(self.db, [task_id]))[0]

    async def outcomes(self, task_id):
        return [attempt.outcome for attempt in await attempts.of_task(self.db, task_id)]

    @property
    def sent(self):
        return [delivery.task_id for delivery in self.receiver.deliveries]

    async def keys(self):
        """The present epoch's keys without their prefix, but for the marker and the queues' settings."""
        prefix = self.one.engine.links.all[0].broker.name_of(f"{(await installation.read(self.db)).epoch}:")
        return {name.removeprefix(prefix) for name in await self.redis.keys(f"{prefix}*")} - {"queues"}
