"""The arithmetic of an update, and the most that a device can do in a second."""

from functools import cache

import torch
from torch.utils.flop_counter import FlopCounterMode

from undistracted import agents
from undistracted.benchmark import timed
from undistracted.config import Config
from undistracted.models.distributions import ActionSpace
from undistracted.training.trainer import example_record


def update_flops(config: Config, actions: ActionSpace) -> float:
    """Of its matrix products and convolutions, counted on tensors that have shapes and no values."""
    with torch.device("meta"):
        agent = agents.build(config, actions)
        agent.prepare(torch.device("meta"), torch.float32)
        window = {key: x.new_empty(*agent.windows.shape, *x.shape[1:]) for key, x in example_record(agent).items()}
    with FlopCounterMode(display=False) as counter:
        for late in range(10**9, 10**9 + agent.phases):  # a run's first updates may be of another kind
            agent.update(window, torch.Generator(), agent.phase(late))
    return counter.get_total_flops() / agent.phases


@cache
def peak_flops(device: torch.device, dtype: torch.dtype) -> float:
    """Per second, in the fastest of 30 large matrix products."""
    side = 8192 if device.type == "cuda" else 1536
    matrix = torch.randn(side, side, device=device).to(dtype)
    return 2 * side**3 / min(timed(lambda: matrix @ matrix) for _ in range(30))
