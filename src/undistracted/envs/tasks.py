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


# All of dm_control's suite but lqr, which has no time limit and no bounds on its actions.
DOMAINS = {
    "acrobot": "swingup swingup_sparse",
    "ball_in_cup": "catch",
    "cartpole": "balance balance_sparse swingup swingup_sparse two_poles three_poles",
    "cheetah": "run",
    "dog": "stand walk trot run fetch",
    "finger": "spin turn_easy turn_hard",
    "fish": "upright swim",
    "hopper": "stand hop",
    "humanoid": "stand walk run run_pure_state",
    "humanoid_CMU": "stand walk run",
    "manipulator": "bring_ball bring_peg insert_ball insert_peg",
    "pendulum": "swingup",
    "point_mass": "easy hard",
    "quadruped": "walk run escape fetch",
    "reacher": "easy hard",
    "stacker": "stack_2 stack_4",
    "swimmer": "swimmer6 swimmer15",
    "walker": "stand walk run",
}
REPEAT_4 = ("ball_in_cup", "cartpole", "cheetah", "pendulum", "reacher")  # as in DePre; the others have Dreamer's 2

TASKS = {"crafter": Task("crafter", "crafter", presets="crafter", discrete=True)} | {
    f"{domain.removeprefix('ball_in_').lower()}_{name}": Task(
        "control", f"{domain}/{name}", 84, 4 if domain in REPEAT_4 else 2, has_backgrounds=True
    )
    for domain, names in DOMAINS.items()
    for name in names.split()
}
TASKS["ball_in_cup_catch"] = TASKS["cup_catch"]

GYMNASIUM_ID = re.compile(r"([\w.]+:)?([\w-]+/)?[\w.-]+-v\d+", re.ASCII)  # [module:][namespace/]Name-vN


def find_task(name: str) -> Task:
    """One of the listed tasks, or any Gymnasium environment."""
    if name in list(TASKS):
        return TASKS[name]
    if not GYMNASIUM_ID.fullmatch(str(name)):
        raise UserError(f"{unknown('task', name, TASKS)}, or a Gymnasium id such as CarRacing-v3")
    return Task("gymnasium_task", name)
