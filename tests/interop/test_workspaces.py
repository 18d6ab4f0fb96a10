"""The reference's clients know nothing of workspaces. A key and a signing secret take them into one."""

from pathlib import Path

import pytest

import workly
from tests.harness import SIGNING_SECRET
from tests.interop.test_clis import settings_file

RECEIVER = """
import sys, workly
body, timestamp, signature = sys.argv[1:]
try:
    workly.verify_signature(body, {"Workly-Timestamp": timestamp, "Workly-Signature": signature})
    print("verified")
except workly.SignatureVerificationError:
    print("refused")
"""


@pytest.mark.slow
def test_the_references_sdk_and_cli_in_a_workspace(execute, reference, start_server, endpoint, tmp_path):
    server, good, bad = start_server("serve", WORKLY_API_KEY="the-root-key"), endpoint(200), endpoint(404)
    with workly.Workly(server.url, "the-root-key", workspace="staging") as root:
        root.workspaces.put("staging")
        key, secret = root.api_keys.create("shop", role="admin").key, root.signing_secret.get()

    def run(*command, secret=secret):
        return execute(*command, on=server, WORKLY_API_KEY=key, WORKLY_SIGNING_SECRET=secret)

    (tmp_path / "workly.yaml").write_text(settings_file("reports", good.url))
    run(reference.binary, "deploy", "-y")
    assert "No changes" in run(reference.binary, "plan")
    task = run(reference.binary, "tasks", "enqueue", "reports", good.url, "-d", "[1]")
    assert task in run(reference.binary, "tasks", "ls")
    assert server.api.get(f"/v1/tasks/{task}").verdict == (404, "task_not_found")
    assert (
        server.api.get("/v1/queues/reports").status == server.api.get("/v1/schedules/reports").status == 404
    )

    (delivery,) = good.wait(1)
    received = (
        delivery.body.decode(),
        delivery.headers["Workly-Timestamp"],
        delivery.headers["Workly-Signature"],
    )
    assert run(reference.python, "-c", RECEIVER, *received) == "verified"
    assert run(reference.python, "-c", RECEIVER, *received, secret=SIGNING_SECRET) == "refused"

    round_of_work = Path(__file__).with_name("round_of_work.py")
    assert run(reference.python, round_of_work, "emails", good.url, bad.url) == "done with 0.2.1"
