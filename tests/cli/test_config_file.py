"""Reading workly.yaml, with no server."""

from pathlib import Path

import msgspec
import pytest

from tests.harness import ROOT
from workly.cli.config.loading import load

SAMPLE = (ROOT / "examples" / "workly.yaml").read_text()
SCHEDULE = "version: 1\nschedules:\n  s:\n    cron: '@daily'\n    url: http://127.0.0.1/\n    "


@pytest.fixture
def read(offline):
    """What a file would send for each queue and schedule, as JSON."""

    def read(content):
        Path("workly.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        config = load("workly.yaml")
        declared = (config.queues or {}) | (config.schedules or {})
        return {name: msgspec.json.encode(each.written).decode() for name, each in declared.items()}

    return read


@pytest.fixture
def problems(offline):
    def problems(content):
        Path("workly.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return [line.removeprefix("workly.yaml:") for line in offline("validate", exits=1).problems]

    return problems


def test_the_example_is_valid_and_reports_its_defaults(offline, monkeypatch):
    monkeypatch.setenv("APP_URL", "http://127.0.0.1:9000")
    monkeypatch.setenv("REPORT_TOKEN", "")
    Path("workly.yaml").write_text(SAMPLE)
    printed = offline("validate")
    assert printed.lines == ["workly.yaml is valid: 3 queues, 1 schedule."]
    assert printed.err == "workly.yaml:32: ${REPORT_TOKEN} is unset or empty, so its default is used\n"


AS_SAVED = {
    "CRLF": SAMPLE.replace("\n", "\r\n"),
    "CR": SAMPLE.replace("\n", "\r"),
    "a BOM": SAMPLE.encode("utf-8-sig"),
    "UTF-16, as PowerShell redirects": SAMPLE.encode("utf-16"),
    "comments and trailing space": SAMPLE.replace("\n", "  # née: ${UNSET}  \n"),
    "document markers": f"---\n{SAMPLE}...\n",
    "a marker at the end": f"{SAMPLE}---\n",
    "wider indents": SAMPLE.replace("  ", "    "),
    "no final newline": SAMPLE.strip(),
    "quoted numbers": SAMPLE.replace("version: 1", "version: '1'").replace("12.5", '"12.5"'),
    "whole numbers with a point": SAMPLE.replace("500", "500.0"),
    "digit separators": SAMPLE.replace("3600", "3_600"),
    "yes for true": SAMPLE.replace("true", "Yes"),
}


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
def test_a_file_as_people_save_it(read, content):
    clean = read(SAMPLE)
    assert "Relatório diário" in clean["nightly-report"] and '"max_attempts":12' in clean["webhooks"]
    assert read(content) == clean


def test_names_are_never_taken_for_other_things(read):
    names = ["on", "no", "2024", "007", "1e3", "null", "2024-01-31", "1_000"]
    assert list(read("version: 1\nqueues:\n" + "".join(f"  {name}:\n" for name in names))) == names


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        (
            "headers: {X-Id: 007, X-On: true, X-V: 1.10}",
            '"headers":{"X-Id":"007","X-On":"true","X-V":"1.10"}',
        ),
        ("body: 1.10", '"body":"1.10"'),
        ("payload: [NO, on, 12:30, '40', true, ~, 0x1f]", '["NO","on","12:30","40",true,null,31]'),
        ("payload: [1.10, 123456789012345678901234567890]", "[1.10,123456789012345678901234567890]"),
        ("payload: {z: 1, 2: <b>, day: 2026-01-31}", '{"z":1,"2":"<b>","day":"2026-01-31T00:00:00Z"}'),
        ("payload: ${NUMBER}", '"payload":42'),
        ("payload: '${NUMBER}'", '"payload":"42"'),
        ("max_attempts: ${UNSET:-7}", '"max_attempts":7'),
        ("payload: ${AWKWARD}", '"payload":"a: [b] # ${NUMBER}\\nurl: x"'),
        ("body: !literal echo ${UNSET} $HOME", '"body":"echo ${UNSET} $HOME"'),
    ],
)
def test_what_a_value_means(read, monkeypatch, written, sent):
    monkeypatch.setenv("NUMBER", "42")
    monkeypatch.setenv("AWKWARD", "a: [b] # ${NUMBER}\nurl: x")
    assert sent in read(SCHEDULE + written)["s"]


