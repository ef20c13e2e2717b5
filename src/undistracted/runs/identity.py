"""The code that a run executes, as a digest for each file. Comments, docstrings and formatting are no part of it."""

import os
import sys
import sysconfig
from collections.abc import Collection, Iterable
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

from undistracted.config import PROJECT, Config
from undistracted.envs.tasks import find_task
from undistracted.fingerprint import fingerprint, with_parents
from undistracted.models import plugins

PACKAGE = Path(__file__).parents[1]
PARTS = ("objectives", "encoders", "task")  # those that a user may write
# A run's settings, its task's record and its clips are compared by value. The rest only finds, checks or reports.
APART = (
    *("__init__.py", "config.py", "schema.py", "console.py", "files.py", "fingerprint.py", "models/plugins.py"),
    *("envs/tasks.py", "envs/videos/__init__.py", "runs/"),
    *(f"training/{name}.py" for name in ("progress", "toolchain", "limits")),
)


def package_code(config: Config) -> dict[str, str]:
    """By path within the package: the loop, what the settings or the user's files name, and all that those import."""
    chosen = [f"agents/{config.learner}.py", f"envs/{find_task(config.task).suite}.py"]
    chosen += [f"models/objectives/{name}.py" for name in config.objectives]
    chosen += [f"models/pathwise/worlds/{config.world.model}.py"] * (config.learner == "pathwise")
    chosen += [] if config.background == "standard" else [f"envs/videos/{config.videos.source}.py"]
    chosen += [x for path in own_files(config).values() for x in _files_of(fingerprint(path.read_bytes())[1])]
    return imported_by("training/loop.py", *chosen)


@cache
def imported_by(*files: str) -> dict[str, str]:
    """Each file is read once, as it is imported once."""
    found, waiting = dict[str, str](), list(files)
    while waiting:
        if (name := waiting.pop()) not in found and (read := _package_file(name)):
            found[name], imports = read
            waiting += imports
    return dict(sorted(found.items()))


@cache
def _package_file(name: str) -> tuple[str, list[str]] | None:
    if not (PACKAGE / name).exists():
        return None
    digest, modules = fingerprint((PACKAGE / name).read_bytes())
    return digest, _files_of(modules)


def _files_of(modules: Iterable[str]) -> list[str]:
    """Where in the package they may be."""
    paths = [x.partition(".")[2].replace(".", "/") for x in modules if x.startswith(f"{PACKAGE.name}.")]
    return [x for path in paths for x in (f"{path}.py", f"{path}/__init__.py") if not x.startswith(APART)]


def own_files(config: Config, parts: Collection[str] = PARTS) -> dict[str, Path]:
    """The user's objectives, encoder and environment, and all of the user's files that they import, by module."""
    chosen = {"objectives": config.objectives, "encoders": config.encoder}
    modules = {kind: [f"{plugins.PACKAGES[kind]}.{name}" for name in names] for kind, names in chosen.items()}
    modules["task"] = with_parents(config.task_module)
    found, waiting = dict[str, Path](), [module for part in parts for module in modules[part]]
    while waiting:
        if (module := waiting.pop()) not in found and (path := _own_file(module)):
            found[module] = path
            waiting += fingerprint(path.read_bytes(), module if path.stem == "__init__" else _parent(module))[1]
    return {name.removeprefix(f"{PACKAGE.name}.models."): path for name, path in sorted(found.items())}


def own_code(config: Config, parts: Collection[str] = PARTS) -> dict[str, str]:
    return {module: fingerprint(path.read_bytes())[0] for module, path in own_files(config, parts).items()}


def _own_file(module: str) -> Path | None:
    """Where a module is, unless it is ours, Python's or an installed library's. Nothing is imported."""
    for kind in plugins.OPEN:
        if _parent(module) == plugins.PACKAGES[kind] and (folder := plugins.own_folder(kind)):
            return path if (path := folder / f"{module.rpartition('.')[2]}.py").is_file() else None
    folders, origin = [*sys.path, *filter(None, [os.environ.get(PROJECT)])], None
    for part in module.split(".") if module.partition(".")[0] != PACKAGE.name else ():
        if not (spec := PathFinder.find_spec(part, folders)):
            return None
        folders, origin = list(spec.submodule_search_locations or ()), spec.origin
    if not (origin and origin.endswith(".py")):
        return None
    installed = any(Path(origin).is_relative_to(sysconfig.get_path(x)) for x in ("stdlib", "purelib", "platlib"))
    library = installed or {"site-packages", "dist-packages", ".site"} & set(Path(origin).parts)
    return None if library else Path(origin)


def _parent(module: str) -> str:
    return module.rpartition(".")[0]


def changed_files(before: dict[str, str], after: dict[str, str]) -> list[str]:
    return [name for name in before | after if before.get(name) != after.get(name)]
