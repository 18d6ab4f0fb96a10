"""Reading a page of a list from the ranges of indexes that have its order, however long the history is.

An index has the order of a list only within one place, queue and state. So a page is merged from the first
few *marks* of each such range. A mark is a text that sorts as its row does, and ends in the task's id.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from workly.domain.tasks import RunState
from workly.store import labels
from workly.store.filters import INDEXED, Filter, Order
from workly.store.hints import BOTTOM
from workly.store.places import LIVE, Place
from workly.store.planner import ANY_ID, as_filter, leading, unindexed_number, unindexed_text
from workly.store.starts import RUNNING

# Adding this gives every sort key the same number of digits.
_KEY_OFFSET = 2 * 10**15
ID_IN_MARK = f"substr(value, {len(str(_KEY_OFFSET)) + 1})"
_LIVE_QUEUES = "FROM queues WHERE workspace_id = :workspace_id AND kind = :kind AND deleted_at IS NULL"
_KEY_HOLDERS = """SELECT task_id FROM idempotency_keys WHERE idempotency_key = :idempotency_key
                  UNION ALL SELECT id FROM format_1_tasks WHERE idempotency_key = :idempotency_key"""
_IN_BOUNDS = "id > :lowest", "id < :highest"
# The ids of runs are a sliver of the statistics, so with the bounds in sight the planner would expect none.
_IN_UNSEEN_BOUNDS = "id > (SELECT :lowest::text)", "id < (SELECT :highest::text)"
_USUAL = "pending", "succeeded"


def first_of_each(
    marks: str, is_one_queue: bool, states: Sequence[str], direction: str, *, has_index_in_order: bool = True
) -> str:
    """Select as `value` the first of `marks`, which is a query on one `of_queue` and one `of_state`.

    If no index has its order, its first row costs as much as its page, and so is not looked at first.
    """
    each_state = " UNION ALL ".join(f"SELECT '{state}'::text AS of_state" for state in states)
    queues = (
        "SELECT :queue_id::bigint AS of_queue" if is_one_queue else f"SELECT id AS of_queue {_LIVE_QUEUES}"
    )
    # The LIMIT keeps the planner from choosing by a state's statistics, which are often out of date.
    pairs = f"SELECT * FROM ({queues}) AS some_queues CROSS JOIN ({each_state}) AS states LIMIT {2**31}"
    if has_index_in_order and not is_one_queue:
        # A page can only hold rows of the ranges whose own first row would be on it.
        heads = f"SELECT *, ({marks} LIMIT 1) AS head FROM ({pairs}) AS every_pair LIMIT {2**31}"
        pairs = (
            f"SELECT * FROM ({heads}) AS heads WHERE head IS NOT NULL ORDER BY head {direction} LIMIT :limit"
        )
    page = f"SELECT array_agg(mark) FROM ({marks} LIMIT :limit) AS page"
    return f"SELECT value FROM ({pairs}) AS pairs CROSS JOIN unnest(({page})) AS value"


def _first(marks: str) -> str:
    return f"SELECT mark AS value FROM ({marks} LIMIT :limit) AS page"


def in_its_queue(which: Filter, column: str = "queue_id") -> str:
    if which.queue_id is None:
        return as_filter(f"{column} IN (SELECT id {_LIVE_QUEUES})")
    return f"{column} = :queue_id"


def in_queue_and_state(which: Filter, place: Place, *, is_indexed: bool) -> list[str]:
    state = "state" if is_indexed else unindexed_text("state")
    states = ", ".join(f"'{state}'" for state in which.states_in(place))
    return [
        in_its_queue(which, "queue_id" if is_indexed else unindexed_number("queue_id")),
        f"{state} IN ({states})",
    ]


def id_bounds(which: Filter, place: Place) -> Sequence[str]:
    """Bounds open the primary key, which is a poor way to one queue's live tasks."""
    return [ANY_ID] if place == LIVE and not which.is_in_a_period else _IN_BOUNDS


def is_narrowed(which: Filter) -> bool:
    return any(getattr(which, name) is not None for name in ("queue_id", "state", "phase", *INDEXED))


def few_ids(which: Filter, place: Place, *, by_label: bool) -> str | None:
    """A condition that leaves few tasks, so that it is best to read them all."""
    if which.idempotency_key is not None:
        return f"id = ANY(ARRAY({_KEY_HOLDERS}))"
    if place == LIVE and which.state in ("running", "cancelled"):
        return RUNNING
    if by_label:
        ids = " UNION ALL ".join(
            f"SELECT {labels.task_id(*one)} {labelled(place, *one)}" for one in label_ranges(which, place)
        )
        return f"id = ANY(ARRAY({ids}))"
    return None


def label_ranges(which: Filter, place: Place) -> list[tuple[labels.Kind, str]]:
    """Each is a kind of term and a state. A task that matches has an entry in exactly one."""
    states: Sequence[str] = which.states_in(place)
    if states and place == LIVE:
        states = [labels.STATE_WHILE_LIVE]
    return [(kind, state) for kind in labels.kinds_in(place) for state in states]


def labelled(place: Place, kind: labels.Kind, state: str) -> str:
    stem = labels.stem(kind, state)
    return f"FROM {place.labels} WHERE entry > {stem} || :lowest::text AND entry < {stem} || :highest::text"


