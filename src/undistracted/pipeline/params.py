"""Reads params.yaml: its variants, and the study that it selects."""

from dataclasses import field
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field
from ruamel.yaml import YAML, YAMLError

from undistracted.config import Videos
from undistracted.schema import Count, Section, UserError, check_yaml_size, flatten, parse, unknown


def _safe(name: str) -> str:
    # Names become shell words and folders, also on disks that ignore case.
    if not (name.isascii() and name.isidentifier() and name == name.lower() and name[0] != "_"):
        raise ValueError(f"{name!r} should be lower-case letters, digits and underscores, a letter first")
    return name


def _distinct(items: list) -> list:
    if repeated := [item for i, item in enumerate(items) if item in items[:i]]:
        raise ValueError(f"lists {repeated[0]!r} twice")
    return items


def _lists(given: dict[str, Any]) -> dict[str, list[Any]]:
    if wrong := [key for key, values in given.items() if not (isinstance(values, list) and values)]:
        raise ValueError(f"{wrong[0]} should be a list of the values to try")
    return {key: _distinct(values) for key, values in given.items()}


Name = Annotated[str, Field(strict=True), AfterValidator(_safe)]
Names = Annotated[list[Name], Field(min_length=1), AfterValidator(_distinct)]
Seeds = Annotated[list[Annotated[int, Field(ge=0, strict=True)]], Field(min_length=1), AfterValidator(_distinct)]
Settings = Annotated[dict[str, Any] | None, AfterValidator(lambda given: flatten(given or {}))]


class Variant(Section):
    base: str  # a method, or another variant
    set: Settings = field(default_factory=dict)
    sweep: Annotated[Settings, AfterValidator(_lists)] = field(default_factory=dict)  # a variant for each combination


class Grid(Section):
    tasks: Annotated[list[str], AfterValidator(_distinct)]  # TASK or TASK-BACKGROUND
    variants: Names
    seeds: Seeds
    evaluation_episodes: Count = 10
    set: Settings = field(default_factory=dict)
    set_for: dict[Name, Settings] | None = None  # by variant


class StudySettings(Section):
    scale: str
    grids: dict[Name, Grid]
    videos: Videos = Videos()
    include: list[Name] = field(default_factory=list)  # studies that are drawn beside it, and not retrained
    baseline: Name | None = None  # what its variants are tested against
    gathered: bool = False  # its runs are in its folder already, and none is trained


class Params(Section):
    study: Name
    studies: dict[Name, dict[str, Any]]  # only the selected one is checked
    variants: dict[Name, Variant] | None = None
    task_names: dict[Name, str] | None = None  # for Gymnasium ids with a namespace or a module

    def __post_init__(self) -> None:
        if self.study in ("store", "runs"):
            raise ValueError(f"results/{self.study} is taken; give the study another name")

    def selected(self) -> StudySettings:
        values = self._values(self.study)
        videos = values.get("videos", {})
        short = {"videos": {"source": videos}} if isinstance(videos, str) else {}
        return parse(StudySettings, values | short, f"studies.{self.study}")

    def _values(self, name: Any, children: tuple[str, ...] = ()) -> dict[str, Any]:
        """A study has the keys of its `base`, where it gives none of its own."""
        if name in children:
            raise UserError(f"study {name!r} inherits from itself")
        if name not in list(self.studies):
            raise UserError(unknown("study", name, self.studies))
        own = dict(self.studies[name])
        return self._values(own.pop("base"), (*children, name)) | {"gathered": False} | own if "base" in own else own


def read_params(path: Path) -> Params:
    try:
        # DVC's own parser, so both read the same values: in YAML 1.2, 6e-6 is a number.
        check_yaml_size(YAML(typ="safe", pure=True).parse(text := path.read_bytes()))
        values = YAML(typ="safe", pure=True).load(text)
    except (YAMLError, UserError) as error:
        raise UserError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(values, dict):
        raise UserError(f"{path} should hold the keys study, studies and variants")
    if isinstance(values.get("study"), dict):
        raise UserError(f"{path} has the layout of release 0.1.0. CHANGELOG.md says how to upgrade it and dvc.yaml.")
    return parse(Params, values)
