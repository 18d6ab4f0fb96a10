"""How much this machine, or this container, has room for."""

import logging
import math
import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

log = logging.getLogger(__name__)

# For the API's clients, token requests, the database, Redis and files; at most half of a low limit.
RESERVED_FILES = 2048
# Each process has database connections of its own, and a default Postgres allows 100 in all.
MOST_DEFAULT_PROCESSES = 4
MOST_CLIENTS = 10_000

_FILES_BESIDE_CLIENTS = 512
_MOST_FOR_TOKENS = 500
# macOS reports no hard limit, yet refuses a soft one above this.
_FILES_IF_UNLIMITED = 24_576


def raise_file_limit() -> int:
    """Take as many open files as the system allows without privileges, and return how many."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = _FILES_IF_UNLIMITED if hard == resource.RLIM_INFINITY else hard
    if soft == resource.RLIM_INFINITY:
        return most
    if soft < most:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
            return most
    return soft


def in_flight_limit(wanted: int) -> int:
    """How many attempts a process may have in flight, each of which holds a socket."""
    files = raise_file_limit()
    room = files - min(RESERVED_FILES, files // 2)
    if room < wanted:
        log.warning(
            f"The open file limit of {files} lowers WORKLY_MAX_IN_FLIGHT from {wanted} to {room}. "
            f"Raise the limit (ulimit -n) to {wanted + RESERVED_FILES}, or lower the setting."
        )
    return min(wanted, room)


def sockets_for_tokens(max_in_flight: int) -> int:
    """A token request outlasts the slot of the attempt that began it, so these come on top of the slots."""
    return min(max(16, max_in_flight // 20), _MOST_FOR_TOKENS)


def client_limit(in_flight: int) -> int:
    """How many clients a process may have connected, beside that many attempts."""
    spare = raise_file_limit() - in_flight - sockets_for_tokens(in_flight)
    return min(MOST_CLIENTS, spare - min(_FILES_BESIDE_CLIENTS, spare // 2))


def default_processes(cpus: int, *, both_roles: bool) -> int:
    """How many processes one role gets."""
    share = cpus // 2 if both_roles or cpus <= 2 else cpus
    return max(1, min(share, MOST_DEFAULT_PROCESSES))


def usable_cpus() -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cpus, cpu_quota()))


def cpu_quota(root: Path = Path("/")) -> float:
    """The tightest CPU limit of this process's control groups, which is how a container is limited."""
    return min(map(_quota_of, _control_groups(root)), default=math.inf)


def _control_groups(root: Path) -> Iterator[Path]:
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:  # Not Linux.
        return
    for line in lines:
        _, controllers, name = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            # A parent's limit binds too, and a container may see its own group mounted as the top one.
            group = PurePosixPath(name.lstrip("/"))
            for level in (group, *group.parents):
                yield root / "sys/fs/cgroup" / ("cpu" if controllers else "") / level


def _quota_of(group: Path) -> float:
    for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # Versions 2 and 1.
        with suppress(OSError):
            quota, period = " ".join((group / name).read_text() for name in files).split()
            return math.inf if quota in ("max", "-1") else int(quota) / int(period)
    return math.inf
