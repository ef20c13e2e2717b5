"""Expands a study's grids into named runs."""

import math
import re
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from undistracted.compose import ablated, choices, combinations, compose, is_read, method_settings, with_settings
from undistracted.config import Config
from undistracted.envs.tasks import GYMNASIUM_ID
from undistracted.pipeline.params import Grid, Params, StudySettings, Variant
from undistracted.schema import UserError, differences, to_dict, unknown

MAX_RUNS = 10_000


class Arm(NamedTuple):
    """One variant, or one point of a sweep."""

    name: str
    listed: str  # its name in a grid
    settings: dict[str, Any]  # its method, and everything set on the way from that
    swept: dict[str, Any]


class Planned(NamedTuple):
    variant: str
    config: Config
    evaluation_episodes: int = 0
    sweep: tuple[str, dict[str, Any]] | None = None  # its sweep's name, and its values in it


def arms(name: str, variants: dict[str, Variant], children: tuple[str, ...] = ()) -> list[Arm]:
    if name in children:
        raise UserError(f"variant {name!r} inherits from itself: {' -> '.join((*children, name))}")
    if name in choices("method"):
        return [Arm(name, name, {"method": name}, {})]
    if name not in variants:
        raise UserError(unknown("method or variant", name, [*choices("method"), *variants]))
    own, sweep = variants[name].set or {}, variants[name].sweep or {}
    if "method" in own | sweep:
        raise UserError(f"variant {name!r}: its method is chosen by `base`, not under `set` or `sweep`")
    bases = arms(variants[name].base, variants, (*children, name))
    if len(bases) * math.prod(map(len, sweep.values())) > MAX_RUNS:
        raise UserError(f"variant {name!r} sweeps more than {MAX_RUNS:,} combinations")
    found = []
    for base, point in product(bases, combinations(sweep)):
        swept = base.swept | point
        found.append(Arm("_".join([name, *map(_word, swept.values())]), name, base.settings | own | point, swept))
    return found


def _word(value: Any) -> str:
    """0.5 as 0p5, and 1e-05 as 1em05."""
    text = f"{value:.12g}" if isinstance(value, float) else str(value).lower()
    return "_".join(re.findall("[a-z0-9]+", text.replace(".", "p").replace("-", "m")))


def expand(params: Params) -> dict[str, Planned]:
    """Each run of the selected study, as TASK-VARIANT-SEED."""
    study, variants = params.selected(), params.variants or {}
    if taken := set(variants) & set(choices("method")):
        raise UserError(f"variants: {taken.pop()!r} is a method; give the variant a name of its own")
    runs, listed, first_seeds = dict[str, Planned](), set[tuple](), dict[tuple, Config]()
    for name, grid in study.grids.items():
        own = [arm for variant in grid.variants for arm in arms(variant, variants)]
        if len(runs) + len(grid.tasks) * len(own) * len(grid.seeds) > MAX_RUNS:
            raise UserError(f"the study has more than {MAX_RUNS:,} runs, which is the limit")
        for variant in set(grid.set_for or ()) - {arm.name for arm in own}:
            arms(variant, variants)  # it need not be listed, but it must exist
        for key in grid.set or () if grid.tasks else ():
            if not any(_reaches(key, arm) for arm in own):
                raise UserError(f"grids.{name}.set: {key} reaches none of its runs: {', '.join(grid.variants)}")
        for task, arm, seed in product(grid.tasks, own, grid.seeds):
            try:
                config = _config(study, grid, _scene(task, params.task_names or {}), arm, seed)
            except UserError as error:
                raise UserError(f"{arm.name} on {task}: {error}") from None
            if (twin := (arm.name, config.task, config.background, seed)) in listed:
                raise UserError(f"the study lists {arm.name} on {task} twice")
            listed.add(twin)
            _check_alike(config, first_seeds.setdefault(twin[:-1], config), f"{arm.name} on {task}")
            sweep = (arm.listed, arm.swept) if arm.swept else None
            runs[f"{task}-{arm.name}-{seed}"] = Planned(arm.name, config, grid.evaluation_episodes, sweep)
    if not runs:
        raise UserError("the study has no runs: every list of tasks is empty")
    return runs


def _check_alike(config: Config, first: Config, name: str) -> None:
    """The report averages a variant's seeds, whichever grids list them."""
    if (same_seed := replace(config, seed=first.seed, runtime=first.runtime)) != first:
        key = next(iter(differences(first, same_seed)))
        raise UserError(
            f"seeds {first.seed} and {config.seed} of {name} differ in {key}, so their mean would mislead. "
            "Give one grid a variant of its own."
        )


def _scene(name: str, aliases: dict[str, str]) -> dict[str, str]:
    """The task and background that an entry of `tasks` stands for."""
    if not GYMNASIUM_ID.fullmatch(name):
        task, dash, background = name.partition("-")
        return {"task": aliases.get(task, task), "background": background if dash else "standard"}
    if set(name) & set(":/"):
        raise UserError("it cannot be a folder's name; give it one under `task_names`, and list that")
    return {"task": name, "background": "standard"}


def _reaches(key: str, arm: Arm) -> bool:
    """A grid's `set` may hold keys for several learners, and never restores what a baseline or an ablation lacks."""
    method = arm.settings["method"]
    values = with_settings(method_settings(method), arm.settings)
    section, name, *_ = *key.split("."), ""
    lacks = section == "objectives" and values.get("objectives", {}).get(name) is None
    return is_read(values, key) and not lacks and key not in ablated(method)


def _config(study: StudySettings, grid: Grid, scene: dict[str, str], arm: Arm, seed: int) -> Config:
    """Later settings win: the grid's `set`, the variant's own, and the grid's `set_for`."""
    own, later = dict(arm.settings), grid.set_for or {}
    chosen = scene | {"method": own.pop("method"), "scale": study.scale, "seed": seed}
    settings = {key: x for key, x in (grid.set or {}).items() if _reaches(key, arm)}
    settings |= own | (later.get(arm.listed) or {}) | (later.get(arm.name) or {})
    if fixed := [key for key in settings if key.partition(".")[0] in (*chosen, "videos")]:
        raise UserError(f"{fixed[0]!r} is chosen by the study, not under `set`")
    return compose(chosen | {"videos": to_dict(study.videos)} | settings)
