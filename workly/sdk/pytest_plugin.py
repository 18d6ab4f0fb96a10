"""Fixtures that give an application's tests a running Workly. pytest finds them by itself."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import pytest

import workly

START_SECONDS = 60
STOP_SECONDS = 10


@dataclass(frozen=True)
class DevServer:
    url: str
    signing_secret: str
    log: Path


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("workly_command", "The workly program that the workly_server fixture runs.")
    parser.addini("workly_config", "A workly.yaml to deploy before each test that uses workly_client.")


@pytest.fixture(scope="session")
def workly_server(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[DevServer]:
    """A `workly dev` on a free port, with a database of its own, for the whole session."""
    folder = tmp_path_factory.mktemp("workly")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = DevServer(f"http://127.0.0.1:{port}", "workly-test-secret", folder / "server.log")
    # The developer's own WORKLY_DATABASE_URL must not lead tests to real data.
    env = {name: value for name, value in os.environ.items() if not name.startswith("WORKLY_")}
    env |= {"WORKLY_SIGNING_SECRET": server.signing_secret, "WORKLY_SHUTDOWN_TIMEOUT": "1s"}
    command = [*_program(pytestconfig), "dev", "--port", str(port)]
    with (
        server.log.open("wb") as log,
        subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log) as process,
    ):
        try:
            _await_start(server, process)
            yield server
        finally:
            process.terminate()
            try:
                process.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()


@pytest.fixture
def workly_client(
    workly_server: DevServer, pytestconfig: pytest.Config, monkeypatch: pytest.MonkeyPatch
) -> Iterator["workly.Workly"]:
    """A client of `workly_server`, which WORKLY_URL and WORKLY_SIGNING_SECRET name during the test.

    The test's queues, tasks and schedules are deleted after it.
    """
    monkeypatch.setenv("WORKLY_URL", workly_server.url)
    monkeypatch.setenv("WORKLY_SIGNING_SECRET", workly_server.signing_secret)
    if config := pytestconfig.getini("workly_config"):
        command = [*_program(pytestconfig), "deploy", "--yes", "--file", config]
        deployed = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
        if deployed.returncode:
            pytest.fail(deployed.stderr, pytrace=False)
    with workly.Workly(workly_server.url) as client:
        yield client
        for schedule in client.schedules.list():
            client.schedules.delete(schedule.name)
        for queue in client.queues.list():
            client.queues.delete(queue.name)


def _program(config: pytest.Config) -> list[str]:
    named = config.getini("workly_command")
    if not named and find_spec("workly.cli"):
        return [sys.executable, "-m", "workly"]
    if found := shutil.which(named or "workly"):
        return [str(Path(found).absolute())]
    pytest.fail(
        f"Cannot find {named or 'workly'!r}. Install the server too, or set workly_command in pytest's settings.",
        pytrace=False,
    )


def _await_start(server: DevServer, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + START_SECONDS
    with workly.Workly(server.url, max_retries=0) as client:
        while process.poll() is None and time.monotonic() < deadline:
            try:
                client.queues.list()
                return
            except workly.WorklyError:
                time.sleep(0.05)
    pytest.fail(f"workly dev did not start:\n{server.log.read_text(errors='replace')}", pytrace=False)
