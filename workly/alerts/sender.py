"""Sending a message to one alert channel."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from workly.alerts.digest import Message
from workly.delivery import notices
from workly.delivery.client import Client
from workly.domain.errors import AlertFailed
from workly.domain.workspaces import DEFAULT_ID, Workspace
from workly.store.alerts import Channel
from workly.vault.signers import Signers
from workly.vault.vault import CannotDecrypt

if TYPE_CHECKING:
    from workly.delivery.mail import Mailer

NO_SMTP = "Email needs WORKLY_SMTP_URL and WORKLY_SMTP_FROM to be set on the server."


@dataclass(frozen=True)
class AlertSender:
    client: Client
    signers: Signers
    mailer: "Mailer | None"

    async def send(self, workspace: Workspace, channel: Channel, message: Message, now: int) -> None:
        subject, body, events = message
        if workspace.id != DEFAULT_ID:  # Several may report to one place, about queues of the same name.
            subject = f"{subject} (workspace {workspace.name})"
        text, denied = f"{subject}\n\n{body}", workspace.denied_networks
        if channel.type == "slack":
            await notices.post_slack(self.client, channel.target, text, denied)
        elif channel.type == "webhook":
            try:
                signer = await self.signers.load(workspace, now)
            except CannotDecrypt:
                raise AlertFailed("The workspace's signing secret cannot be decrypted.") from None
            await notices.post_webhook(self.client, signer, channel.target, text, denied, events)
        elif self.mailer:
            await self.mailer.send(channel.target, subject, body)
        else:
            raise AlertFailed(NO_SMTP)
