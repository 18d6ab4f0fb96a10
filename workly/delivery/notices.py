"""Sends an alert's text to Slack or to a webhook. No error shows a URL's path."""

import html
import re
import time
from collections.abc import Sequence

import orjson

from workly.delivery.client import Client
from workly.delivery.headers import stored_lines
from workly.delivery.signing import Signer
from workly.domain.errors import AlertFailed

TIMEOUT_SECONDS = 10

_JSON_LINES = stored_lines('{"Content-Type": "application/json"}', None)
_SLACK_ERROR_CODE = re.compile(r"[a-z_]{1,60}")  # Such as channel_is_archived.


async def post_slack(client: Client, url: str, text: str, denied: str = "") -> None:
    result = await client.fetch(
        "POST", url, _JSON_LINES, _slack_message(text), TIMEOUT_SECONDS * 1000, denied
    )
    if result.status != 200:
        cause = result.error or f"HTTP {result.status}"
        if _SLACK_ERROR_CODE.fullmatch(result.response_body or ""):
            cause += f" ({result.response_body})"
        raise AlertFailed(f"Slack did not take the alert: {cause}")


async def post_webhook(
    client: Client, signer: Signer, url: str, text: str, denied: str = "", events: Sequence[object] = ()
) -> None:
    body = _slack_message(text, **({"events": events} if events else {}))
    lines = _JSON_LINES + signer.lines(int(time.time()), body)
    result = await client.fetch("POST", url, lines, body, TIMEOUT_SECONDS * 1000, denied)
    if result.outcome != "success":
        raise AlertFailed(f"The webhook did not take the alert: {result.error}")


def _slack_message(text: str, **more: object) -> bytes:
    # Slack reads <...> as a link or a mention, and an endpoint's error text may hold either.
    return orjson.dumps({"text": html.escape(text, quote=False), "unfurl_links": False, **more})
