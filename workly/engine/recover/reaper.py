"""Taking over the leases of dispatchers that have died, frozen or abandoned them."""

from dataclasses import dataclass

from workly.broker.encoding import lane_key_of, open_lease_of, task_id_of
from workly.domain.clock import Clock
from workly.domain.outcomes import LEASE_LAPSED
from workly.domain.retry import retry_at
from workly.domain.tasks import EndedAttempt
from workly.domain.timings import POLL_SECONDS
from workly.engine.detached.lapses import Lapses
from workly.engine.leases import BrokerLeases
from workly.engine.record import Recorder
from workly.engine.runtime.link import BrokerLink
from workly.engine.runtime.loop import UNTIL_WOKEN
from workly.engine.runtime.queue_cache import QueueCache
from workly.store import tasks
from workly.store.sql import Sql

_REAPED_AT_ONCE = 1000


@dataclass(frozen=True)
class Reaper:
    sql: Sql
    link: BrokerLink
    queue_cache: QueueCache
    leases: BrokerLeases
    recorder: Recorder
    clock: Clock
    lapses: Lapses

    async def reap(self) -> float:
        found = await self.link.broker.reap(0 if self.recorder.is_full else _REAPED_AT_ONCE)
        # Our own leases lapse too if this process stalls, but their attempts are still ours to finish.
        lapsed = set(found) - self.leases.sending - self.leases.recording
        if lapsed:
            read = await tasks.live_by_id(self.sql, set(map(task_id_of, lapsed)))
            queues = await self.queue_cache.read({lane_key_of(lease)[0] for lease in lapsed})
            now = self.clock.now_ms()
            held = [t for t in read if t.is_detached and open_lease_of(t) in lapsed and t.queue_id in queues]
            lapsed.difference_update(map(open_lease_of, held))
            self.leases.free_slots(lapsed)
            for task in read:
                lease = open_lease_of(task)
                if lease in lapsed and (queue := queues.get(task.queue_id)):
                    lapsed.remove(lease)
                    again_at = retry_at(task, LEASE_LAPSED, queue.settings, now, 0)
                    ended_at = max(now, task.attempt_started_at or 0)
                    self.recorder.add(lease, queue, EndedAttempt(task, LEASE_LAPSED, ended_at, again_at))
            await self.leases.sync_and_end(lapsed)
            if held:
                await self.lapses.review(self.link.broker, held, queues)
        if len(found) == _REAPED_AT_ONCE:
            return 0
        return UNTIL_WOKEN if self.link.idleness.is_idle else POLL_SECONDS
