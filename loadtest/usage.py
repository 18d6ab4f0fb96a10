"""What a program and its children use of the machine."""

import re
from contextlib import suppress
from pathlib import Path

import psutil

from tests.harness import Postgres, Process, Redis

MB = 1_000_000


def cpu_seconds(program: Process) -> float:
    """Children that have ended count too, as Postgres's backends do."""
    total = 0.0
    for pid in [program.pid, *program.child_pids()]:
        with suppress(psutil.NoSuchProcess):
            times = psutil.Process(pid).cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total


def memory_mb(program: Process) -> float:
    """Resident memory, summed over the processes."""
    return sum(psutil.Process(pid).memory_info().rss for pid in [program.pid, *program.child_pids()]) / MB


def proportional_memory_mb(program: Process) -> float:
    """PSS, summed over the processes, so that a page which they share counts once. Linux only."""
    return (
        sum(psutil.Process(pid).memory_full_info().pss for pid in [program.pid, *program.child_pids()]) / MB
    )


def peak_process_mb(program: Process) -> float:
    """The most resident memory that any one of the processes has ever had. Linux only."""
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in [program.pid, *program.child_pids()])
    return max(int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) for status in statuses) * 1024 / MB


def database_bytes(postgres: Postgres) -> int:
    return int(postgres.sql("SELECT pg_database_size(current_database())"))


def wal_bytes(postgres: Postgres) -> int:
    """All that has been written so far."""
    return int(postgres.sql("SELECT pg_current_wal_lsn() - '0/0'"))


def redis_bytes(redis: Redis) -> int:
    return redis.call("INFO")["used_memory"]


def redis_scripts(redis: Redis, statistic: str) -> int:
    """The `calls` of scripts so far, or the `usec` spent in them."""
    commands = redis.call("INFO", "commandstats")
    return sum(commands.get(f"cmdstat_{name}", {}).get(statistic, 0) for name in ("eval", "evalsha"))


def redis_entries(redis: Redis) -> int:
    """Keys and the members of keys, so that a leak into one shared key shows too."""
    count_entries = """
        local size_of = {zset = "ZCARD", hash = "HLEN", set = "SCARD", list = "LLEN"}
        local entries = 0
        for _, key in ipairs(redis.call("KEYS", "*")) do
          entries = entries + redis.call(size_of[redis.call("TYPE", key).ok] or "EXISTS", key)
        end
        return entries"""
    return redis.call("EVAL", count_entries, 0)
