"""Alert channels, and sending a message to one. `services.alerter` decides when."""

from workly.delivery import notices
from workly.domain import ids
from workly.domain.errors import AlertFailed, ChannelExists, EmailUnavailable, Invalid, Missing
from workly.domain.gates import WHOLE_QUEUE, Gate
from workly.domain.queues import Queue
from workly.operations.common import Made
from workly.operations.engine.change import Change
from workly.operations.engine.context import Context
from workly.store import alerts
from workly.store.alerts import Channel, Notice
from workly.store.sql import Sql
from workly.wire import admin as wire
from workly.wire.values import show_time

MAX_CHANNELS = 10
SHOWN_ERROR_LENGTH = 200
_NO_SMTP = "Email needs WORKLY_SMTP_URL and WORKLY_SMTP_FROM to be set on the server."


async def list_channels(context: Context) -> wire.Channels:
    """List the alert channels, oldest first."""
    shown = [_show(channel) for channel in await alerts.channels(context.db)]
    return wire.Channels(channels=shown, email_enabled=context.mailer is not None)


async def create_channel(context: Context, body: wire.NewChannel) -> Made[wire.Channel]:
    """Add an email address, a Slack webhook or a webhook of your own to be told of failures."""
    if body.type == "email" and context.mailer is None:
        raise EmailUnavailable(_NO_SMTP)
    channel = Channel(context.new_id(ids.CHANNEL), body.type, body.target, context.clock.now_ms())

    async def add(sql: Sql) -> None:
        others = await alerts.lock_channels(sql)
        if any((other.type, other.target) == (channel.type, channel.target) for other in others):
            raise ChannelExists("This alert channel exists already.")
        if len(others) >= MAX_CHANNELS:
            raise Invalid(f"There can be at most {MAX_CHANNELS} alert channels.")
        await alerts.add_channel(sql, channel)

    await context.db.transact(add)
    context.link.has_news = True
    return Made(_show(channel), created=True)


async def delete_channel(context: Context, id: str) -> None:
    """Remove an alert channel."""
    if not await alerts.remove_channel(context.db, id):
        raise Missing("alert channel", id)
    context.link.has_news = True


async def test_channel(context: Context, id: str) -> None:
    """Send a test message to an alert channel."""
    for channel in await alerts.channels(context.db):
        if channel.id == id:
            return await send(context, channel, "Test alert", "Workly can reach this channel.")
    raise Missing("alert channel", id)


async def send(context: Context, channel: Channel, subject: str, body: str) -> None:
    if channel.type == "slack":
        await notices.post_slack(context.client, channel.target, f"{subject}\n\n{body}")
    elif channel.type == "webhook":
        await notices.post_webhook(context.client, context.signer, channel.target, f"{subject}\n\n{body}")
    elif context.mailer:
        await context.mailer.send(channel.target, subject, body)
    else:
        raise AlertFailed(_NO_SMTP)


def link_to(context: Context, path: str) -> list[str]:
    """A line for a message, if the server knows its own address."""
    return [context.policy.public_url + path] if context.policy.public_url else []


async def note_auto_pause(change: Change, queue: Queue, gate: Gate, was_auto_paused: bool) -> None:
    """Have an alert sent if a whole queue has just paused itself, or is no longer paused."""
    if gate.lane != WHOLE_QUEUE or was_auto_paused == (gate.auto_paused_since is not None):
        return
    if was_auto_paused:
        subject, lines = f"Queue {queue.name}: resumed", ["It is no longer auto-paused, and delivers again."]
    else:
        subject = f"Queue {queue.name}: auto-paused"
        lines = [
            f"{gate.streak} attempts in a row failed: {(gate.auto_pause_error or '')[:SHOWN_ERROR_LENGTH]}",
            "Its tasks wait without spending attempts. One at a time is tried, until the endpoint is back.",
        ]
    body = "\n".join(lines + link_to(change.context, f"/queues/{queue.name}"))
    await alerts.add_notice(change.sql, Notice(change.context.new_id(), subject, body, change.now))


def _show(channel: Channel) -> wire.Channel:
    target = wire.shown_target(channel.type, channel.target)
    return wire.Channel(
        id=channel.id, type=channel.type, target=target, created_at=show_time(channel.created_at)
    )
