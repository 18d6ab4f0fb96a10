"""Pastes what the dashboard offers for copying into a shell."""

import subprocess

from tests.harness import DEADLINE, clean_environment, require


def paste(command, folder):
    require("curl")
    shell = ["sh", "-e"]
    environment = clean_environment()
    done = subprocess.run(
        shell, input=command.encode(), cwd=folder, env=environment, capture_output=True, timeout=2 * DEADLINE
    )
    assert done.returncode == 0, done.stderr
