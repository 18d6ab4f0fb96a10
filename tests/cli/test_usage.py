"""Reading a command line, and saying what is wrong with it."""

import re
import shutil
import subprocess

import click
import pytest

import workly
from tests.cli.conftest import run_program
from tests.harness import ROOT, WORKLY, clean_environment, closed_port_url
from workly.cli.durations import show_duration
from workly.cli.root import root
from workly.domain.duration_text import parse_duration


def commands(group=root, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def test_every_command_explains_itself_and_its_flags(offline):
    for path, command in commands():
        assert f"Usage: workly {path}" in offline(f"help {path}").out
        options = [param for param in command.params if isinstance(param, click.Option) and not param.hidden]
        assert command.help and all(option.help for option in options), path


def test_the_manual_names_every_command_and_flag():
    manual = (ROOT / "docs/reference/cli.md").read_text()
    for path, command in commands():
        assert re.search(rf"`{path}\b", manual), path
        for option in command.params:
            if isinstance(option, click.Option) and not option.hidden:
                assert any(re.search(rf"{flag}(?![\w-])", manual) for flag in option.opts), (path, option)


def test_help_loads_nothing_of_the_server():
    imports = run_program("--help", PYTHONPROFILEIMPORTTIME=1).err
    others = set(re.findall(r"\| +workly\.(?!cli|sdk)(\S+)", imports))
    assert others == {"_version", "domain", "domain.duration_text"}
    assert not re.search(r"\| +(aiohttp|sqlalchemy|redis|pydantic)\b", imports)


def test_version(offline):
    assert offline("version").word == offline("--version").word == workly.__version__


def test_bash_completes_commands_and_values():
    script = """
    source <(workly completion bash)
    COMP_WORDS=(workly que); COMP_CWORD=1; _workly_completion workly
    COMP_WORDS=(workly tasks ls --state s); COMP_CWORD=4; _workly_completion workly
    echo "${COMPREPLY[@]}"
    """
    command = [shutil.which("bash"), "-c", f"PATH={WORKLY.parent}:$PATH; {script}"]
    assert subprocess.check_output(command, env=clean_environment(), text=True) == "queues succeeded\n"


@pytest.mark.parametrize("shell", ["zsh", "fish", "powershell"])
def test_other_shells_have_a_script(offline, shell):
    assert "_WORKLY_COMPLETE" in offline(f"completion {shell}").out


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("queus ls", "Did you mean 'queues'?"),
        ("targets put t", "Missing argument 'URL'"),
        ("tasks enqueue q u --dealy 5s", "'--delay'"),
        ("tasks enqueue q u --delay 5", "'5' is not a duration"),
        ("tasks enqueue q u --at 2030-01-31T09:00", "is not a time with a zone"),
        ("tasks enqueue q u --delay 0s --at 2030-01-31T09:00:00Z", "Give --delay or --at, not both"),
        ("tasks enqueue q u -d 1 --body x", "Give --payload or --body, not both"),
        ("tasks enqueue q u -d {name:1}", "not JSON"),
        ("tasks enqueue q u -d @missing.json", "cannot read missing.json: No such file"),
        ("tasks enqueue q u -H Tenant", '"Name: value"'),
        ("tasks ls --state done", "'pending', 'running'"),
        ("tasks import q missing.jsonl", "No such file"),
        ("tasks import Emails - --dry-run", "lower-case"),
        ("queues put q --rate nan", "'nan' is not a number"),
        ("queues patch q", "Name a setting"),
        ("queues patch q --reset rate", "'rate' is not a setting"),
        ("queues patch q --lane-rate 1 --reset lanes", "both set and reset"),
        ("groups create --callback-queue q", "go with --callback-url"),
        ("schedules put s u", "Missing option '--cron'"),
        ("validate", "Cannot read workly.yaml: No such file"),
        ("validate -f .", "Cannot read .: Is a directory"),
        ("dev --port 70000", "0<=x<=65535"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(offline, monkeypatch, words, said):
    monkeypatch.setenv("WORKLY_URL", closed_port_url())
    printed = offline(words, exits=1)
    (line,) = printed.err.splitlines()
    assert line.startswith("error: ") and said in line and not printed.out


def test_a_value_that_another_replaces_is_warned_of(cli, paused_queue, hook):
    words = "--lane a --lane=b -k same --idempotency-key same -l a=1 -l b=2 -H X-Key:hush -H X-Key:new"
    printed = cli(f"tasks enqueue {paused_queue} {hook.url} {words} --json")
    assert (printed.json["lane"], printed.json["headers"]) == ("b", {"X-Key": "new"})
    assert printed.err.splitlines() == [
        f"warning: {name} is given more than once, and only the last counts"
        for name in ("--lane", "the header X-Key")
    ]


@pytest.mark.parametrize(
    ("words", "said"),
    [("tasks import q - --dry-run", "is valid: 0 tasks"), ("tasks enqueue q u -d -", "it is empty")],
)
def test_a_closed_input_reads_as_empty(words, said):
    env = clean_environment(WORKLY_URL=closed_port_url())
    done = subprocess.run(["sh", "-c", f"'{WORKLY}' {words} <&- 2>&1"], env=env, stdout=subprocess.PIPE)
    (line,) = done.stdout.decode().splitlines()
    assert said in line


def test_the_spellings_that_the_references_cli_takes(cli, api, hook):
    name = api.queue_name()
    assert cli(f"--json q create {name} --retry-on-4xx=true").json["retry_on_4xx"]
    assert not cli(f"queue --json update {name} --retry-on-4xx=false").json["retry_on_4xx"]
    task = cli(f"t enqueue -k=a=b {name} --group= -X put -d -1 --json -- {hook.url}").json
    assert (task["idempotency_key"], task["method"], task["payload"]) == ("a=b", "PUT", -1)
    assert name in cli("q list").out
    cli(f"q rm {name} --yes=false", exits=1)
    cli(f"q rm -y {name}")


@pytest.mark.parametrize(
    ("text", "seconds"), [("0s", 0), ("250ms", 0.25), ("1.5s", 1.5), ("1m30s", 90), ("26h5s", 93_605)]
)
def test_durations_are_shown_as_they_are_read(text, seconds):
    assert (parse_duration(text), show_duration(seconds)) == (seconds, text)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'\n{\n"a": 1,}', "a comma with nothing after it on line 3"),
        (b"// Ours\n{}", "a comment on line 1"),
        (b"```json\n{}\n```", "a Markdown fence on line 1"),
        (b"\r\n", "it is empty"),
        ("{}".encode("utf-16"), "the text is in another encoding"),
        (b"[NaN]", "NaN is not a JSON value"),
    ],
)
def test_what_is_wrong_with_a_json_file_is_named(offline, content, cause):
    assert cause in offline("workflows trigger etl --input -", stdin=content, exits=1).err
