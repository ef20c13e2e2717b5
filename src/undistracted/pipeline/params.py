"""Reads params.yaml, and expands its chosen study into named runs."""

from dataclasses import field, fields, is_dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field
from ruamel.yaml import YAML, YAMLError

from undistracted.compose import ablated, choices, compose, method_settings
from undistracted.config import Config, Videos, reads
from undistracted.envs.tasks import GYMNASIUM_ID
from undistracted.models import plugins
from undistracted.schema import Count, Section, UserError, flatten, parse, to_dict, unknown


def _safe(name: str) -> str:
    # Names become stage names, shell words and folders, also on disks that ignore case.
    if not (name.isascii() and name.isidentifier() and name == name.lower() and name[0] != "_"):
        raise ValueError(f"{name!r} should be lower-case letters, digits and underscores, a letter first")
    return name


def _distinct(items: list) -> list:
    if repeated := [item for i, item in enumerate(items) if item in items[:i]]:
        raise ValueError(f"lists {repeated[0]!r} twice")
    return items


Name = Annotated[str, Field(strict=True), AfterValidator(_safe)]
Names = Annotated[list[Name], Field(min_length=1), AfterValidator(_distinct)]
Seeds = Annotated[list[Annotated[int, Field(ge=0, strict=True)]], Field(min_length=1), AfterValidator(_distinct)]
Settings = Annotated[dict[str, Any] | None, AfterValidator(lambda given: flatten(given or {}))]


class Variant(Section):
    base: str  # a method, or another variant
    set: Settings = field(default_factory=dict)


class Grid(Section):
    tasks: Annotated[list[str], AfterValidator(_distinct)]  # TASK or TASK-BACKGROUND; none turns the grid off
    variants: Names
    seeds: Seeds
    evaluation_episodes: Count
    set: Settings = field(default_factory=dict)
    set_for: dict[Name, Settings] | None = None  # by variant


class Study(Section):
    name: Name
    scale: str
    videos: Videos
    crafter: Grid
    control: Grid
    ablation: Grid

    def __post_init__(self) -> None:
        if self.name in ("recorded", "runs"):
            raise ValueError(f"results/{self.name} is taken; give the study another name")


class Params(Section):
    study: Study
    studies: dict[str, Any] = field(default_factory=dict)  # only what `study` points to is read
    variants: dict[Name, Variant] | None = None
    task_names: dict[Name, str] | None = None  # for Gymnasium ids with a namespace or a module


def read_params(path: Path) -> Params:
    try:
        # DVC's own parser, so both read the same values: in YAML 1.2, 6e-6 is a number.
        values = YAML(typ="safe", pure=True).load(path)
    except YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(values, dict):
        raise UserError(f"{path} should hold the keys study, studies and variants")
    return parse(Params, values)


def variant_settings(name: str, variants: dict[str, Variant], children: tuple[str, ...] = ()) -> dict[str, Any]:
    """A variant's method, and everything set on the way from it."""
    if name in children:
        raise UserError(f"variant {name!r} inherits from itself: {' -> '.join((*children, name))}")
    if name in choices("method"):
        return {"method": name}
    if name not in variants:
        raise UserError(unknown("method or variant", name, [*choices("method"), *variants]))
    if "method" in (variants[name].set or {}):
        raise UserError(f"variant {name!r}: its method is chosen by `base`, not under `set`")
    return variant_settings(variants[name].base, variants, (*children, name)) | (variants[name].set or {})


class Planned(NamedTuple):
    variant: str
    config: Config
    evaluation_episodes: int


def expand(params: Params) -> dict[str, Planned]:
    """Each run, by the name that dvc.yaml gives it."""
    study, variants = params.study, params.variants or {}
    if taken := set(variants) & set(choices("method")):
        raise UserError(f"variants: {taken.pop()!r} is a method; give the variant a name of its own")
    runs, listed = dict[str, Planned](), set[tuple]()
    for grid in (study.crafter, study.control, study.ablation):
        for variant in grid.set_for or ():
            variant_settings(variant, variants)  # it need not be listed, but it must exist
        _check_names(grid.set or {})
        for task, variant, seed in product(grid.tasks, grid.variants, grid.seeds):
            try:
                config = _config(params, grid, task, variant, seed)
            except UserError as error:
                raise UserError(f"{variant} on {task}: {error}") from None
            twin = (variant, config.task, config.background, seed)
            if twin in listed:
                raise UserError(f"the study lists {variant} on {task} twice")
            listed.add(twin)
            runs[f"{task}-{variant}-{seed}"] = Planned(variant, config, grid.evaluation_episodes)
    if not runs:
        raise UserError("the study has no runs: every list of tasks is empty")
    return runs


def _check_names(settings: dict[str, Any]) -> None:
    """A misspelt key is refused even if it reaches no run."""
    for key in settings:
        section: Any = Config
        parts = key.split(".")
        if name := _objective(key):
            section, parts = type(plugins.settings("objectives", name, {})), parts[2:]
        for part in parts:
            types = {x.name: x.type for x in fields(section)} if is_dataclass(section) else {part: None}
            if part not in types:
                raise UserError(f"set: {key}: {unknown('key', part, types)}")
            section = types[part]


def _scene(name: str, aliases: dict[str, str]) -> tuple[str, str]:
    """The task and background that an entry of `tasks` stands for."""
    if not GYMNASIUM_ID.fullmatch(name):
        task, dash, background = name.partition("-")
        return aliases.get(task, task), background if dash else "standard"
    if set(name) & set(":/"):
        raise UserError("it cannot be a folder's name; give it one under `task_names`, and list that")
    return name, "standard"


def _objective(key: str) -> str | None:
    """The objective that a dotted key belongs to, if any."""
    if not key.startswith("objectives."):
        return None
    plugins.find("objectives", name := key.split(".")[1])  # refuses a misspelt one
    return name


def _config(params: Params, grid: Grid, task: str, variant: str, seed: int) -> Config:
    """Later settings win: the study's videos, the grid's `set`, the variant's own, and the grid's `set_for`."""
    study, own = params.study, variant_settings(variant, params.variants or {})
    task, background = _scene(task, params.task_names or {})
    chosen = {"method": own.pop("method"), "task": task, "background": background}
    chosen |= {"scale": study.scale, "seed": seed}
    method = method_settings(chosen["method"])
    has = {_objective(key) for key, x in (flatten(method) | own).items() if x is not None}
    # A grid's `set` may hold keys for both learners, and never restores what a baseline or an ablation lacks.
    shared = [(key, x) for key, x in (grid.set or {}).items() if key not in ablated(chosen["method"])]
    settings = {key: x for key, x in shared if reads(method["learner"], key) and _objective(key) in has}
    settings |= own | ((grid.set_for or {}).get(variant) or {})
    if fixed := [key for key in settings if key.partition(".")[0] in (*chosen, "videos")]:
        raise UserError(f"{fixed[0]!r} is chosen by the study, not under `set`")
    return compose(chosen | {"videos": to_dict(study.videos)} | settings)
