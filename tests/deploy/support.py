"""What the deployments' tests share."""

import re

from tests.harness import ROOT

# How long a stopping server may go on after WORKLY_SHUTDOWN_TIMEOUT, to record the last results.
WIND_UP_SECONDS = 5


def shutdown_seconds(env):
    return int(env["WORKLY_SHUTDOWN_TIMEOUT"].removesuffix("s")) + WIND_UP_SECONDS


def documented(language, first_words):
    """The code block of docs/self-hosting.md that begins with these words."""
    page = (ROOT / "docs" / "self-hosting.md").read_text()
    [block] = re.findall(rf"```{language}\n({re.escape(first_words)}.*?)```", page, re.DOTALL)
    return block


def assert_no_setting_is_misspelt(server):
    """The server warns of any WORKLY_* variable that it does not know."""
    warnings = [record for record in server.log_records() if record["level"].lower().startswith("warn")]
    assert [record for record in warnings if re.search(r"WORKLY_(?!MAX_IN_FLIGHT)", str(record))] == []
