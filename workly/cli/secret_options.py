"""Flags for secrets. An argument shows in `ps` and in the shell's history, so each can name a source."""

from collections.abc import Callable
from typing import Any

import click

from workly.cli import key_files
from workly.cli.options import F, headers_from, parse_header, read_content


def secret_option(*names: str, help: str) -> Callable[[F], F]:
    help = f"{help} @FILE, - for stdin, '${{NAME}}' from the environment, or the value."
    return click.option(*names, type=_secret, metavar="SECRET", help=help)


def pem_option(*names: str, help: str) -> Callable[[F], F]:
    return click.option(*names, type=lambda text: key_files.as_pem(_file(text)), metavar="FILE", help=help)


def service_account_option(*names: str, help: str) -> Callable[[F], F]:
    return click.option(*names, type=_service_account, metavar="FILE", help=help)


def secret_headers_option(help: str) -> Callable[[F], F]:
    return click.option(
        "-H",
        "--header",
        "headers",
        type=_headers,
        multiple=True,
        callback=lambda ctx, param, lists: headers_from(pair for pairs in lists for pair in pairs),
        metavar='"NAME: VALUE"',
        help=f"{help} '${{NAME}}' in it comes from the environment, and @FILE has one on each line. "
        "Can be repeated.",
    )


def _from_environment(text: str) -> str:
    from workly.cli.config.values import substitute

    return substitute(text, on_default=lambda name: None)


def _text(content: bytes) -> str:
    try:
        return key_files.as_text(content)
    except UnicodeDecodeError:
        raise ValueError("is not UTF-8 text") from None


def _names_a_file(text: str) -> bool:
    return text == "-" or text.startswith("@")


def _secret(text: str) -> str:
    if value := (_text(read_content(text)) if _names_a_file(text) else _from_environment(text)).strip():
        return value
    raise ValueError("is empty")


def _file(text: str) -> bytes:
    if text.startswith("${"):
        return _from_environment(text).encode()
    # The content itself, as from "$(cat key.pem)". An error about a file of that name would print it.
    if "-----BEGIN " in text or text.lstrip().startswith("{"):
        return text.encode(errors="replace")
    return read_content(text if text == "-" else f"@{text.removeprefix('@')}")


def _service_account(text: str) -> dict[str, Any]:
    return key_files.service_account_in(_text(_file(text)))


def _headers(text: str) -> list[tuple[str, str]]:
    if not _names_a_file(text):
        return [parse_header(_secret(text))]
    lines = map(str.strip, _secret(text).splitlines())
    return [parse_header(line) for line in lines if line and not line.startswith("#")]
