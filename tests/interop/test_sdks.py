import json
import sys
from pathlib import Path

import workly

HERE = Path(__file__).parent


def test_the_references_sdk_on_our_server(execute, reference, api, endpoint):
    arguments = api.queue_name(), endpoint(200).url, endpoint(404).url
    assert execute(reference.python, HERE / "round_of_work.py", *arguments, on=api) == "done with 0.2.1"


def test_our_sdk_on_the_references_server(execute, reference_server, endpoint):
    arguments = "emails", endpoint(200).url, endpoint(404).url
    printed = execute(sys.executable, HERE / "round_of_work.py", *arguments, on=reference_server)
    assert printed == f"done with {workly.__version__}"


def test_our_sdk_has_every_name_and_parameter_of_the_references(execute, reference):
    theirs, ours = (
        set(json.loads(execute(python, HERE / "surface.py"))) for python in (reference.python, sys.executable)
    )
    assert "AsyncTasks.enqueue takes delay_seconds" in theirs
    assert theirs - ours == set()