def test_own_keys_win_over_merged_ones(read):
    content = """
version: 1
x-a: &a {max_attempts: 1, max_concurrency: 1}
x-b: &b {max_attempts: 2, timeout_seconds: 2}
queues:
  same: *a
  mixed: {max_concurrency: 3, <<: [*a, *b]}
"""
    assert read(content) == {
        "same": '{"max_attempts":1,"max_concurrency":1}',
        "mixed": '{"max_concurrency":3,"max_attempts":1,"timeout_seconds":2}',
    }


def test_every_problem_is_listed_by_its_line(problems):
    """Each comment is how the problem on its line must begin."""
    content = """\
version: 2 # version: must be 1
queues:
  emails:
    max_attempt: 3 # queues.emails.max_attempt: unknown key; did you mean max_attempts?
    timeout_seconds: 30s # queues.emails.timeout_seconds: expected a number, got text
    max_concurrency: 0 # queues.emails.max_concurrency: must be at least 1
    rate_per_second: 1,5 # queues.emails.rate_per_second: expected a number, got text
    retry_on_4xx: maybe # queues.emails.retry_on_4xx: expected true or false
    lanes:
      ordered: true
      max_concurrency: 4 # queues.emails.lanes.max_concurrency: an ordered lane
      auto_pause: {} # queues.emails.lanes.auto_pause.after_failures: is required
  Emails: # queues.Emails: a name is 1 to 64 lower-case
  _mine: # queues._mine: names that begin with an underscore are reserved
  _callbacks: {auto_pause: {after_failures: 1}} # queues._callbacks: this queue calls many hosts
  emails: # queues.emails: is already given on line 3
schedules:
  a:
    cron: 61 * * * * # schedules.a.cron: minute
    timezone: Europe/Lisboa # schedules.a.timezone: 'Europe/Lisboa'
    url: ${UNSET}/x # schedules.a.url: ${UNSET} is not set
    overlap: queue # schedules.a.overlap: unknown value 'queue'; use allow, skip
    headers: {Host: x} # schedules.a.headers: Host is set by Workly
    payload: {zip: 01234} # schedules.a.payload.zip: 01234 could be octal or decimal
    on_complete: http://127.0.0.1/ # schedules.a.on_complete: expected a mapping, got text
  b: # schedules.b.cron: is required
    url: ${A-b} # schedules.b.url: ${A-b} is not of the form
shedules: # shedules: unknown key; did you mean schedules?
"""
    lines = enumerate(content.splitlines(), 1)
    expected = [f"{number}: {line.partition(' # ')[2]}" for number, line in lines if " # " in line]
    assert [got[: len(start)] for got, start in zip(problems(content), expected, strict=True)] == expected