@dataclass(frozen=True)
class Ranges:
    """The ranges of one list in one place. In the order of creation, the cursor is `lowest` or `highest`."""

    place: Place
    which: Filter
    order: Order
    after: tuple[int, str] | None
    by_label: bool  # Whether to go by the index of labels.
    is_all: bool  # Whether nearly every task of its kind is in the list.

    def queries(self) -> list[str]:
        """Each selects marks as `value`."""
        which, place, is_by_id = self.which, self.place, self.order.by == "created_at"
        if not (states := which.states_in(place)):
            return []
        as_filters = in_queue_and_state(which, place, is_indexed=False)
        if few := few_ids(which, place, by_label=self.by_label and not is_by_id):
            return [_first(self._all_sorted([few, *as_filters]))]
        if self.by_label:
            return [_first(self._by_label(*one)) for one in label_ranges(which, place)]
        if which.group_id is not None:
            if not is_by_id:
                return [_first(self._all_sorted(as_filters))]
            return [_first(self._by_id("group_id", as_filters))]
        if is_by_id and self.is_all:
            where = [in_its_queue(which, unindexed_number("queue_id")), *_IN_UNSEEN_BOUNDS]
            return [_first(self._marks(where, ["id"]))]
        # In both places, some indexes treat the usual state apart from the others.
        usual, others = ([state for state in states if (state in _USUAL) == it] for it in (True, False))
        is_one_queue, direction = which.queue_id is not None, self.order.direction
        return [
            first_of_each(marks, is_one_queue, some, direction, has_index_in_order=self._has_index_in_order)
            for some in (usual, others)
            if some
            for marks in self._of_one_queue_and_state(some)
        ]

    def _of_one_queue_and_state(self, states: list[RunState]) -> list[str]:
        by, is_usual = self.order.by, states[0] in _USUAL
        where = ["queue_id = of_queue", "state = of_state"]
        # This opens three partial indexes. But it makes the planner expect so few rows that it may rather
        # sort them all, so it is only for those.
        unusual = [] if is_usual else ["state <> 'succeeded'"]
        if by == "created_at":
            for name in INDEXED if self.place != LIVE else ():
                if getattr(self.which, name) is not None and not (is_usual and name == "last_status"):
                    return [self._by_id(name, where + unusual * (name == "last_status"))]
            return [self._by_id("queue_id", where[1:])]
        if self.place == LIVE:
            in_state = [where[0], f"state = '{states[0]}'", *([] if is_usual else [ANY_ID])]
            return [self._by_key(self.order.key, in_state)]
        if by == "attempt_count" and is_usual:
            retried = self._by_key(by, [*where, "attempt_count > 1"])
            return [retried, *self._succeeded_at_once(where[1:])]
        if by != "run_at":
            where += unusual
        # The attempt that succeeded ended its task.
        return [
            self._by_key("finished_at" if by == "last_attempt_at" and is_usual else self.order.key, where)
        ]

    def _succeeded_at_once(self, where: list[str]) -> list[str]:
        """These have no entry in the index on the count, and among them the order is that of their ids."""
        where = [*where, "attempt_count <= 1"]
        if self.after and self.after[0] == 1:
            where.append(f"id {self._beyond} :id")
        elif self.after and (self.after[0] < 1) == self.order.descending:
            return []
        return [self._by_id("queue_id", where)]

    @property
    def _has_index_in_order(self) -> bool:
        return self.place != LIVE or self.order.by in ("created_at", "run_at")

    @property
    def _beyond(self) -> str:
        return "<" if self.order.descending else ">"

    def _marks(self, where: list[str], sorted_by: list[str], but: str = "") -> str:
        conditions = " AND ".join([*where, *self.which.conditions(self.place, but)])
        ordering = ", ".join(f"{term} {self.order.direction}" for term in sorted_by)
        key, rows = self.order.key, f"{self.place.tasks} WHERE {conditions} ORDER BY {ordering}"
        if not self._has_index_in_order:  # Or every row would get a mark before the sort.
            key, rows = "sort_key", f"(SELECT {key} AS sort_key, id FROM {rows} LIMIT :limit) AS first_rows"
        return f"SELECT ({key} + {_KEY_OFFSET}) || id AS mark FROM {rows}"

    def _by_id(self, first: str, where: list[str]) -> str:
        """`first` is the queue's id or one of `INDEXED`."""
        column, value = INDEXED.get(first, (first, "of_queue"))
        bounds = _IN_BOUNDS if self.after else id_bounds(self.which, self.place)
        return self._marks([leading(column, value), *where, *bounds], [column, "id"], but=first)

    def _by_key(self, key: str, where: list[str]) -> str:
        # A condition on the key is what lets the planner use its partial index.
        cursor = f"{key} {self._beyond}= :key::bigint AND ({key}, id) {self._beyond} (:key::bigint, :id)"
        where = [*where, cursor if self.after else f"{key} > {BOTTOM}"]
        if self.which.is_in_a_period:
            where += _IN_BOUNDS
        return self._marks(where, [key, "id"])

    def _all_sorted(self, where: list[str]) -> str:
        key, id = unindexed_number(self.order.key), unindexed_text("id")
        cursor = [f"({key}, {id}) {self._beyond} (:key::bigint, :id)"] if self.after else []
        return self._marks([*where, *cursor], [key, id])

    def _by_label(self, kind: labels.Kind, state: str) -> str:
        which, id = self.which, labels.task_id(kind, state)
        where, conditions = [in_its_queue(which)], which.conditions(self.place)
        said_by_term = [labels.is_on_task(name) for name in which.label_values][: labels.LABELS_IN_TERM[kind]]
        if conditions != said_by_term:
            task = (
                f"SELECT 1 FROM {self.place.tasks} WHERE id = {id} AND {as_filter(' AND '.join(conditions))}"
            )
            where.append(f"({task} LIMIT 1) IS NOT NULL")
        return f"""SELECT {_KEY_OFFSET} || {id} AS mark {labelled(self.place, kind, state)}
                   AND {" AND ".join(where)} ORDER BY entry {self.order.direction}"""
