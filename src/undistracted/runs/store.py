"""Where a project's runs are, and which of them is the one that a config asks for.

Finished runs are in results/store/runs/, which DVC carries. Runs train in .state/, which keeps their snapshots. A run
is known by what it holds, so a folder's name is only for people.
"""

import hashlib
import json
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import count
from pathlib import Path
from typing import NamedTuple

import filelock

from undistracted.config import Config
from undistracted.envs import videos_digest
from undistracted.envs.videos import manifest_path
from undistracted.files import write_json
from undistracted.runs.folder import CONFIG, INFO, LOCK, LOGS, WEIGHTS, Records
from undistracted.runs.provenance import code_hash, code_of, how_code_changed, versions
from undistracted.schema import to_dict

LIVE, FINISHED, EVALUATED = Path(".state"), Path("results/store/runs"), Path("results/store/evaluations")
FAILURE, JOB = "failure.txt", "slurm_job.txt"  # beside a run in .state/
IDLE = ("not started", "stopped", "failed", "stale")  # the states in which launching trains a run


class Job(NamedTuple):
    """A run that is asked for, and how it stands."""

    name: str
    config: Config
    state: str  # one of IDLE, or queued, running or finished
    folder: Path  # where its records are, or where it trains
    run: Records | None = None  # what there is: itself, one of another budget to continue, or a stale one
    reason: str = ""


def short_digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def _settings(config: Config) -> str:
    """Without the budget, and without what changes only how a run is computed."""
    values = to_dict(config) | {"env_steps": None, "runtime": config.runtime.precision}
    return json.dumps(values, sort_keys=True)


def is_locked(folder: Path) -> bool:
    try:
        with filelock.FileLock(folder / LOCK, timeout=0) if (folder / LOCK).exists() else nullcontext():
            return False
    except filelock.Timeout:
        return True


def _is_queued(folder: Path) -> bool:
    if not (folder / JOB).exists():
        return False
    queue = subprocess.run(["squeue", "--me", "-h", "-o", "%i"], capture_output=True, text=True).stdout.split()
    return (folder / JOB).read_text() in queue


class Store:
    """As it was when this was made. `also` is a folder of runs to look among too."""

    def __init__(self, also: Path | None = None):
        self._runs = defaultdict[str, list[Records]](list)
        for home in filter(None, (FINISHED, also, LIVE)):
            for path in sorted(home.glob(f"[!.]*/{CONFIG}")):
                if (path.parent / INFO).exists() and not path.parent.is_symlink():
                    self._runs[_settings((run := Records(path.parent)).config)].append(run)

    def find(self, name: str, config: Config, fetch: bool = True) -> Job:
        """Unless they may be fetched, clips that are not here are taken to be those that its runs had."""
        known = fetch or config.background == "standard" or manifest_path(config.videos, config.env.image_size).exists()
        code, clips, budget = code_hash(config), videos_digest(config) if known else None, config.env_steps
        alike = self._runs[_settings(config)]
        current = [x for x in alike if x.info["code_hash"] == code and (x.info["videos"] == clips or not known)]
        for run in current:
            if run.info["finished"] and run.config.env_steps == budget:
                return Job(name, config, "finished", run.folder, run, "; ".join(run.kept + _other_libraries(run)))

        live = {run.folder: run for run in current if run.folder.parent == LIVE}
        names = _numbered(LIVE / f"{name}-{short_digest(_settings(config), code, clips, budget)}")
        own = {folder: run.info["env_steps"] for folder, run in live.items() if run.config.env_steps == budget}
        folder = (
            max(own, key=own.__getitem__) if own else next(x for x in names if x in live or not (x / INFO).exists())
        )
        if is_locked(folder) or _is_queued(folder):
            return Job(name, config, "running" if is_locked(folder) else "queued", folder, live.get(folder))
        if (folder / FAILURE).exists():
            return Job(name, config, "failed", folder, live.get(folder), (folder / FAILURE).read_text("utf-8"))
        free = [run for run in live.values() if not (is_locked(run.folder) or _is_queued(run.folder))]
        if start := live.get(folder) or _furthest(free, budget):
            return Job(name, config, "stopped", folder, start)
        if stale := _furthest([run for run in alike if run not in current], budget):
            return Job(name, config, "stale", folder, stale, why_stale(stale, clips if known else stale.info["videos"]))
        return Job(name, config, "not started", folder)

    def other_versions(self, config: Config) -> list[Records]:
        """The furthest run of each other version of the code that trained this config on today's clips."""
        by_code, clips = defaultdict[str, list[Records]](list), videos_digest(config)
        for run in self._runs[_settings(config)]:
            if run.info["videos"] == clips:
                by_code[run.info["code_hash"]].append(run)
        by_code.pop(code_hash(config), None)
        return [best for runs in by_code.values() if (best := _furthest(runs, config.env_steps))]

    def twins(self, run: Records) -> list[Records]:
        """It, its copies, and the same run at other budgets."""
        same = ("code_hash", "videos")
        return [x for x in self._runs[_settings(run.config)] if all(x.info[key] == run.info[key] for key in same)]


def _numbered(folder: Path) -> Iterator[Path]:
    return (folder.with_name(folder.name + f"-{i}" * (i > 0)) for i in count())


def _furthest(runs: list[Records], budget: int) -> Records | None:
    """Of those that can be brought to this budget; and of equals, the latest."""
    useful = (run for run in runs if run.info["env_steps"] and run.can_reach(budget))
    return max(useful, key=lambda run: (run.info["env_steps"], (run.folder / INFO).stat().st_mtime), default=None)


def _other_libraries(run: Records) -> list[str]:
    then = dict.fromkeys(x for stretch in run.stretches for x in stretch["packages"].items() if x[0] != "undistracted")
    return [f"made with {name} {version}" for name, version in then if versions().get(name) != version]


def why_stale(run: Records, clips: str | None) -> str:
    return "its clips changed" if run.info["videos"] != clips else how_code_changed(run)


def keep(run: Records, reason: str) -> None:
    """Accept a stale run as that of today's code. Its commit stays, and `kept` tells the report what has changed."""
    accepted = {"code_hash": code_hash(run.config), "kept": [*run.info.get("kept", []), reason]}
    accepted["former_hashes"] = [*run.info.get("former_hashes", []), run.info["code_hash"]]  # other plans name these
    write_json(run.folder / INFO, run.info | code_of(run.config) | accepted)


def unused(folder: Path) -> Path:
    folder.parent.mkdir(parents=True, exist_ok=True)
    return next(x for x in _numbered(folder) if not x.exists())


def copy_records(run: Records, folder: Path) -> Records:
    folder.mkdir(parents=True, exist_ok=True)
    for name in (CONFIG, *LOGS, WEIGHTS, INFO):
        shutil.copyfile(run.folder / name, folder / name)
    return Records(folder)


def publish(run: Records) -> Records:
    """Put a finished run into the store, unless it is there. It appears whole or not at all."""
    folder = next(x for x in _numbered(FINISHED / run.folder.name) if not x.exists() or Records(x).info == run.info)
    if not folder.exists():
        copy_records(run, folder.with_name(f".{folder.name}")).folder.rename(folder)
    return Records(folder)
