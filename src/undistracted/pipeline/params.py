"""Reads params.yaml, and expands its chosen study into named runs."""

from dataclasses import field
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field
from ruamel.yaml import YAML, YAMLError

from undistracted.compose import GROUPS, choices, compose
from undistracted.config import Config
from undistracted.schema import Count, Section, UserError, flatten, parse, unknown


def _safe(name: str) -> str:
    # Names become stage names, shell words and folders, also on disks that ignore case.
    if not (name.isascii() and name.isidentifier() and name == name.lower() and name[0] != "_"):
        raise ValueError(f"{name!r} should be lower-case letters, digits and underscores, a letter first")
    return name


def _distinct(items: list) -> list:
    if not items:
        raise ValueError("is empty")
    if repeated := [item for i, item in enumerate(items) if item in items[:i]]:
        raise ValueError(f"lists {repeated[0]!r} twice")
    return items


Name = Annotated[str, Field(strict=True), AfterValidator(_safe)]
Names = Annotated[list[Name], AfterValidator(_distinct)]
Seeds = Annotated[list[Annotated[int, Field(ge=0, strict=True)]], AfterValidator(_distinct)]
Settings = Annotated[dict[str, Any] | None, AfterValidator(lambda given: flatten(given or {}))]


class Variant(Section):
    base: str  # a method, or another variant
    set: Settings = field(default_factory=dict)


class Grid(Section):
    variants: Names
    seeds: Seeds
    evaluation_episodes: Count
    set: Settings = field(default_factory=dict)


class Study(Section):
    name: Name
    scale: str
    crafter: Grid

    def __post_init__(self) -> None:
        if self.name in ("recorded", "runs"):
            raise ValueError(f"results/{self.name} is taken; give the study another name")


class Params(Section):
    study: Study
    studies: dict[str, Any] = field(default_factory=dict)  # only what `study` points to is read
    variants: dict[Name, Variant] | None = None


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
    return variant_settings(variants[name].base, variants, (*children, name)) | (variants[name].set or {})


def expand(params: Params) -> dict[str, tuple[str, Config]]:
    """Each run's variant and config, by the name that dvc.yaml gives it."""
    study, variants = params.study, params.variants or {}
    if taken := set(variants) & set(choices("method")):
        raise UserError(f"variants: {taken.pop()!r} is a method; give the variant a name of its own")
    grid, runs = study.crafter, {}
    for variant in grid.variants:
        settings = variant_settings(variant, variants)
        method = settings.pop("method")
        settings = (grid.set or {}) | settings
        if fixed := settings.keys() & {"seed", *GROUPS} - {"size"}:
            raise UserError(f"{variant}: {fixed.pop()!r} is chosen by the study, not under `set`")
        for seed in grid.seeds:
            try:
                config = compose({"method": method, "task": "crafter", "scale": study.scale, "seed": seed} | settings)
            except UserError as error:
                raise UserError(f"{variant}: {error}") from None
            runs[f"crafter-{variant}-{seed}"] = variant, config
    return runs
