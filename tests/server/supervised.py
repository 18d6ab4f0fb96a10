"""A parent whose children do what their role says. It is a program, since tests must not fork."""

import logging
import select
import signal
import sys

from workly.domain.errors import StartupError
from workly.server import supervisor

log = logging.getLogger("child")


def run_child(role, lifeline):
    if role == "buggy":
        raise ZeroDivisionError
    if role == "refusing":
        raise StartupError("the database is gone")
    signal.signal(signal.SIGTERM, signal.SIG_IGN if role == "stubborn" else signal.default_int_handler)
    try:
        log.info("ready", extra={"role": role})
        while not select.select([lifeline.fd], [], [], supervisor.BEAT_SECONDS)[0]:
            lifeline.beat()
        log.info("orphaned", extra={"role": role})
    except KeyboardInterrupt:
        log.info("finishing", extra={"role": role})


if __name__ == "__main__":
    line = '{"message": "%(message)s", "role": "%(role)s", "pid": %(pid)s, "by": %(process)s}'
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter(line, defaults={"pid": 0}))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    supervisor.BEAT_SECONDS = 0.3
    supervisor.supervise(sys.argv[2:], run_child, grace_seconds=float(sys.argv[1]))
