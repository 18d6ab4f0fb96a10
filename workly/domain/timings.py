"""The periods that decide how soon a fault is noticed and mended. docs/guarantees.md relies on them.

Tests shorten them all by one factor, which keeps their proportions. The factor is not a setting: with short
leases, a busy server loses attempts that are in flight.
"""

import os

SCALE_VARIABLE = "WORKLY_TEST_TIME_SCALE"
_SCALE = float(os.environ.get(SCALE_VARIABLE) or 1)


def _ms(production_ms: int) -> int:
    return round(production_ms * _SCALE)


LEASE_MS = _ms(6000)
# An attempt that was started ahead is sent this soon after its claim, or not at all. Tests do not shorten it.
SEND_AHEAD_SECONDS = 0.025
# How often a process checks the epoch, a dispatcher reaps, and the leader looks for maintenance to do.
POLL_SECONDS = _SCALE
# A process is idle after this long with no work, and then polls at the longer interval.
IDLE_AFTER_SECONDS, IDLE_POLL_SECONDS = 5 * _SCALE, 2.75 * _SCALE  # The next poll after that is the third.
# Dispatchers on another Redis keep the epoch for as long as they show a sign of life this often.
TAKEOVER_SECONDS = 5 * _SCALE
LEADER_LOCK_MS, REBUILD_LOCK_MS = _ms(5000), _ms(3000)
# After this long with no sign of life from any dispatcher, or from any API process, the leases of detached
# attempts start afresh.
OUTAGE_AFTER_MS = _ms(3000)
# An outbox row this old was not cleared by the process that wrote it.
OUTBOX_REPLAY_AFTER_MS = _ms(2000)
# A shard of a cluster that has left an outbox row for this long is rebuilt, if it returns.
SHARD_GIVEN_UP_AFTER_MS = _ms(10_000)

# The database ends a statement, or a transaction that idles, after this long.
STATEMENT_TIMEOUT_MS = _ms(5000)
# We give up on a database that says nothing for this long.
DATABASE_DEADLINE_SECONDS = 8 * _SCALE
# A problem that may pass by itself is logged once it has lasted this long.
WARN_AFTER_SECONDS = 3 * _SCALE

# A stored time that is this much too far ahead was written by a clock that has been set back since.
CLOCK_STEP_MS = 10 * 60_000
