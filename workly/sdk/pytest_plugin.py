"""Fixtures that give an application's tests a running Workly. pytest finds them by itself."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import pytest

import workly

SIGNING_SECRET = "workly-test-secret"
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
    log = folder / "server.log"
    # The developer's own WORKLY_DATABASE_URL must not lead tests to real data.
    env = {name: value for name, value in os.environ.items() if not name.startswith("WORKLY_")}
    env |= {"WORKLY_SIGNING_SECRET": SIGNING_SECRET, "WORKLY_SHUTDOWN_TIMEOUT": "1s"}
    env["PYTHONUNBUFFERED"] = "1"
    command = [*_program(pytestconfig), "dev", "--port", "0"]
    with (
        log.open("wb") as output,
        subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output) as process,
    ):
        try:
            yield DevServer(_announced_url(process, log), SIGNING_SECRET, log)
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

    The application's own clients go there too, even those that it made on import. The test's queues, tasks,
    schedules, workflows, targets and alert channels are deleted after it.
    """
    from workly.sdk.transport import (  # Not above, or every pytest run would load httpx.
        Transport,
        default_url,
    )

    urls = {workly_server.url, default_url(), *(each.own_url for each in Transport.with_default_url)}
    monkeypatch.setattr(Transport, "diverted_urls", dict.fromkeys(urls, workly_server.url))
    monkeypatch.setenv("WORKLY_URL", workly_server.url)
    monkeypatch.setenv("WORKLY_SIGNING_SECRET", workly_server.signing_secret)
    monkeypatch.delenv("WORKLY_WORKSPACE", raising=False)
    if config := pytestconfig.getini("workly_config"):
        _deploy(pytestconfig, config)
    with workly.Workly(workly_server.url) as client:
        yield client
        for schedule in client.schedules.list():
            client.schedules.delete(schedule.name)
        with contextlib.suppress(workly.NotFoundError):  # `workly_command` may be a server without workflows.
            _end_workflows(client)
        for queue in client.queues.list():
            if queue.name == "_workflows":  # It cannot be deleted, so it is made as good as new.
                client.tasks.erase(queue=queue.name)
                client.queues.put(queue.name, max_concurrency=100)
                client.queues.resume(queue.name)
            else:
                client.queues.delete(queue.name)
        with contextlib.suppress(workly.NotFoundError):  # Or one without alerts and targets.
            for channel in client.alerts.list().channels:
                client.alerts.delete(channel.id)
            for target in client.targets.list():
                client.targets.delete(target.name)


def _deploy(pytestconfig: pytest.Config, file: str) -> None:
    for flags in ["--ignore-workspace"], []:  # The first release has no workspaces, and no such flag.
        command = [*_program(pytestconfig), "deploy", "--yes", *flags, "--file", file]
        deployed = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
        if "--ignore-workspace" not in deployed.stderr:
            break
    if deployed.returncode:
        pytest.fail(deployed.stderr, pytrace=False)


def _end_workflows(client: "workly.Workly") -> None:
    for workflow in client.workflows.list():
        client.workflows.delete(workflow.name)
    for run in client.workflow_runs.list(status="running"):
        with contextlib.suppress(workly.ConflictError):  # It has just ended.
            client.workflow_runs.cancel(run.id)


def _program(config: pytest.Config) -> list[str]:
    named = config.getini("workly_command")
    if not named and find_spec("workly.cli"):
        return [sys.executable, "-m", "workly"]
    if found := shutil.which(named or "workly"):
        return [str(Path(found).absolute())]
    advice = "Install the server too, or set workly_command in pytest's settings."
    pytest.fail(f"Cannot find {named or 'workly'!r}. {advice}", pytrace=False)


def _announced_url(process: subprocess.Popen[bytes], log: Path) -> str:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        if found := re.search(r"(http://127\.0\.0\.1:\d+)\D", log.read_text(errors="replace")):
            return found[1]
        time.sleep(0.02)
    pytest.fail(f"workly dev did not start:\n{log.read_text(errors='replace')}", pytrace=False)
