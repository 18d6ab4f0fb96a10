import json
import re

import click

from tests.harness import WORKLY, distant_cron, eventually
from workly.cli.root import root


def settings_file(name, url):
    return f"""\
version: 1
queues:
  {name}:
    max_attempts: 2
    rate_per_second: 500.5
schedules:
  {name}:
    cron: {distant_cron()}
    url: {url}
    headers: {{X-Team: sales}}
    payload: {{title: <Relatório> & more, day: 2026-01-31, pages: [1, 2.5]}}
"""


def test_the_references_cli_on_our_server(execute, reference, api, endpoint, tmp_path):
    def cli(words, *arguments):
        return execute(reference.binary, *words.split(), *arguments, on=api)

    name, good, bad = api.queue_name(), endpoint(200), endpoint(404)
    (tmp_path / "workly.yaml").write_text(settings_file(name, good.url))
    cli(f"healthcheck --url {api.url}")
    assert f"+ create queue {name}" in cli("plan")
    cli("deploy -y")
    assert "No changes" in cli("plan")

    run = api.wait({"id": cli(f"schedules trigger {name}")}, state="succeeded")["id"]
    assert run in cli(f"schedules runs {name}") and run in cli(f"schedules get {name}")
    assert "succeeded" in cli(f"runs get {run}")
    cli(f"runs retry {run}")
    cli(f"schedules put {name} {good.url} --overlap allow --cron", distant_cron())
    cli(f"schedules pause {name}")
    assert api.schedule(name)["paused"] and name in cli("schedules ls")
    cli(f"schedules resume {name}")
    cli(f"schedules delete {name} -y")

    group = cli(f"groups create --name {name} --callback-url {good.url} --callback-queue {name}")
    task = cli(f"tasks enqueue {name} {bad.url} -d [1] -k once --group {group}")
    cli(f"groups close {group}")
    api.wait({"id": api.wait({"id": group}, status="failed")["callback_task_id"]}, state="succeeded")
    assert group in cli(f"groups ls --name {name}") and "failed" in cli(f"groups get {group}")
    assert "HTTP 404 Not Found" in cli(f"tasks get {task}")
    assert task in cli(f"tasks ls --queue {name} --state failed") and task in cli(f"queues failures {name}")

    cli(f"queues put {name} --rate 5 --timeout 90s")
    cli(f"queues pause {name}")
    assert json.loads(cli(f"queues retry-failed {name} --json")) == {"retried": 1}
    cli(f"tasks cancel {task}")
    cli(f"tasks retry {task}")
    assert json.loads(cli(f"queues cancel-pending {name} -y --json")) == {"cancelled": 1}
    cli(f"queues resume {name}")
    assert "1m30s" in cli(f"queues get {name}") and name in cli("queues ls")
    cli(f"queues delete {name} -y")
    assert api.get(f"/v1/queues/{name}").status == 404


def test_our_cli_has_every_command_alias_and_flag_of_the_references(execute, reference):
    def compare(path, ours):
        theirs = execute(reference.binary, *path, "--help").partition("Usage:")[2]
        if isinstance(ours, click.Group):
            listed = theirs.partition("Available Commands:\n")[2].partition("\n\n")[0]
            for name in re.findall(r"^  (\S+)", listed, re.MULTILINE):
                command = ours.get_command(click.Context(ours), name)
                assert command, (path, name)
                for alias in compare([*path, name], command):
                    assert ours.get_command(click.Context(ours), alias) is command, (path, alias)
        else:
            flags = {"-h", "--help", *(flag for param in ours.params for flag in param.opts)}
            lines = re.findall(r"^ +(?:(-\w), )?(--[\w-]+)", theirs.partition("Flags:")[2], re.MULTILINE)
            assert lines and {flag for line in lines for flag in line if flag} <= flags, path
        return [alias for line in re.findall(r"Aliases:\n +(.*)", theirs) for alias in line.split(", ")]

    compare([], root)


def test_switching_as_the_manual_describes(
    execute, reference, reference_server, start_server, hook, tmp_path
):
    old, new = reference_server, start_server("dev")
    (tmp_path / "old.yaml").write_text(settings_file("reports", hook.url))
    execute(reference.binary, "deploy", "-y", "-f", "old.yaml", on=old)
    # A file that the reference deployed means the same to our CLI.
    assert execute(WORKLY, "plan", "-f", "old.yaml", on=old).startswith("No changes")

    execute(WORKLY, "export", "-o", "workly.yaml", on=old)
    execute(WORKLY, "schedules", "pause", "reports", on=old)
    execute(WORKLY, "deploy", "-y", on=new)
    assert "No changes" in execute(reference.binary, "plan", "-f", "old.yaml", on=new)
    for server in (old, new):
        server.api.trigger("reports")
    first, second = hook.wait(2)
    assert first.json() == second.json() and first.headers["X-Team"] == second.headers["X-Team"]

    old.api.enqueue("reports", hook.url)
    drained = ["reports", "active", "0", "0", "0", "0", "-"]
    eventually(lambda: execute(WORKLY, "queues", "ls", on=old).split()[-7:] == drained, timeout=30)
