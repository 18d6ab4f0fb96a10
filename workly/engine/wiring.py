"""Putting the engine together. Each service is given what it uses, and its steps become loops."""

import asyncio
import contextlib
from dataclasses import dataclass, replace
from functools import partial

from workly.broker.cluster import Cluster
from workly.delivery.client import Sender
from workly.domain.clock import Clock
from workly.domain.errors import Unavailable
from workly.domain.ids import IdMaker, random_token
from workly.engine.accept import Acceptor
from workly.engine.claim import Dispatcher
from workly.engine.deliver import Deliverer
from workly.engine.detached.api_presence import ApiPresence
from workly.engine.detached.lapses import Lapses
from workly.engine.leases import BrokerLeases, Leases
from workly.engine.maintenance.cleanup import Cleanup
from workly.engine.maintenance.deadlines import Deadlines
from workly.engine.maintenance.erasures import Erasures
from workly.engine.maintenance.event_keys import EventKeyCleanup
from workly.engine.maintenance.expiry import Expiry
from workly.engine.maintenance.format_1 import Format1Mover
from workly.engine.maintenance.leader import Leadership
from workly.engine.maintenance.periods import RetentionPeriods
from workly.engine.maintenance.purge import Purge
from workly.engine.maintenance.retention import Retention
from workly.engine.maintenance.wakeups import OwedWakeups
from workly.engine.maintenance.workspaces import WorkspacePurge
from workly.engine.memory import MemoryBudget
from workly.engine.offer import BrokerOfferer
from workly.engine.postponing import Postponer
from workly.engine.publish import Publisher
from workly.engine.quotas import EnqueueRates, UnfinishedCounts
from workly.engine.record import Recorder
from workly.engine.recover.epoch import EpochKeeper, KeeperTools
from workly.engine.recover.outbox import OutboxReplay
from workly.engine.recover.reaper import Reaper
from workly.engine.recover.rebuild import Rebuilder
from workly.engine.recover.unreadable import UnreadableQueues
from workly.engine.recycling import PageRecycler
from workly.engine.reporting import AttemptLog
from workly.engine.result_memory import ResultMemory
from workly.engine.results import ResultWriter
from workly.engine.runtime.caches import VersionedCaches
from workly.engine.runtime.link import BrokerLink, BrokerLinks
from workly.engine.runtime.loop import Loop, Step
from workly.engine.runtime.problems import Problems
from workly.engine.runtime.queue_cache import QueueCache
from workly.engine.runtime.signals import Signals
from workly.engine.runtime.snapshots import SnapshotWatch
from workly.engine.runtime.wakeup import Wakeup
from workly.engine.schedule import Scheduler
from workly.engine.set_aside import SetAside
from workly.engine.shards.epochs import Membership, ShardEpochKeeper
from workly.engine.shards.leases import ShardedLeases
from workly.engine.shards.offers import ShardedOfferer
from workly.engine.sharing import Sharing
from workly.engine.start import Starter
from workly.engine.sync import RedisSync
from workly.engine.targets.wiring import TargetServices, TargetTools
from workly.engine.transaction import Transactions
from workly.engine.workflows.starting import WorkflowStarter
from workly.metrics import Meter
from workly.store import installation
from workly.store.sql import Database
from workly.vault.signers import Signers


@dataclass(frozen=True)
class EngineSettings:
    max_in_flight: int | None  # None in a process that accepts tasks, and does not dispatch them.
    max_payload_bytes: int
    auto_create_queues: bool
    retention: RetentionPeriods
    public_url: str | None


def loop_of(step: Step, wakeup: Wakeup | None = None, *, is_long: bool = False) -> Loop:
    """A loop is named after its step."""
    return Loop(step.__name__, step, wakeup, is_long)


@dataclass(frozen=True)
class ShardServices:
    """The services that talk to one Redis, or to one shard of a cluster."""

    link: BrokerLink
    keeper: EpochKeeper
    offerer: BrokerOfferer
    leases: BrokerLeases

    def named(self, *loops: Loop) -> list[Loop]:
        return [replace(loop, name=self.link.shard.name_of(loop.name)) for loop in loops]

    async def hand_over(self) -> None:
        with contextlib.suppress(Unavailable):
            await self.keeper.hand_over()
            await self.offerer.send_offers()
            await self.offerer.clear_outbox()
            await self.leases.hand_back()


