"""From Hydra groups and overrides to one checked `Config`."""

import dataclasses
import re
from collections.abc import Iterable
from functools import cache, reduce
from itertools import product
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from undistracted.config import LEARNER_KEYS, Config, Videos, only_read, reads
from undistracted.envs import check_distractions
from undistracted.envs.tasks import TASKS, find_task
from undistracted.models import plugins
from undistracted.schema import UserError, flatten, parse, to_dict, unknown

CONF = Path(__file__).parent / "conf"
GROUPS = {"method": "dreamer_cdp", "task": "crafter", "scale": "quick", "size": None}
AS_TYPED = ("out", "videos.train", "videos.test", "videos.url")  # Hydra's grammar has no room for brackets or accents


@cache
def choices(group: str) -> list[str]:
    """The names that `group=` accepts."""
    if group == "task":
        return list(TASKS)
    return sorted({name.split("/")[1] for name in presets() if name.startswith(f"{group}/")})


def parse_overrides(overrides: Iterable[str]) -> dict[str, Any]:
    """Command-line words in Hydra's grammar, such as `seed=1`, as settings for `compose`."""
    settings = parse_sweeps(overrides)
    if several := [key for key, values in settings.items() if len(values) > 1]:
        raise UserError(f"{several[0]} has several values; `undistracted train -m` makes a run of each")
    return {key: values[0] for key, values in settings.items()}


def parse_sweeps(overrides: Iterable[str]) -> dict[str, list[Any]]:
    """Each key's values, of which `seed=0,1` or `seed=range(2)` gives two."""
    settings: dict[str, list[Any]] = {}
    for word in overrides:
        key, equals, text = word.partition("=")
        if equals and key in AS_TYPED:
            settings[key] = [re.sub(r"""^(["'])(.*)\1$""", r"\2", text)]
            continue
        try:
            override = OverridesParser.create().parse_override(word)
            values = list(override.sweep_iterator()) if override.is_sweep_override() else None
        except HydraException:
            raise UserError(f"{word!r} is not of the form key=value") from None
        swept = [getattr(x, "text", x) for x in values or ()]  # a quoted string's
        settings[override.key_or_group] = swept or [None if override.is_delete() else override.value()]
    return settings


