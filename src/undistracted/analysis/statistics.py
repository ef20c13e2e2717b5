"""Summaries over seeds."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

BOOTSTRAP_FROM = 5  # seeds a side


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
    with warnings.catch_warnings():  # one side may be constant, which SciPy takes for a loss of precision
        warnings.filterwarnings("ignore", "Precision loss")
        test = stats.ttest_ind(a, b, equal_var=False)
    low, high = test.confidence_interval()
    return Comparison(float(np.mean(a) - np.mean(b)), low, high, test.pvalue)


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    return stats.trim_mean(values, 0.25, axis=-1)


class Estimate(NamedTuple):
    """Of a - b, with its 95% interval, which is unbounded if the seeds cannot give one."""

    difference: float
    low: float = -np.inf
    high: float = np.inf
    improvement: float | None = None  # the chance that a run of a beats one of b; a tie counts half


def estimate(a: Sequence[float], b: Sequence[float]) -> Estimate:
    """With enough seeds, as Agarwal et al. advise (arXiv 2108.13264): interquartile means and a percentile bootstrap.

    A bootstrap of fewer is far too narrow, so those get means and Welch's interval.
    """
    if min(len(a), len(b)) < BOOTSTRAP_FROM:
        test = welch(a, b)
        return Estimate(*test[:3]) if test else Estimate(float(np.mean(a) - np.mean(b)))
    rng = np.random.default_rng(0)
    first, second = (interquartile_mean(rng.choice(x, (10_000, len(x)))) for x in (a, b))
    low, high = np.quantile(first - second, (0.025, 0.975))
    improvement = (1 + np.sign(np.subtract.outer(a, b)).mean()) / 2
    return Estimate(float(interquartile_mean(np.array(a)) - interquartile_mean(np.array(b))), low, high, improvement)


def interval(seeds: pd.DataFrame) -> pd.Series:
    """Half the width of Student's 95% interval of each row's mean. NaN with fewer than two seeds."""
    return seeds.sem(axis=1) * stats.t.ppf(0.975, seeds.count(axis=1) - 1)


def binned(steps: np.ndarray, values: Sequence[float], width: float) -> pd.Series:
    """Means over bins (0, width], (width, 2 width], ..., indexed by each bin's end. Empty bins are left out."""
    return pd.Series(values, dtype=float).groupby(np.ceil(steps / width) * width).mean()
