# python approval.py
"""A handler that waits for a refund to be approved, for docs/guides/approvals.md.

A real one would also verify the request's signature, as those in receivers/ do.
"""

import json
import os
import time
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request, urlopen

WORKLY_URL = os.environ.get("WORKLY_URL", "http://localhost:7337")


def call(method, path, body=None):
    data = None if body is None else json.dumps(body).encode()
    with urlopen(Request(f"{WORKLY_URL}/v1{path}", data, method=method)) as response:
        return json.load(response)


def refund(task_id, attempt, order):
    """Return the headers and the body of the reply."""
    saved = call("GET", f"/tasks/{task_id}/checkpoints")
    done = {one["name"]: one.get("value") for one in saved["checkpoints"]}
    decision = next((one for one in saved["signals"] if one["name"] == "decision"), None)

    def save(name, value):
        return call("PUT", f"/tasks/{task_id}/checkpoints/{name}", {"attempt": attempt, "value": value})[
            "value"
        ]

    if "deadline" not in done:
        print(f"Please approve the refund of order {order['id']}: {task_id}", flush=True)
        done["deadline"] = save("deadline", time.time() + order["seconds_to_decide"])

    seconds_left = done["deadline"] - time.time()
    if not decision and seconds_left > 0:
        return {"Workly-Resume-On": "signal/decision", "Workly-Snooze": f"{seconds_left:.3f}"}, {}

    # The task may wake late, as after an outage, and find a signal that came after the deadline.
    is_in_time = decision and datetime.fromisoformat(decision["created_at"]).timestamp() <= done["deadline"]
    # The first write wins, so a retry gives the same verdict.
    return {}, save("verdict", decision.get("value") if is_in_time else {"approved": False, "by": "timeout"})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        order = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers, result = refund(self.headers["Workly-Task-Id"], int(self.headers["Workly-Attempt"]), order)
        body = json.dumps(result).encode()
        self.send_response(200)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(body),
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


server = ThreadingHTTPServer(("127.0.0.1", 8001), Handler)
print("Ready.", flush=True)
server.serve_forever()
