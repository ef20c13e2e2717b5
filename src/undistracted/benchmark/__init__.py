"""Speed, measured through the real training step."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch


def timed(function: Callable[[], Any]) -> float:
    start = time.perf_counter()
    function()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def median_seconds(function: Callable[[], Any], budget: float) -> float:
    """Over at least five calls, and as many more as fit into `budget` seconds."""
    times: list[float] = []
    while len(times) < 5 or sum(times) < budget:
        times.append(timed(function))
    return statistics.median(times)
