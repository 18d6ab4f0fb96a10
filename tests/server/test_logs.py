import json
import logging

import pytest
from aiohttp.http_exceptions import InvalidHeader

from tests.harness import parse_time
from workly.server import logs

HOSTILE = 'a"\\\r\n12:00:00 ERROR forged \x1b[2J\x9b2J\x00\x7f\x85\u2028\u202e\udcff'

log = logging.getLogger("workly.test")


@pytest.fixture
def configure(settings_of, capsys):
    """Set logging up from variables, and return a function that reads what has been written."""
    loggers = [logging.getLogger(name) for name in (None, "workly", "workly.attempts")]
    before = [(logger, logger.level, logger.handlers[:]) for logger in loggers]

    def configure_from(mode="serve", **variables):
        logging.getLogger().handlers.clear()  # Or pytest's own would be closed.
        logs.configure(settings_of(mode, **variables))
        return lambda: capsys.readouterr().err

    yield configure_from
    logging.captureWarnings(False)
    for logger, level, handlers in before:
        logger.setLevel(level)
        logger.handlers[:] = handlers


def test_json_has_the_fields_and_keeps_any_text_on_its_line(configure):
    written = configure()

    log.warning("saw %s", HOSTILE, extra={"queue": HOSTILE, "attempt": 2, "status": None, "pid": 7})

    line = written().removesuffix("\n")
    record = json.loads(line)
    assert line.isprintable()
    assert parse_time(record.pop("time"))
    assert record == {
        "level": "WARN",
        "message": f"saw {HOSTILE}",
        "logger": "workly.test",
        "pid": 7,
        "queue": HOSTILE,
        "attempt": 2,
    }


def test_text_cannot_forge_a_line_a_field_or_an_escape_code(configure):
    written = configure("dev")

    log.info("saw %s", HOSTILE, extra={"error": HOSTILE, "lane": 'x" status=200', "queue": "blåbär"})

    line = written().removesuffix("\n")
    assert line.isprintable()
    assert line.endswith(r' lane="x\" status=200" queue=blåbär')


@pytest.mark.parametrize("log_format", ["json", "text"])
def test_a_traceback_names_every_cause_and_quotes_no_row(configure, log_format):
    written = configure(WORKLY_LOG_FORMAT=log_format)
    refusal = ValueError("violates a constraint \x1b[2J\nDETAIL: Failing row contains (a payload)")
    refusal.__cause__ = KeyError("the root")

    try:
        raise ExceptionGroup("services failed", [refusal])
    except ExceptionGroup:
        log.exception("stopped")

    text = written()
    assert all(part in text for part in ("the root", "violates a constraint", "services failed", __file__))
    assert "a payload" not in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("mode", "level", "shown"),
    [
        ("serve", "info", ["failure", "library warning"]),
        ("serve", "debug", ["success", "failure", "detail", "library warning"]),
        ("serve", "error", []),
        ("dev", "info", ["success", "failure", "library warning"]),
        ("dev", "warn", ["library warning"]),
    ],
)
def test_levels(configure, mode, level, shown):
    written = configure(mode, WORKLY_LOG_LEVEL=level, WORKLY_LOG_FORMAT="json")

    logging.getLogger("workly.attempts").debug("success")
    logging.getLogger("workly.attempts").info("failure")
    log.debug("detail")
    logging.getLogger("library").info("library chatter")
    logging.getLogger("library").warning("library warning")
    logging.getLogger("aiohttp.server").error("malformed", exc_info=InvalidHeader(b"Authorization: key"))

    assert [json.loads(line)["message"] for line in written().splitlines()] == shown
