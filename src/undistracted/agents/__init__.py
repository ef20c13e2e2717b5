"""Learners: each assembles parts from `models` into something that acts and updates."""

import torch

from undistracted.agents.base import Agent, RandomAgent
from undistracted.agents.dreamer import Dreamer
from undistracted.agents.pathwise import Pathwise
from undistracted.agents.sac import SAC
from undistracted.config import Config
from undistracted.models.distributions import ActionSpace

LEARNERS: dict[str, type[Agent]] = {"dreamer": Dreamer, "pathwise": Pathwise, "sac": SAC, "random": RandomAgent}


def build(config: Config, actions: ActionSpace, seed: int = 0) -> Agent:
    """A fresh agent, in float32 on the CPU, whose weights depend only on `seed`."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return LEARNERS[config.learner](config, actions).eval()


def planned_updates(config: Config) -> int:
    return LEARNERS[config.learner].updates_due(config, config.decisions, config.decisions)
