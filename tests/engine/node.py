"""One process of a server, wired as a real one is, whose steps run only when they are asked to."""

import functools
import sys

from redis.exceptions import NoScriptError

from tests.engine import run
from tests.engine.clock import clocked
from tests.engine.run import BROKER, DATABASE, Run
from tests.harness import ROOT
from workly.broker import scripts
from workly.delivery.client import Client
from workly.delivery.guard import Guard
from workly.engine.runtime.link import BrokerLinks
from workly.server.process import Process

_SCRIPT_NAMES = {scripts.load(path.stem).sha: path.stem for path in (ROOT / "lua").glob("*.lua")}
# Each of these waits for the others of its kind within a process, so a stopped one must go on first.
_ONE_AT_A_TIME = {"renew": "dispatch", "hand_back": "dispatch", "enqueue_batch": "enqueue"}
# The HTTP client keeps the real time, and must not end a request that a test is keeping.
_HOUR_MS = 3_600_000


class Node:
    def __init__(self, world, *, dispatches, own_redis=None):
        self.world, self.dispatches, self.redis = world, dispatches, own_redis or world.redis
        self.lapses = 0  # How often it has been kept from renewing its leases.
        self._latest = {}
        self._client = Client(Guard.parse("link-local", ""), max_connections=1000)
        self.together = self._client.together
        links = BrokerLinks(_Redis(self), world.installation, embedded=bool(world.db.is_private or own_redis))
        max_in_flight = world.settings.max_in_flight if dispatches else None
        process = Process(world.settings, _Database(self, world.db), links, self, self, max_in_flight)
        self.engine, self.context = process.engine, process.context
        self.steps = {loop.name: loop.step for loop in process.loops}
        if dispatches:
            self.steps["record"] = self._record

    async def _record(self):
        """One step of each of the recorder's loops."""
        for name in (
            "record_plain",
            "record_with_reactions",
            "record_urgent",
            "record_large",
            "record_set_aside",
        ):
            await self.steps[name]()

    async def step(self, name, until=None):
        """Run one step of a service, such as "dispatch"."""
        return await self.begin(name, self.steps[name], until)

    async def do(self, *names):
        for name in names:
            await self.step(name)

    async def ask(self, operation, *arguments, until=None, intent=None):
        work = functools.partial(operation, self.context, *arguments)
        return await self.begin(operation.__name__, work, until, intent)

    async def call(self, operation, *arguments):
        """The reply of an operation that must work."""
        done = await self.ask(operation, *arguments)
        if done.error:
            raise done.error
        return done.result

    async def begin(self, name, work, until=None, intent=None):
        kind = _ONE_AT_A_TIME.get(name, name)
        if kind in self._latest:
            await self._latest[kind].go()
        self._latest[kind] = Run(self, name, work, intent)
        return await self._latest[kind].go(until)

    @property
    def stopped_runs(self):
        return [one for one in self._latest.values() if not one.is_over]

    def kill(self):
        self.lapses += 1
        for one in self.stopped_runs:
            one.kill()
        self._client.close()

    def send(self, method, url, headers, body, timeout_ms, done, *rules):
        """The real client's, but the world learns of the request and of its end."""
        delivery, label = self.world.receiver.expect(self, run.current.get(None))

        def ended(result):
            done(result)
            delivery.ended.set()

        return self._client.send(method, url, headers + label, body, _HOUR_MS, ended, *rules)

    def close(self):
        self._client.close()

    async def through_points(self, name, part, call):
        stoppable = run.current.get(None)
        self.world.clock.now_ms += 1
        self.world.round_trips.append(name)
        if stoppable:
            await stoppable.pass_point(f"before {name}", part)
        if part in self.world.down:
            raise run.outage(part)
        result = await call()
        if stoppable:
            await stoppable.pass_point(f"after {name}", part)
        return result


class _Sql:
    def __init__(self, node, inner):
        self._node, self._inner, self.hints = node, inner, inner.hints

    def fetch(self, query, batch=(), /, **values):
        call = functools.partial(self._inner.fetch, query, batch, **values)
        return self._node.through_points(sys._getframe(1).f_code.co_name, DATABASE, call)


class _Pool(_Sql):
    def transact(self, work):
        def counted_work(sql):
            return work(_InTransaction(self._node.world, sql))

        return self._node.through_points("transaction", DATABASE, lambda: self._inner.transact(counted_work))


class _InTransaction:
    def __init__(self, world, inner):
        self._world, self._inner, self.hints = world, inner, inner.hints

    def fetch(self, query, batch=(), /, **values):
        self._world.round_trips.append(sys._getframe(1).f_code.co_name)
        return self._inner.fetch(query, batch, **values)


class _Database(_Pool):
    def __init__(self, node, inner):
        super().__init__(node, inner)
        self.hot, self.slow = _Pool(node, inner.hot), _Sql(node, inner.slow)
        self.is_private, self.identity = inner.is_private, inner.identity


class _Redis:
    def __init__(self, node):
        self._node, self._world = node, node.world

    @property
    def connection_pool(self):
        return self._node.redis.connection_pool

    def execute_command(self, command, *words):
        if command == "EVALSHA":
            name = _SCRIPT_NAMES[words[0]]
            return self._node.through_points(name, BROKER, lambda: self._run_script(name, words[1:]))
        call = functools.partial(self._node.redis.execute_command, command, *words)
        return self._node.through_points(command, BROKER, call)

    async def _run_script(self, name, words):
        world, script = self._world, clocked(name)
        words = *words, world.clock.now_ms * 1000 + 500
        try:
            reply = await self._node.redis.execute_command("EVALSHA", script.sha, *words)
        except NoScriptError:
            reply = await self._node.redis.execute_command("EVAL", script.source, *words)
        if name == "status":
            reply[-1] += f"\nrun_id:{world.redis_starts}"
        return reply
