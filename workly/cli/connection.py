"""The link between a command and its server."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import click
import httpx
import msgspec

from workly import Workly
from workly.cli.options import combined
from workly.cli.output import say

T = TypeVar("T")

TIMEOUT = httpx.Timeout(120, connect=10)


class Connection(Workly):
    """A client that keeps its latest reply as it came, which is what --json prints."""

    def __init__(
        self, url: str | None, api_key: str | None, workspace: str | None, http: httpx.Client, as_json: bool
    ) -> None:
        super().__init__(url, api_key, http_client=http, workspace=workspace)
        self.as_json = as_json
        self.last_reply = b""
        self.last_status = 0
        http.event_hooks = {"response": [self._keep]}

    def _keep(self, response: httpx.Response) -> None:
        self.last_reply, self.last_status = response.read(), response.status_code

    @property
    def shown_url(self) -> str:
        return self._transport.shown_url

    def use_workspace(self, name: str | None) -> None:
        self._transport.own_workspace = name

    def show(self, result: T, for_people: Callable[[T], object] | str) -> None:
        """Print the result of the latest call: as JSON if that was asked for, else in the way given."""
        if self.as_json:
            _print_json(self.last_reply)
        elif isinstance(for_people, str):
            say(for_people)
        else:
            for_people(result)


def _print_json(reply: bytes) -> None:
    if not reply:
        return
    # Reformatted without parsing, which would round numbers. msgspec refuses the escape for half a
    # surrogate pair, so escapes are hidden from it behind a byte that UTF-8 never holds.
    masked = reply.replace(b"\\\\", b"\xff\xff").replace(b"\\u", b"\xffu")
    for line in msgspec.json.format(masked).replace(b"\xff", b"\\").decode().split("\n"):
        say(line)


@contextmanager
def connect(
    url: str | None,
    api_key: str | None,
    workspace: str | None = None,
    *,
    as_json: bool = False,
    direct: bool = False,
) -> Iterator[Connection]:
    """A `direct` connection passes by any proxy that the environment names."""
    try:
        with httpx.Client(timeout=TIMEOUT, trust_env=not direct) as http:
            yield Connection(url, api_key, workspace, http, as_json)
    except (ValueError, httpx.InvalidURL) as error:  # How the SDK refuses an argument.
        raise click.ClickException(str(error)) from error


def _workspace(name: str) -> str:
    # `--workspace "$STAGE"` with the variable unset must not act on `default`.
    if not name.strip():
        raise ValueError("the name is empty")
    return name


def with_server(command: Callable[..., None]) -> Callable[..., None]:
    """Add --url, --api-key and --workspace to a command, and pass it a Connection as its first argument."""

    @functools.wraps(command)
    def connected(
        server_url: str | None,
        api_key: str | None,
        workspace: str | None,
        as_json: bool = False,
        **flags: Any,
    ) -> None:
        with connect(server_url, api_key, workspace, as_json=as_json) as server:
            command(server, **flags)

    return combined(
        click.option(
            "--url", "server_url", metavar="URL", help="The server [WORKLY_URL; http://localhost:7337]."
        ),
        click.option("--api-key", metavar="KEY", help="Its API key [WORKLY_API_KEY]."),
        click.option(
            "--workspace",
            type=_workspace,
            metavar="NAME",
            help="Where the root key acts [WORKLY_WORKSPACE; default].",
        ),
    )(connected)


def api_command(command: Callable[..., None]) -> Callable[..., None]:
    """`with_server`, and --json."""
    json_option = click.option("--json", "as_json", is_flag=True, help="Print the API's reply.")
    return with_server(json_option(command))
