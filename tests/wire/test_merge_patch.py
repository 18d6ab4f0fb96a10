import random

import msgspec
import pytest

from workly.domain.errors import Invalid
from workly.wire.decoding import convert, merge_patch
from workly.wire.queues import QueueSettings

BEFORE = {
    "max_attempts": 9,
    "rate_per_second": 5,
    "lanes": {"by_host": True, "auto_pause": {"after_failures": 3}},
}


def settings(values):
    return convert(values, QueueSettings)


@pytest.mark.parametrize(
    ("patch", "after"),
    [
        ({}, BEFORE),
        ({"auto_pause": None}, BEFORE),
        ({"max_concurrency": 7}, BEFORE | {"max_concurrency": 7}),
        ({"max_attempts": None, "rate_per_second": None, "lanes": None}, {}),
        (
            {"lanes": {"auto_pause": None, "ordered": True}},
            BEFORE | {"lanes": {"by_host": True, "ordered": True}},
        ),
    ],
)
def test_patches(patch, after):
    original = settings(BEFORE)
    assert merge_patch(original, patch) == settings(after)
    assert original == settings(BEFORE)


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        ({"colour": None}, "'colour' is not a setting"),
        ({"lanes": {"colour": 1}}, "colour' is not a setting"),
        ({"max_attempts": 0}, "^max_attempts: "),
        ({"max_attempts": {"a": None}}, "^max_attempts: "),
        ({"lanes": []}, "^lanes: "),
        ({"lanes": {"auto_pause": {"after_failures": None}}}, "^lanes: auto_pause: .*after_failures"),
        ({"min_backoff_seconds": 4000}, "^max_backoff_seconds: "),
        ({"auto_pause": {"after_failures": 1}}, "^auto_pause: .* not both"),
        ({"lanes": {"ordered": True, "max_concurrency": 2}}, "^lanes: max_concurrency: "),
    ],
)
def test_refusals(patch, words):
    with pytest.raises(Invalid, match=words):
        merge_patch(settings(BEFORE), patch)


def rfc_7386(target, patch):
    if not isinstance(patch, dict):
        return patch
    merged = target | {key: rfc_7386(target.get(key, {}), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}


def test_a_series_of_patches_agrees_with_the_rfc():
    chance, document, patched = random.Random(1), {}, QueueSettings()

    def some_of(**options):
        return {key: chance.choice([None, value]) for key, value in options.items() if chance.random() < 0.5}

    for number in range(1, 1000):
        lanes = some_of(by_host=True, rate_per_second=number / 8, auto_pause={"after_failures": number})
        patch = some_of(max_attempts=number, timeout_seconds=1 + number / 8, retry_on_4xx=True, lanes=lanes)
        document, patched = rfc_7386(document, patch), merge_patch(patched, patch)
        assert msgspec.json.encode(patched) == msgspec.json.encode(settings(document))
