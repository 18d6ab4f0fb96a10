"""Queues whose stored settings this server cannot read. Nothing of them is sent until that is mended."""

from dataclasses import dataclass

from workly.domain.timings import POLL_SECONDS
from workly.engine.reporting import name_in_log
from workly.engine.runtime.link import BrokerLinks
from workly.engine.runtime.problems import Problems, Unreadable
from workly.engine.runtime.queue_cache import QueueCache
from workly.engine.sync import RedisSync


@dataclass(frozen=True)
class UnreadableQueues:
    queue_cache: QueueCache
    sync: RedisSync
    links: BrokerLinks
    problems: Problems

    async def reread_queues(self) -> float:
        """Reading them again also finds those that were mended in the database by hand."""
        for link in self.links.all:
            if link.broker.epoch and (ids := list(filter(link.shard.holds, self.queue_cache.unreadable))):
                await self.sync.queues(link.broker, ids)
                link.note_offer()
        if broken := list(self.queue_cache.unreadable.values()):
            causes = "; ".join(
                f"{queue.kind} {name_in_log(queue)}: {queue.settings_error}" for queue in broken[:5]
            )
            self.problems.report(
                "settings", "stored settings cannot be read", Unreadable(causes), at_once=True
            )
        return 2 * POLL_SECONDS
