"""The parent of `workly serve`: it starts the children, replaces the dead and the frozen, and stops them all.

It has no threads and no event loop, so that it is safe to fork at any time.
"""

import logging
import mmap
import os
import select
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

from workly.domain.errors import StartupError

log = logging.getLogger(__name__)

FIRST_DELAY_SECONDS = 0.1
LONGEST_DELAY_SECONDS = 10.0
# A child that lived this long did not die of starting, so its successor need not wait longer.
STEADY_SECONDS = 10.0
# A child that misses this many heartbeats is frozen. They are counted, since a whole machine may pause.
BEAT_SECONDS, MOST_MISSED_BEATS = 5.0, 9

_STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT}
_SIGNALS = {*_STOP_SIGNALS, signal.SIGCHLD}


class Lifeline(NamedTuple):
    """What ties a child to its parent."""

    fd: int  # It becomes readable when the parent dies.
    missed_beats: mmap.mmap  # One byte that the two share.

    def beat(self) -> None:
        """Call this every `BEAT_SECONDS`."""
        self.missed_beats[0] = 0


RunChild = Callable[[str, Lifeline], None]


def supervise(roles: Sequence[str], run_child: RunChild, grace_seconds: float) -> None:
    """Keep one child per role until SIGTERM or SIGINT; then give them `grace_seconds` to end."""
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
    missed_beats: mmap.mmap = field(default_factory=lambda: mmap.mmap(-1, 1))


class _Parent:
    def __init__(self, places: list[_Place], run_child: RunChild, cleanup: ExitStack) -> None:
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
        listen_at = time.monotonic() + BEAT_SECONDS
        while not self._wait(until=min([listen_at, *(place.start_at for place in self._vacant)])):
            if time.monotonic() >= listen_at:
                listen_at = time.monotonic() + BEAT_SECONDS
                self._kill_frozen()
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

    def _kill_frozen(self) -> None:
        for pid, place in self._children.items():
            if place.missed_beats[0] < MOST_MISSED_BEATS:
                place.missed_beats[0] += 1
            else:
                log.error("process is frozen, and is killed", extra={"role": place.role, "pid": pid})
                os.kill(pid, signal.SIGKILL)

    def _wait(self, until: float) -> bool:
        """Sleep until then, or until a signal, and return whether that was one to stop."""
        signalled, _, _ = select.select([self._signals], [], [], max(0, until - time.monotonic()))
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
        place.start_at, lifeline = time.monotonic(), Lifeline(self._lifeline, place.missed_beats)
        lifeline.beat()
        # Blocked, or a signal for the new child would reach the parent's pipe and stop everyone.
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
        try:
            pid = os.fork()
            if pid == 0:
                self._be_child(place.role, lifeline)
        except OSError as error:
            log.error("process could not be started", extra={"role": place.role, "cause": error.strerror})
            self._vacate(place)
        else:
            self._children[pid] = place
            log.info("process started", extra={"role": place.role, "pid": pid})
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)

    def _be_child(self, role: str, lifeline: Lifeline) -> NoReturn:
        status = 1
        try:
            signal.set_wakeup_fd(-1)
            for number in _SIGNALS:
                # Ctrl-C reaches the whole group, and the parent passes it on as SIGTERM.
                signal.signal(number, signal.SIG_IGN if number == signal.SIGINT else signal.SIG_DFL)
            for file in self._own_files:
                os.close(file)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
            self._run_child(role, lifeline)
            status = 0
        except StartupError as error:
            log.error("%s", error, extra={"role": role})
        except BaseException:
            log.exception("process failed", extra={"role": role})
        finally:
            # Not sys.exit, which would run the parent's clean-ups here.
            os._exit(status)
