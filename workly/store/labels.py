"""The index of labels. An entry is `KEY:VALUE`, a tab, the task's state, a space and its id.

So the tasks that have a label and a state are one range, in the order of their ids. Entries follow from a
task's `labels` column, and so need no index by task.
"""

from workly.store.places import LIVE, Place
from workly.store.planner import among

STATE_WHILE_LIVE = "pending"


def _entries(rows: str, place: Place, *more: str) -> str:
    state = f"'{STATE_WHILE_LIVE}'" if place == LIVE else "state"
    entry = f"pair.key || ':' || pair.value || '\t' || {state} || ' ' || {rows}.id"
    return f"SELECT {', '.join([entry, *more])} FROM {rows} CROSS JOIN json_each_text(labels::json) AS pair"


def adding(rows: str, place: Place) -> str:
    """A step that indexes the tasks in the table `rows`."""
    return f"INSERT INTO {place.labels} (entry, queue_id) {_entries(rows, place, 'queue_id')}"


def removing(rows: str, place: Place) -> str:
    return f"DELETE FROM {place.labels} WHERE {among('entry', _entries(rows, place))}"


def is_not_of(rows: str, place: Place) -> str:
    return f"entry NOT IN ({_entries(rows, place)})"


def stem(state: str) -> str:
    """What comes before the id, in the entries for the parameter `label`."""
    return f":label::text || '\t{state} '"


def task_id(state: str) -> str:
    return f"substr(entry, length({stem(state)}) + 1)"


def is_on_task(parameter: str) -> str:
    return f"""EXISTS (SELECT 1 FROM json_each_text(labels::json) AS pair
                       WHERE pair.key || ':' || pair.value = :{parameter})"""
