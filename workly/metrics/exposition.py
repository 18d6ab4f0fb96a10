"""Prometheus's text format.

Written here because prometheus_client sorts labels, where the reference's order is workspace
first, and makes an object of every sample, all of it on the API's event loop.
"""

from collections.abc import Iterator, Mapping
from itertools import accumulate, chain

from workly.domain.workspaces import DEFAULT_ID, split_name
from workly.metrics.catalog import BUCKETS_MS, METRICS, Series, subject_of
from workly.metrics.meter import Histogram

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_BOUNDS = (*(f"{ms / 1000:g}" for ms in BUCKETS_MS), "+Inf")
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def exposition(
    values: Mapping[Series, float], histograms: Mapping[Series, Histogram], workspaces: Mapping[int, str]
) -> Iterator[bytes]:
    """Yield the text a series at a time, of these workspaces only."""
    by_metric: dict[str, list[Series]] = {name: [] for name in METRICS}
    for series in chain(values, histograms):
        by_metric[series[0]].append(series)
    for name, metric in METRICS.items():
        yield f"# HELP {name} {metric.help}\n# TYPE {name} {metric.kind}\n".encode()
        for series in sorted(by_metric[name]):
            if (labels := _labels(series, workspaces)) is None:
                continue
            if metric.kind == "histogram":
                yield _histogram_lines(name, labels, histograms[series]).encode()
            else:
                yield f"{name}{f'{{{labels}}}' if labels else ''} {values[series]:.15g}\n".encode()


def _histogram_lines(name: str, labels: str, histogram: Histogram) -> str:
    *counts, sum_ms = histogram
    lines = [
        f'{name}_bucket{{{labels},le="{bound}"}} {count:.15g}\n'
        for bound, count in zip(_BOUNDS, accumulate(counts), strict=True)
    ]
    lines += (
        f"{name}_sum{{{labels}}} {sum_ms / 1000:.15g}\n",
        f"{name}_count{{{labels}}} {sum(counts):.15g}\n",
    )
    return "".join(lines)


def _labels(series: Series, workspaces: Mapping[int, str]) -> str | None:
    name, *values = series
    workspace_id = DEFAULT_ID
    if subject := subject_of(series):
        workspace_id, values[0] = split_name(subject[1])
    if workspace_id not in workspaces:
        return None
    pairs = [
        f'{label}="{value.translate(_ESCAPES)}"'
        for label, value in zip(METRICS[name].labels, values, strict=True)
    ]
    return ",".join([f'workspace="{workspaces[workspace_id]}"', *pairs] if subject else pairs)
