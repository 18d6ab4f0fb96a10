"""Queues and their settings."""

import re
from collections.abc import Container
from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from workly.domain.clock import to_ms, to_seconds
from workly.domain.errors import Conflict, Invalid
from workly.domain.results import MAX_RESULT_BYTES, SHOWN_BYTES
from workly.domain.targets import check_target_name
from workly.domain.workspaces import DEFAULT, Workspace, full_name

CALLBACKS, WORKFLOWS = "_callbacks", "_workflows"
# These are made on demand. Clients may configure them, but not enqueue to them.
OWN_QUEUES = (CALLBACKS, WORKFLOWS)
MAX_CONCURRENCY = 10_000
NAME_PATTERN = "[a-z0-9_-]{1,64}"
_NAME = re.compile(NAME_PATTERN)
_HUNDRED_YEARS = 3_155_760_000

MaxAttempts = Annotated[int, Meta(ge=1, le=1000, description="Attempts before giving up.")]
Timeout = Annotated[float, Meta(ge=1, le=1800, description="Seconds that one attempt may take.")]
Backoff = Annotated[float, Meta(ge=0, le=_HUNDRED_YEARS, description="A bound on the wait between attempts.")]
Period = Annotated[float, Meta(ge=0, le=_HUNDRED_YEARS, description="Seconds from its end. 0 is for ever.")]
Concurrency = Annotated[int, Meta(ge=1, le=MAX_CONCURRENCY, description="Attempts in flight at once.")]
Rate = Annotated[float, Meta(gt=0, le=10_000, description="Attempts started per second.")]

# A schedule owns a hidden queue, whose tasks are its runs. That gives runs the one delivery engine.
Kind = Literal["queue", "schedule"]


