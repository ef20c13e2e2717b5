"""Learners: each assembles parts from `models` into something that acts and updates."""

from importlib import import_module

import torch

from undistracted.agents.base import Agent, RandomAgent
from undistracted.config import Config
from undistracted.models.distributions import ActionSpace

LEARNERS = {"dreamer": "Dreamer", "pathwise": "Pathwise", "sac": "SAC"}  # the class of each module here


def _learner(config: Config) -> type[Agent]:
    if config.learner == "random":
        return RandomAgent
    return getattr(import_module(f"{__name__}.{config.learner}"), LEARNERS[config.learner])


def build(config: Config, actions: ActionSpace, seed: int = 0) -> Agent:
    """A fresh agent, in float32 on the CPU, whose weights depend only on `seed`."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return _learner(config)(config, actions).eval()


def planned_updates(config: Config) -> int:
    return _learner(config).updates_due(config, config.decisions, config.decisions)
