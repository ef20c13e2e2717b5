"""From Hydra groups and overrides to one checked `Config`."""

import copy
import dataclasses
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from undistracted.config import Config
from undistracted.models import objectives
from undistracted.schema import UserError, flatten, parse, to_dict, unknown

CONF = Path(__file__).parent / "conf"
GROUPS = {"method": "dreamer_cdp", "task": "crafter", "scale": "quick", "size": None}


def choices(group: str) -> list[str]:
    """The names that `group=` accepts."""
    return sorted(path.stem for path in (CONF / group).iterdir() if not path.name.startswith((".", "_")))


def parse_overrides(overrides: Iterable[str]) -> dict[str, Any]:
    """Command-line words in Hydra's grammar, such as `seed=1`, as settings for `compose`."""
    settings = {}
    for word in overrides:
        try:
            override = OverridesParser.create().parse_override(word)
        except HydraException:
            raise UserError(f"{word!r} is not of the form key=value") from None
        if override.is_sweep_override():
            raise UserError(f"{word!r} gives several values; list the runs of a study in params.yaml")
        settings[override.key_or_group] = None if override.is_delete() else override.value()
    return settings


def compose(settings: dict[str, Any]) -> Config:
    """The config for group choices and values, nested or under dotted keys."""
    settings = flatten(settings)
    chosen = {group: settings.pop(group, default) for group, default in GROUPS.items()}
    for group, name in chosen.items():
        if name not in choices(group) and (group, name) != ("size", None):
            raise UserError(unknown(group, name, choices(group)))
    tree = copy.deepcopy(_groups(**chosen))
    try:
        for key, value in settings.items():
            OmegaConf.update(tree, key, value, force_add=True)
        values: Any = OmegaConf.to_container(tree, resolve=True)
    except OmegaConfBaseException as error:
        raise UserError(str(error)) from None
    if isinstance(values.get("objectives"), dict):  # null takes an objective out
        values["objectives"] = {k: v for k, v in values["objectives"].items() if v is not None}
    config = parse(Config, values)
    filled = {name: to_dict(objectives.settings(name, given)) for name, given in config.objectives.items()}
    return dataclasses.replace(config, objectives=filled)


@cache
def _groups(method: str, task: str, scale: str, size: str | None) -> DictConfig:
    # A scale means different settings to each suite of tasks and each learner, so look those up first.
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        overrides = [f"method={method}", f"task={task}"]
        names = hydra.compose("config", overrides)
        preset = f"{scale}/{names.suite}_{names.learner}"
        if names.learner == "random":
            preset = f"{scale}/{names.suite}_dreamer"
        tree = hydra.compose("config", [*overrides, f"scale={preset}", *([f"size={size}"] if size else [])])
    OmegaConf.set_struct(tree, False)
    del tree["suite"]
    tree.merge_with({"method": method, "task": task, "scale": scale})
    return tree
