import random
from types import SimpleNamespace

import pytest

from workly.domain import clock
from workly.domain.clock import Clock, to_ms, to_seconds


@pytest.fixture(autouse=True)
def stopped_at_1000_seconds(monkeypatch):
    monkeypatch.setattr(clock, "time", SimpleNamespace(time=lambda: 1000.0, monotonic=lambda: 0))


@pytest.mark.parametrize(
    ("readings", "offset_ms"),
    [
        pytest.param([], 0, id="no reading yet"),
        pytest.param([(500_100, 500, 509)], 0, id="a slow reply does not shake a right clock"),
        pytest.param([(621_000, 500, 501)], 120_000, id="behind"),
        pytest.param([(380_000, 500, 501)], -120_000, id="ahead"),
        pytest.param([(621_000, 500, 501), (721_000, 600, 609)], 120_000, id="nor a corrected one"),
        pytest.param([(621_000, 500, 501), (600_000, 600, 600)], 0, id="this machine's clock was set right"),
    ],
)
def test_alignment(readings, offset_ms):
    ours = Clock()
    for reading in readings:
        ours.align(*reading)
    assert ours.now_ms() == 1_000_000 + offset_ms


def test_the_error_never_grows_and_is_within_the_quickest_round_trip():
    chance = random.Random(1)
    for _ in range(100):
        ours, skew_ms = Clock(), chance.randint(-120_000, 120_000)
        bound_ms = abs(skew_ms)
        for asked_at in range(20):
            trip_ms = chance.choice([2, 50, 900])
            ours.align(
                asked_at * 1000 + chance.randint(0, trip_ms) + skew_ms, asked_at, asked_at + trip_ms / 1000
            )
            error_ms = abs(ours.now_ms() - 1_000_000 - skew_ms)
            assert error_ms <= min(bound_ms, trip_ms) + 1
            bound_ms = min(bound_ms, error_ms)


@pytest.mark.parametrize(("seconds", "shown"), [(2.0, "2"), (0.0004, "0"), (1.005, "1.005"), (0.2996, "0.3")])
def test_durations_are_rounded_to_milliseconds(seconds, shown):
    assert repr(to_seconds(to_ms(seconds))) == shown
