"""Environments behind the Gymnasium API. Nothing here imports torch.

An observation is one uint8 image (H, W, 3). The `info` of an episode's last step may hold `stats`,
which joins the episode's line in stats.jsonl. After `reset(seed=...)` an episode depends only on
the actions, which is how a resumed run finds its place again.
"""

import gymnasium as gym

from undistracted.config import Env
from undistracted.schema import UserError, parse, unknown


def make_env(task: str, background: str = "standard", seed: int = 0, **settings: object) -> gym.Env:
    """The environment of a task. `settings` are keys of the config's `env` section."""
    from undistracted.envs.crafter import Crafter

    if task != "crafter":
        raise UserError(unknown("task", task, ["crafter"]))
    if background != "standard":
        raise UserError("Crafter has only the standard background")
    return Crafter(seed, parse(Env, settings, "env").image_size)
