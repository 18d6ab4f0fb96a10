"""A task with a debounce key replaces the waiting task that has that key, if there is one.

Two enqueues must not both find a key free, so a transaction locks it, and `matching.py` looks for its task.
A key that is in use, as a hot one is, needs only the shortcut.
"""

from collections.abc import Sequence

from workly.domain.queues import Queue
from workly.domain.tasks import FullTask, Task, debounced
from workly.domain.transitions import Transition
from workly.engine.locks import LANE, Lock
from workly.engine.matching import key_of
from workly.engine.reaction import Reaction
from workly.engine.transaction import Transaction
from workly.store import debounce, floors
from workly.store.sql import Sql


class Debounce(Reaction):
    task_field = "debounce_key"
    on_create = has_accept_shortcut = True

    def lock_for(self, task: Task, queue: Queue | None) -> Lock:
        """The key is locked as if it were a lane, since its task may not exist yet."""
        return LANE, (task.queue_id, task.debounce_key)

    async def before_write(self, transaction: Transaction, transitions: Sequence[Transition]) -> None:
        for one in transitions:
            one.task.revision = transaction.now
            floors.note_free_key(transaction.sql.hints, debounce.key_of(one.task), transaction.now)

    async def accept_at_once(
        self, sql: Sql, new: Sequence[FullTask], outbox_id: str, now: int
    ) -> list[Task | None]:
        """Of several with one key the last is stored, and each caller is shown its own."""
        last = {key_of(one.task): one for one in new}
        stored = {
            key_of(task): task for task in await debounce.replace(sql, [*last.values()], outbox_id, now)
        }
        return [debounced(task, one.task) if (task := stored.get(key_of(one.task))) else None for one in new]


REACTION = Debounce()
