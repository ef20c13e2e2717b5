"""Crafter's official protocol (Hafner, arXiv 2109.06780), for the episodes of one seed or several."""

import json
import math
import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from undistracted.runs.folder import STATS, checked_episodes, log_path, read_episodes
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


def final_return(episodes: Episodes) -> float:
    """The mean return of the episodes that end within a tenth of their budget of the last one."""
    steps = ends(episodes)
    unit = 10 ** (len(str(int(steps[-1]))) - 2)
    window = math.ceil(steps[-1] / unit) * unit / 10  # a log stops short of its budget, which is a round number
    return float(np.mean([e["reward"] for e, end in zip(episodes, steps) if end >= steps[-1] - window]))


def _seeds_in(path: Path) -> dict[str, Episodes]:
    """Those of a log, of a file in the form of Crafter's scoreboard, or of the logs in and below a folder."""
    if path.is_dir():
        own = log_path(path, STATS)
        by_seed = defaultdict[Path, list[Path]](list)
        below = (file for pattern in ("*", "*/*", "*/*/*") for file in path.glob(f"{pattern}/{STATS}*"))
        for file in [own] if own.exists() else sorted(x for x in below if x == log_path(x.parent, STATS)):
            by_seed[file.parents[bool(re.fullmatch(r"env\d+", file.parent.name))]].append(file)
        if not by_seed:
            raise UserError(f"{path} holds no {STATS}")
        return {str(files[0].resolve()): _interleaved(list(map(read_episodes, files))) for files in by_seed.values()}
    if path.suffix != ".json":
        return {str(path.resolve()): read_episodes(path)}
    try:
        runs = [{key: x for key, x in run.items() if isinstance(x, list)} for run in json.loads(path.read_bytes())]
        seeds = [[dict(zip(run, row)) for row in zip(*run.values(), strict=True)] for run in runs]
    except (ValueError, AttributeError, TypeError):
        raise UserError(f"{path} should be a list of runs, as in Crafter's scores/, or end in .jsonl") from None
    return {f"{path.resolve()}, run {i}": checked_episodes(seed, path) for i, seed in enumerate(seeds)}


def _interleaved(logs: list[list[dict[str, Any]]]) -> Episodes:
    """The episodes of environments that stepped together, in the order in which they ended."""
    return [episode for _, episode in sorted((x for log in logs for x in zip(ends(log), log)), key=lambda x: x[0])]


def score_logs(paths: Sequence[Path], budget: int = BUDGET) -> dict[str, Any]:
    """Score each seed. The spread is the population standard deviation, as in Crafter."""
    found = [(name, within(episodes, budget)) for path in paths for name, episodes in _seeds_in(path).items()]
    if len(dict(found)) < len(found) or not found:
        raise UserError("the same log is given twice; each should be one seed" if found else "there is no seed")
    for name, episodes in found:
        if not episodes:
            raise UserError(f"{name} has no episode that ends within {budget:,} steps")
        if missing := [x for x in ACHIEVEMENTS if f"achievement_{x}" not in episodes[0]]:
            raise UserError(f"{name} is not a Crafter log: it has no achievement_{missing[0]}")
    seeds = [episodes for _, episodes in found]
    scores, steps = [score(episodes) for episodes in seeds], [int(ends(episodes)[-1]) for episodes in seeds]
    if min(steps) < 0.99 * budget:
        print(
            f"note: a log stops at {min(steps):,} of {budget:,} steps; compare equal budgets only",
            file=sys.stderr,
        )
    rewards = [final_return(episodes) for episodes in seeds]
    return {
        "score_mean": float(np.mean(scores)),
        "score_std": float(np.std(scores)),
        "scores": scores,
        "reward_mean": float(np.mean(rewards)),
        "reward_std": float(np.std(rewards)),
        "episodes": [len(episodes) for episodes in seeds],
        "steps": steps,
    }
