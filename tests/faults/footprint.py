"""What Redis holds, seen from outside."""

from tests.faults.ledger import AFTER_A_CRASH
from tests.harness import eventually


def work_keys(redis):
    """Every key but those of an idle installation: one epoch's marker, and its table of queues."""
    keys = set(redis.call("KEYS", "*"))
    marker = max((key for key in keys if key.count(":") == 2), default="")
    return keys - {marker, f"{marker}:queues"}


def assert_no_work_is_left(redis):
    eventually(lambda: work_keys(redis), lambda keys: not keys, AFTER_A_CRASH)
