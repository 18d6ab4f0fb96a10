import shutil
import subprocess
import sys

import psutil
import pytest

from tests.harness import ROOT, clean_environment

EXAMPLES = ROOT / "examples"


def test_the_enqueue_example(api, hook):
    api.queue_name("bookings")
    command = [sys.executable, EXAMPLES / "enqueue.py", hook.url]
    printed = subprocess.check_output(command, env=clean_environment(WORKLY_URL=api.url), text=True)
    assert printed.split()[1::2] == ["succeeded"] * 7
    assert hook.count() == 7


def run_pytest(folder, *flags, **env):
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={folder}/temporary", *flags]
    return subprocess.run(command, cwd=folder, env=clean_environment(**env), capture_output=True, text=True)


OTHER_CLIENTS = """
import os, workly

REAL = os.environ["WORKLY_URL"]
clients = workly.AsyncWorkly(), workly.Workly(REAL + "/"), workly.Workly("http://127.0.0.1:1")
os.environ["WORKLY_URL"] = REAL + "/set-by-a-later-import"

def test_during(workly_client):
    assert [client.url for client in clients] == [workly_client.url, workly_client.url, "http://127.0.0.1:1"]
    assert workly.Workly(REAL).url == workly_client.url
    assert workly.Workly(workspace="production").whoami().workspace == "default"
    workly_client.targets.put("billing", url=workly_client.url)
    workly_client.alerts.create("webhook", workly_client.url)

def test_next(workly_client):
    assert not list(workly_client.targets.list()) and not workly_client.alerts.list().channels

def test_after():
    assert clients[0].url == REAL
"""


@pytest.mark.slow
def test_the_pytest_fixtures_use_a_server_of_their_own_and_end_it(tmp_path, hook):
    folder = shutil.copytree(EXAMPLES / "testing", tmp_path / "application")
    (folder / "test_the_other_clients.py").write_text(OTHER_CLIENTS)
    with (folder / "workly.yaml").open("a") as config:
        config.write("workspace: production\n")
    real_data = tmp_path / "real.sqlite3"
    done = run_pytest(
        folder,
        WORKLY_DATABASE_URL=f"sqlite://{real_data}",
        WORKLY_URL=hook.origin,
        WORKLY_WORKSPACE="staging",
    )
    assert "5 passed" in done.stdout, done.stdout
    assert hook.count() == 0
    assert not real_data.exists()
    assert not [each for each in psutil.process_iter(["cwd"]) if str(folder) in (each.info["cwd"] or "")]


def test_the_pytest_fixtures_say_when_the_server_is_missing(tmp_path):
    folder = shutil.copytree(EXAMPLES / "testing", tmp_path / "application")
    flags = "-p", "workly.sdk.pytest_plugin", "-o", "workly_command=./not-installed"
    done = run_pytest(folder, *flags, PYTEST_DISABLE_PLUGIN_AUTOLOAD=1)
    assert done.returncode == 1 and "Cannot find './not-installed'" in done.stdout
