"""The parent of `workly serve`: it starts the children, replaces the dead, and stops them all.

It has no threads and no event loop, so that it is safe to fork at any time.
"""

import logging
import os
import select
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import NoReturn

from workly.domain.errors import StartupError

log = logging.getLogger(__name__)

FIRST_DELAY_SECONDS = 0.1
LONGEST_DELAY_SECONDS = 10.0
# A child that lived this long did not die of starting, so its successor need not wait longer.
STEADY_SECONDS = 10.0

_STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT}
_SIGNALS = {*_STOP_SIGNALS, signal.SIGCHLD}


def supervise(roles: Sequence[str], run_child: Callable[[str, int], None], grace_seconds: float) -> None:
    """Keep one child per role until SIGTERM or SIGINT; then give them `grace_seconds` to end.

    A child runs `run_child(role, lifeline_fd)`. The lifeline becomes readable when the parent dies.
    """
    with ExitStack() as cleanup:
        parent = _Parent([_Place(role) for role in roles], run_child, cleanup)
        try:
            parent.keep_children()
        finally:
            parent.stop_children(grace_seconds)


def restart_delay(last_delay: float, lived_seconds: float) -> float:
    doubled = 0 if lived_seconds >= STEADY_SECONDS else last_delay * 2
    return min(max(doubled, FIRST_DELAY_SECONDS), LONGEST_DELAY_SECONDS)


@dataclass(eq=False)
class _Place:
    """One entry of `roles`, which one child after another fills."""

    role: str
    start_at: float = 0.0
    delay: float = 0.0


class _Parent:
    def __init__(
        self, places: list[_Place], run_child: Callable[[str, int], None], cleanup: ExitStack
    ) -> None:
        self._run_child = run_child
        self._vacant = places
        self._children: dict[int, _Place] = {}
        self._lifeline, self._lifeline_held = os.pipe()
        # Python writes each signal's number here, so none is missed between a check and a wait.
        self._signals, signals_written = os.pipe()
        os.set_blocking(signals_written, False)
        self._own_files = (self._lifeline_held, self._signals, signals_written)
        for file in (self._lifeline, *self._own_files):
            cleanup.callback(os.close, file)
        cleanup.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(signals_written))
        for number in _SIGNALS:
            cleanup.callback(signal.signal, number, signal.signal(number, lambda *_: None))

    def keep_children(self) -> None:
        while not self._wait(until=min((place.start_at for place in self._vacant), default=None)):
            for pid, place, ending in self._reap():
                log.error("process died", extra={"role": place.role, "pid": pid, "cause": ending})
                self._vacate(place)
            due = [place for place in self._vacant if place.start_at <= time.monotonic()]
            self._vacant = [place for place in self._vacant if place not in due]
            for place in due:
                self._start(place)

    def stop_children(self, grace_seconds: float) -> None:
        deadline = time.monotonic() + grace_seconds
        for pid in self._children:
            os.kill(pid, signal.SIGTERM)
        while True:
            for pid, place, ending in self._reap():
                log.info("process stopped", extra={"role": place.role, "pid": pid, "cause": ending})
            if not self._children or time.monotonic() >= deadline:
                break
            self._wait(until=deadline)
        for pid, place in self._children.items():
            log.warning("process did not stop in time, and is killed", extra={"role": place.role, "pid": pid})
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)

    def _wait(self, until: float | None) -> bool:
        """Sleep until then, or until a signal, and return whether that was one to stop."""
        timeout = None if until is None else max(0, until - time.monotonic())
        signalled, _, _ = select.select([self._signals], [], [], timeout)
        return bool(signalled) and not _STOP_SIGNALS.isdisjoint(os.read(self._signals, 1024))

    def _reap(self) -> Iterator[tuple[int, _Place, str]]:
        with suppress(ChildProcessError):
            # Any child, since a container's first process also inherits every orphan.
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                pid, code = ended[0], os.waitstatus_to_exitcode(ended[1])
                if place := self._children.pop(pid, None):
                    yield pid, place, f"signal {-code}" if code < 0 else f"exit status {code}"

    def _vacate(self, place: _Place) -> None:
        now = time.monotonic()
        place.delay = restart_delay(place.delay, lived_seconds=now - place.start_at)
        place.start_at = now + place.delay
        self._vacant.append(place)

    def _start(self, place: _Place) -> None:
        place.start_at = time.monotonic()
        # Blocked, or a signal for the new child would reach the parent's pipe and stop everyone.
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
        try:
            pid = os.fork()
            if pid == 0:
                self._be_child(place.role)
        except OSError as error:
            log.error("process could not be started", extra={"role": place.role, "cause": error.strerror})
            self._vacate(place)
        else:
            self._children[pid] = place
            log.info("process started", extra={"role": place.role, "pid": pid})
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)

    def _be_child(self, role: str) -> NoReturn:
        status = 1
        try:
            signal.set_wakeup_fd(-1)
            for number in _SIGNALS:
                # Ctrl-C reaches the whole group, and the parent passes it on as SIGTERM.
                signal.signal(number, signal.SIG_IGN if number == signal.SIGINT else signal.SIG_DFL)
            for file in self._own_files:
                os.close(file)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
            self._run_child(role, self._lifeline)
            status = 0
        except StartupError as error:
            log.error("%s", error, extra={"role": role})
        except BaseException:
            log.exception("process failed", extra={"role": role})
        finally:
            # Not sys.exit, which would run the parent's clean-ups here.
            os._exit(status)
