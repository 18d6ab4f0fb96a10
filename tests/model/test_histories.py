"""MODEL_SEEDS chooses the histories, as in `MODEL_SEEDS=100-399` or `MODEL_SEEDS=7-7`."""

import os

import pytest

from tests.model.history import History

FIRST, LAST = map(int, os.environ.get("MODEL_SEEDS", "0-7").split("-"))
ACTIONS = 200


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
async def test_a_random_history_keeps_the_promises(world, seed):
    history = History(world, seed)
    try:
        await history.play(ACTIONS)
        await history.finish()
    finally:
        print(*history.log, dict(history.ledger.seen), sep="\n")
