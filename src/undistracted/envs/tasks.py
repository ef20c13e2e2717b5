"""The tasks, with the settings of their papers."""

import re
from typing import NamedTuple

from undistracted.schema import UserError, unknown


class Task(NamedTuple):
    suite: str  # the module of this package whose `make` builds it
    id: str  # what the suite calls it
    image_size: int = 64
    action_repeat: int = 1
    presets: str = "control"  # which files of conf/scale/ it takes
    discrete: bool = False  # its actions are known to be
    has_backgrounds: bool = False


def _control(name: str, action_repeat: int = 4) -> Task:
    return Task("control", name, 84, action_repeat, has_backgrounds=True)


TASKS = {
    "crafter": Task("crafter", "crafter", presets="crafter", discrete=True),
    "cheetah_run": _control("cheetah/run"),
    "walker_walk": _control("walker/walk", 2),
    "cartpole_swingup": _control("cartpole/swingup"),
    "pendulum_swingup": _control("pendulum/swingup"),
    "reacher_easy": _control("reacher/easy"),
    "cup_catch": _control("ball_in_cup/catch"),
}

GYMNASIUM_ID = re.compile(r"([\w.]+:)?([\w-]+/)?[\w.-]+-v\d+", re.ASCII)  # [module:][namespace/]Name-vN


def find_task(name: str) -> Task:
    """One of the listed tasks, or any Gymnasium environment."""
    if name in list(TASKS):
        return TASKS[name]
    if not GYMNASIUM_ID.fullmatch(str(name)):
        raise UserError(f"{unknown('task', name, TASKS)}, or a Gymnasium id such as CarRacing-v3")
    return Task("gymnasium_task", name)
