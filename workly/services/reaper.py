"""Taking over the leases of dispatchers that have died, frozen or given up on them."""

from workly.broker.encoding import lease_of, place_of, task_id_of
from workly.domain.outcomes import LEASE_LAPSED
from workly.domain.retry import retry_at
from workly.domain.tasks import EndedAttempt
from workly.operations.engine.context import Context
from workly.services.leases import Leases
from workly.services.recorder import Recorder
from workly.store import attempts

_REAPED_AT_ONCE = 1000
_REST_SECONDS = 1.0


class Reaper:
    def __init__(self, context: Context, leases: Leases, recorder: Recorder) -> None:
        self._context, self._leases, self._recorder = context, leases, recorder

    async def reap(self) -> float:
        context, held = self._context, self._leases
        found = await context.link.broker.reap(0 if self._recorder.is_backed_up else _REAPED_AT_ONCE)
        # Our own lapse if this process stalls, but their attempts are still ours to finish.
        lapsed = set(found) - held.sending - held.recording
        if lapsed:
            opened = await attempts.open_among(context.db, set(map(task_id_of, lapsed)))
            queues = await context.catalog.fresh({place_of(lease)[0] for lease in lapsed})
            now = context.clock.now_ms()
            for lease in lapsed:
                held.free(lease)
            for attempt in opened:
                lease = lease_of(attempt.task_id, attempt.token, attempt.queue_id, attempt.lane)
                if lease in lapsed and (queue := queues.get(attempt.queue_id)):
                    lapsed.remove(lease)
                    again_at = retry_at(attempt, LEASE_LAPSED, queue.settings, now, 0)
                    ended = EndedAttempt(attempt, LEASE_LAPSED, max(now, attempt.started_at), again_at)
                    self._recorder.add(lease, queue, ended)
            await self._recorder.settle(lapsed)
        return 0 if len(found) == _REAPED_AT_ONCE else _REST_SECONDS
