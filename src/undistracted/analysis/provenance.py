"""Where a study's runs come from, and how they differ from the papers'."""

from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from undistracted.analysis.study import Study
from undistracted.analysis.style import plain, scene_title
from undistracted.analysis.tables import Number, Row, Table
from undistracted.runs.folder import Records

LIBRARIES = ("torch", "mujoco", "dm_control", "crafter")


def departures(study: Study) -> Table:
    """Every setting that differs from the paper's protocol, and exactly the runs that have it."""
    everyone, users = defaultdict[str, set[str]](set), defaultdict[tuple, dict[str, set[str]]](dict)
    for run in study.runs.itertuples():
        scene, name = scene_title(run.task, run.background), study.looks[run.series].label
        everyone[scene].add(name)
        for key, values in study.records[run.run].entry["departures"].items():
            users[(key, *map(plain, values))].setdefault(scene, set()).add(name)
    rows = list[Row]()
    for (key, paper, here), by_scene in sorted(users.items()):
        scenes = defaultdict[str, list[str]](list)
        for scene, names in by_scene.items():
            scenes["all" if names == everyone[scene] else ", ".join(sorted(names))].append(scene)
        setting = {"Setting": key, "Paper": paper, "Here": here}
        rows += [{**setting, "Tasks": "; ".join(own), "Variants": names} for names, own in scenes.items()]
    note = "Against the same methods at scale paper." + " There are none." * (not rows)
    return Table("Departures from the papers' settings", "", note, rows)


def origins(study: Study) -> Table:
    rows: list[Row] = [
        {"Run": name, "Commit": "; ".join([_in_turn(run, _commit), *run.kept])}
        | {"Hardware": _in_turn(run, _hardware), "Libraries": _in_turn(run, _libraries)}
        | {"Minutes": Number(run.info["wall_seconds"] / 60, 1), "Command": run.entry.get("command", "")}
        for name, run in study.records.items()
    ]
    return Table("Where each run comes from", "", "Commands are for the presets as they were when it was listed.", rows)


def _commit(stretch: dict[str, Any]) -> str:
    return stretch["commit"] or "–"


def _hardware(stretch: dict[str, Any]) -> str:
    return "{device}; threads: {threads}; {precision}".format(**stretch["hardware"])


def _libraries(stretch: dict[str, Any]) -> str:
    return ", ".join(f"{key} {x}" for key, x in stretch["packages"].items() if key in LIBRARIES)


def _in_turn(run: Records, describe: Callable[[dict[str, Any]], str]) -> str:
    changes = [x for x, following in pairwise(run.stretches) if describe(x) != describe(following)]
    return "".join(f"{describe(x)} until step {x['env_steps']:,}, then " for x in changes) + describe(run.info)


def notices(study: Study) -> list[str]:
    """What a reader must know first: runs that are missing, kept, or from other libraries than their peers."""
    lines = [f"{_some(list(runs.run))}: {reason}" for reason, runs in study.missing.groupby("reason", sort=False)]
    lines += [f"The evaluation of {name} failed: {why}" for name, why in study.failed_evaluations.items()]
    runs = {name: study.records[name] for name in study.runs.run[study.runs.study == study.name]}
    if kept := [name for name, run in runs.items() if run.kept]:
        lines.append(f"{_some(kept)}: {runs[kept[0]].kept[-1]}")
    stretches = [stretch for run in runs.values() for stretch in run.stretches]
    for library in LIBRARIES:
        if len(versions := {stretch["packages"].get(library) for stretch in stretches} - {None}) > 1:
            lines.append(f"Its runs were made with different versions of {library}: {', '.join(sorted(versions))}")
    return lines


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + f" and {len(names) - 5} more" * (len(names) > 5)
