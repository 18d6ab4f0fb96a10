"""The manual's commands for backup and restore."""

import os
import subprocess

from tests.deploy.support import documented
from tests.harness import clean_environment


def test_a_restored_backup_delivers_what_was_waiting_in_it(start_server, postgres, hook, tmp_path):
    def run_documented(program):
        path = f"{postgres.programs}:{os.defpath}"
        env = clean_environment(PATH=path, WORKLY_DATABASE_URL=server.env["WORKLY_DATABASE_URL"])
        subprocess.run(["sh", "-ec", documented("sh", program)], cwd=tmp_path, env=env, check=True)

    server = start_server("serve")
    api = server.api
    queue = api.create_queue(paused=True)
    waiting = api.enqueue(queue, hook.url, payload="in the backup")
    run_documented("pg_dump")

    # Redis goes on past the backup, and is left as it then is.
    later = api.enqueue(queue, hook.url, payload="after the backup")
    api.resume(queue)
    for task in (waiting, later):
        api.wait(task, state="succeeded")
    assert server.stop() == 0

    server.env["WORKLY_DATABASE_URL"] = postgres.create_database()
    run_documented("pg_restore")
    server.start()
    assert api.get(f"/v1/tasks/{later['id']}").status == 404
    assert api.queue(queue)["paused"]
    api.resume(queue)
    assert [request.json() for request in hook.wait(3, timeout=30)[2:]] == ["in the backup"]
    api.wait(waiting, state="succeeded", attempt_count=1)
