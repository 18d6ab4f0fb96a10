"""Run Locust, headless and bounded, on a throwaway stack.

The command is `python -m loadtest.mixed.local LOCUST [OPTION...]`.
The options are Locust's, and override the defaults below.
"""

import subprocess
import sys
from pathlib import Path

from tests.harness import ROOT, Postgres, Redis, Server, clean_environment

LOCUSTFILE = Path(__file__).with_name("locustfile.py")
REPORT = ROOT / "build" / "loadtest.html"
DEFAULTS = ["--users", "50", "--spawn-rate", "10", "--run-time", "60s", "--only-summary", "--html", REPORT]


def main(locust: str, *options: str) -> int:
    REPORT.parent.mkdir(exist_ok=True)
    with Postgres() as postgres, Redis() as redis:
        storage = {"WORKLY_DATABASE_URL": postgres.url, "WORKLY_REDIS_URL": redis.url}
        with Server("serve", **storage) as server:
            command = [locust, "-f", LOCUSTFILE, "--headless", "--host", server.url, *DEFAULTS, *options]
            return subprocess.run(command, env=clean_environment()).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
