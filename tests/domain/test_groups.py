import random
from collections import Counter

import pytest

from workly.domain.groups import Group


def group_of(*states, status):
    group = Group("grp_1", created_at=0, status=status)
    for state in states:
        group.move(None, "pending")
        group.move("pending", state)
    return group


@pytest.mark.parametrize(
    ("status", "states", "ending"),
    [
        ("open", [], None),
        ("open", ["succeeded"], None),
        ("running", ["failed", "pending"], None),
        ("running", [], "succeeded"),
        ("running", ["succeeded", "succeeded"], "succeeded"),
        ("running", ["succeeded", "failed"], "failed"),
        ("running", ["succeeded", "cancelled"], "failed"),
    ],
)
def test_endings(status, states, ending):
    group = group_of(*states, status=status)
    assert group.finish_if_done(7) == bool(ending)
    assert (group.status, group.finished_at) == ((ending, 7) if ending else (status, None))


def test_a_finished_group_is_frozen_and_finishes_once():
    group = group_of("failed", status="running")
    group.finish_if_done(7)
    group.move("failed", "pending")
    group.move("pending", "succeeded")
    assert not group.finish_if_done(8)
    assert group == Group("grp_1", created_at=0, status="failed", total=1, failed=1, finished_at=7)


def test_counts_match_a_recount_through_replays_and_deletions():
    chance, group, states = random.Random(1), group_of(status="open"), {}
    for _ in range(3000):
        task, new = chance.randrange(30), chance.choice([None, "pending", "succeeded", "failed", "cancelled"])
        group.move(states.get(task), new)
        states[task] = new
        recount = Counter(filter(None, states.values()))
        counts = Counter(
            pending=group.remaining, succeeded=group.succeeded, failed=group.failed, cancelled=group.cancelled
        )
        assert (group.total, counts) == (recount.total(), recount)
