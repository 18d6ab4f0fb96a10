"""A span for each attempt.

Tracing backends have more readers than Workly has, so a span holds only what is listed here. A URL's
path is left out with its query, since the path of a webhook is often its password.
"""

import contextlib
from collections.abc import Callable

from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from workly.delivery.client import Exchange, Sender
from workly.delivery.headers import as_dict
from workly.delivery.urls import Profile, parse_url
from workly.domain.outcomes import HEALTHY_OUTCOMES, Result

# A task's own headers cannot begin with `Workly-`, so these are always the engine's.
_ATTRIBUTE_OF_HEADER = {
    "Workly-Task-Id": "workly.task.id",
    "Workly-Queue": "workly.queue",
    "Workly-Run-Id": "workly.run.id",
    "Workly-Schedule": "workly.schedule",
    "Workly-Scheduled-For": "workly.scheduled_for",
}
_W3C = TraceContextTextMapPropagator()


class TracedClient:
    """The request's `Traceparent` becomes the parent of its span, and the span's own is sent in its place."""

    def __init__(self, client: Sender, tracer: Tracer) -> None:
        self._client, self._tracer, self.together = client, tracer, client.together

    def send(
        self,
        method: str,
        url: str,
        headers: str,
        body: bytes,
        timeout_ms: int,
        done: Callable[[Result], None],
        denied: str = "",
        profile: Profile | None = None,
    ) -> Exchange:
        by_name = as_dict(headers)
        span = self._tracer.start_span(
            f"deliver {by_name.get('Workly-Queue') or by_name['Workly-Schedule']}",
            context=_W3C.extract({"traceparent": by_name.get("Traceparent", "")}, Context()),
            kind=SpanKind.CLIENT,
            attributes=_request_attributes(method, url, by_name),
        )

        def end_span(result: Result) -> None:
            try:
                _note_result(span, result)
                span.end()
            finally:
                done(result)

        return self._client.send(
            method, url, _with_traceparent(headers, span), body, timeout_ms, end_span, denied, profile
        )

    def close(self) -> None:
        self._client.close()


def _with_traceparent(headers: str, span: Span) -> str:
    injected: dict[str, str] = {}
    _W3C.inject(injected, set_span_in_context(span, Context()))
    lines = [line for line in headers.split("\r\n") if not line.startswith("Traceparent:")]
    return "\r\n".join([f"Traceparent: {injected['traceparent']}", *lines])


def _request_attributes(method: str, url: str, headers: dict[str, str]) -> dict[str, str | int]:
    attributes: dict[str, str | int] = {
        attribute: headers[name] for name, attribute in _ATTRIBUTE_OF_HEADER.items() if name in headers
    }
    attributes |= {"workly.attempt": int(headers["Workly-Attempt"]), "http.request.method": method}
    with contextlib.suppress(ValueError):  # The client makes a failed attempt of a URL that it cannot use.
        origin = parse_url(url).origin
        attributes |= {"server.address": origin.host, "server.port": origin.port}
    return attributes


def _note_result(span: Span, result: Result) -> None:
    is_detaching = result.directives and result.directives.lease_ms
    span.set_attribute("workly.outcome", "detached" if is_detaching else result.outcome)
    if result.status is not None:
        span.set_attribute("http.response.status_code", result.status)
    if result.outcome not in HEALTHY_OUTCOMES:
        span.set_attribute("error.type", str(result.status or result.outcome))
        # The text of an HTTP error has the endpoint's own reason phrase, which could say anything.
        span.set_status(StatusCode.ERROR, None if result.status else result.error)
