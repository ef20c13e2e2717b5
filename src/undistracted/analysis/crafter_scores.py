"""Crafter's official protocol (Hafner, arXiv 2109.06780), for the episodes of one seed or several."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from undistracted.runs.folder import STATS, log_path, read_episodes
from undistracted.schema import UserError

Episodes = Sequence[dict[str, Any]]

BUDGET = 1_000_000
ACHIEVEMENTS = (
    *(f"collect_{x}" for x in ("coal", "diamond", "drink", "iron", "sapling", "stone", "wood")),
    *("defeat_skeleton", "defeat_zombie", "eat_cow", "eat_plant"),
    *(f"make_{x}_{tool}" for x in ("iron", "stone", "wood") for tool in ("pickaxe", "sword")),
    *(f"place_{x}" for x in ("furnace", "plant", "stone", "table")),
    "wake_up",
)


def ends(episodes: Episodes) -> np.ndarray:
    """The step at which each episode ended: the running sum of lengths."""
    return np.cumsum([episode["length"] for episode in episodes])


def within(episodes: Episodes, budget: int) -> Episodes:
    """All training episodes up to the budget, without the one that crosses it."""
    return episodes[: int((ends(episodes) <= budget).sum())]


def success_rates(episodes: Episodes) -> np.ndarray:
    """For each achievement, the percentage of episodes that unlocked it."""
    return 100 * np.mean([[e[f"achievement_{name}"] >= 1 for name in ACHIEVEMENTS] for e in episodes], axis=0)


def score(episodes: Episodes) -> float:
    """exp(mean ln(1 + s_i)) - 1, in percent."""
    return float(np.expm1(np.log1p(success_rates(episodes)).mean()))


def final_return(episodes: Episodes, window: int) -> float:
    """The mean return of the episodes that end within `window` steps of the last one."""
    steps = ends(episodes)
    return float(np.mean([e["reward"] for e, end in zip(episodes, steps) if end >= steps[-1] - window]))


def score_logs(paths: Sequence[Path], budget: int = BUDGET) -> dict[str, Any]:
    """Score each path as one seed. The spread is the population standard deviation, as in Crafter."""
    files = [log_path(path, STATS) if path.is_dir() else path for path in paths]
    if len({file.resolve() for file in files}) < len(files):
        raise UserError("the same log is given twice; each path should be one seed")
    seeds = [within(read_episodes(file), budget) for file in files]
    for file, episodes in zip(files, seeds):
        if not episodes:
            raise UserError(f"{file} has no episode that ends within {budget:,} steps")
        if missing := [name for name in ACHIEVEMENTS if f"achievement_{name}" not in episodes[0]]:
            raise UserError(f"{file} is not a Crafter log: it has no achievement_{missing[0]}")
    scores, steps = [score(episodes) for episodes in seeds], [int(ends(episodes)[-1]) for episodes in seeds]
    if min(steps) < 0.99 * budget:
        print(
            f"note: a log stops at {min(steps):,} of {budget:,} steps; compare equal budgets only",
            file=sys.stderr,
        )
    rewards = [final_return(episodes, budget // 10) for episodes in seeds]
    return {
        "score_mean": float(np.mean(scores)),
        "score_std": float(np.std(scores)),
        "scores": scores,
        "reward_mean": float(np.mean(rewards)),
        "reward_std": float(np.std(rewards)),
        "episodes": [len(episodes) for episodes in seeds],
        "steps": steps,
    }
