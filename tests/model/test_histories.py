"""To run other seeds, or many more: `MODEL_SEEDS=100-600 .venv/bin/pytest tests/model/test_histories.py`."""

import os

import pytest

from tests.model.history import History

FIRST, LAST = map(int, os.environ.get("MODEL_SEEDS", "0-11").split("-"))
ACTIONS = 200


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
async def test_a_random_history_keeps_the_promises(world, seed):
    history = History(world, seed)
    try:
        await history.play(ACTIONS)
        await history.finish()
    finally:
        print(*history.log, dict(history.ledger.seen), sep="\n")
