"""One delivery's view of its task's checkpoints, and the sleeps and waits that are kept in them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote

from workly.sdk.functions.backend import Attempt, Backend, Saved
from workly.sdk.functions.outcomes import StaleAttempt, Suspension

MAX_NAME_BYTES = 200
MISSING: Any = object()

# The step that is running, if any. Its journal tells it from a step of a function that a test drains there.
_running_step: ContextVar[tuple["Journal | None", str]] = ContextVar("running_step", default=(None, ""))


def check_name(name: str) -> None:
    if name in ("", ".", "..") or len(name.encode()) > MAX_NAME_BYTES or any(map(_is_control, name)):
        raise ValueError(
            f"{name!r} cannot name a checkpoint or a signal, which takes 1 to {MAX_NAME_BYTES} bytes "
            "with no control character, and is not . or .."
        )


def _is_control(character: str) -> bool:
    return character < " " or "\x7f" <= character <= "\x9f"


class Journal:
    """All but `claim` may block. Nothing is fetched until a function needs it."""

    def __init__(self, backend: Backend, attempt: Attempt) -> None:
        self.backend, self.attempt = backend, attempt
        self.is_stale = False  # Set by a detached function's heartbeat.
        self._saved: Saved | None = None
        self._claimed: set[str] = set()
        self._lock = threading.Lock()

    def claim(self, name: str, kind: str = "") -> str:
        """The checkpoint's name for this use of `name`. A bad one raises before any work is done for it."""
        check_name(name)
        journal, outer = _running_step.get()
        if journal is self:
            name = f"{outer}>{name}"
        with self._lock:
            checkpoint, count = kind + name, 1
            while checkpoint in self._claimed:
                count += 1
                checkpoint = f"{kind}{name}#{count}"
            self._claimed.add(checkpoint)
        check_name(checkpoint)
        return checkpoint

    @property
    def is_inside_a_step(self) -> bool:
        return _running_step.get()[0] is self

    @contextmanager
    def inside(self, step: str) -> Iterator[None]:
        """Names that are claimed here begin with the step's.

        Once the step is saved they are not claimed again. A later use of one would take its value otherwise.
        """
        token = _running_step.set((self, step))
        try:
            yield
        finally:
            _running_step.reset(token)

    def get(self, checkpoint: str) -> Any:
        """Its value, or MISSING."""
        if self.is_stale:
            raise StaleAttempt
        return self._read().checkpoints.get(checkpoint, MISSING)

    def save(self, checkpoint: str, value: Any) -> Any:
        return self.backend.save(self.attempt, checkpoint, value)

    def sleep(self, checkpoint: str, duration_seconds: float) -> None:
        if left_seconds := self._seconds_left(checkpoint, duration_seconds):
            raise Suspension(left_seconds)

    def wait_for(self, signal: str, checkpoint: str, deadline: str, timeout_seconds: float | None) -> Any:
        was_read_earlier = self._saved is not None
        if (given := self.get(checkpoint)) is not MISSING:
            return given
        saved, earlier_deadline = self._read(), MISSING if timeout_seconds is None else self.get(deadline)
        if signal not in saved.signals:
            left_seconds = None if timeout_seconds is None else self._seconds_left(deadline, timeout_seconds)
            if left_seconds != 0:
                raise Suspension(left_seconds, f"signal/{quote(signal, safe='')}")
            if was_read_earlier:  # It may have come during the steps since then.
                saved = self.backend.saved(self.attempt)
        if signal not in saved.signals or self._is_late(saved.signalled_at[signal], earlier_deadline):
            return self.save(checkpoint, None)
        return self.save(checkpoint, True if saved.signals[signal] is None else saved.signals[signal])

    def _is_late(self, signalled_at: datetime, deadline: Any) -> bool:
        """A task may wake long after its timeout. Both clocks must agree, in case the server's is ahead."""
        latest = min(signalled_at, self.backend.now())
        return deadline is not MISSING and datetime.fromisoformat(deadline) < latest

    def _seconds_left(self, checkpoint: str, duration_seconds: float) -> float:
        """Until the time that was saved when the function first came here."""
        if (until := self.get(checkpoint)) is MISSING:
            wake = self.backend.now() + timedelta(seconds=duration_seconds)
            until = self.save(checkpoint, wake.isoformat(timespec="milliseconds"))
        return max((datetime.fromisoformat(until) - self.backend.now()).total_seconds(), 0)

    def _read(self) -> Saved:
        if self._saved is None:  # Steps that run side by side may each read, which does no harm.
            self._saved = self.backend.saved(self.attempt)
        return self._saved
