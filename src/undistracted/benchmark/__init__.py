"""Speed, measured through the real training step."""

import statistics
import time
from collections.abc import Callable
from functools import cache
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


@cache
def peak_flops(device: torch.device, dtype: torch.dtype) -> float:
    """Per second, in the fastest of ten large matrix products."""
    side = 8192 if device.type == "cuda" else 1536
    matrix = torch.randn(side, side, device=device).to(dtype)
    return 2 * side**3 / min(timed(lambda: matrix @ matrix) for _ in range(10))