def combinations(sweeps: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """Each way to choose one value for every key."""
    return [dict(zip(sweeps, values)) for values in product(*sweeps.values())]


def compose(settings: dict[str, Any], files: dict[str, Any] | None = None) -> Config:
    """The config for group choices and values, nested or under dotted keys. `files` stand in for those of conf/."""
    settings = flatten(settings)
    if isinstance(settings.get("videos"), str):  # a short form
        settings["videos.source"] = settings.pop("videos")
    if isinstance(settings.get("encoder"), str):
        settings.setdefault(f"encoder.{settings.pop('encoder')}", {})
    if taken := settings.keys() & {"logdir", "log_dir", "output_dir", "hydra.run.dir"}:
        raise UserError(f"unknown key {min(taken)!r}; did you mean 'out'?")
    if "background" not in settings and (given := [key for key in settings if key.startswith("videos.")]):
        raise UserError(f"{given[0]} is set, but no background shows videos; add background=natural or random")
    chosen = {group: settings.pop(group, default) for group, default in GROUPS.items()}
    for group, name in chosen.items():
        if group == "task":
            find_task(name)
        elif name not in choices(group) and (group, name) != ("size", None):
            raise UserError(unknown(group, name, choices(group)))
    tree = _groups(presets() | (files or {}), **chosen, background=str(settings.get("background", "standard")))
    literal = {key: value for key, value in settings.items() if key in AS_TYPED}
    values: Any = with_settings(tree, {key: value for key, value in settings.items() if key not in literal})
    if "${" in repr(values):  # OmegaConf takes ten times as long as all the rest
        try:
            values = OmegaConf.to_container(OmegaConf.create(values), resolve=True)
        except OmegaConfBaseException as error:
            raise UserError(str(error)) from None
    values = with_settings(values, literal)
    for kind in ("objectives", "encoder"):
        if isinstance(values.get(kind), dict):  # null takes one out
            values[kind] = {name: own for name, own in values[kind].items() if own is not None}
    if unread := [key for key in settings if not is_read(values, key) and values["learner"] != "random"]:
        raise UserError(f"{unread[0]}: {values['method']} does not read this key; see docs/parameters.md")
    config = parse(Config, only_read(values["learner"], values))
    if config.replay.capacity > 10**9 or config.replay.curious.exponent > 4:  # not in Config, so that stored runs open
        raise UserError("replay.capacity cannot exceed 1,000,000,000, nor replay.curious.exponent 4")
    check_distractions(config.task, config.background, config.env)
    videos = Videos() if config.background == "standard" else config.videos  # they would only tell equal runs apart
    return _with_plugins(dataclasses.replace(config, videos=videos))


def is_read(values: dict[str, Any], key: str) -> bool:
    """Whether a dotted key means anything to the learner and the world model that these settings choose."""
    section, name, *_ = *key.split("."), ""
    others = section == "world" and name in plugins.names("worlds") and name != values.get("world", {}).get("model")
    return reads(values["learner"], key) and not others


def _with_plugins(config: Config) -> Config:
    """With the settings that its objectives, encoder and world model own, checked and complete."""
    for name in config.objectives:
        if plugins.find("objectives", name).learner != config.learner:
            raise UserError(f"objectives.{name} does not fit {config.method}, whose learner is {config.learner}")
    filled = {name: to_dict(plugins.settings("objectives", name, given)) for name, given in config.objectives.items()}
    if config.learner == "dreamer" and (lacking := [name for name, own in filled.items() if "scale" not in own]):
        raise UserError(f"objectives.{lacking[0]} should define `Settings` with a `scale`")
    world = config.world
    if config.learner == "pathwise":
        own = plugins.settings("worlds", world.model, world.own)
        plugins.find("worlds", world.model).check(config, own)
        world = dataclasses.replace(world, own=to_dict(own))
    encoder = {name: to_dict(plugins.settings("encoders", name, given)) for name, given in config.encoder.items()}
    return dataclasses.replace(config, objectives=filled, encoder=encoder, world=world)


@cache
def presets() -> dict[str, Any]:
    """Every file of conf/, by its path. Hydra composes them all at once, since a call costs as much as many files."""
    files = (path.relative_to(CONF).with_suffix("").as_posix() for path in sorted(CONF.rglob("[!._]*.yaml")))
    names = {f"preset_{i}": name for i, name in enumerate(files)}
    overrides = ["+{0}@{key}={2}".format(*name.rpartition("/"), key=key) for key, name in names.items()]
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        tree: Any = OmegaConf.to_container(hydra.compose(None, overrides))
    return {name: tree[key] for key, name in names.items()}


def method_settings(method: str) -> dict[str, Any]:
    """What a method's own file sets."""
    return presets()[f"method/{method}"]


@cache
def ablated(method: str) -> set[str]:
    """The dotted keys that make an ablation one."""
    own = flatten(method_settings(method))
    whole = flatten(method_settings(own.pop("ablates", method)))
    return {key for key, value in own.items() if key not in whole or whole[key] != value}


def _merged(first: Any, second: Any) -> Any:
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return second
    return first | {key: _merged(first.get(key), value) for key, value in second.items()}


def with_settings(tree: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    for key, value in settings.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        tree = _merged(tree, value)
    return tree


def _groups(
    conf: dict[str, Any], method: str, task: str, scale: str, size: str | None, background: str
) -> dict[str, Any]:
    """Later ones win: the task, its paper's protocol, the method, the scale, the size, and what an ablation removes."""
    learner, record = method_settings(method)["learner"], find_task(task)
    if size and learner in ("pathwise", "sac"):
        section = LEARNER_KEYS[learner][0]
        raise UserError(f"size chooses a Dreamer network, and {method} has none; set the keys under {section}")
    # A scale means different settings to each suite of tasks and each learner. On Crafter, Config refuses the others.
    suite = record.presets
    preset = f"{suite}_{'dreamer' if record.discrete else 'sac' if learner == 'random' else learner}"
    files = [f"scale/paper/{preset}", f"method/{method}", *[f"scale/{scale}/{preset}"] * (scale != "paper")]
    whole = method_settings(method).get("ablates", method)
    chosen = {"by_task": [task], "by_background": [background], "by_method": dict.fromkeys([whole, method])}
    layers = [_applying(conf[name], chosen) for name in [*files, *([f"size/{size}"] if size else [])]]
    tree = reduce(_merged, layers, {"env": {"image_size": record.image_size, "action_repeat": record.action_repeat}})
    tree.pop("ablates", None)
    own = flatten(conf[f"method/{method}"])
    tree = with_settings(tree, {key: own[key] for key in ablated(method) if key in own})
    return only_read(learner, tree) | {"method": method, "task": task, "scale": scale}


def _applying(file: dict[str, Any], chosen: dict[str, Any]) -> dict[str, Any]:
    """A file's own values, and over them those of its `by_...` blocks that name this run."""
    blocks = (_applying(file[by][name], chosen) for by in chosen for name in chosen[by] if name in file.get(by, ()))
    return reduce(_merged, blocks, {key: x for key, x in file.items() if key not in chosen})
