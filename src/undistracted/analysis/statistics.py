"""Differences between seeds, and aggregates across tasks."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

ALPHA = 0.05


class Sample(NamedTuple):
    """One result per seed, in summary. A fixed number has infinitely many."""

    mean: float
    variance: float = 0.0
    n: float = np.inf

    @classmethod
    def of(cls, values: Sequence[float]) -> "Sample":
        return cls(float(np.mean(values)), float(np.var(values, ddof=1)) if len(values) > 1 else np.nan, len(values))

    def less(self, share: float) -> "Sample":
        """With so much of its size taken off."""
        factor = 1 - share * np.sign(self.mean)
        return Sample(self.mean * factor, self.variance * factor**2, self.n)


class Difference(NamedTuple):
    mean: float
    low: float = -np.inf
    high: float = np.inf


def welch(a: Sample, b: Sample, comparisons: int = 1) -> Difference:
    """Of a - b, with Welch's interval. Those of so many comparisons hold together, by Bonferroni's bound.

    A bootstrap of a few seeds would be far too narrow. One seed gives no interval, and equal seeds a point.
    """
    mean, parts = a.mean - b.mean, [x.variance / x.n for x in (a, b)]
    if min(a.n, b.n) < 2:
        return Difference(mean)
    if (error := np.sqrt(sum(parts))) <= 1e-12 * max(abs(a.mean), abs(b.mean)):
        return Difference(mean, mean, mean)
    freedom = sum(parts) ** 2 / sum(part**2 / (x.n - 1) for part, x in zip(parts, (a, b)))
    half = error * special.stdtrit(freedom, 1 - ALPHA / 2 / comparisons)
    return Difference(mean, mean - half, mean + half)


def interval(seeds: pd.DataFrame) -> pd.Series:
    """Half the width of Student's 95% interval of each row's mean. NaN with fewer than two seeds."""
    return seeds.sem(axis=1) * special.stdtrit(seeds.count(axis=1) - 1, 1 - ALPHA / 2)


def binned(steps: pd.Series, values: pd.Series, last: float, bins: int) -> pd.Series:
    """Means over equal bins from 0 to `last`, indexed by each bin's end. Empty bins are left out."""
    return values.groupby(np.ceil(steps * bins / last) * last / bins).mean().astype(float)


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    cut = values.shape[-1] // 4
    return np.sort(values)[..., cut : values.shape[-1] - cut].mean(-1)


def stratified(tasks: Sequence[np.ndarray], statistic: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """A statistic of all tasks' runs, and the ends of its 95% interval when seeds are redrawn within each task.

    This is the advice of Agarwal et al., arXiv 2108.13264. `statistic` reduces the last axis.
    """
    rng = np.random.default_rng(0)
    redrawn = statistic(np.concatenate([rng.choice(seeds, (2000, len(seeds))) for seeds in tasks], -1))
    return np.array([statistic(np.concatenate(tasks)[None])[0], *np.quantile(redrawn, (ALPHA / 2, 1 - ALPHA / 2), 0)])
