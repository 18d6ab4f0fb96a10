"""The shapes of the API's records, and assertions on them."""

import hashlib
import hmac
import time

from tests.harness.timing import parse_time

SIGNING_SECRET = "test-signing-secret-0123456789abcdef"

ABSENT = "<absent>"
NUMBER = (int, float)
TIME = "RFC 3339 timestamp"

# A shape maps field names to types. Names ending in "?" are optional.
_POLICY = {
    "max_attempts": int,
    "min_backoff_seconds": NUMBER,
    "max_backoff_seconds": NUMBER,
    "backoff_multiplier": NUMBER,
    "timeout_seconds": NUMBER,
    "retry_on_4xx": bool,
}
_REQUEST = {"method": str, "url": str, "headers": dict, "body?": str}
_STAMPS = {"created_at": TIME, "updated_at": TIME}
_PROGRESS = {
    "id": str,
    "state": str,
    "run_at": TIME,
    "attempt_count": int,
    "last_status?": int,
    "last_outcome?": str,
    "last_error?": str,
    "last_attempt_at?": TIME,
    "finished_at?": TIME,
    "retried_at?": TIME,
}
QUEUE = {
    **_POLICY,
    **_STAMPS,
    "name": str,
    "paused": bool,
    "max_concurrency": int,
    "rate_per_second?": NUMBER,
    "stats?": dict,
}
TASK = {
    **_REQUEST,
    **_PROGRESS,
    **_STAMPS,
    "queue": str,
    "max_attempts?": int,
    "timeout_seconds?": NUMBER,
    "idempotency_key?": str,
    "group_id?": str,
}
SCHEDULE = {
    **_REQUEST,
    **_POLICY,
    **_STAMPS,
    **dict.fromkeys(["name", "cron", "timezone", "overlap", "missed"], str),
    "paused": bool,
    "next_runs": list,
    "next_run_at?": TIME,
    "last_run?": dict,
}
RUN = {
    **_REQUEST,
    **_PROGRESS,
    **_STAMPS,
    "schedule": str,
    "trigger": str,
    "scheduled_for": TIME,
    "skip_reason?": str,
}
ATTEMPT = {
    "id": str,
    "number": int,
    "started_at": TIME,
    "finished_at": TIME,
    "duration_ms": int,
    "outcome": str,
    "response_headers": dict,
    "status_code?": int,
    "error?": str,
    "response_body?": str,
    "retried_at?": TIME,
}
GROUP = {
    **dict.fromkeys(["total", "succeeded", "failed", "cancelled", "remaining"], int),
    "id": str,
    "status": str,
    "created_at": TIME,
    "name?": str,
    "idempotency_key?": str,
    "on_complete?": dict,
    "callback_task_id?": str,
    "closed_at?": TIME,
    "finished_at?": TIME,
}


def assert_shape(record, shape):
    """Check the types of a record's known fields, and return it. Extra fields are welcome."""
    for key, kind in shape.items():
        name = key.removesuffix("?")
        if name not in record:
            assert key.endswith("?"), f"{name} is missing from {record}"
        elif kind is TIME:
            parse_time(record[name])
        else:
            allowed = kind if kind is NUMBER else (kind,)
            assert type(record[name]) in allowed, f"{name} has the wrong type in {record}"
    return record


def assert_fields(record, /, **expected):
    """Compare the named fields only. `ABSENT` stands for a field that must be left out."""
    assert {name: record.get(name, ABSENT) for name in expected} == expected


def assert_all_invalid(send, cases):
    """Check that `send(case)` is refused as an invalid request for every one of the cases."""
    verdicts = [(case, send(case).verdict) for case in cases]
    assert verdicts == [(case, (400, "invalid_request")) for case in cases]


def assert_signed(headers, body, secret=SIGNING_SECRET):
    """Verify a delivery the way a receiving application would."""
    timestamp = headers["Workly-Timestamp"]
    assert abs(int(timestamp) - time.time()) < 30
    digest = hmac.new(secret.encode(), f"{timestamp}.".encode() + body, hashlib.sha256).hexdigest()
    assert f"v1={digest}" in [part.strip() for part in headers["Workly-Signature"].split(",")]


def ids(records):
    return [record["id"] for record in records]
