"""Handing each offer to the shard of its queue."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from workly.domain.shards import shard_number
from workly.domain.tasks import Entry
from workly.engine.offer import BrokerOfferer, Offer
from workly.store.outbox import OutboxRow


@dataclass(frozen=True)
class ShardedOfferer:
    shards: Sequence[BrokerOfferer]

    def add(
        self,
        offers: Iterable[Offer] = (),
        rows_to_sync: Iterable[OutboxRow] = (),
        changed: Iterable[int] = (),
    ) -> None:
        self.shards[0].add(changed=changed)  # Even a commit that Redis need not hear of is a change.
        for offer in offers:
            self._of(offer.queue.id).add([offer])
        for row in rows_to_sync:
            self._of(row.queue_id).add(rows_to_sync=[row])

    def withdraw(self, erased: Iterable[Entry]) -> None:
        for entry in erased:
            self._of(entry.queue_id).withdraw([entry])

    def _of(self, queue_id: int) -> BrokerOfferer:
        return self.shards[shard_number(queue_id, len(self.shards))]
