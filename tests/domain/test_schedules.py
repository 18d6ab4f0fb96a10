import pytest

from tests.domain.builders import NOW
from workly.domain.schedules import Schedule


@pytest.mark.parametrize(
    ("overlap", "missed", "late_ms", "busy", "reason"),
    [
        ("skip", "skip", 0, False, None),
        ("skip", "skip", 60_000, False, None),
        ("skip", "skip", 60_001, False, "missed"),
        ("skip", "skip", 0, True, "overlap"),
        ("skip", "skip", 60_001, True, "missed"),
        ("allow", "skip", 0, True, None),
        ("skip", "catch_up", 10**9, False, None),
        ("skip", "catch_up", 10**9, True, "overlap"),
        ("allow", "catch_up", 10**9, True, None),
    ],
)
def test_what_becomes_of_a_slot(overlap, missed, late_ms, busy, reason):
    schedule = Schedule(
        1, "@daily", "UTC", overlap, missed, next_run_at=NOW, paused_at=None, last_run_id=None, request=None
    )
    assert schedule.skip_reason(NOW, NOW + late_ms, busy=busy) == reason
