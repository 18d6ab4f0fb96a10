"""Sends an alert's text by email. No error shows a password. Only a server with an SMTP URL loads this."""

import asyncio
import ssl
from contextlib import suppress
from email.errors import MessageError, ObsoleteHeaderDefect
from email.headerregistry import Address, AddressHeader
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, make_msgid
from typing import cast
from urllib.parse import unquote, urlsplit

import aiosmtplib

from workly.delivery.failures import cause_of, clean_phrase
from workly.delivery.notices import TIMEOUT_SECONDS
from workly.delivery.tls import tls_context
from workly.domain.errors import AlertFailed

_SMTP_PORTS = {"smtp": 587, "smtps": 465}
_QUIT_SECONDS = 1
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_UNVERIFIED = "verify=false"
_BAD_SMTP_URL = (
    "the SMTP URL must look like smtp://user:password@host:587 or smtps://user:password@host:465, "
    "with any of / ? # in the user or password percent-encoded. "
    f"Its only option is ?{_UNVERIFIED}"
)


class Mailer:
    """`smtps://` is TLS from the start. `smtp://` upgrades if the server offers to, and insists on
    it before sending a password to another machine."""

    def __init__(self, smtp_url: str, sender: str) -> None:
        try:
            url = urlsplit(smtp_url.strip())
            self._port = url.port or _SMTP_PORTS[url.scheme]
        except (ValueError, KeyError):
            raise ValueError(_BAD_SMTP_URL) from None
        if (
            url.scheme not in _SMTP_PORTS
            or not url.hostname
            or url.path.strip("/")
            or url.query not in ("", _UNVERIFIED)
            or url.fragment
        ):
            raise ValueError(_BAD_SMTP_URL)
        self._host = url.hostname
        self._implicit_tls = url.scheme == "smtps"
        self._user = unquote(url.username) if url.username else None
        self._password = unquote(url.password or "")
        self._sender = _address(sender, role="sender")
        self._tls = tls_context()
        # A local relay comes with a self-signed certificate, and nobody can stand between it and us.
        if self._host in _THIS_MACHINE or url.query == _UNVERIFIED:
            self._tls.check_hostname = False
            self._tls.verify_mode = ssl.CERT_NONE

    async def send(self, to: str, subject: str, text: str) -> None:
        try:
            recipient = _address(to, role="recipient")
            await self._submit(self._compose(recipient, subject, text), recipient)
        except (aiosmtplib.SMTPException, OSError, ValueError) as error:
            raise AlertFailed(
                f"Email through {self._host}:{self._port} failed: {self._cause(error)}"
            ) from None

    def _compose(self, recipient: Address, subject: str, text: str) -> EmailMessage:
        message = EmailMessage(SMTP)
        message["From"] = self._sender
        message["To"] = recipient
        # One line, and no "=?", which opens an encoded word that could decode to anything.
        message["Subject"] = " ".join(subject.split()).replace("=?", "= ?")
        message["Date"] = formatdate(usegmt=True)
        message["Message-ID"] = make_msgid(domain=self._sender.domain)
        message["Auto-Submitted"] = "auto-generated"
        message.set_content(text, cte="quoted-printable")
        return message

    async def _submit(self, message: EmailMessage, recipient: Address) -> None:
        must_upgrade = self._user is not None and self._host not in _THIS_MACHINE
        smtp = aiosmtplib.SMTP(
            hostname=self._host,
            port=self._port,
            username=self._user,
            password=self._password,
            use_tls=self._implicit_tls,
            start_tls=False if self._implicit_tls else (must_upgrade or None),
            tls_context=self._tls,
        )
        # Not `async with`, which would wait for an answer to QUIT even after our timeout.
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await smtp.connect()
                sender, to = self._sender.addr_spec, recipient.addr_spec
                await smtp.send_message(message, sender=sender, recipients=[to])
            with suppress(aiosmtplib.SMTPException):  # The message is already accepted.
                await smtp.quit(timeout=_QUIT_SECONDS)
        finally:
            smtp.close()

    def _cause(self, error: BaseException) -> str:
        match error:
            case TimeoutError():
                return f"no answer within {TIMEOUT_SECONDS}s"
            case aiosmtplib.SMTPAuthenticationError():
                return f"the user or password was refused ({error.code})"
            case aiosmtplib.SMTPRecipientsRefused():
                return self._cause(error.recipients[0])
            case aiosmtplib.SMTPResponseException():
                words = f"{error.code} {error.message}"
            case aiosmtplib.SMTPException() if isinstance(error.__cause__, OSError):
                return cause_of(error.__cause__)
            case aiosmtplib.SMTPException():
                words = error.message
            case OSError():
                return cause_of(error)
            case _:
                words = str(error)
        return clean_phrase(words.replace(self._password, "[hidden]") if self._password else words)


def _address(text: str, *, role: str) -> Address:
    """Read one address, with or without a name."""
    # On some broken input the parser trips over itself instead of noting a defect.
    with suppress(ValueError, IndexError, AttributeError, MessageError):
        header = SMTP.header_factory("From", text.strip())
        [address] = cast(AddressHeader, header).addresses
        # The dot in `Acme Inc. <ops@example.com>` counts as obsolete.
        if address.domain and all(isinstance(defect, ObsoleteHeaderDefect) for defect in header.defects):
            return address
    raise ValueError(f"the {role} must be an email address such as alerts@example.com")
