"""A delivery as a command that is safe to run in a POSIX shell, whatever the request holds."""

import base64
from shlex import quote

from workly.wire.requests import Delivery

# A longer body goes through a pipe, since the system limits the size of an argument.
_LONGEST_ARGUMENT = 16_384


def curl_command(delivery: Delivery) -> str:
    words = ["curl --globoff --path-as-is -X", delivery.method, quote(delivery.url.replace(" ", "%20"))]
    for name, value in delivery.headers.items():
        # To curl, "Name:" removes a header and "Name;" sends it empty.
        words += ["-H", quote(f"{name}: {value}" if value else f"{name};")]
    body = delivery.body
    if delivery.body_base64 or len(body) > _LONGEST_ARGUMENT or not body.replace("\n", "").isprintable():
        encoded = delivery.body_base64 or base64.b64encode(body.encode()).decode()
        words = ["printf %s", quote(encoded), "| base64 -d |", *words, "--data-binary @-"]
    elif body:
        words += ["--data-raw", quote(body)]
    return " ".join(words)
