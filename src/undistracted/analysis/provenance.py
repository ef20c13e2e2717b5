"""Where a study's runs come from, and how they differ from the papers'."""

from collections import defaultdict

from undistracted.analysis.study import Study
from undistracted.analysis.style import plain, scene_title
from undistracted.analysis.tables import Number, Row, Table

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
        {"Run": name, "Commit": "; ".join([run.info["commit"] or "–", *run.kept])}
        | {"Hardware": "{device}; threads: {threads}; {precision}".format(**run.info["hardware"])}
        | {"Libraries": ", ".join(f"{key} {x}" for key, x in run.info["packages"].items() if key in LIBRARIES)}
        | {"Minutes": Number(run.info["wall_seconds"] / 60, 1), "Command": run.entry.get("command", "")}
        for name, run in study.records.items()
    ]
    return Table("Where each run comes from", "", "Commands are for the presets as they were when it was listed.", rows)


def notices(study: Study) -> list[str]:
    """What a reader must know first: runs that are missing, kept, or from other libraries than their peers."""
    own = study.missing[study.missing.study == study.name]
    lines = [f"{_some(list(runs.run))}: {reason}" for reason, runs in own.groupby("reason", sort=False)]
    lines += [f"The evaluation of {name} failed: {why}" for name, why in study.failed_evaluations.items()]
    runs = {name: study.records[name] for name in study.runs.run[study.runs.study == study.name]}
    if kept := [name for name, run in runs.items() if run.kept]:
        lines.append(f"{_some(kept)}: {runs[kept[0]].kept[-1]}")
    for library in LIBRARIES:
        if len(versions := {run.info["packages"].get(library) for run in runs.values()} - {None}) > 1:
            lines.append(f"Its runs were made with different versions of {library}: {', '.join(sorted(versions))}")
    return lines


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + f" and {len(names) - 5} more" * (len(names) > 5)
