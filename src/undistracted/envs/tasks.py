"""The tasks, with the settings of their papers."""

import re
from typing import NamedTuple

from undistracted.schema import UserError, unknown


class Task(NamedTuple):
    image_size: int
    action_repeat: int
    suite_name: tuple[str, str] | None = None  # dm_control's domain and task
    ground: str = ""  # the geom that a video background hides


TASKS = {
    "crafter": Task(64, 1),
    "cheetah_run": Task(84, 4, ("cheetah", "run"), "ground"),
    "walker_walk": Task(84, 2, ("walker", "walk"), "floor"),
    "cartpole_swingup": Task(84, 4, ("cartpole", "swingup"), "floor"),
    "pendulum_swingup": Task(84, 4, ("pendulum", "swingup"), "floor"),
    "reacher_easy": Task(84, 4, ("reacher", "easy"), "ground"),
    "cup_catch": Task(84, 4, ("ball_in_cup", "catch"), "ground"),
}

GYMNASIUM_ID = re.compile(r"([\w.]+:)?([\w-]+/)?[\w.-]+-v\d+", re.ASCII)  # [module:][namespace/]Name-vN


def find_task(name: str) -> Task:
    """One of the papers' tasks, or the settings of any Gymnasium environment."""
    if name in list(TASKS):
        return TASKS[name]
    if not GYMNASIUM_ID.fullmatch(str(name)):
        raise UserError(f"{unknown('task', name, TASKS)}, or a Gymnasium id such as CarRacing-v3")
    return Task(64, 1)
