"""Environments behind the Gymnasium API. Nothing here imports torch.

An observation is one uint8 image (H, W, 3). A step's `info` may hold `env_steps`, the simulator steps that
it took, and an episode's last `stats`, which join its line in stats.jsonl. After `reset(seed=...)` an
episode depends only on the actions, which is how a resumed run finds its place again.
"""

from importlib import import_module
from typing import Any

import gymnasium as gym

from undistracted.config import Config, Env, Videos
from undistracted.envs.tasks import find_task
from undistracted.schema import UserError, parse, to_dict, unknown

BACKGROUNDS = ("standard", "natural", "random")
SPLITS = ("train", "test")


def make_env(
    task: str,
    background: str = "standard",
    seed: int = 0,
    *,
    videos: str | dict[str, Any] = "samples",
    split: str = "train",
    **settings: object,
) -> gym.Env:
    """The environment of a task, by default with its paper's image size and action repeat.

    `videos` is a source or the config's `videos` section, and `settings` are keys of its `env` section.
    """
    for kind, name, valid in (("background", background, BACKGROUNDS), ("split", split, SPLITS)):
        if name not in valid:
            raise UserError(unknown(kind, name, valid))
    own = find_task(task)
    env = parse(Env, {"image_size": own.image_size, "action_repeat": own.action_repeat} | settings, "env")
    suite = import_module(f"{__name__}.{own.suite}")
    check_distractions(task, background, env)
    if background == "standard":
        return suite.make(own, env, seed)

    from undistracted.envs.backgrounds import Backdrop
    from undistracted.envs.videos import clip_paths, prepare

    source = parse(Videos, {"source": videos} if isinstance(videos, str) else videos, "videos")
    clips = clip_paths(prepare(source, env.image_size, split), split)
    return suite.make(own, env, seed, Backdrop(clips, "forward" if background == "natural" else env.random_scope))


def check_distractions(task: str, background: str, env: Env) -> None:
    if (background != "standard" or env.colour_jitter or env.camera_jitter) and not find_task(task).has_backgrounds:
        raise UserError(f"{task} has only the standard background, and no colour or camera jitter")


def env_of(config: Config, split: str = "train") -> gym.Env:
    return make_env(config.task, config.background, videos=to_dict(config.videos), split=split, **to_dict(config.env))


def splits(config: Config) -> tuple[str, ...]:
    """What a run is evaluated on. Without videos the two would be the same."""
    return ("test",) if config.background == "standard" else ("test", "train")


def videos_digest(config: Config) -> str | None:
    """Identifies the clips behind a run, which its config alone does not: a folder's files can change."""
    if config.background == "standard":
        return None
    from undistracted.envs.videos import prepare

    return prepare(config.videos, config.env.image_size)["digest"]
