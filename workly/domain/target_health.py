"""When a target disables itself. Every dispatcher applies what it has seen to the same stored target."""

from dataclasses import dataclass

from workly.domain.clock import SECOND, show_time
from workly.domain.outcomes import SHOWN_ERROR_LENGTH
from workly.domain.targets import Target

GONE = "HTTP 410 Gone"


@dataclass(slots=True)
class Tally:
    """What one dispatcher has seen of one target's attempts lately. A time of 0 is never."""

    succeeded_at: int = 0  # The last time.
    first_failed_at: int = 0
    last_failed_at: int = 0
    # A failure counts only against the version that it happened to, which may have been mended since.
    failed_at_version: int = 0
    gone_at_version: int = 0
    error: str = ""

    def add_success(self, at: int) -> None:
        self.succeeded_at = max(self.succeeded_at, at)

    def add_failure(self, at: int, version: int, error: str) -> None:
        if version > self.failed_at_version:
            self.failed_at_version, self.first_failed_at, self.last_failed_at = version, at, 0
        if version == self.failed_at_version:
            self.first_failed_at = min(self.first_failed_at, at)
            if at >= self.last_failed_at:
                self.last_failed_at, self.error = at, error

    def add_gone(self, version: int) -> None:
        self.gone_at_version = max(self.gone_at_version, version)

    def add(self, other: "Tally") -> None:
        self.add_success(other.succeeded_at)
        self.add_gone(other.gone_at_version)
        if other.last_failed_at:
            self.add_failure(other.first_failed_at, other.failed_at_version, other.error)
            self.add_failure(other.last_failed_at, other.failed_at_version, other.error)


def failing_since(target: Target, tally: Tally) -> int | None:
    """Since when every attempt has failed. When in doubt it is the later time, which disables later."""
    if target.failing_since is not None and target.failing_since > tally.succeeded_at:
        return target.failing_since
    if not _has_failed_last(target, tally):
        return None
    return tally.first_failed_at if tally.first_failed_at > tally.succeeded_at else tally.last_failed_at


def reason_to_disable(target: Target, tally: Tally) -> str | None:
    if tally.gone_at_version == target.version:
        return GONE
    since, limit_ms = failing_since(target, tally), target.disable_after_ms
    if since is None or limit_ms is None or not _has_failed_last(target, tally):
        return None
    if tally.last_failed_at - since < limit_ms:
        return None
    began = show_time(since - since % SECOND)
    return f"every attempt has failed since {began}, the last with: {tally.error[:SHOWN_ERROR_LENGTH]}"


def _has_failed_last(target: Target, tally: Tally) -> bool:
    return tally.failed_at_version == target.version and tally.last_failed_at > tally.succeeded_at
