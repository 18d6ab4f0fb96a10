import random

import pytest

from tests.domain.builders import BLOCKED, NOW, REFUSED, SUCCESS, TIMEOUT, answer, attempt
from workly.domain.clock import HOUR, MINUTE, SECOND
from workly.domain.gates import WHOLE_QUEUE, Gate, observe, probe_delay_ms, watching_gate
from workly.domain.outcomes import INTERRUPTED
from workly.domain.queues import AutoPause, LaneSettings, Queue, QueueSettings
from workly.domain.tasks import NO_LANE, EndedAttempt


def queue_with(**settings):
    identity = {"id": 1, "kind": "queue", "name": "orders", "version": 1, "created_at": 0, "updated_at": 0}
    return Queue(settings=QueueSettings(**settings), paused=False, **identity)


AFTER_THREE = AutoPause(after_failures=3)
PLAIN = queue_with()
BY_QUEUE = queue_with(auto_pause=AFTER_THREE)
BY_LANE = queue_with(lanes=LaneSettings(auto_pause=AFTER_THREE))


def show(gate, *results, started_at=NOW, finished_at=NOW):
    queue = BY_QUEUE if gate.lane == WHOLE_QUEUE else BY_LANE
    for result in results:
        observe(gate, queue, EndedAttempt(attempt(started_at=started_at), result, finished_at, None))
    return gate


@pytest.fixture(params=[WHOLE_QUEUE, "acme"])
def gate(request):
    return Gate(1, request.param)


@pytest.mark.parametrize(
    ("queue", "lane", "watcher"),
    [
        (PLAIN, "acme", None),
        (BY_QUEUE, "acme", WHOLE_QUEUE),
        (BY_QUEUE, NO_LANE, WHOLE_QUEUE),
        (BY_LANE, "acme", "acme"),
        (BY_LANE, NO_LANE, None),
    ],
)
def test_which_gate_watches_a_lane(queue, lane, watcher):
    assert watching_gate(queue, lane) == watcher


@pytest.mark.parametrize(
    ("result", "streak"),
    [
        *((result, 2) for result in (answer(500), answer(600), TIMEOUT, REFUSED)),
        *(
            (result, 1)
            for result in (answer(302), answer(404), answer(408), answer(429), INTERRUPTED, BLOCKED)
        ),
        (SUCCESS, 0),
    ],
)
def test_what_counts_toward_the_streak(gate, result, streak):
    show(gate, TIMEOUT, result)
    assert (gate.streak, gate.auto_paused_since, gate.closed_until) == (streak, None, 0)


def test_probes_rest_twice_as_long_each_time():
    seconds = [probe_delay_ms(failed) // SECOND for failed in (0, 1, 2, 3, 4, 5, 10**9)]
    assert seconds == [30, 60, 120, 240, 480, 600, 600]


def test_a_pause_its_probes_and_its_end(gate):
    show(gate, TIMEOUT, TIMEOUT, answer(502))
    first_probe = NOW + 30 * SECOND
    assert (gate.auto_paused_since, gate.auto_pause_error, gate.closed_until) == (
        NOW,
        "HTTP 502",
        first_probe,
    )

    show(gate, TIMEOUT, started_at=NOW - 1, finished_at=first_probe)  # In flight since before the pause.
    show(gate, INTERRUPTED, started_at=first_probe, finished_at=first_probe)
    assert (gate.probes, gate.closed_until) == (0, first_probe)

    show(gate, answer(404), started_at=first_probe, finished_at=first_probe + 5)
    assert (gate.probes, gate.auto_pause_error, gate.auto_paused_since) == (1, "HTTP 404", NOW)
    assert gate.closed_until == first_probe + 5 + MINUTE

    assert show(gate, SUCCESS) == Gate(1, gate.lane)


@pytest.mark.parametrize(
    ("lane", "results", "held_ms"),
    [
        ("acme", [answer(429, "60")], MINUTE),
        ("acme", [answer(503, "86400")], HOUR),
        ("acme", [answer(429, "60"), answer(429, "5"), answer(429), SUCCESS], MINUTE),
        ("acme", [answer(500, "60"), answer(429)], None),
        (WHOLE_QUEUE, [answer(429, "60")], None),
    ],
)
def test_retry_after_holds_a_lane(lane, results, held_ms):
    assert show(Gate(1, lane), *results).closed_until == (NOW + held_ms if held_ms else 0)


def test_reopening_ends_an_auto_pause_and_a_hold_but_no_override():
    gate = show(Gate(1, "acme", max_concurrency=2), *[answer(503, "60")] * 3)
    gate.reopen()
    assert gate == Gate(1, "acme", max_concurrency=2)


@pytest.mark.parametrize(
    ("gate", "forget_at"),
    [
        (Gate(1, "acme"), 0),
        (show(Gate(1, "acme"), TIMEOUT), NOW + HOUR),
        (show(Gate(1, "acme"), answer(429, "60")), NOW + MINUTE),
        (show(Gate(1, "acme"), TIMEOUT, TIMEOUT, TIMEOUT), None),
        (show(Gate(1, WHOLE_QUEUE), TIMEOUT), None),
        (Gate(1, "acme", paused=True), None),
        (Gate(1, "acme", rate_per_second=0.5), None),
    ],
)
def test_when_a_gate_is_forgotten(gate, forget_at):
    assert gate.forget_at == forget_at


def test_it_is_paused_exactly_when_enough_failures_follow_the_last_success(gate):
    chance, failures, now = random.Random(1), 0, NOW
    counting, neutral = (
        [TIMEOUT, REFUSED, answer(503, "40")],
        [answer(404), answer(429, "9"), INTERRUPTED, BLOCKED],
    )
    for _ in range(3000):
        result, now = chance.choice([SUCCESS, *counting, *neutral]), now + chance.randrange(MINUTE)
        failures = 0 if result is SUCCESS else failures + (result in counting)
        show(gate, result, started_at=now - chance.randrange(MINUTE), finished_at=now)
        assert (gate.auto_paused_since is not None) == (gate.next_probe_at is not None) == (failures >= 3)
        assert gate.closed_until <= now + 10 * MINUTE


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"max_concurrency": 1}, 1),
        ({"max_concurrency": 3}, 1),
        ({"max_concurrency": 9, "lanes": LaneSettings(by_host=True)}, 4),
        ({"max_concurrency": 9, "lanes": LaneSettings(max_concurrency=8)}, 8),
    ],
)
def test_a_lane_holds_half_of_its_queue_by_default(settings, expected):
    assert queue_with(**settings).lane_concurrency == expected
