"""A throwaway Postgres."""

import os
import shutil
import signal
import subprocess
import uuid
from urllib.parse import urlsplit

from tests.harness.process import Process
from tests.harness.programs import require

# Postgres refuses to run as root.
UNPRIVILEGED = {"user": "nobody"} if os.geteuid() == 0 else {}


class Postgres(Process):
    """Stock settings but for those given, as in `Postgres(fsync="off")`. The user `postgres` is trusted."""

    kill_signal = signal.SIGQUIT  # No checkpoint, so the next start recovers from the WAL.

    def __init__(self, **settings):
        self.programs = require("postgres").resolve().parent
        super().__init__()
        self.settings = settings
        self.data = self.folder / "data"

    def command(self):
        settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", **self.settings}
        options = [f"--{name}={value}" for name, value in settings.items()]
        return [self.programs / "postgres", "-D", self.data, "-p", self.port, *options]

    def spawn_options(self):
        return UNPRIVILEGED

    def spawn(self):
        if not self.data.exists():
            if UNPRIVILEGED:
                shutil.chown(self.folder, **UNPRIVILEGED)
            initdb = [self.programs / "initdb", "-NA", "trust", "-E", "UTF8", "-U", "postgres", self.data]
            subprocess.run(initdb, check=True, capture_output=True, cwd=self.folder, **UNPRIVILEGED)
        return super().spawn()

    def ready(self):
        return subprocess.run([self.programs / "pg_isready", "-qd", self.url]).returncode == 0

    @property
    def url(self):
        return self._url_of("postgres")

    def _url_of(self, database):
        return f"postgres://postgres@127.0.0.1:{self.port}/{database}?sslmode=disable"

    def create_database(self, copy_of=None):
        """Make an empty database, or a copy of the one at that URL, and return its URL."""
        name, template = f"test_{uuid.uuid4().hex}", urlsplit(copy_of).path[1:] if copy_of else "template1"
        self.sql(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self._url_of(name)

    def sql(self, statement, url=None):
        """Run a statement in the database at `url`, and return its rows as lines of `a|b|c`."""
        psql = [self.programs / "psql", "-XAtq", "-d", url or self.url, "-c", statement]
        return subprocess.run(psql, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
