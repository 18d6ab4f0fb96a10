import random

import pytest

from tests.wire.builders import task_source
from workly.domain.clock import EARLIEST_MS, LATEST_MS, show_time
from workly.wire.decoding import decode
from workly.wire.tasks import NewTask
from workly.wire.values import parse_bound, parse_time

NOON = "2027-01-15T12:00:00Z"


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("2027-01-15T12:00:00.000Z", NOON),
        ("2027-01-15T17:45:00+05:45", NOON),
        ("2027-01-15T12:00:00-00:00", NOON),
        ("2027-01-15T12:00:10.910Z", "2027-01-15T12:00:10.91Z"),
        ("2027-01-15T12:00:00.123999999Z", "2027-01-15T12:00:00.123Z"),
        ("1969-12-31T23:59:59.9999Z", "1969-12-31T23:59:59.999Z"),
        ("0001-01-01T00:00:00Z", "0001-01-01T00:00:00Z"),
        ("9999-12-31T23:59:59.999Z", "9999-12-31T23:59:59.999Z"),
    ],
)
def test_times_in_and_out(given, shown):
    assert show_time(parse_time("run_at", given)) == shown


@pytest.mark.parametrize(
    "text",
    [
        "",
        "2027-01-15",
        "2027-01-15T12:00:00",
        "2027-01-15 12:00:00Z",
        "2027-01-15T12:00Z",
        "20270115T120000Z",
        "2027-02-30T12:00:00Z",
        "2027-01-15T12:00:00+24:00",
        "2027-01-15T12:00:00Z\n",
        "0000-01-01T00:00:00Z",
        "0001-01-01T00:00:00+01:00",
        "9999-12-31T23:59:59-01:00",
    ],
)
def test_what_is_not_a_time(text):
    with pytest.raises(ValueError, match=r"^run_at: expected a time like"):
        parse_time("run_at", text)


def test_a_bound_may_be_a_date_or_empty():
    assert show_time(parse_bound("since", "2027-01-15")) == "2027-01-15T00:00:00Z"
    assert parse_bound("since", "") is None


def test_every_time_reads_back_as_itself():
    chance = random.Random(1)
    for _ in range(3000):
        ms = chance.randint(EARLIEST_MS, LATEST_MS)
        ms -= ms % chance.choice([1, 10, 100, 1000, 60_000])
        assert parse_time("run_at", show_time(ms)) == ms


def times_at_noon(fields):
    now = parse_time("now", NOON)
    return [ms and ms - now for ms in decode(task_source(**fields), NewTask).times(now)]


@pytest.mark.parametrize(
    ("fields", "due_and_expiry_ms"),
    [
        ({}, [0, None]),
        ({"delay_seconds": 1.2346}, [1235, None]),
        ({"run_at": "2027-01-15T11:59:00Z"}, [-60_000, None]),
        ({"delay_seconds": 5, "expires_in_seconds": 5}, [5000, 5000]),
        ({"expires_at": "2027-01-15T12:01:00Z"}, [0, 60_000]),
    ],
)
def test_when_a_task_is_due_and_expires(fields, due_and_expiry_ms):
    assert times_at_noon(fields) == due_and_expiry_ms


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"delay_seconds": 0, "run_at": NOON}, "delay_seconds, run_at: give only one"),
        ({"expires_in_seconds": 1, "expires_at": NOON}, "expires_in_seconds, expires_at: give only one"),
        ({"delay_seconds": 253e9}, "delay_seconds: ends after the year 9999"),
        ({"delay_seconds": 5, "expires_in_seconds": 4}, "expires_in_seconds: is before run_at"),
        ({"expires_at": "2027-01-15T11:00:00Z"}, "expires_at: is before run_at, which is now"),
    ],
)
def test_times_that_make_no_sense(fields, message):
    with pytest.raises(ValueError, match=f"^{message}"):
        times_at_noon(fields)
