"""The tasks, with the settings of their papers."""

from typing import NamedTuple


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
