"""An SMTP server on loopback that keeps what it is sent."""

import email
import email.policy

from aiosmtpd.controller import Controller

from tests.harness import free_port


class Mailbox:
    def __init__(self):
        self.messages = []
        self._server = Controller(self, hostname="127.0.0.1", port=free_port(), ready_timeout=60)
        self.url = f"smtp://127.0.0.1:{self._server.port}"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *exc_info):
        self._server.stop()

    def to(self, address):
        return [message for message in self.messages if message["To"] == address]

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"
