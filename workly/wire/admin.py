"""Shapes of alert channels and API keys."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from workly.domain.access import Role, is_queue_pattern
from workly.domain.queues import NAME_PATTERN, Shape
from workly.domain.text import check_text
from workly.wire.requests import check_url
from workly.wire.values import Reply, Time

ChannelType = Literal["email", "slack", "webhook"]
SLACK_PREFIXES = ("https://hooks.slack.com/", "https://hooks.slack-gov.com/")
_BARE_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]{1,64}@[A-Za-z0-9.-]{1,189}", re.ASCII)
_MISPLACED_DOT = re.compile(r"(^|[.@])\.|\.(@|$)")


class NewChannel(Shape, kw_only=True):
    type: ChannelType
    target: Annotated[str, Meta(description="An email address, or the URL to post to.")]

    def __post_init__(self) -> None:
        self.target = self.target.strip()
        if self.type == "email":
            if not _BARE_ADDRESS.fullmatch(self.target) or _MISPLACED_DOT.search(self.target):
                raise ValueError("target: expected a bare email address, like ops@example.com")
            return
        check_url(self.target, "target")
        if self.type == "slack" and not self.target.startswith(SLACK_PREFIXES):
            raise ValueError(f"target: a Slack webhook begins with {' or '.join(SLACK_PREFIXES)}")


class Channel(Reply, kw_only=True):
    id: str
    type: ChannelType
    target: str
    created_at: Time
    last_error: Annotated[str, Meta(description="Why its last message was not sent.")] | None = None
    failed_at: Time | None = None


def shown_target(kind: ChannelType, target: str) -> str:
    """A Slack URL is a password, so only enough of it shows to tell two apart."""
    if kind != "slack":
        return target
    up_to_first_segment = "/".join(target.split("/")[:4])
    return f"{up_to_first_segment}/…{target[-4:]}"


class Channels(Reply, kw_only=True):
    channels: list[Channel]
    email_enabled: bool


_Patterns = Annotated[
    list[str],
    Meta(min_length=1, max_length=1000, description="For `app` and `enqueue`. A name may end in `*`."),
]


class NewApiKey(Shape, kw_only=True):
    name: Annotated[str, Meta(min_length=1)]
    role: Role
    queues: _Patterns | None = None

    def __post_init__(self) -> None:
        check_text("name", self.name)
        if self.queues and self.role not in ("app", "enqueue"):
            raise ValueError("queues: only a key with the role `app` or `enqueue` can be limited to queues")
        if not all(map(is_queue_pattern, self.queues or ())):
            raise ValueError(f"queues: each must match {NAME_PATTERN}, and may end in *")


class _Key(Reply, kw_only=True):
    name: str
    role: Role
    queues: list[str] | None = None


class Identity(_Key, kw_only=True):
    workspace: str
    root: Annotated[bool, Meta(description="It may manage workspaces, and act in any.")] | None = None


class ApiKey(_Key, kw_only=True):
    id: str
    created_at: Time
    hint: Annotated[str, Meta(description="The key's last four characters.")] | None = None
    last_used_at: Annotated[Time, Meta(description="To the minute.")] | None = None
    key: Annotated[str, Meta(description="Shown once, when the key is made.")] | None = None


class ApiKeys(Reply, kw_only=True):
    api_keys: list[ApiKey]