class Engine:
    """The engine of one process. Nothing runs until someone runs its `loops`."""

    def __init__(
        self,
        db: Database,
        links: BrokerLinks,
        client: Sender,
        signers: Signers,
        target_tools: TargetTools,
        settings: EngineSettings,
    ) -> None:
        self._db, self.links, self._settings = db, links, settings
        self._process_id, dispatches = random_token(), settings.max_in_flight is not None
        self.clock, self.ids, self.meter = clock, ids, meter = Clock(), IdMaker(), Meter()
        self.problems, self.signals, self.queue_cache = Problems(meter), Signals(links), QueueCache(db)
        self.attempt_log = AttemptLog()
        self._sync = RedisSync(db, self.queue_cache, clock)
        self.loops: list[Loop] = []
        self._caches = VersionedCaches()
        self._caches.add(self.queue_cache.clear)
        tools = KeeperTools(db, links, clock, meter, self._process_id, dispatches, self._caches)
        membership = Membership()
        self.shards = [self._add_shard(link, tools, membership) for link in links.all]
        offerers = [shard.offerer for shard in self.shards]
        self._offerer = offerer = offerers[0] if len(offerers) == 1 else ShardedOfferer(offerers)
        self.transactions = Transactions(
            db, clock, ids, offerer, self.queue_cache, meter, settings.public_url, settings.max_payload_bytes
        )
        self._hot_transactions = replace(self.transactions, pool=db.hot)
        rates, unfinished = EnqueueRates(links), UnfinishedCounts()
        self.workflow_starter = WorkflowStarter(self._hot_transactions, rates, unfinished, self.problems)
        self.acceptor = Acceptor(
            db.hot,
            self._hot_transactions,
            self.queue_cache,
            offerer,
            clock,
            ids,
            meter,
            rates,
            unfinished,
            creates_queues=settings.auto_create_queues,
        )
        self.publisher = Publisher(db, self.acceptor)
        self.purge = Purge(db, self.transactions, self.problems)
        self.leadership = Leadership(db, links, clock, self._process_id)
        self.dispatcher: Dispatcher | None = None
        self._targets: TargetServices | None = None
        self.loops += [
            loop_of(self.signals.publish_changes),
            loop_of(self.attempt_log.sum_up_failures),
            loop_of(UnreadableQueues(self.queue_cache, self._sync, links, self.problems).reread_queues),
        ]
        if not db.is_private:
            self.loops.append(loop_of(SnapshotWatch(db.slow, clock).watch_snapshots, is_long=True))
        if settings.max_in_flight is not None:
            recorder = self._add_dispatching(client, signers, target_tools, settings.max_in_flight)
            for shard in self.shards:
                self._add_recovery(shard, recorder)
            self._add_maintenance()
        else:
            self.loops.append(loop_of(ApiPresence(db, links, clock).show_api_is_up))

    def _add_shard(self, link: BrokerLink, tools: KeeperTools, membership: Membership) -> ShardServices:
        client = self.links.client
        keeper = (
            ShardEpochKeeper(tools, link, client, membership)
            if isinstance(client, Cluster)
            else EpochKeeper(tools, link)
        )
        offerer = BrokerOfferer(self._db, link, self._sync, self.signals)
        shard = ShardServices(link, keeper, offerer, BrokerLeases(link, self._sync, self._db, self.clock))
        self.loops += shard.named(
            loop_of(keeper.keep_epoch),
            loop_of(offerer.send_offers, offerer.has_offers),
            loop_of(offerer.sync_changes, offerer.has_rows_to_sync, is_long=True),
            loop_of(offerer.clear_outbox),
        )
        if not link.embedded:
            listen = partial(self.signals.listen, link, for_work=tools.dispatches)
            self.loops += shard.named(Loop("listen", listen, is_long=True))
        if isinstance(keeper, ShardEpochKeeper) and tools.dispatches:
            self.loops += shard.named(loop_of(keeper.give_up_on_outbox))
        return shard

    def _add_dispatching(
        self, client: Sender, signers: Signers, target_tools: TargetTools, max_in_flight: int
    ) -> Recorder:
        db, links, cache, problems = self._db, self.links, self.queue_cache, self.problems
        clock, meter, signals, attempt_log = self.clock, self.meter, self.signals, self.attempt_log
        of_each = [shard.leases for shard in self.shards]
        leases: Leases = (
            of_each[0]
            if len(of_each) == 1
            else ShardedLeases(of_each, cache, links.has_work, problems, max_in_flight)
        )
        writer = ResultWriter(
            db.hot,
            self._hot_transactions,
            links.has_work,
            leases,
            clock,
            self.ids,
            meter,
            attempt_log,
            self._offerer,
            result_memory := ResultMemory(),
        )
        set_aside = SetAside(writer, problems)
        recorder = Recorder(writer, set_aside, links.has_work, recycler := PageRecycler(db))
        sharing = Sharing(db)
        memory = MemoryBudget(self._settings.max_payload_bytes, sharing)
        postponer = Postponer(db, self._hot_transactions, leases)
        self._targets = targets = TargetServices(
            db, client, target_tools, postponer, clock, self.ids, meter, problems
        )
        self._caches.add(targets.cache.clear)
        deliverer = Deliverer(
            client,
            signers,
            clock,
            cache,
            leases,
            memory,
            result_memory,
            recorder,
            meter,
            signals,
            problems,
            self.workflow_starter,
            targets.sender,
            postponer,
        )
        starter = Starter(db.hot, cache, leases, memory, deliverer, set_aside, problems)
        self.dispatcher = Dispatcher(
            db, links, cache, leases, starter, deliverer, recorder, memory, sharing, postponer, max_in_flight
        )
        self.loops += [
            loop_of(self.dispatcher.dispatch, links.has_work),
            loop_of(recorder.record_plain, recorder.plain.has_results),
            loop_of(recorder.record_with_reactions, recorder.with_reactions.has_results),
            loop_of(recorder.record_urgent, recorder.urgent.has_results),
            loop_of(recorder.record_large, recorder.large.has_results),
            loop_of(set_aside.record_set_aside, set_aside.has_results),
            loop_of(recycler.recycle_pages, recycler.is_due),
            loop_of(postponer.postpone_attempts, postponer.has_attempts),
            *targets.loops,
            loop_of(Scheduler(db, self.transactions, clock, meter, problems).fire_schedules),
        ]
        return recorder

    def _add_recovery(self, shard: ShardServices, recorder: Recorder) -> None:
        db, link, cache, clock, problems = self._db, shard.link, self.queue_cache, self.clock, self.problems
        rebuilder = Rebuilder(
            db, link, shard.keeper, self._sync, cache, clock, self.meter, problems, self._process_id
        )
        lapses = Lapses(db, self.transactions, self._sync, clock, self.attempt_log)
        time_to_reap = Wakeup()
        link.idleness.wakeups.append(time_to_reap)
        self.loops += shard.named(
            loop_of(shard.leases.renew),
            loop_of(Reaper(db, link, cache, shard.leases, recorder, clock, lapses).reap, time_to_reap),
            loop_of(rebuilder.rebuild, shard.keeper.has_new_epoch, is_long=True),
            loop_of(OutboxReplay(db, link, shard.offerer, clock, problems).replay_outbox, is_long=True),
        )

    def _add_maintenance(self) -> None:
        db, transactions, clock = self._db, self.transactions, self.clock
        cleanup, is_busy_again = Cleanup(db, transactions, clock), Wakeup()
        self.links.idleness.wakeups.append(is_busy_again)
        chores = [
            loop_of(Expiry(db, transactions, self.links, self.queue_cache, clock, self.problems).expire),
            loop_of(Deadlines(db, transactions, clock, self.problems).enforce_deadlines),
            loop_of(self.purge.purge_deleted_queues, is_long=True),
            loop_of(WorkspacePurge(db).purge_deleted_workspaces, is_long=True),
            loop_of(Retention(db, clock, self._settings.retention).apply_retention, is_long=True),
            loop_of(Erasures(db, transactions).finish_erasures),
            loop_of(EventKeyCleanup(db, clock, self._settings.retention).forget_event_keys),
            loop_of(OwedWakeups(db, transactions, self.links.idleness).wake_the_rest, is_busy_again),
            loop_of(cleanup.fold_counts),
            loop_of(cleanup.trim_starts),
            loop_of(cleanup.forget_gates),
            loop_of(cleanup.prune_charts, is_long=True),
        ]
        if db.hints.has_parts:
            chores.append(loop_of(Format1Mover(db).move_history))
        self.loops.append(loop_of(self.leadership.lead))
        self.loops += [replace(loop, step=self.leadership.only_when_leading(loop.step)) for loop in chores]

    async def keep_epochs(self) -> None:
        first, *others = self.shards
        await first.keeper.keep_epoch()  # Or all would compete to take over the installation.
        await asyncio.gather(*(shard.keeper.keep_epoch() for shard in others))

    async def hand_over(self) -> None:
        """Call this once the loops have stopped. It only spares the next server a wait."""
        await installation.release_locks(self._db, self._process_id)
        await asyncio.gather(*(shard.hand_over() for shard in self.shards))
        if self._targets:
            await self._targets.health.judge_targets()
