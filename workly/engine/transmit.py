"""Signing one attempt's request and handing it to the client, for a URL or through a target."""

from workly.delivery.client import Sender
from workly.delivery.envelope import TargetLines, header_lines
from workly.delivery.failures import unsendable
from workly.delivery.reading import Reading
from workly.delivery.urls import Profile
from workly.engine.opened import Done, Opened
from workly.engine.runtime.problems import Problems


class Transmitter:
    def __init__(self, client: Sender, problems: Problems) -> None:
        self._client, self._problems = client, problems

    def transmit(
        self,
        attempt: Opened,
        done: Done,
        url: str,
        now_ms: int,
        reading: Reading,
        of_target: TargetLines | None = None,
        token_line: str = "",
        profile: Profile | None = None,
    ) -> None:
        task, volley, body = attempt.task, attempt.volley, attempt.body
        try:
            lines = header_lines(
                volley.signer,
                volley.queue,
                task,
                task.attempt_count,
                url,
                attempt.headers,
                attempt.traceparent,
                body,
                now_ms,
                of_target,
            )
            exchange = self._client.send(
                attempt.method,
                url,
                lines + token_line,
                body,
                task.timeout_ms or volley.queue.timeout_ms,
                done,
                volley.queue.workspace.denied_networks,
                profile,
            )
        except Exception as error:
            self._problems.report("deliver", "a request could not be built", error)
            done(unsendable(f"it could not be built ({type(error).__name__})"))
        else:
            exchange.reading, exchange.holder = reading, attempt.lease