def doubling(first, times):
    later = "".join(f"x-{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(times))
    return f"version: 1\nx-0: &a0 {first}\n{later}"


UNREADABLE = {
    "empty": ("", "1: version: is required"),
    "a list": ("- version: 1", "1: expected a mapping"),
    "tabs": ("version: 1\nqueues:\n\temails:", "indent with spaces, not tabs"),
    "a bare star": (SCHEDULE + "body: */5", "put quotes around a value that begins with *"),
    "a colon in a value": (SCHEDULE + "body: Note: this", "put quotes around a value that holds a colon"),
    "a variable in braces": (SCHEDULE + "headers: {A: ${B}}", "put quotes around a value that holds ${NAME}"),
    "a Markdown fence": (f"```yaml\n{SAMPLE}```", "remove the Markdown fence"),
    "a no-break space after a key": (SAMPLE.replace(": 1\n", ":\xa01\n"), "1: holds a no-break space"),
    "no-break spaces as an indent": ("version: 1\nqueues:\n\xa0\xa0emails:", "3: holds a no-break space"),
    "Windows-1252": (SAMPLE.encode("cp1252"), "34: not UTF-8 text"),
    "two documents": ("version: 1\n---\nversion: 1", "3: a second YAML document"),
    "a Python tag": (SCHEDULE + "body: !!python/name:os.sep", "6: the tag"),
    "an alias inside itself": ("version: 1\nx-a: &a [*a]", "2: *a refers to no finished &a"),
    "too many values": (doubling("x", 60), "passes 500,000 values"),
    "too much text": (doubling("x" * 100_000, 12), "or 32 MiB"),
    "too deep": (SCHEDULE + "payload: " + "[" * 101 + "]" * 101, "6: nested more than 100 levels"),
    "too large": ("#" * (8 * 2**20 + 1), "1: the file is larger than 8 MiB"),
}


@pytest.mark.parametrize("case", UNREADABLE)
def test_an_unreadable_file_has_its_cause_named(problems, case):
    content, cause = UNREADABLE[case]
    assert cause in problems(content)[0]


@pytest.mark.parametrize(
    ("ordinary", "pasted", "cause"),
    [
        ("version: 1", "version:\xa01", "1: holds a no-break space (U+00A0)"),
        ("version: 1", '"version":\u202f1', "1: holds a narrow no-break space (U+202F)"),
        ("    <<: *", "    <<:\xa0*", "16: holds a no-break space (U+00A0)"),
        ("    timezone", "  \u2003 timezone", "29: holds an em space (U+2003)"),
        ("queues:", "queues:\u200b", "8: holds a zero width space (U+200B)"),
    ],
)
def test_a_pasted_space_is_named_and_the_errors_that_it_causes_are_not(problems, ordinary, pasted, cause):
    (problem,) = problems(SAMPLE.replace(ordinary, pasted))
    assert problem.startswith(cause)


@pytest.mark.parametrize(
    ("field", "is_suspect"),
    [
        ("headers: {Authorization: Bearer\xa0key}", True),
        ("payload:\n      title:\xa0Report", True),
        ("headers: {Name: 'Ann\xa0Lee'}", False),
        ("payload: {price: 20\xa0€}", False),
        ("body: Bonjour\u202f!", False),
    ],
)
def test_a_pasted_space_that_becomes_text_gets_a_warning(offline, field, is_suspect):
    Path("workly.yaml").write_bytes((SCHEDULE + field).encode())
    assert ("holds a no-break space (U+00A0), which is kept" in offline("validate").err) == is_suspect


@pytest.mark.parametrize(
    ("field", "warning"),
    [
        ("headers: {Authorization: 'Bearer ${EMPTY}'}", "headers.Authorization: ${EMPTY} is empty"),
        ("timezone: ${EMPTY}", "timezone: ${EMPTY} is empty"),
        ("payload: {zip: 08540}", "payload.zip: is sent as a number"),
        ("payload: ${PHONE}", "payload: is sent as a number"),
        ("payload: {amount: 1,200}", "payload.200: has no value"),
        ("payload: {zip: '08540', price: 1.10, note: null}", None),
        ("payload: {token:secret}", "payload.token: has no value"),
        ("payload:", None),
        ("headers: {X-Id: 007}", None),
    ],
)
def test_a_value_that_is_not_sent_as_it_looks_gets_a_warning(offline, monkeypatch, field, warning):
    monkeypatch.setenv("EMPTY", "")
    monkeypatch.setenv("PHONE", "+14155550100")
    Path("workly.yaml").write_text(SCHEDULE + field)
    printed = offline("validate").err
    assert warning in printed if warning else not printed
