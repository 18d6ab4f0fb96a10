import pytest

pytest.register_assert_rewrite("tests.faults.ledger")

from tests.faults.ledger import Ledger  # noqa: E402


@pytest.fixture
def ledger(run):
    return run(Ledger())
