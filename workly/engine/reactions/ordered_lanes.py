"""An ordered lane sends one task at a time, in the order of their commits.

Its tasks are numbered under the lane's lock. All but the first, its head, are `behind`, and Redis does not
know of them. The commit that ends the head releases the next.
"""

from collections.abc import Sequence

from workly.domain.errors import Invalid
from workly.domain.queues import Queue
from workly.domain.tasks import Task
from workly.domain.transitions import Transition
from workly.engine.locks import LANE, Lock
from workly.engine.reaction import Reaction
from workly.engine.transaction import Transaction
from workly.store import lanes


class OrderedLanes(Reaction):
    task_field = "position"
    on_create = on_change = is_urgent = True
    shortcut = lanes.RELEASING_THE_NEXT  # A lane's rate is set by the round trips of each of its tasks.

    def watches(self, queue: Queue) -> bool:
        return queue.lanes.ordered

    def lock_for(self, task: Task, queue: Queue | None) -> Lock:
        return LANE, task.lane_key

    def check_new(self, transaction: Transaction, task: Task) -> None:
        if task.priority or task.debounce_key:
            raise Invalid(
                f"{'priority' if task.priority else 'debounce_key'}: not allowed in an ordered lane"
            )

    async def before_write(self, transaction: Transaction, transitions: Sequence[Transition]) -> None:
        """Put the tasks that are new or replayed at the back of their lanes."""
        joining = [one.task for one in transitions if one.new_state == "pending" != one.old_state]
        if keys := {task.lane_key for task in joining}:
            # A callback joins a lane that nobody knew of when the transaction took its locks.
            await transaction.lock((LANE, key) for key in keys)
            last = await lanes.last_positions(transaction.sql, keys)
            for task in joining:
                # A lane that was empty goes on from the time, and so above the dead entries in its index.
                last[task.lane_key] = max(last[task.lane_key] + 1, transaction.now)
                task.position, task.behind = last[task.lane_key], True

    async def after_write(self, transaction: Transaction, transitions: Sequence[Transition]) -> None:
        """Release the head of each lane that a task has joined or left."""
        keys = {
            one.task.lane_key
            for one in transitions
            if one.task.position != (one.before and one.before.position)
            and one.task.queue_id in transaction.queues
        }
        transaction.offer(await lanes.release_heads(transaction.sql, keys))


REACTION = OrderedLanes()
