"""Percentiles of durations, from exact values or from counts in bins."""

import math
from collections.abc import Mapping, Sequence

# Bin n holds the durations up to BIN_EDGES_MS[n]. Each edge is about a quarter above the last.
BIN_EDGES_MS = sorted({round(1.25**step) for step in range(66)})


def percentile(ascending: Sequence[int], share: float) -> int | None:
    return ascending[math.ceil(share * len(ascending)) - 1] if ascending else None


def binned_percentile(count_by_bin: Mapping[int, int], share: float) -> int | None:
    """Interpolated within its bin."""
    rank = share * sum(count_by_bin.values())
    for number, count in sorted(count_by_bin.items()):
        if rank <= count:
            low = BIN_EDGES_MS[number - 1] if number else 0
            return math.ceil(low + (BIN_EDGES_MS[number] - low) * rank / count)
        rank -= count
    return None
