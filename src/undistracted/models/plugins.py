"""Finds the module that a setting names: an objective, an encoder or a world model, ours or the project's own."""

import os
import sys
from functools import cache
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

from undistracted.config import PROJECT
from undistracted.schema import Section, UserError, parse, unknown

PACKAGES = {
    "objectives": "undistracted.models.objectives",
    "encoders": "undistracted.models.encoders",
    "worlds": "undistracted.models.pathwise.worlds",
}
KEYS = {"objectives": "objectives", "encoders": "encoder", "worlds": "world"}  # under which their settings are
OPEN = ("objectives", "encoders")  # the project may have folders of these names

_imported: dict[str, dict[Path, bytes]] = {}  # the project's files of each kind, as they were then


class _NoSettings(Section):
    pass


def own_folder(kind: str) -> Path | None:
    # Only a command or a notebook names the project. So a run that is merely loaded never brings code.
    project = os.environ.get(PROJECT)
    return Path(project, kind) if project and kind in OPEN else None


def _module(kind: str, name: str) -> ModuleType:
    package, folder = import_module(PACKAGES[kind]), own_folder(kind)
    sources = {path: path.read_bytes() for path in folder.glob("*.py")} if folder else {}
    if (before := _imported.setdefault(kind, sources)) != sources:  # edited while a notebook was open
        for key in [key for key, x in sys.modules.items() if Path(getattr(x, "__file__", None) or "") in before]:
            del sys.modules[key]
        _imported[kind] = sources
        invalidate_caches()
    package.__path__[1:] = [str(folder)] if folder else []
    ours, theirs = names(kind), {path.stem for path in sources if path.name[0] not in "_."}
    if name not in ours | theirs:
        hint = f", or a file in the project's {kind} folder" * (kind in OPEN)
        raise UserError(unknown(kind[:-1], name, ours | theirs) + hint)
    if name in ours & theirs:
        raise UserError(f"{folder}/{name}.py has the name of a built-in {kind[:-1]}, and would be ignored; rename it")
    return import_module(f"{package.__name__}.{name}")


@cache
def names(kind: str) -> set[str]:
    """The built-in ones."""
    return {path.stem for path in Path(import_module(PACKAGES[kind]).__path__[0]).glob("[!_.]*.py")}


def settings(kind: str, name: str, values: dict[str, Any]) -> Any:
    """The module's `Settings`, with these values."""
    return parse(getattr(_module(kind, name), "Settings", _NoSettings), values, f"{KEYS[kind]}.{name}")


def find(kind: str, name: str) -> Any:
    """The class that the module defines."""
    module, interfaces = _module(kind, name), import_module(PACKAGES[kind]).INTERFACES
    own = (x for x in vars(module).values() if isinstance(x, type) and x.__module__ == module.__name__)
    if len(found := [x for x in own if issubclass(x, interfaces)]) != 1:
        raise UserError(
            f"{module.__file__} should define one subclass of {' or '.join(x.__name__ for x in interfaces)}"
        )
    return found[0]


def build(kind: str, name: str, values: dict[str, Any], *arguments: Any) -> Any:
    return find(kind, name)(settings(kind, name, values), *arguments)
