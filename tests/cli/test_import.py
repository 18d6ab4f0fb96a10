"""`tasks import`."""

import json
import os
import pty
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.cli.conftest import run_program
from tests.harness import ROOT, WORKLY, assert_fields, clean_environment
from tests.sdk.conftest import refusal

SAMPLE = (ROOT / "examples" / "tasks.jsonl").read_text()
INDENTED = json.dumps([json.loads(line) for line in SAMPLE.splitlines()], indent=2)
URL = '"url": "http://127.0.0.1:8000/tasks"'


def write(*lines):
    Path("tasks.jsonl").write_text("\n".join(lines))


def numbered(count):
    return [f'{{{URL}, "payload": {n}}}' for n in range(count)]


def stored(api, queue):
    return [task for page in api.pages("/v1/tasks", "tasks", queue=queue, order="asc") for task in page]


AS_SAVED = {
    "clean": SAMPLE.encode(),
    "CRLF": SAMPLE.replace("\n", "\r\n").encode(),
    "CR": SAMPLE.replace("\n", "\r").encode(),
    "a BOM": SAMPLE.encode("utf-8-sig"),
    "files joined with their BOMs": b"".join(line.encode("utf-8-sig") for line in SAMPLE.splitlines(True)),
    "blank lines and indents": SAMPLE.replace("\n", " \n\n\t").encode(),
    "no final newline": SAMPLE.strip().encode(),
    "escaped accents": SAMPLE.replace("ë", "\\u00eb").encode(),
    "nulls for empty columns": SAMPLE.replace('{"url"', '{"group_id": null, "url"').encode(),
    "a database's times": SAMPLE.replace("T09:00:00Z", " 10:00:00+01").encode(),
    "an offset with no colon": SAMPLE.replace("09:00:00Z", "09:00:00+0000").encode(),
    "whole numbers as pandas writes them": SAMPLE.replace(": 10}", ': 10.0, "max_attempts": 3.00}').encode(),
    "an array on one line": f"[{','.join(SAMPLE.splitlines())}]".encode(),
    "an indented array": f"\n{INDENTED}\n".replace("\n", "\r\n").encode("utf-8-sig"),
}


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
def test_a_file_as_people_save_it(cli, api, paused_queue, content):
    Path("tasks.jsonl").write_bytes(content)
    assert cli(f"tasks import {paused_queue} tasks.jsonl").lines == [f"Enqueued 4 tasks in {paused_queue}."]
    first, second, third, fourth = stored(api, paused_queue)
    assert_fields(first, payload={"name": "Zoë", "amount": 19.9}, idempotency_key="welcome-1")
    assert_fields(second, lane="acme", priority=10)
    assert third["run_at"] != third["created_at"]
    assert fourth["run_at"] == "2030-01-31T09:00:00Z"


BAD_LINES = {
    f'{{{URL}, "delay": 5}}': "delay: unknown key; did you mean delay_seconds?",
    f'{{{URL}, "on_complete": {{"uri": "x"}}}}': "on_complete.uri: unknown key; did you mean url?",
    f'{{{URL}, "priority": 1.5}}': "priority: expected a whole number, got a decimal number",
    f'{{{URL}, "delay_seconds": "5"}}': "delay_seconds: expected a number, got text",
    f'{{{URL}, "run_at": "2030-01-31 09:00:00"}}': "run_at: expected a time like 2030-01-31T09:00:00Z",
    f'{{{URL}, "run_at": "01/02/2030"}}': "run_at: expected a time like",
    f'{{{URL}, "expires_at": "2020-01-31T09:00:00Z"}}': "expires_at: is before run_at",
    f'{{{URL}, "payload": NaN}}': "NaN is not a JSON value",
    f'{{{URL}, "body": "{"x" * 101}"}}': "the limit is 100",
    f'{{{URL}, "body": "{"x" * 600_000}"}}': "too long",
    f"{{{URL},}}": "not one JSON object: a comma with nothing after it",
    f"{{{URL}}} {{{URL}}}": "not one JSON object: Extra data at column 40",
    f"[{{{URL}}}]": "a JSON array, where one task should be",
    '{"path": "a"}': "path: must begin with one /",
    '{"url": "/tasks"}': "url: expected an absolute",
    "# a comment": "not one JSON object: a comment at column 1",
    "```json": "not one JSON object: a Markdown fence",
}


