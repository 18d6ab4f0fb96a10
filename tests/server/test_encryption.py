"""Servers and their data key. store/test_vault.py has every rotation, with no processes."""

import contextlib
import sqlite3
import subprocess
import sys

from tests.features.workspaces import make_workspace
from tests.harness import SIGNING_SECRET, assert_signed, clean_environment, eventually
from workly.vault.vault import CANNOT_OPEN

FEW = {"WORKLY_API_PROCESSES": 1, "WORKLY_DISPATCHER_PROCESSES": 1}


def doctor(server):
    env = clean_environment(**{"WORKLY_DATABASE_URL": "sqlite://.workly/dev.sqlite3"} | server.env)
    done = subprocess.run(
        [server.binary, "doctor"], env=env, cwd=server.folder, capture_output=True, text=True
    )
    [line] = [line for line in done.stdout.splitlines() if " Encryption " in line]
    return line


def test_a_server_refuses_to_start_until_it_can_open_the_key(start_server, mode, hook):
    server = start_server(mode, **FEW)
    team = make_workspace(server.api)
    secret = team.secret()
    server.stop()

    server.env["WORKLY_SIGNING_SECRET"] = "n" * 32
    assert server.spawn().wait_exit() == 1
    assert CANNOT_OPEN in server.log() and "Traceback" not in server.log()
    assert doctor(server).startswith("FAIL")

    server.env["WORKLY_SIGNING_SECRET_PREVIOUS"] = SIGNING_SECRET
    assert doctor(server).endswith("the start will wrap it again")
    server.start().kill()
    del server.env["WORKLY_SIGNING_SECRET_PREVIOUS"]
    server.start()

    team.deliver("work", hook.url)
    assert_signed(hook.requests[0].headers, hook.requests[0].body, secret)


def test_tasks_wait_while_their_secret_is_lost_and_go_once_it_is_rotated(start_server, hook):
    server = start_server("dev", WORKLY_SIGNING_SECRET=None)
    team = make_workspace(server.api)
    channel = team.add_webhook(hook.url)
    server.stop()
    with contextlib.closing(sqlite3.connect(server.folder / ".workly/dev.sqlite3")) as database:
        database.executescript("DELETE FROM data_keys")
    server.start()

    task = team.enqueue("work", hook.url)

    eventually(server.log, lambda log: "requests cannot be signed" in log)
    assert [team.get(path).status for path in ("/v1/signing-secret", f"/v1/tasks/{task['id']}/delivery")] == [
        503
    ] * 2
    assert "encryption key" in team.get("/v1/signing-secret").json()["error"]["message"]
    assert team.post(f"{channel['path']}/test").status == 502
    server.api.deliver("work", hook.url)
    assert (hook.count(), team.refresh(task)["attempt_count"]) == (1, 0)
    secret = team.rotate()
    assert team.wait(task, state="succeeded")["attempt_count"] == 1
    assert_signed(hook.requests[1].headers, hook.requests[1].body, secret)


def test_the_library_is_not_loaded_before_a_secret_needs_it():
    # redis-py imports the top package, which holds only its version.
    code = "import sys, workly.server.commands; sys.exit('cryptography.hazmat' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
