"""Prometheus's text format.

Written here because prometheus_client sorts labels, where the reference's order is workspace
first, and makes an object of every sample, all of it on the API's event loop.
"""

from collections.abc import Mapping
from itertools import accumulate

from workly.metrics.catalog import BUCKETS_MS, METRICS, Series
from workly.metrics.meter import Histogram

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_BOUNDS = (*(f"{ms / 1000:g}" for ms in BUCKETS_MS), "+Inf")
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def exposition(values: Mapping[Series, float], histograms: Mapping[Series, Histogram]) -> bytes:
    lines = {
        name: [f"# HELP {name} {metric.help}\n# TYPE {name} {metric.kind}\n"]
        for name, metric in METRICS.items()
    }
    for series, value in sorted(values.items()):
        name, labels = series[0], _labels(series)
        lines[name].append(f"{name}{{{labels}}} {value:.15g}\n" if labels else f"{name} {value:.15g}\n")
    for series, (*counts, sum_ms) in sorted(histograms.items()):
        name, labels = series[0], _labels(series)
        for bound, count in zip(_BOUNDS, accumulate(counts), strict=True):
            lines[name].append(f'{name}_bucket{{{labels},le="{bound}"}} {count:.15g}\n')
        lines[name].append(f"{name}_sum{{{labels}}} {sum_ms / 1000:.15g}\n")
        lines[name].append(f"{name}_count{{{labels}}} {sum(counts):.15g}\n")
    return "".join(line for family in lines.values() for line in family).encode()


def _labels(series: Series) -> str:
    name, *values = series
    pairs = [
        f'{label}="{value.translate(_ESCAPES)}"'
        for label, value in zip(METRICS[name].labels, values, strict=True)
    ]
    return ",".join(['workspace="default"', *pairs]) if pairs else ""