def test_a_task_needs_no_destination_only_if_its_queue_has_a_target(cli, api, paused_queue, hook):
    lines = json.dumps({"url": hook.url}).encode() + b'\n{"payload": 1}'

    (problem,) = cli(f"tasks import {paused_queue} -", stdin=lines, exits=1).problems
    assert ":2: lacks the field `url`" in problem and api.search(queue=paused_queue) == []

    api.patch(f"/v1/queues/{paused_queue}", {"target": api.create_target(hook.url)}).expect(200)
    cli(f"tasks import {paused_queue} -", stdin=lines)
    assert [task["url"] for task in api.search(queue=paused_queue)] == [hook.url] * 2


def test_every_bad_line_is_named_and_nothing_is_sent(offline, hook):
    write(*numbered(150), "", *BAD_LINES)
    printed = offline(f"tasks import emails tasks.jsonl --url {hook.origin} --max-payload-bytes 100", exits=1)
    assert printed.err.startswith(f"error: tasks.jsonl has {len(BAD_LINES)} bad lines")
    for number, (problem, reason) in enumerate(zip(printed.problems, BAD_LINES.values(), strict=True), 152):
        assert problem.startswith(f"tasks.jsonl:{number}: ") and reason in problem
    assert hook.count() == 0


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(offline, encoding):
    Path("tasks.jsonl").write_bytes(SAMPLE.encode(encoding))
    problems = offline("tasks import emails tasks.jsonl --dry-run", exits=1).problems
    assert problems[0] == "tasks.jsonl:1: not UTF-8 text; save the file as UTF-8"


def test_the_list_of_bad_lines_has_an_end(offline):
    write(*["no"] * 1500)
    assert offline("tasks import emails tasks.jsonl --dry-run", exits=1).problems[100:] == ["and 1,400 more"]


@pytest.mark.parametrize("layout", ["%s", "[%s]"])
def test_a_payload_is_delivered_as_written(cli, queue, hook, layout):
    payload = '{ "b": 1.0, "a": 123456789012345678901234567890, "cut": "],\\ud83d", "line": "\u2028" }'
    write(layout % f'{{"url": "{hook.url}", "priority": 1.0, "payload": {payload}}}')
    cli(f"tasks import {queue} tasks.jsonl")
    assert hook.wait()[0].body == payload.encode()


TASK = f"{{{URL}}}"
BAD_ARRAYS = {
    "a bad task": (f'[{TASK}, {{"url": 7}}, {TASK}]', "item 2: url: expected text"),
    "no comma": (f"[{TASK}\n{TASK}]", "item 2: not valid JSON on line 2: expected a comma"),
    "a last comma": (f"[{TASK},\n]", "item 2: not valid JSON on line 2: a comma with nothing after it"),
    "cut short": (f"[{TASK}", "item 2: not valid JSON on line 1: the file ends before its array does"),
    "two arrays": (f"[{TASK}]\n[{TASK}]", "item 2: not valid JSON on line 2: there is more after"),
    "far down": (
        "[" + f"{TASK},\n" * 3000 + "{url}" + f",{TASK}" * 20_000,
        "item 3001: not valid JSON on line 3001",
    ),
    "too long": (f'[{{{URL}, "body": "{"x" * 600_000}"}}]', "item 1: too long"),
    "too deep": ("[" * 100_000, "item 1: not valid JSON on line 1: it is nested too deeply"),
}


@pytest.mark.parametrize(("content", "problem"), BAD_ARRAYS.values(), ids=BAD_ARRAYS)
def test_a_fault_in_an_array_is_named(offline, content, problem):
    write(content)
    (found,) = offline("tasks import emails tasks.jsonl --dry-run --max-payload-bytes 100", exits=1).problems
    assert found.startswith(f"tasks.jsonl: {problem}")


