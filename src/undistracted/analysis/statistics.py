"""Summaries over seeds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats


class Summary(NamedTuple):
    mean: float
    std: float  # the population standard deviation, as Crafter reports it
    n: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Summary":
        return cls(float(np.mean(values)), float(np.std(values)), len(values))

    def __str__(self) -> str:
        return f"{self.mean:.1f}" if self.n == 1 else f"{self.mean:.1f} ± {self.std:.1f}"


class Comparison(NamedTuple):
    difference: float
    low: float  # the 95% interval of the difference
    high: float
    p: float


def welch(a: Sequence[float], b: Sequence[float]) -> Comparison | None:
    """Welch's two-sided t-test of a - b, if each side has two seeds or more and they vary."""
    if min(len(a), len(b)) < 2 or np.ptp(a) == np.ptp(b) == 0:
        return None
    test = stats.ttest_ind(a, b, equal_var=False)
    low, high = test.confidence_interval()
    return Comparison(float(np.mean(a) - np.mean(b)), low, high, test.pvalue)


def interval(seeds: pd.DataFrame) -> pd.Series:
    """Half the width of Student's 95% interval of each row's mean. NaN with fewer than two seeds."""
    return seeds.sem(axis=1) * stats.t.ppf(0.975, seeds.count(axis=1) - 1)


def binned(steps: np.ndarray, values: Sequence[float], width: float) -> pd.Series:
    """Means over bins (0, width], (width, 2 width], ..., indexed by each bin's end. Empty bins are left out."""
    return pd.Series(values, dtype=float).groupby(np.ceil(steps / width) * width).mean()
