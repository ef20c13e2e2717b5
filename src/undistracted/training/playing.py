"""One whole episode of a policy, outside training."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from undistracted.agents.base import Policy
from undistracted.training.collector import Stream


@dataclass(frozen=True)
class Episode:
    records: dict[str, np.ndarray]  # image, action, reward and flags, each (decisions + 1, ...)
    stats: dict[str, Any]  # as in stats.jsonl
    masks: np.ndarray | None  # the body's pixels, if a video is behind it

    def clip(self, start: int, length: int) -> "Episode":
        """Some consecutive records, as if an episode began there."""
        part = slice(start, start + length)
        records = {key: x[part].copy() for key, x in self.records.items()}
        records["is_first"][0] = True
        return Episode(records, self.stats, None if self.masks is None else self.masks[part])


@torch.no_grad()
def play(policy: Policy, env: gym.Env, seed: int, device: torch.device | str = "cpu") -> Episode:
    stream, generator = Stream(env, seed), torch.Generator(device).manual_seed(seed)
    state, steps, masks = policy.initial(1), list[dict[str, Any]](), []
    action = state["action"][0].numpy()
    while not (steps and stream.done):
        record = stream.step(action)
        inputs = state | {key: torch.tensor(record[key])[None] for key in ("image", "is_first")}
        state = policy({key: x.to(device) for key, x in inputs.items()}, generator)
        action = state["action"][0].cpu().numpy()
        steps.append(record | {"action": action})
        masks.append(stream.info.get("mask"))
    records = {key: np.array([step[key] for step in steps]) for key in steps[0]}
    return Episode(records, stream.stats, None if masks[0] is None else np.array(masks))
