"""Bounds on the median of some ratios. They assume nothing of how the noise is spread. Pure."""

from collections.abc import Sequence
from itertools import accumulate
from math import comb

# That the median lies beyond one bound. It is small because the bounds are looked at after every pair of runs.
RISK = 0.002


def bounds(ratios: Sequence[float]) -> tuple[float, float] | None:
    """None for fewer than nine. Each ratio is as likely to lie above the median as below, which gives the odds."""
    size, in_order = len(ratios), sorted(ratios)
    odds = accumulate(comb(size, below) / 2**size for below in range(size))
    outside = sum(each <= RISK for each in odds)
    return (in_order[outside - 1], in_order[-outside]) if outside else None
