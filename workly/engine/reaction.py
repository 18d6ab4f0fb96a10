"""What a reaction is. Each file in `reactions/` defines one, and is found by being there."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import compress
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from workly.domain.groups import Group
from workly.domain.queues import Queue
from workly.domain.tasks import FullTask, Task
from workly.domain.transitions import Transition
from workly.engine.locks import Lock
from workly.store.sql import Sql
from workly.store.transitions import Shortcut

if TYPE_CHECKING:
    from workly.engine.transaction import Transaction


class Reaction:
    """A feature that must happen in the same commit as a transition of a task.

    It says which tasks it is about, and every path asks it: accepting, recording, cancelling, expiring and
    purging. Tasks that no reaction is about take one statement for a whole batch, with no transaction.

    A hook is given all its transitions at once. The number of its statements must not grow with theirs.
    """

    # It is about the tasks in which this field is set, and those of the queues for which `watches` is true.
    task_field: str | None = None
    on_create = False  # Whether it reacts to new tasks.
    on_change = False  # Whether it reacts to the transitions of stored tasks.
    on_take_back = False  # Whether it must also hear of an attempt that was opened and never sent.
    # Whether the next task has to wait for it. Then results are recorded at once, and not batched for 40 ms.
    is_urgent = False
    # Steps that do its work within the one statement of a plain batch, when no other reaction is about a
    # task. The results that this leaves out are written in a transaction, as usual.
    shortcut: Shortcut | None = None
    # Whether `after_successes` can stand for both hooks, when first attempts succeed and no other reaction is
    # about their tasks. That spares reading each task again, and making a transition of it.
    has_success_shortcut = False
    # Whether to try `accept_at_once` first, for an enqueue of one task that no other reaction is about.
    has_accept_shortcut = False

    def watches(self, queue: Queue) -> bool:
        return False

    def lock_for(self, task: Task, queue: Queue | None) -> Lock | None:
        """Name what must be locked before the task is. `queue` is None if it has been deleted."""
        return None

    async def late_locks(self, sql: Sql, ending: Sequence[Task]) -> Mapping[str, Collection[Lock]]:
        """By task, what its hooks may lock besides. It is asked only after a batch has met a lock."""
        return {}

    def check_new(self, transaction: "Transaction", task: Task) -> None:
        """Raise a `WorklyError` to refuse the enqueue that would create this task."""

    async def accept_at_once(
        self, sql: Sql, new: Sequence[FullTask], outbox_id: str, now: int
    ) -> list[Task | None]:
        """In one statement, answer these enqueues with waiting tasks that exist, and write their outbox rows.

        Each that gets None goes through a transaction, as usual.
        """
        return [None] * len(new)

    async def before_write(self, transaction: "Transaction", transitions: Sequence[Transition]) -> None:
        """This may still change the tasks."""

    async def after_write(self, transaction: "Transaction", transitions: Sequence[Transition]) -> None:
        """This is given only the transitions that were written."""

    async def after_successes(self, transaction: "Transaction", saved: Sequence[Task]) -> None:
        """These have gone from `pending` to `succeeded`. They are given as they started."""

    async def after_groups_end(self, transaction: "Transaction", ended: Sequence[Group]) -> None:
        """Every reaction to changes hears of every group's end. They are locked, and have been saved."""


class Reactions:
    """Some reactions, and a quick way to ask which of them are about a task."""

    def __init__(self, every: Sequence[Reaction]) -> None:
        self.every = every
        self._fields = fields = [reaction.task_field for reaction in every if reaction.task_field]
        # The first field is repeated, since `attrgetter` returns a tuple only for two or more.
        self._field_values: Callable[[Task], tuple[Any, ...]] = attrgetter(*fields, *fields[:1])
        self._watching = functools.lru_cache(maxsize=4096)(self._find_watching)
        self._with_fields = functools.cache(self._find_with_fields)

    def none_about(self, tasks: Iterable[Task], queue: Queue) -> bool:
        return not (self._watching(queue) or any(map(any, map(self._field_values, tasks))))

    def about(self, task: Task, queue: Queue | None) -> tuple[Reaction, ...]:
        watching = self._watching(queue) if queue else ()
        if not any(values := self._field_values(task)):  # Every plain task is asked about.
            return watching
        return self._with_fields(watching, tuple(compress(self._fields, values)))

    def locks_for(self, task: Task, queue: Queue | None) -> list[Lock]:
        return [lock for reaction in self.about(task, queue) if (lock := reaction.lock_for(task, queue))]

    def _find_watching(self, queue: Queue) -> tuple[Reaction, ...]:
        return tuple(reaction for reaction in self.every if reaction.watches(queue))

    def _find_with_fields(
        self, watching: tuple[Reaction, ...], fields: tuple[str, ...]
    ) -> tuple[Reaction, ...]:
        return tuple(one for one in self.every if one in watching or one.task_field in fields)


@functools.cache
def _discover() -> list[Reaction]:
    package = importlib.import_module("workly.engine.reactions")
    names = sorted(module.name for module in pkgutil.iter_modules(package.__path__))
    return [importlib.import_module(f"{package.__name__}.{name}").REACTION for name in names]


@functools.cache
def on_create() -> Reactions:
    return Reactions([reaction for reaction in _discover() if reaction.on_create])


@functools.cache
def on_change() -> Reactions:
    return Reactions([reaction for reaction in _discover() if reaction.on_change])