class Shape(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """Something that users send us. Decoding is strict; `wire.decoding` adds the leniency."""


def plain_number(value: float) -> float:
    return int(value) if value == int(value) and abs(value) < 2**53 else value


class RetryPolicy(Shape, kw_only=True):
    max_attempts: MaxAttempts = 5
    min_backoff_seconds: Backoff = 2
    max_backoff_seconds: Backoff = 3600
    backoff_multiplier: Annotated[float, Meta(ge=1, description="Growth of the wait per attempt.")] = 2
    timeout_seconds: Timeout = 30
    retry_on_4xx: Annotated[bool, Meta(description="Also retry 4xx answers other than 408 and 429.")] = False

    def __post_init__(self) -> None:
        self.min_backoff_seconds = to_seconds(to_ms(self.min_backoff_seconds))
        self.max_backoff_seconds = to_seconds(to_ms(self.max_backoff_seconds))
        self.timeout_seconds = to_seconds(to_ms(self.timeout_seconds))
        self.backoff_multiplier = plain_number(self.backoff_multiplier)
        if self.max_backoff_seconds < self.min_backoff_seconds:
            raise ValueError(
                f"max_backoff_seconds: {self.max_backoff_seconds} is less than "
                f"min_backoff_seconds ({self.min_backoff_seconds})"
            )


class AutoPause(Shape, kw_only=True):
    """Stop calling an endpoint that is down, and probe it until it is back."""

    after_failures: Annotated[int, Meta(ge=1, le=10_000)]


class LaneAutoPause(AutoPause, kw_only=True):
    """The same, for each lane by itself."""

    alert: Annotated[bool, Meta(description="Send an alert when a lane pauses or resumes.")] | UnsetType = (
        UNSET
    )


class LaneLimits(Shape, kw_only=True):
    max_concurrency: Concurrency | UnsetType = UNSET
    rate_per_second: Rate | UnsetType = UNSET

    def __post_init__(self) -> None:
        if self.rate_per_second:
            self.rate_per_second = plain_number(self.rate_per_second)

    def check_for_ordered_lane(self) -> None:
        if (self.max_concurrency or 1) > 1:
            raise ValueError("max_concurrency: an ordered lane sends one task at a time")


class LaneSettings(LaneLimits, kw_only=True):
    """What holds for each lane of a queue."""

    by_host: Annotated[bool, Meta(description="A task with no lane takes its URL's host.")] = False
    ordered: Annotated[bool, Meta(description="One task at a time per lane, in enqueue order.")] = False
    auto_pause: LaneAutoPause | UnsetType = UNSET

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ordered:
            self.check_for_ordered_lane()


class RetentionSettings(Shape, kw_only=True):
    """Replaces the server's periods for one queue. Cancelled tasks go with the succeeded."""

    succeeded_seconds: Period | UnsetType = UNSET
    failed_seconds: Period | UnsetType = UNSET

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            if (seconds := getattr(self, name)) is not UNSET:
                if 0 < seconds < 1:
                    raise ValueError(f"{name}: must be at least 1, or 0 to keep them for ever")
                setattr(self, name, to_seconds(to_ms(seconds)))

    def period_ms(self, state: str, server_ms: int) -> int:
        seconds = self.failed_seconds if state == "failed" else self.succeeded_seconds
        return server_ms if seconds is UNSET else to_ms(seconds)


class QueueSettings(RetryPolicy, kw_only=True):
    max_concurrency: Concurrency = 3
    rate_per_second: Rate | UnsetType = UNSET
    auto_pause: AutoPause | UnsetType = UNSET
    lanes: LaneSettings | UnsetType = UNSET
    standard_webhooks: Annotated[bool, Meta(description="Also sign as Standard Webhooks does.")] = False
    retention: RetentionSettings | UnsetType = UNSET
    # A schedule keeps its own target here, on its hidden queue.
    target: (
        Annotated[str, Meta(description="The target of tasks that give no url or target.")] | UnsetType
    ) = UNSET
    max_result_bytes: Annotated[
        int, Meta(ge=0, le=MAX_RESULT_BYTES, description="The longest response that is kept as a result.")
    ] = SHOWN_BYTES

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rate_per_second:
            self.rate_per_second = plain_number(self.rate_per_second)
        if self.target is not UNSET:
            check_target_name(self.target)
        if self.auto_pause and self.lanes and self.lanes.auto_pause:
            raise ValueError("auto_pause: set it for the queue or for its lanes, not both")


class Queue:
    """A queue as it was at one version. Any change makes a new version."""

    def __init__(
        self,
        *,
        id: int,
        kind: Kind,
        name: str,
        version: int,
        settings: QueueSettings,
        paused: bool,
        created_at: int,
        updated_at: int,
        stored_settings: str = "{}",
        settings_error: str | None = None,
        workspace: Workspace = DEFAULT,
        paused_by: str | None = None,
    ) -> None:
        self.id, self.kind, self.name, self.version = id, kind, name, version
        self.workspace, self.full_name = workspace, full_name(workspace.id, name)
        self.settings, self.paused = settings, paused
        self.paused_by = paused_by  # The name of a key. A schedule's is on its hidden queue.
        self.created_at, self.updated_at = created_at, updated_at
        # The settings as they are in the database, with any keys that only a newer server knows.
        self.stored_settings = stored_settings
        # If those cannot be read, this says why. `settings` then has the defaults, and nothing may be sent.
        self.settings_error = settings_error
        self.lanes = settings.lanes or _NO_LANE_SETTINGS
        self.stamp = f"{id}:{version}"
        self.timeout_ms = to_ms(settings.timeout_seconds)
        self.auto_pause = settings.auto_pause or self.lanes.auto_pause or None

    def require_readable(self) -> None:
        if self.settings_error:
            raise Conflict(
                f"The stored settings of {self.kind} {self.name} cannot be read: {self.settings_error}. "
                "Replace them with a PUT."
            )

    @property
    def page(self) -> str:
        """Its path in the dashboard."""
        workspace = "" if self.workspace.id == DEFAULT.id else f"/w/{self.workspace.name}"
        return f"{workspace}/{self.kind}s/{self.name}"

    @property
    def lane_concurrency(self) -> int:
        """Half the queue's by default, so that one hung lane always leaves room for the others."""
        return self.lanes.max_concurrency or max(1, self.settings.max_concurrency // 2)


_NO_LANE_SETTINGS = LaneSettings()


def default_settings(name: str) -> QueueSettings:
    """The settings of a queue that is made on demand."""
    # One queue delivers all callbacks, and one the steps of all workflows, so they must keep up with all.
    return QueueSettings(max_concurrency=100) if name in OWN_QUEUES else QueueSettings()


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def check_name(
    kind: Kind | Literal["workspace", "workflow"], name: str, *, allow: Container[str] = ()
) -> None:
    if not is_name(name):
        raise Invalid(f"{kind}: a name is 1 to 64 lower-case letters, digits, dashes or underscores")
    if kind in ("queue", "workspace") and name.startswith("_") and name not in allow:
        raise Invalid(f"{kind}: names that begin with an underscore are reserved")
