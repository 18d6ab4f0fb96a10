"""A field that `NewTask` takes, and that nothing stores, fails here."""

import msgspec

from workly.wire.requests import RequestFields
from workly.wire.tasks import OPTIONS, NewTask

# `NewTask.to_task` converts these on their way into the stored task.
CONVERTED = {"delay_seconds", "run_at", "timeout_seconds", "expires_at", "expires_in_seconds", "labels"}


def test_every_field_of_a_new_task_is_stored():
    own = {field.name for field in msgspec.structs.fields(NewTask)} - set(RequestFields.__struct_fields__)
    assert own - CONVERTED == set(OPTIONS)