def test_an_array_is_read_in_pieces_and_from_any_item(offline):
    large = f'{{{URL}, "payload": [{"9" * 5000}, "{"é" * 200_000}"]}}'
    write(f"[{', '.join([*numbered(2000), large, *numbered(9)])}]")
    assert offline("tasks import emails tasks.jsonl --dry-run --from-line 11 --json").json["tasks"] == 2000
    write("[ ]")
    assert offline("tasks import emails tasks.jsonl --dry-run --json").json["tasks"] == 0


def test_a_dry_run_a_group_and_a_repeat(cli, api, paused_queue):
    write(*(f'{{{URL}, "idempotency_key": "{n}"}}' for n in range(3)))
    group, command = api.create_group(), f"tasks import {paused_queue} tasks.jsonl"
    assert cli(command, "--dry-run").lines == ["tasks.jsonl is valid: 3 tasks."]
    cli(command, "--group", group["id"], "--from-line", 2)
    assert api.refresh(group)["total"] == 2
    assert cli(command, "--json").json == {"tasks": 3, "created": 1, "matched": 2}


def test_a_refusal_midway_says_where_to_go_on(cli, api, paused_queue):
    lines = numbered(130)
    write("", *lines[:120], f'{{{URL}, "group_id": "grp_gone"}}', *lines[121:])
    printed = cli(f"tasks import {paused_queue} tasks.jsonl", exits=1)
    assert printed.err.startswith("error: group_not_found: ")
    assert printed.err.endswith("(100 enqueued; go on with --from-line 102)\n")

    write("", *lines)
    cli(f"tasks import {paused_queue} tasks.jsonl --from-line 102")
    assert [task["payload"] for task in stored(api, paused_queue)] == list(range(130))


def test_a_failure_of_the_server_says_which_lines_are_in_doubt(offline, endpoint):
    write(*numbered(3))
    printed = offline(f"tasks import emails tasks.jsonl --url {endpoint(refusal(503)).origin}", exits=1)
    assert "0 enqueued, and lines 1 to 3 may be" in printed.err


def test_an_interrupt_between_batches_says_where_to_go_on(cli, paused_queue, monkeypatch):
    def interrupt(progress, bar, count=1):
        if count == 100:
            raise KeyboardInterrupt

    monkeypatch.setattr("workly.cli.importing.Progress.advance", interrupt)
    write(*numbered(130))
    printed = cli(f"tasks import {paused_queue} tasks.jsonl", exits=1)
    assert printed.err == "error: cancelled (100 enqueued; go on with --from-line 101)\n"


def test_lines_that_the_shell_has_read_are_not_imported(api, paused_queue, tmp_path):
    (tmp_path / "tasks.jsonl").write_text("\n".join(numbered(3)))
    script = f"(read -r first; '{WORKLY}' tasks import {paused_queue} -) < tasks.jsonl"
    subprocess.run(["sh", "-c", script], cwd=tmp_path, env=clean_environment(WORKLY_URL=api.url), check=True)
    assert [task["payload"] for task in stored(api, paused_queue)] == [1, 2]


def test_from_a_pipe(api, paused_queue):
    content = "\n".join(numbered(250)).encode()
    printed = run_program("tasks", "import", paused_queue, "-", "--json", stdin=content, WORKLY_URL=api.url)
    assert (printed.json["created"], printed.err) == (250, "")


def test_a_terminal_gets_a_progress_bar(api, paused_queue):
    screen, terminal = pty.openpty()
    command = [WORKLY, "tasks", "import", paused_queue, ROOT / "examples" / "tasks.jsonl", "--json"]
    env = clean_environment(WORKLY_URL=api.url, TERM="xterm", COLUMNS=100)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=env) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # How Linux says that the other side has closed.
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        assert json.load(process.stdout)["created"] == 4
    assert b"Enqueuing" in shown and b"4/4" in shown
