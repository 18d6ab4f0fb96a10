"""Standing in a migration's way."""

import contextlib
import subprocess

from tests.harness import eventually
from tests.migration.writing import PATIENCE


@contextlib.contextmanager
def holding(postgres, url, statement):
    """Keep a transaction open that has run this statement."""
    psql = [postgres.programs / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-d", url]
    with subprocess.Popen(psql, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as session:
        print(f"BEGIN; {statement};\n\\echo held", file=session.stdin, flush=True)
        assert "held\n" in iter(session.stdout.readline, "")
        yield


def wait_for_a_lock_wait(postgres, url, in_query):
    """Until a statement that matches this pattern has been seen waiting."""
    waiting = f"""SELECT FROM pg_stat_activity
                  WHERE datname = current_database() AND wait_event_type = 'Lock' AND query ~* '{in_query}'"""
    eventually(lambda: postgres.sql(f"SELECT EXISTS ({waiting})", url), "t".__eq__, PATIENCE)
