"""docs/workspaces.md is run as it is printed, in one shell, and must print what it shows."""

import os
import re
import shutil
import subprocess

import pytest

import workly
from tests.harness import ROOT, WORKLY, clean_environment

GUIDE = (ROOT / "docs" / "workspaces.md").read_text()
BETWEEN_COMMANDS = "--- next command ---"
# What differs from one run to the next.
VARYING = {
    r"\b([a-z]+)_[0-9A-Za-z]{26}\b": r"\1_ID",
    r"http://(localhost|127\.0\.0\.1):\d+": "URL",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d": "TIME",
    r"(?m)^[\w+/=-]{32,}$": "SECRET",
}


def steps():
    """Each command, with the output that is shown under it."""
    transcript = "".join(re.findall(r"```console\n(.*?)```", GUIDE, re.DOTALL))
    return [step.split("\n", 1) for step in re.split(r"(?m)^\$ ", transcript)[1:]]


def steady(output):
    for pattern, stand_in in VARYING.items():
        output = re.sub(pattern, stand_in, output)
    return output


@pytest.mark.slow
def test_the_guide(start_server, hook, tmp_path):
    server = start_server("serve", WORKLY_API_KEY="the-root-key")
    (tmp_path / "workly.yaml").write_text(re.search(r"```yaml\n(.*?)```", GUIDE, re.DOTALL)[1])
    script = f"\necho '{BETWEEN_COMMANDS}'\n".join(command for command, _ in steps())
    env = clean_environment(
        PATH=f"{WORKLY.parent}:{os.environ['PATH']}",
        WORKLY_URL=server.url,
        WORKLY_API_KEY="the-root-key",
        APP_URL=hook.origin,
    )

    shell = [shutil.which("bash"), "-c", f"exec 2>&1\n{script}"]
    printed = subprocess.check_output(shell, cwd=tmp_path, env=env, text=True).split(f"{BETWEEN_COMMANDS}\n")

    for (command, shown), output in zip(steps(), printed, strict=True):
        assert steady(output) == steady(shown), command
    (secret,) = (output.strip() for output in printed if steady(output) == "SECRET\n")
    (delivery,) = hook.requests
    workly.verify_signature(delivery.body, delivery.headers, secret)
